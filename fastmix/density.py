"""Kernel density estimates."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from .arrays import as_numbers
from .errors import InputError
from .kernels import density as kernels
from .kernels.jit import Floats
from .tally import Tally

REACH = {"gaussian": kernels.WHOLE, "truncated": 4.0}  # In bandwidths.
CELLS_PER_BANDWIDTH = 16


@dataclass(frozen=True, eq=False)
class Density:
    """A kernel density estimate."""

    bandwidth: float
    kernel: str
    points: Floats = field(repr=False)
    weights: Floats = field(repr=False)

    @classmethod
    def of(
        cls, tally: Tally, bandwidth: float | None = None, kernel: str = "gaussian"
    ) -> "Density":
        """Smooth a tally, with each bin at its middle. Infinite values add no density."""
        points, weights = tally.points, tally.counts.astype(np.float64)
        if bandwidth is None:
            bandwidth = kernels.silverman(points, weights)
        if not bandwidth > 0:
            raise InputError("a bandwidth cannot be chosen for values that are all equal")
        cell = np.floor(points * (CELLS_PER_BANDWIDTH / bandwidth))
        starts = np.flatnonzero(np.concatenate([[True], cell[1:] != cell[:-1]]))
        mass = np.add.reduceat(weights, starts)
        return cls(bandwidth, kernel, np.add.reduceat(points * weights, starts) / mass, mass)

    def pdf(self, t: ArrayLike) -> Floats:
        """The density at `t`, of any shape and in any order."""
        return self._evaluate(kernels.smooth, t)

    def cdf(self, t: ArrayLike) -> Floats:
        """The distribution function at `t`, of any shape and in any order."""
        return self._evaluate(kernels.smooth_cdf, t)

    def _evaluate(self, smooth: Callable[..., None], t: ArrayLike) -> Floats:
        values = as_numbers(t, "t").astype(np.float64)
        at, index = np.unique(values, return_inverse=True)
        out = np.empty(len(at))
        smooth(self.points, self.weights, self.bandwidth, REACH[self.kernel], at, out)
        return np.where(np.isnan(values), np.nan, out[index])
