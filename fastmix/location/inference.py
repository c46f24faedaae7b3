"""The bootstrap of a location fit, and the test that chooses K. Every refit is global."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..kernels.jit import Floats, Ints
from ..resampling import (
    Bootstrap,
    Multinomial,
    Replicates,
    Resampler,
    Seed,
    Spread,
    percentile_interval,
    replicate,
)
from ..workers import Workers
from .component import deconvolve, polish
from .curve import Curve, pool
from .estimate import Estimate, Problem, component_variance
from .region import Box
from .search import MAX_CERTIFIED_K, QUICK, Search

EXACT_KNOTS = 512  # Up to here a replicate keeps every distinct value.
BATCH = 8
TEST_RESAMPLES = 199
TEST_LEVEL = 0.05
# A sum of squared normals exceeds this many times its mean with a probability of at most 1/200.
CLEAR_ASYMMETRY = 7.88


def parameters(locations: Floats, weights: Floats, variance: float) -> dict[str, float]:
    """Name the parameters, in the order of a replicate's row."""
    names = [f"{kind}{a + 1}" for kind in ("location", "weight") for a in range(len(weights))]
    values = map(float, [*locations, *weights, variance])
    return dict(zip([*names, "variance"], values, strict=True))


def summarise(
    estimates: Mapping[str, float], replicates: Replicates, level: float, notes: list[str]
) -> Bootstrap:
    columns = replicates.columns
    spreads = {
        name: Spread(estimate, percentile_interval(columns[name], level), columns[name])
        for name, estimate in estimates.items()
    }
    return Bootstrap(spreads, level, replicates.n_failed, notes=tuple(notes))


def coarse_size(curve: Curve, k: int) -> int:
    """Enough knots to keep the error of the ramps a small part of the standard error."""
    if len(curve.knots) <= EXACT_KNOTS:
        return len(curve.knots)
    return min(max(k, 2) * max(96, int(3 * curve.n**0.25)), 4096)


def pool_moments(curve: Curve, kept: Ints) -> tuple[Floats, Floats, Floats]:
    """The count, mean and variance of each cell that the `kept` knots make."""
    counts = pool(curve.cells, kept)
    owner = np.arange(len(counts)).repeat(pool(np.ones(len(curve.cells)), kept).astype(int))
    shares = curve.cells / np.maximum(counts, 1)[owner]
    means = pool(shares * curve.middles, kept)
    with np.errstate(over="ignore"):
        return counts, means, pool((np.sqrt(shares) * (curve.middles - means[owner])) ** 2, kept)


@dataclass(frozen=True, eq=False)
class _Refit:
    """Refits counts in fixed cells, within the box of the original fit."""

    k: int
    box: Box
    literal: bool
    knots: Floats
    means: Floats
    variances: Floats

    def __call__(self, batch: Floats) -> Floats:
        return np.array([self._row(cells) for cells in batch])

    def _row(self, cells: Floats) -> list[float]:
        found = Search(Curve(self.knots, cells), not self.literal).minimise(self.k, QUICK)
        estimate = Estimate(self.box.from_unit(found.theta), found.weights)
        seen = cells > 0
        within = float(cells[seen] @ self.variances[seen])
        variance = component_variance(self.means[seen], cells[seen], within, estimate, self.literal)
        return [*estimate.locations, *estimate.weights, variance, found.certified]


def _refit_polished(problem: Problem, k: int, batch: Floats) -> Floats:
    """The polish smooths the data, so it needs all the bins of the tally."""
    rows = np.full((len(batch), 2 * k + 2), np.nan)
    for row, counts in zip(rows, batch, strict=True):
        seen, tally = counts > 0, problem.tally
        if seen.sum() > k:
            whole = counts[seen].astype(np.int64)
            tally = replace(tally, low=tally.low[seen], high=tally.high[seen], counts=whole)
            redrawn = replace(problem, tally=tally)
            found = polish(tally, redrawn.solve(k, QUICK))
            row[:] = *found.locations, *found.weights, redrawn.variance(found), found.certified
    return rows


