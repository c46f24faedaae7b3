"""Count the pairwise sums of a sorted sample, without forming them."""

import numpy as np

from .jit import Floats, Ints, kernel


@kernel
def count_sums(values: Floats, below: Ints, t: float) -> tuple[int, int, float, float]:
    """Count the ordered pairs with a sum up to `t`, and those of a value with itself.

    `below` is the count before each value, and empty for one each. Also returns the largest sum
    up to `t` and the smallest above it.
    """
    pairs, i, j = 0, 0, len(values) - 1
    under, over = -np.inf, np.inf
    weighted = len(below) > 0
    while i <= j:
        total = values[np.uint64(i)] + values[np.uint64(j)]
        fits = total <= t
        if weighted:
            pairs += fits * (below[i + 1] - below[i]) * (2 * below[j + 1] - below[i + 1] - below[i])
        else:
            pairs += fits * (2 * (j - i) + 1)
        under = max(under, total if fits else -np.inf)
        over = min(over, np.inf if fits else total)
        i += fits
        j -= 1 - fits
    return pairs, below[i] if weighted else i, under, over
