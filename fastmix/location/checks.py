"""What a location fit's data say against it, and the known results on identifiability."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..rounding import rounding_step
from ..workers import Workers
from .component import QUARTILE
from .estimate import Estimate, Problem, nearest_residuals
from .inference import CLEAR_ASYMMETRY, TEST_LEVEL, fit_pvalue
from .region import is_lopsided
from .sample import HEAVIEST_BIN
from .search import MAX_CERTIFIED_K

UNSAFE_GAP_RATIOS = np.array([1 / 3, 1 / 2, 1, 2, 3])
FAR = 10  # In robust standard deviations of a component.


def model_notes(
    problem: Problem, estimate: Estimate, pvalues: Mapping[int, float]
) -> Iterator[str]:
    """Whether one component is enough, or K are too few. `pvalues` are the tests already run."""
    k = len(estimate.weights)
    pvalue = pvalues[1] if 1 in pvalues else fit_pvalue(problem, problem.solve(1), 0, Workers())
    if k > 1 and pvalue > TEST_LEVEL:
        yield (
            f"One symmetric component explains the data (p = {pvalue:.2g}). Symmetric data always "
            f"yield a split, so these {k} components are not identified, and may be made up."
        )
    rejected = pvalue <= TEST_LEVEL if k == 1 else pvalues.get(k, 1) <= TEST_LEVEL
    if rejected or problem.asymmetry_ratio(estimate) > CLEAR_ASYMMETRY:
        yield (
            f"With k={k} more asymmetry is left than chance explains: there are more components, "
            "or they are skewed, or they differ in shape."
        )


def identifiability_notes(estimate: Estimate, n: int, min_weight: float) -> Iterator[str]:
    weights, gaps = estimate.weights, np.diff(estimate.locations)
    k, lightest = len(weights), weights.argmin()
    if weights[lightest] < max(min_weight, 1.5 / n):
        yield (
            f"Component {lightest + 1} has a weight of only {weights[lightest]:.2g}. With a weight "
            "of 0 its location is not identified; a smaller k may do."
        )
    if (gaps == 0).any():
        yield "Two locations coincide, so their weights are not identified; a smaller k will do."
    elif k == 2 and abs(weights[0] - 0.5) < max(1 / np.sqrt(n), 0.005):
        yield "The weights are close to 1/2 each, where two components are not identifiable."
    elif k == 3 and np.abs(np.log(gaps[0] / gaps[1] / UNSAFE_GAP_RATIOS)).min() < 0.03:
        yield (
            f"The gaps between the locations have the ratio {gaps[0] / gaps[1]:.3g}. Near 1/3, "
            "1/2, 1, 2 or 3, three components are not known to be identifiable."
        )
    if k > MAX_CERTIFIED_K:
        yield (
            f"Uncertified: with k={k} this is the best of many local searches, and no result on "
            "identifiability is known."
        )


def search_notes(problem: Problem, estimate: Estimate) -> Iterator[str]:
    k, box = len(estimate.weights), problem.box
    if k <= MAX_CERTIFIED_K and not estimate.certified:
        yield (
            "Uncertified: too many fits are almost equally good to rule them all out. That is "
            "usual when k is larger than the data need."
        )
    at_edge = np.abs(box.to_unit(estimate.locations)).max() > 1 - 1e-9
    if at_edge and (problem.tally.low[0] < box.low or box.high < problem.tally.high[-1]):
        yield (
            f"A location is at the edge of the range searched, {box.low:.6g} to {box.high:.6g}; a "
            "lower min_weight widens it."
        )
    if estimate.is_capped:
        yield "A weight is at the most that the data beyond its location allow; the fit is weak."


def data_notes(problem: Problem, estimate: Estimate, variance: float, n: int) -> Iterator[str]:
    tally = problem.tally
    advice = "If they are a component too, raise k and set min_weight below that share."
    if strays := n - tally.n:
        yield (
            f"{strays:,} values ({100 * strays / n:.2g}%) lie far from all the rest, mostly on one "
            f"side, and were left out of the fit. {advice}"
        )
    if problem.resolution:
        yield (
            f"The values are rounded to {problem.resolution:.6g}, so each was spread over that "
            "width; resolution=0 takes them as exact."
        )
    if (hidden := tally.counts[tally.low < tally.high].max(initial=0) / tally.n) > 4 * HEAVIEST_BIN:
        yield f"{hidden:.0%} of the values share one bin, which limits the precision."

    residuals = nearest_residuals(tally.points, estimate.locations)
    order = np.abs(residuals).argsort()
    median = abs(residuals[order[tally.counts[order].cumsum().searchsorted(tally.n / 2)]])
    scale = max(median / QUARTILE, rounding_step(tally))
    left, right = (int(tally.counts[sign * residuals > FAR * scale].sum()) for sign in (-1, 1))
    if is_lopsided(left, right) and abs(left - right) > 0.001 * tally.n:
        yield (
            f"{abs(left - right) / tally.n:.1%} of the values lie far out on one side of the "
            f"components, and pull them that way. {advice}"
        )
    if variance < 0:
        yield "The variance estimate is negative; use the scale."
    elif np.sqrt(variance) > 2.5 * scale > 0:
        yield "Heavy tails or outliers dominate the variance; use the scale."
