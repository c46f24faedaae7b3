"""The c.d.f. estimator, pi1 = 1 - inf H(F^-1(alpha)) / alpha (Wu, Abedin and Nettleton, 2018).

The plain infimum chases noise, so it is taken of an upper confidence bound instead. That raw fit
is averaged with smooth fits of H, each weighted by its evidence. See docs/accuracy.md.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice
from typing import Any

import numpy as np
from scipy import special

from ...base.resampling import Band, Interval
from ...kernels.jit import Floats
from ...nulls import Control
from ..cells import Cells
from ..problem import LARGE, Estimate, Problem, Refitter
from .steps import CountFits, fit_counts

BATCH = 256
HIDDEN = 4.0  # The raw ratio's errors that may hide, times the signal's share at large p-values.
SPARSE = 5.0  # With fewer null rows expected beyond a point, the data cannot bound its posterior.


def _refit(cells: Cells, monotone: bool, to_points: Floats, *counts: Floats) -> Floats:
    """pi1 and the posterior."""
    samples = (np.ascontiguousarray(sample, np.float64) for sample in counts)
    fits = fit_counts(cells, monotone, True, *samples)
    # Not a matrix product: BLAS would start threads of its own beside the workers.
    lfdr = np.einsum("rc,cp->rp", fits.pi0[:, None] * fits.null_ratios, to_points).clip(max=1)
    return 1 - np.column_stack([fits.pi0, lfdr])


@dataclass(frozen=True, eq=False)
class CdfEstimate(Estimate):
    """`raw_pi1` is 1 - r(`alpha_star`), before smoothing, and `error` is its standard error."""

    monotone: bool
    cells: Cells = field(repr=False)
    null_ratios: Floats = field(repr=False)
    pi1: float
    alpha_star: float
    raw_pi1: float
    error: float
    n: float
    notes: tuple[str, ...] = ()

    def null_ratio(self, x: Floats) -> Floats:
        return self.cells.interpolate(self.null_ratios, x)

    def refitter(self, points: Floats) -> Refitter:
        units = np.eye(len(self.null_ratios))
        to_points = np.array([self.cells.interpolate(unit, points) for unit in units])
        refit = partial(_refit, self.cells, self.monotone, to_points)
        return Refitter(self.cells.edges, refit)

    def interval(
        self, name: str, replicates: Mapping[str, Floats], confidence_level: float
    ) -> Interval:
        """So many standard errors each way, and upwards also what weak effects may hide.

        Replicates stick at 0 and 1, so the interval also holds the exact one for rows of known
        status, and any share that is too small for the raw ratio to tell from 0.
        """
        tail = (1 - confidence_level) / 2
        z, spread = -special.ndtri(tail), replicates["pi1"].std(ddof=1)
        signal = np.maximum(1 / self.null_ratios - (1 - self.pi1), 0) * self.cells.mass
        weak = signal[self.cells.pvalue > LARGE].sum() / max(signal.sum(), 1e-300)
        hidden = HIDDEN * self.error * weak
        found, null = self.pi1 * self.n, (1 - self.pi1) * self.n
        low = min(self.pi1 - z * spread, special.betaincinv(found, null + 1, tail) if found else 0)
        most = special.betainccinv(found + 1, null, tail)
        high = max(self.pi1 + z * (spread + hidden), most, z * self.error)
        return float(max(low, 0)), float(min(high, 1))

    def band(
        self, points: Floats, curves: Floats, interval: Interval, confidence_level: float
    ) -> Band:
        """Percentiles, and what the posterior would be at each end of pi1's interval.

        Where hardly a null row or control is expected, the estimate is cautious by design, and
        nothing rules out a posterior of 1. The lower limit does not rest on any one row.
        """
        band, ratio = Band.of(points, curves, confidence_level), self.null_ratio(points)
        least, most = (1 - np.minimum((1 - pi1) * ratio, 1) for pi1 in interval)
        nulls = self.size * self.cells.null.pvalue(points, self.cells.alternative)
        lfdr = 1 - np.minimum(band.low, least)
        lfdr *= 1 + lfdr / np.maximum(nulls, 1e-300)  # The fraction is 1 over the rows beyond.
        high = np.where(nulls < SPARSE, 1, np.maximum(band.high, most))
        return Band(points, np.maximum(1 - lfdr, 0), high)

    @property
    def size(self) -> float:
        """The rows, or the controls if they are fewer."""
        null = self.cells.null
        return min(self.n, null.tally.n) if isinstance(null, Control) else self.n

    def details(self) -> dict[str, Any]:
        return {"alpha_star": self.alpha_star, "raw_pi1": self.raw_pi1}


def fit_cdf(
    problems: Iterable[Problem], monotone: bool = True, apply: Callable[..., Any] = map
) -> list[CdfEstimate]:
    """The default estimate of each problem. Neighbours that share cells share the kernel calls.

    Without `monotone`, the local FDR may rise again as statistics grow more extreme. The kernels
    release the GIL, so with a pool's `map` as `apply` they overlap with making the problems.
    """

    def batches() -> Iterator[tuple[Cells, list[Floats]]]:
        for cells, run in groupby(problems, Cells.of):
            counts = ([sample.count_cells(cells.edges) for sample in one.samples] for one in run)
            while batch := list(islice(counts, BATCH)):
                yield cells, list(map(np.array, zip(*batch, strict=True)))

    def fit(batch: tuple[Cells, list[Floats]]) -> tuple[Cells, Floats, CountFits]:
        cells, samples = batch
        return cells, samples[0].sum(axis=1), fit_counts(cells, bool(monotone), False, *samples)

    estimates = []
    for cells, n, fits in apply(fit, batches()):
        raw = fits.raw
        columns = 1 - fits.pi0, raw.alpha, 1 - raw.ratio.clip(max=1), raw.error, n
        for numbers, ratios in zip(np.transpose(columns).tolist(), fits.null_ratios, strict=True):
            estimates.append(CdfEstimate(bool(monotone), cells, ratios, *numbers))
    return estimates


def ratio_curve(problem: Problem) -> tuple[Floats, Floats]:
    """Increasing alpha, and r(alpha): the share of p-values above 1 - alpha, over alpha."""
    cells = Cells.of(problem)
    found = cells.fold(problem.test.count_cells(cells.edges)).cumsum()
    return cells.alpha, found / problem.test.n / cells.alpha
