"""A null that is sampled by controls."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..kernels.jit import Floats
from ..tally.binning import FINE_BINNING, Binning
from ..tally.bins import Tally
from .base import Alternative, Null

CONTROL_BINNING = Binning(capacity=1 << 17)


@dataclass(frozen=True, eq=False)
class Control(Null):
    """p = (1 + controls at least as extreme) / (m + 1). A bin that x falls in counts in full."""

    tally: Tally

    discrete = True

    def __str__(self) -> str:
        return f"{self.tally.n:,} controls"

    def lower(self, x: Floats) -> Floats:
        at_most = self.tally.below[self.tally.low.searchsorted(x, "right")]
        return (1 + at_most) / (self.tally.n + 1)

    def upper(self, x: Floats) -> Floats:
        less = self.tally.below[self.tally.high.searchsorted(x, "left")]
        return (1 + self.tally.n - less) / (self.tally.n + 1)

    def from_z(self, z: Floats) -> Floats:
        """Always one of the controls' points."""
        index = self.tally.below[1:-1].searchsorted(special.ndtr(z) * self.tally.n)
        return self.tally.points[index]

    def binning(self, alternative: Alternative) -> Binning:
        return FINE_BINNING

    def jumps(self, alternative: Alternative) -> Floats:
        lower_steps, upper_steps = self.tally.low, np.nextafter(self.tally.high, np.inf)
        if alternative != "two-sided":
            return lower_steps if alternative == "less" else upper_steps
        middle = int(self.tally.points.searchsorted(self.median))  # The smaller tail changes here.
        return np.concatenate([lower_steps[: middle + 2], upper_steps[max(middle - 1, 0) :]])


@dataclass(frozen=True, eq=False)
class Decoys(Control):
    """The decoys that won a competition. Each stands for one wrong target that won.

    So they count the nulls, where other controls give only their shape. If none won, the tally has
    a stand-in, which is as bad as a score can be, and is not counted in the q-values.
    """

    has_winner: bool = True

    @classmethod
    def of(cls, tally: Tally, alternative: Alternative) -> "Decoys":
        if tally.n:
            return cls(tally)
        least = np.array([np.inf if alternative == "less" else -np.inf])
        return cls(Tally.of(least, binning=CONTROL_BINNING), has_winner=False)

    @property
    def n(self) -> int:
        return self.tally.n * self.has_winner

    def __str__(self) -> str:
        return f"{self.n:,} winning decoy{'s' * (self.n != 1)}"

    def plus_one(self, pvalues: Floats) -> Floats:
        """The decoys that are at least as extreme, and one more, as an exact whole number."""
        return np.rint(pvalues * (self.n + 1)).clip(1)
