"""Passes over unsorted values that lead to their quantiles and variance."""

import numpy as np

from .jit import Floats, kernel, summing_kernel


@kernel
def bracket(values: Floats, low: float, high: float, inside: Floats) -> tuple[int, int]:
    """Count the values below `low`, and copy those from `low` to `high`, without branching."""
    below = kept = 0
    for value in values:
        inside[np.uint64(kept)] = value
        below += value < low
        kept += (value >= low) & (value <= high)
    return below, kept


@summing_kernel
def deviation_sums(values: Floats, centre: float, unit: float) -> tuple[float, float]:
    """The sums of (value - centre) / unit and of its square."""
    total = squares = 0.0
    for i in range(len(values)):
        deviation = (values[i] - centre) / unit
        total += deviation
        squares += deviation * deviation
    return total, squares
