"""Test whether K components suffice, and choose K."""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from ...base.resampling import Independent, Seed, generator
from ...base.workers import Workers, progress_bar, report
from ...kernels.jit import Floats
from .component import deconvolve
from .curve import Polyline
from .estimate import CLEAR_ASYMMETRY, LocationEstimate, LocationProblem
from .inference import coarse_size
from .posterior import Posterior
from .sample import MAX_K
from .search import MAX_CERTIFIED_K, QUICK, Search

TEST_RESAMPLES = 199
TEST_LEVEL = 0.05
STRICT_LEVEL = 0.01
ENOUGH = 20  # A test stops at this many samples as asymmetric as the data: it cannot reject.


def choose_k(
    problem: LocationProblem, rng: np.random.Generator, workers: Workers
) -> tuple[LocationEstimate, dict[int, float]]:
    """The objective always falls as K grows, so test each K in turn.

    Enough components mimic any skewed peak. So few are tried beyond those that show as peaks, and
    if none will do, the peaks are the answer.
    """
    possible = min(MAX_K, len(problem.tally.counts) - 1)
    fewest = 1 if problem.literal else min(problem.n_peaks, possible)
    most = min(max(problem.n_peaks + 1, MAX_CERTIFIED_K), possible)
    estimates, pvalues = {}, {}
    candidates = sorted({1, *range(fewest, most + 1)})
    with progress_bar("choosing k", len(candidates)):
        for k in candidates:
            estimates[k] = problem.solve(k)
            pvalues[k] = fit_pvalue(problem, estimates[k], rng, workers)
            if k >= fewest and pvalues[k] > level_of_test(problem, k):
                return estimates[k], pvalues
            report(1)
    return estimates[min(problem.n_peaks, possible)], pvalues


def level_of_test(problem: LocationProblem, k: int) -> float:
    """It takes more to overrule clusters that the data plainly show."""
    return STRICT_LEVEL if k == problem.n_peaks > 1 else TEST_LEVEL


def fit_pvalue(
    problem: LocationProblem, estimate: LocationEstimate, rng: Seed, workers: Workers
) -> float:
    """Test that K components suffice: how often do samples from the fit leave as much asymmetry?"""
    if problem.asymmetry_ratio(estimate) > CLEAR_ASYMMETRY:
        return 1 / (1 + TEST_RESAMPLES)
    k, curve = len(estimate.weights), problem.unit_curve
    size = coarse_size(curve, k)
    coarse = curve.thin(size)
    null = _fitted_curve(problem, coarse, estimate)
    if size < len(curve.knots):  # Bin the samples as the data are, as that leaves some asymmetry.
        null = null.thin(size)
    search = Search(coarse, not problem.literal, estimate.cuts)
    observed = problem.beyond_rounding(search.minimise(k, QUICK).value) - search.noise
    test = _Test(
        replace(search, curve=null),
        problem.tally.n,
        problem.box.to_unit(estimate.locations),
        observed,
        int(generator(rng).integers(1 << 63)),
    )
    samples, found = range(TEST_RESAMPLES), 0
    with closing(workers.map(test, samples, f"testing k={k}", [1] * len(samples))) as results:
        for drawn, is_as_asymmetric in enumerate(results, 1):
            if (found := found + is_as_asymmetric) == ENOUGH:
                return found / drawn
    return (1 + found) / (1 + TEST_RESAMPLES)


@dataclass(frozen=True, eq=False)
class _Test:
    """Whether a sample from the curve of `null` leaves as much asymmetry as was `observed`."""

    null: Search
    n: int
    theta: Floats
    observed: float
    entropy: int

    def __call__(self, sample: int) -> bool:
        curve = self.null.curve
        cells = Independent(self.n, curve.cells)(np.random.default_rng([self.entropy, sample]), 1)
        search = replace(self.null, curve=Polyline(curve.knots, cells[0]))
        is_below = search.is_below(self.observed, self.theta, QUICK)
        report(1)
        return not is_below


def _fitted_curve(
    problem: LocationProblem, curve: Polyline, estimate: LocationEstimate
) -> Polyline:
    """Give each value's residual, under its memberships, a random sign and a random location."""
    box = problem.box
    theta, members = box.to_unit(estimate.locations), np.ones((1, 1))
    if len(theta) > 1:
        x = box.low + box.radius * (1 + curve.middles)
        members = Posterior.of(deconvolve(problem.tally, estimate))(x)
    halves = [
        Polyline(curve.knots - t, curve.cells * z) for t, z in zip(theta, members, strict=True)
    ]
    g = Polyline.sum([*halves, *(Polyline(-half.knots[::-1], half.cells[::-1]) for half in halves)])
    shifted = zip(theta, estimate.weights / 2, strict=True)
    return Polyline.sum([Polyline(g.knots + t, g.cells * weight) for t, weight in shifted])
