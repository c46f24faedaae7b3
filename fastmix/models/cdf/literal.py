"""The c.d.f. estimator as Wu, Abedin and Nettleton (2018) print it, in (2.1) to (2.7).

F and H are Gaussian kernel estimates with Silverman's bandwidths; a known F is used as it is.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy import special

from ...kernels import density as kernels
from ...kernels.jit import Floats
from ...nulls import Alternative, Null
from ...tally.bins import Tally
from ..density.estimate import Density
from ..problem import Estimate, Problem, Refitter

GRID = np.linspace(-1, 1, 64)
ALPHA_STEPS = np.linspace(1, 0, 256)
CELLS = 256  # For each sample, in the bootstrap.
TINY = 1e-300


class _Smooth(Protocol):
    def pdf(self, t: Floats, /) -> Floats: ...

    def cdf(self, t: Floats, /) -> Floats: ...


@dataclass(frozen=True)
class KnownNull:
    """A known null beside a kernel estimate. An atom is spread over the unit interval around it."""

    null: Null
    bandwidth: float

    def cdf(self, t: Floats) -> Floats:
        return self.null.lower(t)

    def pdf(self, t: Floats) -> Floats:
        step = 0.5 if self.null.discrete else self.bandwidth / 1000
        lower, upper = self.null.lower, self.null.upper
        from_below, from_above = (
            lower(t + step) - lower(t - step),
            upper(t - step) - upper(t + step),
        )
        return np.where(t < self.null.median, from_below, from_above) / (2 * step)


@dataclass(frozen=True)
class _Resampled:
    """A kernel estimate from counts that may be zero or fractional, to evaluate at sorted `t`."""

    points: Floats
    counts: Floats
    bandwidth: float

    def pdf(self, t: Floats) -> Floats:
        return self._evaluate(kernels.smooth, t)

    def cdf(self, t: Floats) -> Floats:
        return self._evaluate(kernels.smooth_cdf, t)

    def _evaluate(self, kernel: Callable[..., None], t: Floats) -> Floats:
        out = np.empty(len(t))
        kernel(self.points, self.counts, self.bandwidth, kernels.WHOLE, t, out)
        return out


@dataclass(frozen=True, eq=False)
class Comparisons:
    """The values `x` at which F and H are compared, and the range of alpha."""

    x: Floats
    alternative: Alternative
    alpha_min: float

    def infimum(self, null: _Smooth, test: _Smooth) -> tuple[float, float]:
        """pi1 = 1 - inf H(F^-1(alpha)) / alpha, and the alpha that attains it."""
        f, h = (np.concatenate([[0], smooth.cdf(self.x), [1]]) for smooth in (null, test))
        alpha = self.alpha_min**ALPHA_STEPS
        start = (1 - alpha) * {"greater": 0, "two-sided": 0.5, "less": 1}[self.alternative]
        ratio = (np.interp(start + alpha, f, h) - np.interp(start, f, h)) / alpha
        best = ratio.argmin()
        return float(1 - min(ratio[best], 1)), float(alpha[best])


def _null_ratio(null: _Smooth, test: _Smooth, x: Floats, is_extreme: Any) -> Floats:
    """f / h. Where both underflow, a value is non-null only on a tested side."""
    f, h = null.pdf(x), test.pdf(x)
    return np.where((f > 0) | (h > 0), f / np.maximum(h, TINY * (1 + f)), ~is_extreme / TINY)


@dataclass(frozen=True, eq=False)
class LiteralEstimate(Estimate):
    pi1: float
    alpha_star: float
    problem: Problem = field(repr=False)
    null: _Smooth = field(repr=False)
    test: Density = field(repr=False)
    search: Comparisons = field(repr=False)
    notes: tuple[str, ...] = ()

    def null_ratio(self, x: Floats) -> Floats:
        return _null_ratio(self.null, self.test, x, self._is_extreme(x))

    def _is_extreme(self, x: Floats) -> Any:
        return self.problem.null.pvalue(x, self.problem.alternative) < 0.5

    def refitter(self, points: Floats) -> Refitter:
        samples = [t for t in (self.problem.test, self.problem.control) if t is not None]
        support = np.unique(np.concatenate([*map(_support, samples)]))
        finite = support.clip(-1 / TINY, 1 / TINY)
        order = points.argsort()
        known = self.null if self.problem.control is None else None
        at = points[order], self._is_extreme(points[order]), order.argsort()
        refit = partial(_refit, self.search, known, support, *at)
        return Refitter(finite[:-1] / 2 + finite[1:] / 2, refit)

    def details(self) -> dict[str, Any]:
        return {"alpha_star": self.alpha_star, "alpha_min": self.search.alpha_min}


def _support(tally: Tally) -> Floats:
    if len(tally.points) <= CELLS:
        return tally.points
    return tally.quantile(special.ndtr(np.linspace(-4.5, 4.5, CELLS)))


def _refit(
    search: Comparisons,
    known: _Smooth | None,
    support: Floats,
    points: Floats,
    is_extreme: Any,
    unsort: Any,
    *counts: Floats,
) -> Floats:
    out = np.full((len(counts[0]), 1 + len(points)), np.nan)
    for row, samples in zip(out, zip(*map(np.ascontiguousarray, counts), strict=True), strict=True):
        smooths = [_Resampled(support, c, kernels.silverman(support, c)) for c in samples]
        if all(smooth.bandwidth > 0 for smooth in smooths):
            null, test = known or smooths[1], smooths[0]
            row[0] = search.infimum(null, test)[0]
            lfdr = (1 - row[0]) * _null_ratio(null, test, points, is_extreme)
            row[1:] = 1 - np.minimum(lfdr, 1)[unsort]
    return out


def fit_literal(problem: Problem, alpha_min: float) -> Estimate:
    """Take the infimum over alpha >= `alpha_min`."""
    test = Density.of(problem.test)
    z = GRID * max(-special.ndtri(alpha_min), 3.0)
    null: _Smooth
    if problem.control is None:
        null = KnownNull(problem.null, test.bandwidth)
        x = problem.null.from_z(z) + (0.5 if problem.null.discrete else 0)
    else:
        null = Density.of(problem.control)
        x = problem.null.from_z(z) + null.bandwidth * z
    search = Comparisons(x, problem.alternative, float(alpha_min))
    return LiteralEstimate(*search.infimum(null, test), problem, null, test, search)
