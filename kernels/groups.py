"""Loops over many groups at once. Group g has the items from `starts[g]` to `starts[g + 1]`."""

import numpy as np
from numpy.typing import NDArray

from .jit import Floats, Ints, kernel
from .scoring import HIGH, LFDR, LOW, P0, QVALUE


@kernel
def count_keys(keys: NDArray[np.int32], sizes: Ints) -> int:
    """Add each key's rows to `sizes`, and return how often the key changes."""
    changes, start = 0, 0
    for i in range(1, len(keys) + 1):
        if i == len(keys) or keys[i] != keys[start]:
            sizes[np.uint64(keys[start])] += i - start
            changes, start = changes + 1, i
    return max(changes - 1, 0)


@kernel
def deal(
    keys: NDArray[np.int32],
    values: Floats,
    offset: int,
    cursor: Ints,
    dealt: Floats,
    order: NDArray[np.int32],
) -> None:
    """Go on with a stable counting sort. `cursor` has each key's next place in `dealt`.

    Unless `order` is empty, it gets each value's index plus the `offset`.
    """
    for i in range(len(keys)):
        key = np.uint64(keys[i])
        place = np.uint64(cursor[key])
        dealt[place] = values[i]
        if len(order):
            order[place] = offset + i
        cursor[key] += 1


@kernel
def copy_segments(source: Ints, origins: Ints, targets: Ints, lengths: Ints, out: Ints) -> None:
    for s in range(len(lengths)):
        origin, target = np.uint64(origins[s]), np.uint64(targets[s])
        for i in range(np.uint64(lengths[s])):
            out[target + i] = source[origin + i]


@kernel
def distinct(values: Floats, starts: Ints, low: Floats, below: Ints, bins: Ints) -> None:
    """From each group's sorted values, with NaN last, list the distinct ones in `low`.

    `bins` gets the groups' starts in it, and `below` a running count of the values, from 0.
    """
    size = seen = below[0] = bins[0] = 0
    for g in range(len(starts) - 1):
        last = np.nan
        for i in range(starts[g], starts[g + 1]):
            if values[i] == values[i]:
                size += values[i] != last
                last, seen = values[i] + 0.0, seen + 1
                low[size - 1], below[size] = last, seen
        bins[g + 1] = size


@kernel
def count_cells(low: Floats, below: Ints, starts: Ints, edges: Floats, out: Floats) -> None:
    """Count each group's values in (-inf, e0], (e0, e1], ... (e_last, inf]."""
    for g in range(len(starts) - 1):
        i = starts[g]
        for c in range(len(edges)):
            first = i
            while i < starts[g + 1] and low[i] <= edges[c]:
                i += 1
            out[g, c] = below[i] - below[first]
        out[g, len(edges)] = below[starts[g + 1]] - below[i]


@kernel
def rank(
    pvalues: Floats, below: Ints, starts: Ints, order: Ints, ranks: Ints, cuts: Floats, less: Ints
) -> None:
    """Order each group's bins by p-value, which is lowest at the ends, and count the rows so far.

    Each of the `cuts` moves down to a p-value of its group, or 0; `less` gets the rows below that.
    """
    for g in range(len(starts) - 1):
        left, right, seen = starts[g], starts[g + 1] - 1, 0
        limit, cuts[g], less[g] = cuts[g], 0.0, 0
        for j in range(starts[g], starts[g + 1]):
            is_left = pvalues[left] <= pvalues[right]
            i = left if is_left else right
            left, right = left + is_left, right - (not is_left)
            if cuts[g] < pvalues[i] <= limit:
                cuts[g], less[g] = pvalues[i], seen
            seen += below[i + 1] - below[i]
            order[j], ranks[j] = i, seen


@kernel
def fill_table(
    low: Floats,
    starts: Ints,
    pvalues: Floats,
    order: Ints,
    qvalues: Floats,
    pi0: Floats,
    knots: Floats,
    ratios: Floats,
    rows: Floats,
) -> None:
    """Write the groups' rows of a score table, leaving one free after each group.

    `qvalues` are in ranked `order`. A group's f / h is linear between its `ratios` at the `knots`.
    """
    for g in range(len(starts) - 1):
        k = 0
        for i in range(starts[g], starts[g + 1]):
            x = low[i]
            while k < len(knots) - 2 and knots[k + 1] <= x:
                k += 1
            slope = (ratios[g, k + 1] - ratios[g, k]) / (knots[k + 1] - knots[k])
            ratio = ratios[g, k] + slope * max(x - knots[k], 0.0)
            if x >= knots[k + 1]:
                ratio = ratios[g, k + 1]
            rows[i + g, LOW], rows[i + g, HIGH], rows[i + g, LFDR] = x, x, min(pi0[g] * ratio, 1.0)
            rows[order[i] + g, QVALUE] = qvalues[i]
            if rows.shape[1] > P0:
                rows[i + g, P0] = pvalues[i]
