"""The q-values of strata, row by row and list by list."""

import numpy as np


def qvalues(pvalues, strata, thresholds_by_level):
    """`thresholds_by_level` has a row for each list, shortest first: each stratum's largest p."""
    sizes = np.bincount(strata, minlength=thresholds_by_level.shape[1])
    large = np.bincount(strata, pvalues > 0.5, len(sizes))
    rates, best = [], np.ones(len(pvalues))
    for thresholds in thresholds_by_level:
        is_called = pvalues <= thresholds[strata]
        nulls = min(2 * (large @ thresholds + thresholds[sizes > 0].max()), sizes @ thresholds)
        rates.append((is_called, nulls / max(is_called.sum(), 1)))
    for is_called, rate in rates:
        best[is_called] = np.minimum(best[is_called], rate)
    return best
