"""The report of one dominance fit, in words for a reader who is not a statistician."""

import math
from collections.abc import Iterator
from functools import partial

from ...models.tilt.goodness import GoodnessOfFit
from ...nulls.known import PValue
from ...results.bootstrap import Bootstrap
from ...results.covariates import CovariateFit
from ...results.fit import Fit
from ...scoring.discoveries import LEVELS, Discoveries
from ..canvas import number, percent
from ..dominance import plot_fit
from ..statistic import CEILING, FDR, is_filtered, shown_as_pvalues, statistic_window
from . import page
from .covariates_section import covariate_sections, discoveries_table
from .page import Html, tag
from .uncertainty import all_notes, bootstrap_section

AT_MOST, AT_LEAST = "\N{LESS-THAN OR EQUAL TO}", "\N{GREATER-THAN OR EQUAL TO}"
TITLES = {
    "histogram": "Does the null fit?",
    "qq": "Is there signal?",
    "ratio": "Where does the null share come from?",
    "lfdr": "How sure is each call?",
}


def fit_page(fit: Fit, bootstrap: Bootstrap | None, test: GoodnessOfFit | None) -> Iterator[Html]:
    yield page.cards(*_headlines(fit, bootstrap))
    notes = all_notes(fit.notes, bootstrap)
    if test is not None and test.pvalue <= 0.05:
        notes.append(
            f"The data contradict the tilt model (p = {test.pvalue:.3g}), so its share may be "
            "wrong. Compare the method 'cdf'."
        )
    yield page.notes_box(notes)
    if fit.refusal is None:
        yield tag("h2", "Discoveries")
        yield discoveries_table(fit) if isinstance(fit, CovariateFit) else _discoveries(fit)
        yield page.aside(
            "A false discovery rate (FDR) of 5% means that, on average, at most 5 in 100 of the "
            "rows called are null. They are the rows whose q-value is at most 0.05."
        )
        if isinstance(fit, CovariateFit):
            yield from covariate_sections(fit.profiles, bootstrap)
    yield tag("h2", "Checks")
    yield fit_figures(fit, bootstrap)
    yield from bootstrap_section(bootstrap)
    yield tag("h2", "Summary")
    yield page.table((), _facts(fit, test), "facts")


def _headlines(fit: Fit, bootstrap: Bootstrap | None) -> Iterator[tuple[str, str, str]]:
    if fit.fixed_pi0 is not None:
        certainty = "as fixed by you, not estimated"
    elif bootstrap is not None:
        low, high = map(percent, bootstrap.confidence_interval)
        certainty = f"{100 * bootstrap.confidence_level:g}% interval {low} to {high}"
        certainty += ", for the share that can be detected" * bool(bootstrap.target)
    elif fit.pi1_lower is not None:
        certainty = f"at least {percent(fit.pi1_lower)} (95% sure, if rows are independent)"
    else:
        certainty = "the bootstrap gives an interval"
    n_tests = fit.problem.test.n
    yield "Non-null share", percent(fit.pi1), f"about {fit.pi1 * n_tests:,.0f} rows; {certainty}"
    name = f"Discoveries at {FDR:.0%} FDR"
    if fit.refusal is not None:
        yield name, "Unknown", "the rows cannot be scored"
    elif (found := fit.discoveries(FDR)).count:
        remark = f"the rows with p {AT_MOST} {found.pvalue:.3g}"
        if isinstance(fit, CovariateFit):
            remark = f"one threshold for all rows would give {fit.plain.discoveries(FDR).count:,}"
        yield name, f"{found.count:,}", remark
    else:
        yield name, "0", f"the smallest q-value is {fit.smallest_qvalue:.2g}"
    of_tests = f"of {n_tests:,} tests; " if is_filtered(fit) else ""
    yield "Statistics", f"{fit.n:,}", f"{of_tests}null: {fit.null}, {fit.problem.alternative}"


def _discoveries(fit: Fit) -> Html:
    width = 3 if isinstance(fit.null, PValue) and shown_as_pvalues(fit.problem) else 4
    low, high = statistic_window(fit)
    rows = (_discovery_row(fit.discoveries(level), (high - low) / 10)[:width] for level in LEVELS)
    return page.table(("FDR", "Rows", "Largest p", "Statistic")[:width], rows)


def _discovery_row(found: Discoveries, spread: float) -> tuple[str, ...]:
    sides = {AT_MOST: found.at_most, AT_LEAST: found.at_least}
    limits = " or ".join(
        f"{sign}\N{NO-BREAK SPACE}{number(x, spread)}" for sign, x in sides.items() if x is not None
    )
    pvalue = f"{found.pvalue:.3g}" if found.count else ""
    return f"{found.fdr:.0%}", f"{found.count:,}", pvalue, limits


