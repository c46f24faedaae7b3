"""q-values from a tally, without sorting the rows."""

from dataclasses import dataclass
from typing import Literal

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

    def adjusted(self, n_tests: float) -> Floats:
        """Benjamini and Hochberg's min over later bins of n_tests p / rank, in ranked order.

        A bin's largest p-value is at most `PVALUE_RATIO` times any other in it, so this is between
        the exact value and that multiple of it.
        """
        smallest = self.pvalues
        if self.at_high is not self.at_low:
            smallest = np.minimum(self.at_low, self.at_high)[self.order]
        adjusted = np.empty(len(smallest))
        step_up(self.pvalues, smallest, self.ranks, float(n_tests), PVALUE_RATIO, adjusted)
        return adjusted

    def adjusted_at(self, pvalues: Floats, n_tests: float, adjusted: Floats) -> Floats:
        """The same for p-values that need not be in the tally, given the bins' own."""
        later = self.pvalues.searchsorted(pvalues)
        own = n_tests * pvalues / np.append(1, self.ranks)[later]
        return np.minimum(own, np.append(adjusted, 1)[later])

    def storey(self, cut: float, top: float, n_tests: int, noise: float, exact: bool) -> float:
        """Storey's pi0 from the p-values between `cut` and `top`, plus a row and a standard error.

        The cut moves down to an observed value. Unless the null is `exact` for ties, the rows at
        that value count too: a tied p-value may stand for larger ones. `noise` is n / m.
        """
        index = self.pvalues.searchsorted(cut, "right")
        cut = float(self.pvalues[index - 1]) if index else 0.0
        above = n_tests - self.count(cut, "right" if exact else "left") + 1
        expected = n_tests * (top - cut)
        error = np.sqrt(above * (max(1 - above / n_tests, 0) + noise * cut * above / expected))
        return float(min((above + error) / expected, 1 / top))
