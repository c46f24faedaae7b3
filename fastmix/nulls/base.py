"""What every null distribution provides."""

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import Literal

import numpy as np
from scipy import special

from ..kernels.jit import Floats
from ..tally.binning import Binning

Alternative = Literal["greater", "less", "two-sided"]


class Null(ABC):
    """The distribution F of a null statistic X. Methods take and return float64 arrays."""

    default_alternative: Alternative | None = None
    valid_range: tuple[float, float] = (-np.inf, np.inf)  # Anything outside is an input error.
    discrete = False

    @abstractmethod
    def __str__(self) -> str:
        """The name that summaries show."""

    @abstractmethod
    def lower(self, x: Floats) -> Floats:
        """P(X <= x)."""

    @abstractmethod
    def upper(self, x: Floats) -> Floats:
        """P(X >= x)."""

    @abstractmethod
    def from_z(self, z: Floats) -> Floats:
        """The quantile of X at the level Phi(z), accurate in both tails."""

    @cached_property
    def median(self) -> float:
        return float(self.from_z(np.zeros(1))[0])

    def z(self, x: Floats) -> Floats:
        """The normal score, which rises with x. An atom maps to the middle of its mass."""
        if self.discrete:
            lower, upper = self.lower(x), self.upper(x)
            tail = np.minimum(lower, upper)
            half_atom = np.clip((lower + upper - 1) / 2, 0, tail / 2)
            return np.where(lower < upper, 1, -1) * special.ndtri(tail - half_atom)
        return np.copysign(special.ndtri(self._smaller_tail(x)), x - self.median)

    def pvalue(self, x: Floats, alternative: Alternative) -> Floats:
        if alternative == "two-sided":
            return np.minimum(2 * self._smaller_tail(x), 1)
        return self.upper(x) if alternative == "greater" else self.lower(x)

    def _smaller_tail(self, x: Floats) -> Floats:
        if self.discrete:
            return np.minimum(self.lower(x), self.upper(x))
        tail, left = np.empty_like(x), x < self.median
        tail[left], tail[~left] = self.lower(x[left]), self.upper(x[~left])
        return tail

    def binning(self, alternative: Alternative) -> Binning:
        """Bins in which to tally the statistics, fine enough for their q-values."""
        pvalue = partial(self.pvalue, alternative=alternative)
        return Binning(pvalue=pvalue, origin=self._origin(alternative))

    def _origin(self, alternative: Alternative) -> float:
        """The point near which the p-value needs the finest bins."""
        return 0.0

    def jumps(self, alternative: Alternative) -> Floats:
        """Where the p-value steps, if it is a step function with few enough steps to list."""
        return np.empty(0)
