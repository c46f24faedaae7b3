"""What covariates add to the report of a fit."""

from collections.abc import Iterable, Iterator
from functools import partial

from ...results.bootstrap import Bootstrap
from ...results.covariates import CovariateFit
from ...results.profile import Profile
from ...scoring.discoveries import LEVELS
from ..canvas import column_name
from ..covariates import draw_histograms, draw_lfdrs, draw_share, draw_threshold
from . import page
from .page import Html, tag


def discoveries_table(fit: CovariateFit) -> Html:
    rows = (
        (f"{level:.0%}", *(f"{each.discoveries(level).count:,}" for each in (fit, fit.plain)))
        for level in LEVELS
    )
    return page.table(("FDR", "Rows called", f"Without {fit.varied_by}"), rows)


def covariate_sections(
    profiles: Iterable[Profile], bootstrap: Bootstrap | None, place: str = ""
) -> Iterator[Html]:
    for profile in profiles:
        name = column_name(profile.name)
        yield tag("h2", f"What {name} adds{place}")
        if not profile.is_used:
            yield page.aside(f"The scores ignore it: {profile.why_not}.")
        figures = [
            (
                "Where is the signal?",
                partial(draw_share, profile, bootstrap=bootstrap),
                "Numbers are spaced by their ranks, so equal stretches hold equally many rows.",
            ),
            (
                "Where is the error spent?",
                partial(draw_threshold, profile),
                "Where signal is common, larger p-values are called; where it is rare, only "
                "smaller ones. The FDR holds for the whole list, not for each part of it.",
            ),
            (
                "Do the p-values look sound throughout?",
                partial(draw_histograms, profile),
                "Each line should level off towards the right. One that rises there marks "
                "conservative tests, which do no harm. If some fall to 0 while others rise, the "
                "covariate may depend on the test itself, and must not be used.",
            ),
            (
                "How sure is each call?",
                partial(draw_lfdrs, profile),
                "The same p-value is surer where signal is more common.",
            ),
        ]
        yield page.figures(page.figure(*each) for each in figures[: 3 + profile.is_used])
