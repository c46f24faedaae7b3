"""Count floats in bins that share their leading bits."""

import numpy as np
from numpy.typing import NDArray

from .jit import Floats, Ints, inline, kernel

# A sector is a quarter of a power of two: the sign, the exponent and two bits of the mantissa.
SECTOR_SHIFT = 50
SECTORS = 1 << (64 - SECTOR_SHIFT)
KEY, COUNT, LOW, HIGH = range(4)


@inline
def rank(value: float) -> int:
    """Map a float to the integer with the same order; both zeros map to 0."""
    bits = np.float64(value + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)  # type: ignore[return-value]


@inline
def sector_of(ranked: int) -> int:
    return (ranked >> SECTOR_SHIFT) + SECTORS // 2


@kernel
def insert(
    low: Floats,
    high: Floats,
    counts: Ints,
    origin: float,
    shifts: NDArray[np.uint8],
    starts: Ints,
    table: Ints,
    room: int,
) -> tuple[int, int, int]:
    """Add bins to a hash table, until they run out or `room` new slots are taken.

    Single values come with `high` equal to `low`, and empty `counts` means one each. `starts`
    lays each sector's bins side by side, so that the first probe nearly always hits, in cache.
    Returns how many were consumed, the room left, and the count of NaN.
    """
    mask = len(table) - 1
    missing = 0
    for i in range(len(low)):
        count = counts[i] if len(counts) else 1
        if low[i] != low[i]:
            missing += count
            continue
        ranked = rank(low[i] - origin)
        sector = np.uint64(sector_of(ranked))
        cell = ranked >> shifts[sector]
        key = cell << shifts[sector]
        slot = np.uint64((starts[sector] + cell) & mask)
        first, last = rank(low[i]), rank(high[i])
        if table[slot, KEY] != key or table[slot, COUNT] == 0:
            scrambled = np.uint64(key ^ (key >> 29)) * np.uint64(0x9E3779B97F4A7C15)
            step = ((scrambled ^ (scrambled >> np.uint64(32))) >> np.uint64(7)) | np.uint64(1)
            while table[slot, COUNT] != 0 and table[slot, KEY] != key:
                slot = (slot + step) & np.uint64(mask)
            if table[slot, COUNT] == 0:
                if room == 0:
                    return i, 0, missing
                room -= 1
                table[slot, KEY], table[slot, LOW], table[slot, HIGH] = key, first, last
        table[slot, COUNT] += count
        table[slot, LOW] = min(table[slot, LOW], first)
        table[slot, HIGH] = max(table[slot, HIGH], last)
    return len(low), room, missing
