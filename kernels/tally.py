"""Count floats in bins that share their leading bits."""

import numpy as np

from .jit import Floats, Ints, inline, kernel

# A sector is a quarter of a power of two: the sign, the exponent and two bits of the mantissa.
SECTOR_SHIFT = 50
SECTORS = 1 << (64 - SECTOR_SHIFT)
KEY, COUNT, LOW, HIGH = range(4)
SHIFT, MULTIPLIER, OFFSET = range(3)
SCRAMBLE = -0x61C8864680B583EB  # 2**64 over the golden ratio


@inline
def rank(value: float) -> int:
    """Map a float to the integer with the same order; both zeros map to 0."""
    bits = np.float64(value + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)  # type: ignore[return-value]


@inline
def sector_of(ranked: int) -> int:
    return (ranked >> SECTOR_SHIFT) + SECTORS // 2


@inline
def field(slot: np.uint64, column: int) -> np.uint64:
    """Index a flat table of four columns; unsigned, to skip the test for negative indices."""
    return slot * np.uint64(4) + np.uint64(column)


@kernel
def insert(
    low: Floats, high: Floats, counts: Ints, origin: float, layout: Ints, table: Ints, room: int
) -> tuple[int, int, int]:
    """Add bins to a hash table, until they run out or `room` new slots are taken.

    Single values come with `high` empty, and empty `counts` means one each. `layout` gives each
    sector's shift, and the multiplier and offset of its first probe.
    Returns how many were consumed, the room left, and the count of NaN.
    """
    mask = np.uint64(len(table) // 4 - 1)
    drop = np.uint64(64 - round(np.log2(len(table) // 4)))
    missing = 0
    for i in range(len(low)):
        count = counts[i] if len(counts) else 1
        if low[i] != low[i]:
            missing += count
            continue
        first = rank(low[i])
        last = rank(high[i]) if len(high) else first
        ranked = rank(low[i] - origin) if origin else first
        sector = np.uint64(sector_of(ranked))
        shift = layout[SHIFT, sector] & 63
        key = ranked >> shift << shift
        slot = np.uint64((ranked >> shift) * layout[MULTIPLIER, sector] + layout[OFFSET, sector])
        slot >>= drop
        if table[field(slot, KEY)] != key or table[field(slot, COUNT)] == 0:
            step = np.uint64((key ^ (key >> 29)) * SCRAMBLE) >> drop | np.uint64(1)
            while table[field(slot, COUNT)] != 0 and table[field(slot, KEY)] != key:
                slot = (slot + step) & mask
            if table[field(slot, COUNT)] == 0:
                if room == 0:
                    return i, 0, missing
                room -= 1
                table[field(slot, KEY)] = key
                table[field(slot, LOW)], table[field(slot, HIGH)] = first, last
        table[field(slot, COUNT)] += count
        table[field(slot, LOW)] = min(table[field(slot, LOW)], first)
        table[field(slot, HIGH)] = max(table[field(slot, HIGH)], last)
    return len(low), room, missing
