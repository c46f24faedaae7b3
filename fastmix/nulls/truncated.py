"""The null of statistics from which those with the largest p-values were left out."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..kernels.jit import Floats
from ..tally.bins import Tally
from .base import Alternative, Null
from .control import Control


def truncate(null: Null, alternative: Alternative, top: float) -> Null:
    """The null given that p <= `top`, under which each p-value is divided by `top`."""
    if not isinstance(null, Control):
        return Truncated(null, alternative, top)
    tally = null.tally
    kept = null.pvalue(tally.points, alternative) <= top
    return (
        Control(Tally(tally.low[kept], tally.high[kept], tally.counts[kept]))
        if kept.any()
        else null
    )


@dataclass(frozen=True)
class Truncated(Null):
    whole: Null
    alternative: Alternative
    top: float

    def __str__(self) -> str:
        return f"{self.whole}, cut at p = {self.top:.3g}"

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.whole.discrete

    @property
    def _ends(self) -> tuple[float, float]:
        """The whole null's mass that is kept in its lower and its upper tail."""
        lower = {"less": 1, "two-sided": 0.5, "greater": 0}[self.alternative]
        return lower * self.top, (1 - lower) * self.top

    def _kept(self, tail: Floats, near: float, far: float) -> Floats:
        return (np.minimum(tail, near) + np.maximum(tail - (1 - far), 0)) / self.top

    def lower(self, x: Floats) -> Floats:
        return self._kept(self.whole.lower(x), *self._ends)

    def upper(self, x: Floats) -> Floats:
        return self._kept(self.whole.upper(x), *self._ends[::-1])

    def from_z(self, z: Floats) -> Floats:
        below, above = self.top * special.ndtr(z), self.top * special.ndtr(-z)
        lower, upper = self._ends
        is_lower = (below <= lower) & (lower > 0) | (upper == 0)
        return self.whole.from_z(np.where(is_lower, special.ndtri(below), -special.ndtri(above)))
