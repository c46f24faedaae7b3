"""The parts of a q-value, from a tally and without sorting the rows."""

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
    step_up(ranking.pvalues, smallest, ranking.ranks, float(n_tests), PVALUE_RATIO, adjusted)
    return adjusted


def adjust_others(ranking: Ranking, pvalues: Floats, n_tests: float, adjusted: Floats) -> Floats:
    """The same for p-values that need not be in the tally, given the bins' own."""
    later = ranking.pvalues.searchsorted(pvalues)
    own = n_tests * pvalues / np.append(1, ranking.ranks)[later]
    return np.minimum(own, np.append(adjusted, 1)[later])


def storey(
    ranking: Ranking, cut: float, top: float, n_tests: int, noise: float, exact: bool
) -> float:
    """Storey's pi0 from the p-values between `cut` and `top`, plus a row and a standard error.

    The cut moves down to an observed value. Unless the null is `exact` for ties, the rows at
    that value count too: a tied p-value may stand for larger ones. `noise` is n / m.
    """
    index = ranking.pvalues.searchsorted(cut, "right")
    cut = float(ranking.pvalues[index - 1]) if index else 0.0
    above = n_tests - ranking.count(cut, "right" if exact else "left") + 1
    expected = n_tests * (top - cut)
    error = np.sqrt(above * (max(1 - above / n_tests, 0) + noise * cut * above / expected))
    return float(min((above + error) / expected, 1 / top))


def benjamini_hochberg(pvalues: Floats) -> Floats:
    """The adjusted values of a short list. A NaN stays, and counts as no test."""
    order = pvalues.argsort()[: np.count_nonzero(~np.isnan(pvalues))]
    adjusted = np.full(len(pvalues), np.nan)
    scaled = pvalues[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted
