"""Count pairs of an effect and its standard error, in cells of z and of the standard error."""

import numpy as np

from .jit import Floats, Ints, inline, kernel
from .memory import BLOCK, prefetch
from .tally import SCRAMBLE, field

# A number's position is its exponent and this many bits of its mantissa. That of z is the position
# of |z| + Z_OFFSET, so that cells are equally wide near zero and widen in proportion far from it.
POSITION_BITS = 24
Z_OFFSET = 4.0
LARGEST_Z = 2.0**20
SE_KEY_BITS = 24  # The low bits of a cell's key are for se; then comes the sign, and then |z|.
KEY, COUNT, Z_SUM, SE_SUM = range(4)


@inline
def position(x: float) -> int:
    half = 1 << (51 - POSITION_BITS)
    return (np.float64(x).view(np.int64) + half) >> (52 - POSITION_BITS)  # type: ignore[return-value]


@kernel
def count_effects(
    z: Floats, se: Floats, counts: Ints, z_bits: int, se_bits: int, table: Floats, room: int
) -> tuple[int, int]:
    """Add rows to a hash table of four columns, until they run out or `room` new cells are taken.

    A cell keeps its key, its count and the sums of its rows' positions within it. Those are whole
    numbers, so the order of the rows cannot matter. Rows whose z is NaN are passed over, and empty
    `counts` means one each. Returns how many rows were consumed, and the room left.
    """
    z_shift, se_shift = POSITION_BITS - z_bits, POSITION_BITS - se_bits
    mask = np.uint64(len(table) // 4 - 1)
    keys, slots = np.empty(BLOCK), np.empty(BLOCK, np.uint64)
    z_offsets, se_offsets = np.empty(BLOCK), np.empty(BLOCK)
    for start in range(0, len(z), BLOCK):
        x, s = z[start : start + BLOCK], se[start : start + BLOCK]
        for j in range(len(x)):
            along, across = position(min(abs(x[j]), LARGEST_Z) + Z_OFFSET), position(s[j])
            key = (2 * (along >> z_shift) + (x[j] < 0)) << SE_KEY_BITS | across >> se_shift
            keys[j], slots[j] = key, np.uint64(key * SCRAMBLE) >> np.uint64(40) & mask
            z_offsets[j] = along & ((1 << z_shift) - 1)
            se_offsets[j] = across & ((1 << se_shift) - 1)
        for j in range(len(x)):
            prefetch(table, field(slots[j], KEY))
        for j in range(len(x)):
            count, slot = counts[start + j] if len(counts) else 1, slots[j]
            if x[j] != x[j] or count == 0:
                continue
            while table[field(slot, KEY)] != keys[j] and table[field(slot, KEY)] != 0:
                slot = (slot + np.uint64(1)) & mask
            if table[field(slot, KEY)] == 0:
                if room == 0:
                    return start + j, 0
                table[field(slot, KEY)], room = keys[j], room - 1
            table[field(slot, COUNT)] += count
            table[field(slot, Z_SUM)] += count * z_offsets[j]
            table[field(slot, SE_SUM)] += count * se_offsets[j]
    return len(z), room


@kernel
def standardise(effects: Floats, se: Floats, z: Floats) -> None:
    """z = effect / se, or NaN unless both are finite and se is positive."""
    for i in range(len(z)):
        is_usable = (abs(effects[i]) < np.inf) & (se[i] > 0) & (se[i] < np.inf)
        z[i] = effects[i] / se[i] if is_usable else np.nan
