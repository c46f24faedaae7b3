"""The c.d.f. estimator, pi1 = 1 - inf H(F^-1(alpha)) / alpha (Wu, Abedin and Nettleton, 2018).

The plain infimum chases noise, so it is taken of an upper confidence bound instead. That raw fit
is averaged with smooth fits of H, each weighted by its evidence. See docs/accuracy.md.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..errors import InputError
from ..kernels import cdf as kernels
from ..kernels.cdf import CHOSEN, LAST, LEAST_PI0, PI0, PRICE, RAW, STEPS, WEAK
from ..kernels.jit import Floats
from ..kernels.nonnegative import least_squares
from ..resampling import Interval, percentile_interval
from .cdf_literal import fit_literal
from .cells import Cells
from .problem import Estimate, Problem, Refitter
from .shapes import FAMILIES, LARGEST_FAMILY

ALPHA_MIN = 0.05
BATCH = 256
LONE = 0.05  # h / f gains this over n p, so that a p-value far below 1 / n counts on its own.
IMPLAUSIBLE = 15.0  # A curve that scores this much worse than the best is rejected.


class _Fits(NamedTuple):
    """The kernels' summary; each curve's floor and score; each cell's expected count and f / h."""

    summary: Floats
    floors: Floats
    scores: Floats
    nulls: Floats
    null_ratios: Floats


def _fit(cells: Cells, monotone: bool, alike: bool, *samples: Floats) -> _Fits:
    """Fit each row of the statistics' counts, and of the controls' if there are any."""
    fits = _fit_folded(cells, monotone, alike, *samples)
    for part, side in cells.lopsided:
        within = [counts[:, part] + 1e-9 for counts in samples]
        expected, found = fits.nulls[:, part].sum(axis=1), within[0].sum(axis=1)
        null_ratios = _fit_folded(side, monotone, alike, *within).null_ratios
        fits.null_ratios[:, part] = null_ratios * (expected / found)[:, None]
    return fits


def _fit_folded(
    cells: Cells, monotone: bool, alike: bool, tests: Floats, controls: Floats | None = None
) -> _Fits:
    n = tests.sum(axis=1)
    if controls is None:
        noise, nulls = np.zeros(len(n)), n[:, None] * cells.mass
    else:
        controls = controls + cells.pseudo_counts
        noise = n / controls.sum(axis=1)
        nulls = noise[:, None] * controls
    found, expected = cells.fold(tests), cells.fold(nulls)

    rows, levels = found.shape
    histogram, precision, raw, curve = np.zeros((4, rows, levels))
    curves = np.zeros((rows, len(FAMILIES) + 2, levels))
    floors, scores = np.zeros((2, rows, len(FAMILIES) + 2))
    summary, steps = np.empty((kernels.SUMMARY, rows)), np.zeros(rows)
    ratios, active = np.empty(tests.shape), np.empty(LARGEST_FAMILY, np.int64)
    work = np.empty((2 * LARGEST_FAMILY + 5, max(len(cells.mass), LARGEST_FAMILY)))

    kernels.infimum(found, expected, n, noise, histogram, precision, raw, summary)
    # A level of the raw curve costs less than a step, which is searched for.
    curves[:, RAW], scores[:, RAW] = raw, 0.625 * np.maximum(summary[LAST] - summary[CHOSEN], 1)
    kernels.isotonic(raw, expected, 0, steps, work)
    curves[:, STEPS], scores[:, STEPS] = raw, steps
    floors[:, STEPS:] = curves[:, STEPS:, 0]
    problem = *cells.shapes, histogram, precision, summary[PRICE], alike
    least_squares(*problem, active, work, curves, floors, scores)
    kernels.average(found, expected, n, noise, curves, floors, scores, curve, summary)
    kernels.unfold(tests, nulls, cells.level, cells.centre, summary, curve, work, ratios)
    if monotone:
        kernels.isotonic(ratios, nulls, cells.centre, steps, work)
    return _Fits(summary, floors, scores, nulls, 1 / (ratios + LONE / cells.pvalue / n[:, None]))


def _refit(cells: Cells, monotone: bool, to_points: Floats, *counts: Floats) -> Floats:
    """pi1, the most that it could be if weak effects were hiding, and the posterior."""
    samples = (np.ascontiguousarray(sample, np.float64) for sample in counts)
    summary, floors, scores, _, null_ratios = _fit(cells, monotone, True, *samples)
    rejected = scores[:, WEAK] > scores[:, :RAW].min(axis=1) + IMPLAUSIBLE
    least_pi0 = floors[:, WEAK].clip(rejected * summary[LEAST_PI0], summary[PI0])
    # Not a matrix product: BLAS would start threads of its own beside the workers.
    lfdr = np.einsum("rc,cp->rp", summary[PI0][:, None] * null_ratios, to_points).clip(max=1)
    return 1 - np.column_stack([summary[PI0], least_pi0, lfdr])


