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
    bits: int,
    room: int,
) -> tuple[int, int, int]:
    """Add bins to a table of 2**bits slots, until they run out or nearly `room` more are taken.

    Single values come with `high` empty, and empty `counts` means one each. `layout` gives each
    sector's shift, and the multiplier and offset of its first probe. `ends` is `table` as floats;
    an empty slot's are NaN. Returns how many were consumed, the room left, and the count of NaN.
    """
    mask = np.uint64((1 << bits) - 1)
    drop = np.uint64(64 - bits)
    ranks, slots = np.empty(BLOCK, np.int64), np.empty(BLOCK, np.uint64)
    pending = np.empty(BLOCK, np.uint64)
    are_single = len(high) == 0 and len(counts) == 0
    missing = 0
    for start in range(0, len(low), BLOCK):
        if room < BLOCK:
            return start, room, missing
        values = low[start : start + BLOCK]
        for j in range(len(values)):
            ranks[j] = rank(values[j] - origin)
        for j in range(len(values)):
            sector = np.uint64(sector_of(ranks[j]))
            cell = ranks[j] >> (layout[field(sector, SHIFT)] & 63)
            spread = cell * layout[field(sector, MULTIPLIER)] + layout[field(sector, OFFSET)]
            slots[j] = np.uint64(spread) >> drop
            prefetch(table, field(slots[j], KEY))
            prefetch(values, j + BLOCK)

        # Most values fall within a bin that is already there. Count those without a branch.
        n_pending = np.uint64(0)
        for j in range(len(values)):
            x, slot = values[j], slots[j]
            within = are_single & (ends[field(slot, LOW)] <= x) & (x <= ends[field(slot, HIGH)])
            table[field(slot, COUNT)] += within
            pending[n_pending] = j
            n_pending += np.uint64(not within)

        for k in range(n_pending):
            j = np.int64(pending[k])  # type: ignore[assignment]
            count = counts[start + j] if len(counts) else 1
            first = values[j] + 0.0
            last = high[start + j] if len(high) else first
            if first != first:
                missing += count
                continue
            shift = layout[field(np.uint64(sector_of(ranks[j])), SHIFT)]
            key, slot = ranks[j] >> shift << shift, slots[j]
            step = np.uint64((key ^ (key >> 29)) * SCRAMBLE) >> drop | np.uint64(1)
            while table[field(slot, COUNT)] and table[field(slot, KEY)] != key:
                slot = (slot + step) & mask
            room -= not table[field(slot, COUNT)]
            table[field(slot, KEY)] = key
            table[field(slot, COUNT)] += count
            ends[field(slot, LOW)] = min(first, ends[field(slot, LOW)])  # NaN loses to the first.
            ends[field(slot, HIGH)] = max(last, ends[field(slot, HIGH)])
    return len(low), room, missing
