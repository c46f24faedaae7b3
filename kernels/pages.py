"""Look into the pages of a Parquet file."""

import numpy as np
from numpy.typing import NDArray

from .jit import kernel


@kernel
def longest_value(page: NDArray[np.uint8]) -> int:
    """In a run of values that each follow their length, as four bytes with the lowest first."""
    at = longest = 0
    while at + 4 <= len(page):
        length = 0
        for byte in range(4):
            length |= int(page[at + byte]) << 8 * byte
        longest = max(longest, length)
        at += 4 + length
    return min(longest, len(page))
