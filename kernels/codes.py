"""Number the distinct values of a column."""

import numpy as np
from numpy.typing import NDArray

from .jit import kernel

Bits = NDArray[np.uint64]
Codes = NDArray[np.uint32]

FULL = -1
_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, which spreads similar keys apart.


@kernel
def number_values(values: Bits, slots: Codes, known: Bits, count: int, codes: Codes) -> int:
    """Give each value its place in `known`, whose first `count` are taken; return the new count.

    `slots` is a hash table of those places, from 1. Its size is a power of two above `known`'s.
    """
    mask, one = np.uint64(len(slots) - 1), np.uint64(1)
    for i in range(len(values)):
        value = values[i]
        slot = ((value ^ (value >> np.uint64(32))) * np.uint64(_GOLDEN) >> np.uint64(36)) & mask
        while slots[slot] and known[slots[slot] - one] != value:
            slot = (slot + one) & mask
        if not slots[slot]:
            if count == len(known):
                return FULL
            known[count] = value
            count += 1
            slots[slot] = count
        codes[i] = slots[slot] - one
    return count
