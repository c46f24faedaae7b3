"""Loops over many groups at once. Group g has the items from `starts[g]` to `starts[g + 1]`."""

import numpy as np
from numpy.typing import NDArray

from .jit import Floats, Ints, kernel

STRIDE = 12  # About the square root of the values in a large group's cell.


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
def scatter(rows: Floats, places: NDArray[np.int32], out: Floats) -> None:
    for i in range(len(places)):
        place = np.uint64(places[i])
        for j in range(out.shape[1]):
            out[place, j] = rows[i, j]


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
def cell_ends(values: Floats, starts: Ints, stops: Ints, edges: Floats, out: Ints) -> None:
    """The borders of the cells (-inf, e0], ... (e_last, inf] among each group's sorted values."""
    for g in range(len(starts)):
        i, stop = starts[g], stops[g]
        out[g, 0] = i
        for c in range(len(edges) + 1):
            edge = edges[c] if c < len(edges) else np.inf
            while i + STRIDE < stop and values[i + STRIDE] <= edge:
                i += STRIDE
            while i < stop and values[i] <= edge:
                i += 1
            out[g, c + 1] = i


@kernel
def rank(pvalues: Floats, below: Ints, starts: Ints, ranked: Floats, ranks: Ints) -> None:
    """Order each group's p-values, which are lowest at the ends, and count the rows so far."""
    for g in range(len(starts) - 1):
        left, right, seen = starts[g], starts[g + 1] - 1, 0
        for j in range(starts[g], starts[g + 1]):
            is_left = pvalues[left] <= pvalues[right]
            i = left if is_left else right
            left, right = left + is_left, right - (not is_left)
            seen += below[i + 1] - below[i]
            ranked[j], ranks[j] = pvalues[i], seen


@kernel
def search(items: Floats, starts: Ints, limits: Floats, out: Ints) -> None:
    """For each of a group's `limits`, the index of the first of its sorted items above that."""
    for g in range(len(starts) - 1):
        for k in range(limits.shape[1]):
            first, last = starts[g], starts[g + 1]
            while first < last:
                middle = (first + last) // 2
                if items[middle] <= limits[g, k]:
                    first = middle + 1
                else:
                    last = middle
            out[g, k] = first