def fit_figures(
    fit: Fit, bootstrap: Bootstrap | None, kinds: tuple[str, ...] = tuple(TITLES)
) -> Html:
    advice = _advice(fit)

    def figure(kind: str) -> Html:
        draw = partial(plot_fit, fit, kind=kind, bootstrap=bootstrap if kind == "lfdr" else None)
        return page.figure(TITLES[kind], draw, advice[kind])

    is_stratified = isinstance(fit, CovariateFit) and not fit.stratified.is_plain
    has_curve = fit.refusal is None and not is_stratified
    return page.figures(figure(kind) for kind in kinds if kind != "lfdr" or has_curve)


def _advice(fit: Fit) -> dict[str, str]:
    """What to look for in each plot."""
    advice = {
        "histogram": "The blue null should match the grey bars where there is no signal, and the "
        "orange non-null rows should lie in the tested tails. If the null is narrower than the "
        "bars, wider or off centre, it is the wrong null.",
        "qq": "Null rows follow the diagonal, and real signal lifts off it towards the right. "
        "Lifting off from the very start means widespread signal or inflated tests. Points below "
        "the band mean conservative tests.",
        "ratio": "The curve compares the least significant rows with the number that the null "
        "alone would give. A flat stretch at the dashed line means that the null share is well "
        "determined. A line well below the curve rests on the method's assumptions, not on the "
        "data. A curve that rises all the way may hide more non-null rows; one that falls "
        "by more than its band means that the tests are conservative.",
        "lfdr": "The local FDR should fall from near 1 towards 0 as rows get more extreme. Rows at "
        "the threshold are less sure than the FDR suggests, as that is an average over all the "
        "rows beyond it.",
    }
    if is_filtered(fit):
        advice["histogram"] = (
            "Only the rows that passed the filter are shown. The blue line is how many null rows "
            "would pass it by chance: the further the bars rise above it, the more are real."
        )
        advice["ratio"] = (
            "The rows that were filtered out are taken to be spread as the null spreads them. So "
            "the flat stretch is assumed, not seen, and the true non-null share may be larger."
        )
    elif shown_as_pvalues(fit.problem):
        advice["histogram"] = (
            "Sound p-values are flat at the blue line, with a peak near 0 where the orange "
            "non-null rows are. A hump in the middle, or a rise towards 1, means that the tests "
            "are not calibrated."
        )
    if fit.problem.control is not None:
        advice["qq"] += " The number of controls limits how small a p-value can be."
    if fit.null.discrete:
        advice["qq"] += " Tied values make steps, which may lie below the band."
    if fit.rule.ranking.pvalues[0] == 0:
        advice["qq"] += (
            f" Any arrowheads are rows off the scale, with p = 0 or below 1e-{CEILING:g}."
        )
    return advice


def _facts(fit: Fit, test: GoodnessOfFit | None) -> Iterator[tuple[str, str, str]]:
    yield "Rows counted", f"{fit.n:,}", ""
    if fit.n_missing:
        yield "Rows with a missing value", f"{fit.n_missing:,}", "Not counted."
    if fit.n_excluded:
        yield "Rows left out by your filter", f"{fit.n_excluded:,}", "Not counted."
    if is_filtered(fit):
        yield "Tests run", f"{fit.problem.test.n:,}", "The input holds the most significant."
    yield "Null", str(fit.null), "How the statistic varies when there is no effect."
    yield "Alternative", fit.problem.alternative, "The side on which effects were sought."
    yield "Method", fit.method, ""
    missed = "Effects too weak to tell from the null are missed, so the truth may be higher."
    yield "Non-null share, pi1", f"{fit.pi1:.4g}", "As fixed." if fit.fixed_pi0 else missed
    yield "Null share, pi0", f"{fit.pi0:.4g}", ""
    for name, value in fit.estimate.parameters.items():
        if name != "pi1":
            text = "undefined" if math.isnan(value) else f"{value:.4g}"
            yield name, text, "A coefficient of the log ratio of non-null to null."
    if test is not None:
        result = f"KS = {test.statistic:.4g}, p = {test.pvalue:.3g}"
        yield "Goodness of fit", result, "A small p speaks against the tilt model."
    if fit.inflation is not None:
        meaning = "Near 1 if the null fits and signal is rare; higher with much signal or bias."
        yield "Inflation factor", f"{fit.inflation:.3f}", meaning
    if fit.refusal is None:
        yield (
            "Smallest q-value",
            f"{fit.smallest_qvalue:.3g}",
            "No lower FDR gives a call.",
        )
        meaning = "The expected share of wrong calls, if rows are called at a posterior above 0.5."
        yield "Misclassified", percent(fit.misclassification_rate), meaning
