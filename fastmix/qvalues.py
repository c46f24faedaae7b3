"""Benjamini-Hochberg q-values from a tally, without sorting the rows."""

from dataclasses import dataclass

import numpy as np

from .binning import PVALUE_RATIO
from .kernels.jit import Floats, Ints
from .kernels.qvalues import step_up
from .nulls import Alternative, Null
from .tally import Tally


@dataclass(frozen=True, eq=False)
class Ranking:
    """A tally's bins from most to least significant, each at its largest p-value."""

    at_low: Floats  # The p-value at each bin's ends, in the tally's order.
    at_high: Floats
    order: Ints
    pvalues: Floats  # These two are in ranked order.
    ranks: Ints  # Rows in this bin and all earlier ones.
    floor: float  # No p-value counts as less.

    @classmethod
    def of(
        cls, tally: Tally, null: Null, alternative: Alternative, floor: float = 0.0
    ) -> "Ranking":
        largest = at_low = at_high = null.pvalue(tally.low, alternative)
        if not tally.exact:
            at_high, wide = at_low.copy(), tally.low < tally.high
            at_high[wide] = null.pvalue(tally.high[wide], alternative)
            largest = np.maximum(at_low, at_high)
            if alternative == "two-sided":
                largest[(tally.low < null.median) & (null.median < tally.high)] = 1
        order = largest.argsort(kind="stable")  # One or two runs, which this merges in linear time.
        pvalues = np.maximum(largest[order], floor) if floor else largest[order]
        return cls(at_low, at_high, order, pvalues, tally.counts[order].cumsum(), floor)

    def adjusted(self, n_tests: float) -> Floats:
        """min over later bins of n_tests p / rank, in ranked order.

        A bin's largest p-value is at most `PVALUE_RATIO` times any other in it, so this is between
        the exact value and that multiple of it.
        """
        smallest = self.pvalues
        if self.at_high is not self.at_low:
            smallest = np.minimum(self.at_low, self.at_high)[self.order]
        adjusted = np.empty(len(smallest))
        step_up(self.pvalues, smallest, self.ranks, float(n_tests), PVALUE_RATIO, adjusted)
        return adjusted

    def adjusted_at(self, pvalues: Floats, n_tests: float) -> Floats:
        """The same for p-values that need not be in the tally."""
        pvalues = np.maximum(pvalues, self.floor)
        later = self.pvalues.searchsorted(pvalues)
        own = n_tests * pvalues / np.append(1, self.ranks)[later]
        return np.minimum(own, np.append(self.adjusted(n_tests), 1)[later])
