"""What a location fit's data say against it, and the known results on identifiability."""

from collections.abc import Iterator, Mapping

import numpy as np

from ...base.errors import Contradiction
from ...base.workers import Workers
from .choice import STRICT_LEVEL, TEST_LEVEL, fit_pvalue, level_of_test
from .component import Deconvolved
from .estimate import CLEAR_ASYMMETRY, LocationEstimate, LocationProblem
from .sample import HEAVIEST_BIN
from .search import MAX_CERTIFIED_K

UNSAFE_GAP_RATIOS = np.array([1 / 3, 1 / 2, 1, 2, 3])
# A flank is out of shape if its count is off by this factor and this many standard errors...
MISFIT_FACTOR, MISFIT_SIGMAS = 1.5, 3.5
MISFIT_SHARE = 0.001  # ...and by this share of all the values.


def model_notes(
    problem: LocationProblem,
    estimate: LocationEstimate,
    fit: Deconvolved,
    pvalues: Mapping[int, float],
) -> Iterator[str]:
    """Whether one component is enough, or the model misfits. `pvalues` are tests already run."""
    k, peaks = len(estimate.weights), problem.n_peaks
    is_rejected = False
    if k == 1 or peaks == 1 or problem.literal:
        symmetry = pvalues.get(1) or fit_pvalue(problem, problem.solve(1), 0, Workers())
        is_rejected = k == 1 and symmetry <= STRICT_LEVEL
        if k > 1 and symmetry > TEST_LEVEL:
            yield (
                f"One symmetric component explains the data (p = {symmetry:.2g}). Symmetric data "
                f"always yield a split, so these {k} components are not identified, and may be "
                "made up."
            )
    if peaks > k:
        yield Contradiction(
            f"The data have {peaks} clear peaks, so k={k} is too few, or a component has several."
        )
    elif pvalues.get(k, 1) <= level_of_test(problem, k):
        cause = "it is skewed" if k == 1 else "they are skewed, or differ in shape"
        yield Contradiction(
            f"No mixture of up to {max(pvalues)} symmetric components fits. This fit has one for "
            f"each clear peak of the data, but {cause}; or a component is lighter than min_weight."
        )
    elif flank := _worst_flank(fit):
        cause = "The data are skewed" if k == 1 else "The components differ in shape or are skewed"
        yield Contradiction(
            f"{cause}: {flank}. Or there are more components; a lower min_weight finds light ones."
        )
    elif is_rejected or problem.asymmetry_ratio(estimate) > CLEAR_ASYMMETRY:
        yield Contradiction(
            f"With k={k} more asymmetry is left than chance explains: there are more components, "
            "or they are skewed, or they differ in shape."
        )


def _worst_flank(fit: Deconvolved) -> str | None:
    """Describe the flank that departs most from the shared shape, if chance cannot explain it."""
    seen, expected = fit.flanks()
    # The root of a count has a standard error of 1/2.
    sigmas = 2 * np.abs(np.sqrt(seen + 1) - np.sqrt(expected + 1))
    fewer, more = np.minimum(seen, expected), np.maximum(seen, expected)
    sigmas[(more < MISFIT_FACTOR * fewer) | (more - fewer < MISFIT_SHARE * fit.n)] = 0
    flank, node = worst = np.unravel_index(sigmas.argmax(), sigmas.shape)
    if sigmas[worst] < MISFIT_SIGMAS:
        return None
    distance = fit.component.nodes[node] * fit.component.bandwidth
    return (
        f"about {seen[worst]:,.0f} values lie over {distance:.2g} {('below', 'above')[flank % 2]} "
        f"component {flank // 2 + 1}, where one symmetric shape would put {expected[worst]:,.0f}"
    )


def identifiability_notes(problem: LocationProblem, estimate: LocationEstimate) -> Iterator[str]:
    weights, gaps = estimate.weights, np.diff(estimate.locations)
    k, lightest, n = len(weights), weights.argmin(), problem.tally.n
    if len(estimate.cuts) == k - 1 and problem.n_peaks >= k:  # Each has a peak to identify it.
        return
    if weights[lightest] < max(problem.min_weight, 1.5 / n):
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
        yield f"Not all {k} components show as peaks, and beyond 3 they may not be identifiable."


def search_notes(problem: LocationProblem, estimate: LocationEstimate) -> Iterator[str]:
    if estimate.at_medians:
        return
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


def data_notes(problem: LocationProblem, n: int) -> Iterator[str]:
    tally = problem.tally
    if strays := n - tally.n:
        yield (
            f"{strays:,} values ({100 * strays / n:.2g}%) lie far from all the rest, mostly on one "
            "side, and were left out of the fit. If they are a component too, raise k and set "
            "min_weight below that share."
        )
    if (hidden := tally.counts[tally.low < tally.high].max(initial=0) / tally.n) > 4 * HEAVIEST_BIN:
        yield f"{hidden:.0%} of the values share one bin, which limits the precision."
