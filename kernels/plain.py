"""Score many groups at once. Group g has the sorted, distinct `low[starts[g]:starts[g + 1]]`.

`below` is a running count of the rows, from 0. Indices are unsigned where a loop is hot, which
spares the test for a negative one.
"""

import numpy as np
from numpy.typing import NDArray

from .jit import Floats, Ints, inline, kernel

DEGREE = 7
SLOTS = 4  # For each value in a hash table.


@kernel
def polynomials(low: Floats, is_even: bool, knots: Floats, terms: Floats, out: Floats) -> None:
    """Evaluate `terms[k]`, in x - knots[k], from that knot to the next; of |x| if `is_even`.

    The first and last knots are infinite. The search goes on from the value before.
    """
    k, one = np.uint64(0), np.uint64(1)
    for i in range(len(low)):
        x = abs(low[i]) if is_even else low[i]
        while x < knots[k]:
            k -= one
        while x > knots[k + one]:
            k += one
        t, total = x - knots[k], terms[k, DEGREE]
        for power in range(DEGREE - 1, -1, -1):
            total = total * t + terms[k, power]
        out[i] = 1.0 if total > 1 else total


@kernel
def adjust(pvalues: Floats, below: Ints, starts: Ints, adjusted: Floats, found: Floats) -> None:
    """Benjamini and Hochberg's values, from the largest p-value outwards to both ends.

    `found` gets, for each group: the least of them, the largest p-value, the largest up to 1/2 (or
    0), and the rows below that one.
    """
    for g in range(len(starts) - 1):
        p, out = pvalues[starts[g] : starts[g + 1]], adjusted[starts[g] : starts[g + 1]]
        seen = below[starts[g] : starts[g + 1] + 1]
        size, n = len(p), seen[len(p)] - seen[0]
        left, top = 0, 0.0
        for i in range(size):
            if p[i] > top:
                left, top = i, p[i]
        right, rank, least, cut, less = left + 1, n, 1.0, 0.0, 0
        for _ in range(size):
            on_left = p[np.uint64(left)] if left >= 0 else -1.0
            on_right = p[np.uint64(right)] if right < size else -1.0
            is_left = int(on_left >= on_right)
            j, value = np.uint64(right + is_left * (left - right)), max(on_left, on_right)
            left, right = left - is_left, right + 1 - is_left
            out[j] = least = min(least, n * value / rank)
            rank -= seen[j + np.uint64(1)] - seen[j]
            if cut <= value <= 0.5:
                cut, less = value, rank
        found[0, g], found[1, g], found[2, g], found[3, g] = least, top, cut, less


@kernel
def guard(pvalues: Floats, starts: Ints, factors: Floats, simes: Floats, values: Floats) -> None:
    """Turn adjusted `values` into q-values, as `qvalues.guarded` does."""
    for g in range(len(starts) - 1):
        p, own = pvalues[starts[g] : starts[g + 1]], values[starts[g] : starts[g + 1]]
        for i in range(len(p)):
            own[i] = max(factors[g] * own[i], p[i], simes[g])


@kernel
def count_at_most(values: Floats, below: Ints, starts: Ints, limit: float, out: Ints) -> None:
    for g in range(len(starts) - 1):
        own, seen, total = values[starts[g] : starts[g + 1]], below[starts[g] :], 0
        for i in range(len(own)):
            total += (seen[i + 1] - seen[i]) * (own[i] <= limit)
        out[g] = total


@kernel
def add_curves(
    low: Floats,
    starts: Ints,
    groups: Ints,
    knots: Floats,
    cell: Ints,
    factor: Floats,
    curves: Floats,
    scales: Floats,
    weights: Floats,
    out: Floats,
) -> None:
    """Add `weights[j]` times min(`scales[j]` times a curve, 1) at the values of `groups[j]`.

    The curve is `curves[j, cell] * factor` at the `knots`, linear between them, and flat beyond.
    It is rounded as by `numpy.interp`, so that a group's own rule gives the very same.
    """
    last = len(knots) - 2
    for j in range(len(groups)):
        i, stop, k = np.uint64(starts[groups[j]]), np.uint64(starts[groups[j] + 1]), 0
        while i < stop:
            while k < last and knots[k + 1] <= low[i]:
                k += 1
            start, end, scale, weight = knots[k], knots[k + 1], scales[j], weights[j]
            first, second = curves[j, cell[k]] * factor[k], curves[j, cell[k + 1]] * factor[k + 1]
            slope = (second - first) / (end - start)
            while i < stop and (low[i] < end or k == last):
                value = first + slope * max(low[i] - start, 0.0) if low[i] < end else second
                out[i] += weight * min(scale * value, 1.0)
                i += np.uint64(1)


@inline
def _slot(x: float, size: np.uint64) -> np.uint64:
    mixed = np.float64(x + 0.0).view(np.uint64)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return ((mixed >> np.uint64(32)) * size) >> np.uint64(32)


@kernel
def find(
    low: Floats,
    starts: Ints,
    values: Floats,
    groups: NDArray[np.int32],
    slots: NDArray[np.uint16],
    found: Ints,
) -> int:
    """Give each value's index in `low`, among those of its group, or -1; return how many get -1.

    `slots` come zeroed, `SLOTS` for each of `low` and for each group. A group's are a hash table of
    its values' numbers from 1, so it may have 65,536 - 1 values.
    """
    one, misses = np.uint64(1), 0
    for g in range(len(starts) - 1):
        own = low[starts[g] : starts[g + 1]]
        table, size = slots[SLOTS * (starts[g] + g) :], np.uint64(SLOTS * (len(own) + 1))
        for i in range(len(own)):
            slot = _slot(own[i], size)
            while table[slot]:
                slot = (slot if slot else size) - one
            table[slot] = i + 1
    for i in range(len(values)):
        group = np.uint64(groups[i])
        first = np.uint64(starts[group])
        size = np.uint64(SLOTS) * (np.uint64(starts[group + one]) - first + one)
        base, slot = np.uint64(SLOTS) * (first + group), _slot(values[i], size)
        while slots[base + slot] and low[first + slots[base + slot] - one] != values[i]:
            slot = (slot if slot else size) - one
        number = slots[base + slot]
        found[i] = np.int64(first + number) - 1 if number else -1
        misses += number == 0
    return misses