@dataclass(frozen=True, eq=False)
class CdfEstimate(Estimate):
    """`raw_pi1` is 1 - r(`alpha_star`), before smoothing; `error` is the SE of r(1/2)."""

    pi1: float
    cautious_pi0: float
    alpha_star: float
    raw_pi1: float
    error: float
    monotone: bool
    cells: Cells = field(repr=False)
    null_ratios: Floats = field(repr=False)
    notes: tuple[str, ...] = ()

    def null_ratio(self, x: Floats) -> Floats:
        return self.cells.interpolate(self.null_ratios, x)

    def refitter(self, points: Floats) -> Refitter:
        units = np.eye(len(self.null_ratios))
        to_points = np.array([self.cells.interpolate(unit, points) for unit in units])
        refit = partial(_refit, self.cells, self.monotone, to_points)
        return Refitter(self.cells.edges, refit, ("pi1", "pi1_with_weak_effects"))

    def interval(
        self, name: str, replicates: Mapping[str, Floats], confidence_level: float
    ) -> Interval:
        """Percentiles, widened where they are known to fall short.

        Each replicate chooses its curve afresh, which shifts it up, so the lower limit is also
        held to the normal one. The estimate discounts weak effects, so the upper limit is that of
        a fit which does not; as that can stick at 0, it is at least the sampling error away.
        """
        z = special.ndtri((1 + confidence_level) / 2)
        low, _ = percentile_interval(replicates["pi1"], confidence_level)
        _, high = percentile_interval(replicates["pi1_with_weak_effects"], confidence_level)
        low = min(low, self.pi1 - z * replicates["pi1"].std())
        return float(max(low, 0)), float(min(max(high, self.pi1 + z * self.error), 1))

    def details(self) -> dict[str, Any]:
        return {"alpha_star": self.alpha_star, "raw_pi1": self.raw_pi1}


def fit_cdf(
    problem: Problem, *, literal: bool = False, alpha_min: float = ALPHA_MIN, monotone: bool = True
) -> Estimate:
    """Estimate pi1 and f / h.

    `literal` gives the estimator as published, with the infimum over alpha >= `alpha_min`.
    Without `monotone`, the local FDR may rise again as statistics grow more extreme.
    """
    if literal:
        return fit_literal(problem, alpha_min, partial(fit_cdf, problem))
    if alpha_min != ALPHA_MIN:
        raise InputError("alpha_min applies only with literal=True; the default chooses alpha")
    return fit_together([problem], monotone=monotone)[0]


def fit_together(
    problems: Iterable[Problem], monotone: bool = True, apply: Callable[..., Any] = map
) -> list[CdfEstimate]:
    """The default estimate of each problem. Neighbours that share cells share the kernel calls.

    Those release the GIL, so with a pool's `map` as `apply` they overlap with making the problems.
    """

    def batches() -> Iterator[tuple[Cells, list[Floats]]]:
        for cells, run in groupby(problems, Cells.of):
            counts = ([sample.count_cells(cells.edges) for sample in one.samples] for one in run)
            while batch := list(islice(counts, BATCH)):
                yield cells, list(map(np.array, zip(*batch, strict=True)))

    def fit(batch: tuple[Cells, list[Floats]]) -> tuple[Cells, _Fits]:
        cells, samples = batch
        return cells, _fit(cells, bool(monotone), False, *samples)

    estimates = []
    for cells, fits in apply(fit, batches()):
        for summary, null_ratios in zip(fits.summary.T.tolist(), fits.null_ratios, strict=True):
            pi0, cautious_pi0, alpha_star, raw_pi0, error, *_ = summary
            numbers = 1 - pi0, cautious_pi0, alpha_star, 1 - raw_pi0, error
            estimates.append(CdfEstimate(*numbers, bool(monotone), cells, null_ratios))
    return estimates


def ratio_curve(problem: Problem) -> tuple[Floats, Floats]:
    """Increasing alpha, and r(alpha): the share of p-values above 1 - alpha, over alpha."""
    cells = Cells.of(problem)
    alpha = cells.fold(cells.mass).cumsum()
    found = cells.fold(problem.test.count_cells(cells.edges)).cumsum()
    return alpha, found / problem.test.n / alpha
