"""The bootstrap of a location fit. Every refit is global."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...base.resampling import Independent, Replicates, Resampler, Seed, replicate
from ...base.workers import Workers
from ...kernels.jit import Floats, Ints
from .component import polish
from .curve import Polyline, pool
from .estimate import LocationEstimate, LocationProblem, component_variance
from .region import Box
from .search import MAX_CERTIFIED_K, QUICK, Search

EXACT_KNOTS = 512  # Up to here a replicate keeps every distinct value.
BATCH = 8


def parameters(locations: Floats, weights: Floats, variance: float) -> dict[str, float]:
    """Name the parameters, in the order of a replicate's row."""
    names = [f"{kind}{a + 1}" for kind in ("location", "weight") for a in range(len(weights))]
    values = map(float, [*locations, *weights, variance])
    return dict(zip([*names, "variance"], values, strict=True))


def coarse_size(curve: Polyline, k: int) -> int:
    """Enough knots to keep the error of the ramps a small part of the standard error."""
    if len(curve.knots) <= EXACT_KNOTS:
        return len(curve.knots)
    return min(max(k, 2) * max(96, int(3 * curve.n**0.25)), 4096)


def pool_moments(curve: Polyline, kept: Ints) -> tuple[Floats, Floats, Floats]:
    """The count, mean and variance of each cell that the `kept` knots make."""
    counts = pool(curve.cells, kept)
    owner = np.arange(len(counts)).repeat(pool(np.ones(len(curve.cells)), kept).astype(int))
    shares = curve.cells / np.maximum(counts, 1)[owner]
    means = pool(shares * curve.middles, kept)
    with np.errstate(over="ignore"):
        return counts, means, pool((np.sqrt(shares) * (curve.middles - means[owner])) ** 2, kept)


@dataclass(frozen=True, eq=False)
class _LocationRefit:
    """Refits counts in fixed cells, within the box of the original fit."""

    k: int
    box: Box
    literal: bool
    cuts: Floats
    knots: Floats
    means: Floats
    variances: Floats

    def __call__(self, batch: Floats) -> Floats:
        return np.array([self._row(cells) for cells in batch])

    def _row(self, cells: Floats) -> list[float]:
        found = Search(Polyline(self.knots, cells), not self.literal, self.cuts).locate(
            self.k, QUICK
        )
        locations = self.box.from_unit(found.theta)
        estimate = LocationEstimate(locations, found.weights, at_medians=found.at_medians)
        seen = cells > 0
        within = float(cells[seen] @ self.variances[seen])
        variance = component_variance(self.means[seen], cells[seen], within, estimate, self.literal)
        return [*locations, *found.weights, variance, found.certified or found.at_medians]


def _refit_polished(problem: LocationProblem, k: int, batch: Floats) -> Floats:
    """The polish smooths the data, so it needs all the bins of the tally."""
    rows = np.full((len(batch), 2 * k + 2), np.nan)
    for row, counts in zip(rows, batch, strict=True):
        seen, tally = counts > 0, problem.tally
        if seen.sum() > k:
            whole = counts[seen].astype(np.int64)
            tally = replace(tally, low=tally.low[seen], high=tally.high[seen], counts=whole)
            redrawn = replace(problem, tally=tally)
            found = polish(tally, redrawn.solve(k, QUICK))
            is_done = found.certified or found.at_medians
            row[:] = *found.locations, *found.weights, redrawn.variance(found), is_done
    return rows


def bootstrap(
    problem: LocationProblem,
    estimate: LocationEstimate,
    polished: bool,
    n_resamples: int,
    rng: Seed,
    workers: Workers,
) -> tuple[dict[str, float], Replicates, list[str]]:
    """The estimates, their replicates, and notes.

    Refits that only started from the estimate would be too narrow.
    """
    k, curve = len(estimate.weights), problem.unit_curve
    estimates = parameters(estimate.locations, estimate.weights, problem.variance(estimate))
    names = (*estimates, "certified")
    if polished:
        draw = Independent(problem.tally.n, problem.tally.counts.astype(float))
        resampler = Resampler((draw,), partial(_refit_polished, problem, k), names, batch=1)
    else:
        kept = curve.thinning(coarse_size(curve, k))
        counts, means, variances = pool_moments(problem.curve, kept)
        knots = curve.knots[kept]
        refit = _LocationRefit(
            k, problem.box, problem.literal, estimate.cuts, knots, means, variances
        )
        resampler = Resampler((Independent(problem.tally.n, counts),), refit, names, BATCH)
    replicates = replicate(resampler, n_resamples, rng, workers)

    notes = []
    crossed = np.mean((replicates.columns["weight1"] > 0.5) != (estimate.weights[0] > 0.5))
    if k == 2 and crossed > 0.05 and len(estimate.cuts) == 0:
        notes.append(
            f"In {crossed:.0%} of the resamples the other component is the heavier one: the data "
            "allow quite different fits, so trust the intervals and not the estimates."
        )
    if k <= MAX_CERTIFIED_K and (unproven := int((replicates.columns["certified"] == 0).sum())):
        notes.append(f"{unproven:,} refits stopped before their minimum was certified.")
    return estimates, replicates, notes
