"""A tally in the order of its p-values."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..kernels.jit import Floats, Ints
from ..tally.bins import Tally
from .base import Alternative, Null


@dataclass(frozen=True, eq=False)
class Ranking:
    """A tally's bins from most to least significant, each at its largest p-value."""

    at_low: Floats  # The p-value at each bin's ends, in the tally's order.
    at_high: Floats
    order: Ints
    pvalues: Floats  # These two are in ranked order.
    ranks: Ints  # Rows in this bin and all earlier ones.

    @classmethod
    def of(cls, tally: Tally, null: Null, alternative: Alternative) -> "Ranking":
        largest = at_low = at_high = null.pvalue(tally.low, alternative)
        if not tally.exact:
            at_high, wide = at_low.copy(), tally.low < tally.high
            at_high[wide] = null.pvalue(tally.high[wide], alternative)
            largest = np.maximum(at_low, at_high)
            if alternative == "two-sided":
                largest[(tally.low < null.median) & (null.median < tally.high)] = 1
        order = largest.argsort(kind="stable")  # One or two runs, which this merges in linear time.
        return cls(at_low, at_high, order, largest[order], tally.counts[order].cumsum())

    def count(self, pvalue: float, side: Literal["left", "right"] = "right") -> int:
        """The rows with at most this p-value; from the "left", those with less."""
        index = self.pvalues.searchsorted(pvalue, side)
        return int(self.ranks[index - 1]) if index else 0
