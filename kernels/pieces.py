"""Polynomials on scattered unit intervals, in a hash table keyed by the interval's number."""

import math

import numpy as np

from .jit import Floats, Ints, inline, kernel
from .tally import SCRAMBLE

TERMS = 8
FARTHEST = 2.0**26  # Up to here, a position within its interval is good to 1e-8.
EMPTY = 1 << 62


@inline
def _slot(keys: Ints, piece: int) -> np.uint64:
    """Where a piece is, or belongs. The table's length is a power of two, with room to spare."""
    mask = np.uint64(len(keys) - 1)
    slot = np.uint64(piece * SCRAMBLE >> 40 & len(keys) - 1)
    while keys[slot] != piece and keys[slot] != EMPTY:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def place(pieces: Ints, keys: Ints, slots: Ints) -> None:
    """Enter `pieces` in `keys`, and note their `slots`."""
    for i in range(len(pieces)):
        slots[i] = _slot(keys, pieces[i])
        keys[slots[i]] = pieces[i]


@kernel
def interpolate(
    keys: Ints, coefficients: Floats, origin: float, unit: float, at: Floats, out: Floats
) -> None:
    """Evaluate at (`at` - `origin`) / `unit`. Empty slots hold NaN, which so marks the misses."""
    scale = 1 / unit
    for j in range(len(at)):
        position = (at[j] - origin) * scale
        if not abs(position) < FARTHEST:
            out[j] = np.nan
            continue
        piece = math.floor(position)
        slot, u = _slot(keys, piece), position - piece
        # Two Horner chains, which the processor runs side by side.
        even, odd = coefficients[slot, TERMS - 2], coefficients[slot, TERMS - 1]
        for power in range(TERMS - 4, -1, -2):
            even = even * (u * u) + coefficients[slot, power]
            odd = odd * (u * u) + coefficients[slot, power + 1]
        out[j] = even + u * odd
