"""The report of a prior of effects, alone or by group."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from heapq import nlargest

from ...io import group_name
from ...results.bootstrap import Bootstrap
from ...results.shrinkage import ShrinkageFit
from ...results.shrinkage_groups import ShrinkageFits
from ...results.shrinkage_summary import VISIBLE_CHANGE, shrinkage_facts
from ..canvas import percent
from ..shrinkage import plot_shrinkage
from . import page
from .groups_page import GROUPS_PLOTTED, by_kind, folded_notes, folded_table
from .page import Html, tag
from .uncertainty import all_notes, bootstrap_section

FIGURES = {
    "prior": (
        "How large are the true effects?",
        "The arrow stands for the effects that are zero, and the curve for the rest. Detail that "
        "is finer than the standard errors is not to be trusted.",
    ),
    "shrinkage": (
        "How much is each effect shrunk?",
        "The curves are for a precise, a typical and a rough row, where those differ. Noisy "
        "estimates are pulled furthest towards what is common.",
    ),
    "histogram": (
        "Does the prior fit?",
        "The blue curve should follow the bars. A hole or a spike at zero suggests filtered rows "
        "or wrong errors. A null that is off-centre or too wide is taken for signal.",
    ),
    "share": (
        "Are precise rows more often non-null?",
        "The share was let vary with the standard error, since the data asked for that.",
    ),
    "cdf": (
        "How sure is the prior?",
        "The step is the null share. The band is widest near zero, where small effects and none "
        "look alike.",
    ),
}


def _figures(fit: ShrinkageFit, bootstrap: Bootstrap | None, most: int | None = None) -> Html:
    shares = fit.pi0_at(fit.tally.cells.representative_se)
    wanted = {"share": shares.max() - shares.min() >= VISIBLE_CHANGE, "cdf": bootstrap is not None}
    kinds = [kind for kind in FIGURES if wanted.get(kind, True)][:most]
    return page.figures(
        page.figure(
            FIGURES[kind][0],
            partial(plot_shrinkage, fit, kind=kind, bootstrap=bootstrap if kind == "cdf" else None),
            FIGURES[kind][1],
        )
        for kind in kinds
    )


def shrinkage_page(fit: ShrinkageFit, bootstrap: Bootstrap | None) -> Iterator[Html]:
    found = fit.discoveries()
    signs = f"{found.positive:,} positive, {found.negative:,} negative; about 5% may be wrong"
    yield page.cards(
        ("Non-null share", percent(fit.pi1), "of the effects can be told from zero"),
        ("Signs called at s \N{LESS-THAN OR EQUAL TO} 0.05", f"{found.count:,}", signs),
        ("Effects", f"{fit.n:,}", f"true root mean square {fit.effect_rms:.3g}"),
    )
    yield page.notes_box(all_notes(fit.notes, bootstrap))
    yield tag("h2", "The prior, and checks")
    yield _figures(fit, bootstrap)
    yield from bootstrap_section(bootstrap)
    yield tag("h2", "Summary")
    yield page.table((), shrinkage_facts(fit.to_dict()))


def shrinkage_groups_page(
    fits: ShrinkageFits, bootstraps: Mapping[Hashable, Bootstrap]
) -> Iterator[Html]:
    rows, notes, calls = [], [], {}
    for group, fit in fits.items():
        name, calls[group] = group_name(group), (fit.discoveries().count, fit.n)
        limits = bootstraps[group].confidence_interval if group in bootstraps else ()
        interval = [" to ".join(map(percent, limits))] * bool(bootstraps)
        figures = f"{fit.n:,}", percent(fit.pi1), *interval, f"{fit.effect_rms:.3g}"
        rows.append([name, *figures, f"{calls[group][0]:,}", folded_notes(fit.notes)])
        notes += [(name, note) for note in fit.notes]
    reasons = [(group_name(group), reason) for group, reason in fits.failures.items()]
    called, effects = map(sum, zip(*calls.values(), strict=True))
    yield page.cards(
        ("Groups fitted", f"{len(fits):,}", f"{len(reasons):,} more could not be" * bool(reasons)),
        ("Signs called at s \N{LESS-THAN OR EQUAL TO} 0.05", f"{called:,}", "each in its group"),
        ("Effects", f"{effects:,}", ""),
    )
    yield page.notes_box([*by_kind(reasons, "Not fitted: "), *by_kind(notes)])
    yield tag("h2", "Groups")
    header = "Group", "Effects", "Non-null share", *["Interval"] * bool(bootstraps)
    yield folded_table((*header, "Root mean square", "Signs called", "Notes"), rows, "numbers")
    if reasons:
        yield tag("h2", "Groups that could not be fitted")
        yield folded_table(("Group", "Reason"), reasons)
    plotted = set(nlargest(GROUPS_PLOTTED, calls, key=calls.__getitem__))
    if len(plotted) < len(fits):
        yield page.aside(f"Plots follow for the {len(plotted)} groups with the most signs called.")
    for group in filter(plotted.__contains__, calls):
        yield tag("h2", f"Group {group_name(group)}")
        yield _figures(fits[group], bootstraps.get(group), None if len(fits) <= 4 else 2)
