"""Count floats in bins that share their leading bits."""

import numpy as np

from .jit import Floats, Ints, inline, kernel
from .memory import BLOCK, prefetch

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
    low: Floats,
    high: Floats,
    counts: Ints,
    origin: float,
    layout: Ints,
    table: Ints,
    ends: Floats,
    room: int,
) -> tuple[int, int, int]:
    """Add bins to a hash table, until they run out or `room` new slots are taken.

    Single values come with `high` empty, and empty `counts` means one each. `layout` gives each
    sector's shift, and the multiplier and offset of its first probe. `ends` is `table` as
    floats. Returns how many were consumed, the room left, and the count of NaN.
    """
    mask = np.uint64(len(table) // 4 - 1)
    drop = np.uint64(64 - round(np.log2(len(table) // 4)))
    keys, slots = np.empty(BLOCK, np.int64), np.empty(BLOCK, np.uint64)
    missing = 0
    for start in range(0, len(low), BLOCK):
        size = min(BLOCK, len(low) - start)
        for j in range(size):
            ranked = rank(low[np.uint64(start + j)] - origin)
            sector = np.uint64(sector_of(ranked))
            shift = layout[sector, SHIFT] & 63
            keys[j] = ranked >> shift << shift
            spread = (ranked >> shift) * layout[sector, MULTIPLIER] + layout[sector, OFFSET]
            slots[j] = np.uint64(spread) >> drop
            prefetch(table, field(slots[j], KEY))
        for j in range(size):
            i, key, slot = np.uint64(start + j), keys[j], slots[j]
            count = counts[i] if len(counts) else 1
            last = high[i] if len(high) else low[i]
            # Most values fall within a bin that is already there. NaN never does.
            if (
                not ((ends[field(slot, LOW)] <= low[i]) & (last <= ends[field(slot, HIGH)]))
                or not table[field(slot, COUNT)]
            ):
                if last != last:
                    missing += count
                    continue
                step = np.uint64((key ^ (key >> 29)) * SCRAMBLE) >> drop | np.uint64(1)
                while table[field(slot, COUNT)] and table[field(slot, KEY)] != key:
                    slot = (slot + step) & mask
                if not table[field(slot, COUNT)]:
                    if room == 0:
                        return start + j, 0, missing
                    room -= 1
                    table[field(slot, KEY)] = key
                    ends[field(slot, LOW)], ends[field(slot, HIGH)] = np.inf, -np.inf
                ends[field(slot, LOW)] = min(ends[field(slot, LOW)], low[i] + 0.0)
                ends[field(slot, HIGH)] = max(ends[field(slot, HIGH)], last + 0.0)
            table[field(slot, COUNT)] += count
    return len(low), room, missing
