"""The parts of a q-value, from a tally and without sorting the rows."""

from typing import Any

import numpy as np

from ..kernels.jit import Floats
from ..kernels.qvalues import step_up
from ..nulls.ranking import Ranking
from ..tally.binning import PVALUE_RATIO


def adjust(ranking: Ranking, n_tests: float) -> Floats:
    """Benjamini and Hochberg's min over later bins of n_tests p / rank, in ranked order.

    A bin's largest p-value is at most `PVALUE_RATIO` times any other in it, so this is between
    the exact value and that multiple of it.
    """
    smallest = ranking.pvalues
    if ranking.at_high is not ranking.at_low:
        smallest = np.minimum(ranking.at_low, ranking.at_high)[ranking.order]
    adjusted = np.empty(len(smallest))
    starts, tests = np.array([0, len(smallest)]), np.array([n_tests], float)
    step_up(ranking.pvalues, smallest, ranking.ranks, starts, tests, PVALUE_RATIO, adjusted)
    return adjusted


def adjust_others(ranking: Ranking, pvalues: Floats, n_tests: float, adjusted: Floats) -> Floats:
    """The same for p-values that need not be in the tally, given the bins' own."""
    later = ranking.pvalues.searchsorted(pvalues)
    own = n_tests * pvalues / np.where(later > 0, ranking.ranks[later - 1], 1)
    return np.minimum(own, np.where(later < len(adjusted), adjusted.take(later, mode="clip"), 1))


def storey(
    ranking: Ranking, cut: float, top: float, n_tests: int, noise: float, exact: bool
) -> float:
    """Storey's pi0 from the p-values between `cut` and `top`, plus a row and a standard error.

    The cut moves down to an observed value. Unless the null is `exact` for ties, the rows at
    that value count too: a tied p-value may stand for larger ones. `noise` is n / m.
    """
    return float(storey_of_counts(*storey_counts(ranking, cut, exact), top, n_tests, noise))


def storey_counts(ranking: Ranking, cut: float, exact: bool) -> tuple[int, float]:
    """The rows within the cut, and where it has moved to."""
    index = ranking.pvalues.searchsorted(cut, "right")
    cut = float(ranking.pvalues[index - 1]) if index else 0.0
    return ranking.count(cut, "right" if exact else "left"), cut


def storey_variances(
    within: Any, cut: Any, top: float, n_tests: Any, noise: float
) -> tuple[Any, Any, Any]:
    """The rows above the cut, plus one; and that count's variance, from rows and from controls."""
    above, expected = n_tests - within + 1, n_tests * (top - cut)
    return above, above * np.maximum(1 - above / n_tests, 0), above * noise * cut * above / expected


def storey_of_counts(within: Any, cut: Any, top: float, n_tests: Any, noise: float) -> Any:
    above, of_rows, of_controls = storey_variances(within, cut, top, n_tests, noise)
    return np.minimum((above + np.sqrt(of_rows + of_controls)) / (n_tests * (top - cut)), 1 / top)


def guarded(qvalues: Floats, adjusted: Floats, pvalues: Floats, simes: Any) -> Floats:
    """No row is called whose own p-value is above the level, and none if BH would call none."""
    least = np.maximum(pvalues, np.minimum(adjusted, simes))
    return np.minimum(np.maximum(qvalues, least, out=qvalues), 1, out=qvalues)


def benjamini_hochberg(pvalues: Floats, unseen: float = 0) -> Floats:
    """The adjusted values of a short list. A NaN stays, and counts as no test."""
    order = pvalues.argsort()[: np.count_nonzero(~np.isnan(pvalues))]
    adjusted = np.full(len(pvalues), np.nan)
    scaled = pvalues[order] * (len(order) + unseen) / np.arange(1, len(order) + 1)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=1)
    return adjusted