def bootstrap(
    problem: Problem,
    estimate: Estimate,
    polished: bool,
    n_resamples: int,
    confidence_level: float,
    rng: Seed,
    workers: Workers,
) -> Bootstrap:
    """Percentile intervals. Refits that only started from the estimate would be too narrow."""
    k, curve = len(estimate.weights), problem.unit_curve
    estimates = parameters(estimate.locations, estimate.weights, problem.variance(estimate))
    names = (*estimates, "certified")
    if polished:
        draw = Multinomial(problem.tally.n, problem.tally.counts.astype(float))
        resampler = Resampler((draw,), partial(_refit_polished, problem, k), names, batch=1)
    else:
        kept = curve.thinning(coarse_size(curve, k))
        counts, means, variances = pool_moments(problem.curve, kept)
        refit = _Refit(k, problem.box, problem.literal, curve.knots[kept], means, variances)
        resampler = Resampler((Multinomial(problem.tally.n, counts),), refit, names, BATCH)
    replicates = replicate(resampler, n_resamples, rng, workers)

    notes = []
    crossed = np.mean((replicates.columns["weight1"] > 0.5) != (estimate.weights[0] > 0.5))
    if k == 2 and crossed > 0.05:
        notes.append(
            f"In {crossed:.0%} of the resamples the other component is the heavier one: the data "
            "allow quite different fits, so trust the intervals and not the estimates."
        )
    if k <= MAX_CERTIFIED_K and (unproven := int((replicates.columns["certified"] == 0).sum())):
        notes.append(f"{unproven:,} refits stopped before their minimum was certified.")
    return summarise(estimates, replicates, confidence_level, notes)


def fit_pvalue(problem: Problem, estimate: Estimate, rng: Seed, workers: Workers) -> float:
    """Test that K components suffice: how often do samples from the fit leave as much asymmetry?"""
    if problem.asymmetry_ratio(estimate) > CLEAR_ASYMMETRY:
        return 1 / (1 + TEST_RESAMPLES)
    k, curve = len(estimate.weights), problem.unit_curve
    size = coarse_size(curve, k)
    coarse = curve.thin(size)
    null = _fitted_curve(problem, coarse, estimate)
    if size < len(curve.knots):  # Bin the samples as the data are, as that leaves some asymmetry.
        null = null.thin(size)
    refit = partial(_minima, null.knots, k, not problem.literal)
    resampler = Resampler((Multinomial(problem.tally.n, null.cells),), refit, ("minimum",), BATCH)
    minima = replicate(resampler, TEST_RESAMPLES, rng, workers, f"testing k={k}").columns["minimum"]
    search = problem.search(coarse)
    observed = problem.beyond_rounding(search.minimise(k, QUICK).value)
    return float(1 + (minima >= observed - search.noise).sum()) / (1 + len(minima))


def _fitted_curve(problem: Problem, curve: Curve, estimate: Estimate) -> Curve:
    """Give each value's residual, under its memberships, a random sign and a random location."""
    box = problem.box
    theta, members = box.to_unit(estimate.locations), np.ones((1, 1))
    if len(theta) > 1:
        x = box.low + box.radius * (1 + curve.middles)
        members = deconvolve(problem.tally, estimate).posterior(x, estimate, problem.tally.n)
    halves = [Curve(curve.knots - t, curve.cells * z) for t, z in zip(theta, members, strict=True)]
    g = Curve.sum([*halves, *(Curve(-half.knots[::-1], half.cells[::-1]) for half in halves)])
    shifted = zip(theta, estimate.weights / 2, strict=True)
    return Curve.sum([Curve(g.knots + t, g.cells * weight) for t, weight in shifted])


def _minima(knots: Floats, k: int, capped: bool, batch: Floats) -> Floats:
    searches = (Search(Curve(knots, cells), capped) for cells in batch)
    return np.array([[search.minimise(k, QUICK).value] for search in searches])
