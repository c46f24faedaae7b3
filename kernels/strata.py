"""Find each row's entry in a table of strata by cells; count the rows, or look their scores up."""

import numpy as np
from numpy.typing import NDArray

from .jit import Floats, Ints, kernel
from .memory import prefetch
from .tally import rank

Entries = NDArray[np.uint32]
AHEAD = 32


@kernel
def locate(
    values: Floats,
    edges: Floats,
    starts: NDArray[np.uint16],
    first: int,
    shift: int,
    offsets: Entries,
    entries: Entries,
) -> None:
    """Add to each entry the offset of its value's cell, which is the number of edges below it.

    NaN takes the last offset. `edges` ends in two NaN. Values with the leading bits `first + b`
    lie from the cell `starts[b]` to `starts[b + 1]`.
    """
    one, last = np.uint64(1), len(starts) - 2
    for i in range(len(values)):
        x = values[i]
        bucket = np.uint64(min(max((rank(x) >> shift) - first, 0), last))
        cell = np.uint64(starts[bucket])
        cell += np.uint64(edges[cell] < x)
        if edges[cell] < x:
            end = np.uint64(starts[bucket + one])
            while cell < end:
                middle = (cell + end) >> one
                cell, end = (middle + one, end) if edges[middle] < x else (cell, middle)
        entries[i] += offsets[cell if x == x else np.uint64(len(offsets) - 1)]


@kernel
def count(entries: Entries, counts: Ints, table: Ints) -> None:
    """Empty `counts` means one each."""
    for i in range(len(entries)):
        table[entries[i]] += counts[i] if len(counts) else 1


@kernel
def look_up(entries: Entries, table: Floats, qvalue: Floats, lfdr: Floats, rest: Floats) -> None:
    for i in range(len(entries)):
        prefetch(table, 2 * entries[min(i + AHEAD, len(entries) - 1)])
        qvalue[i], lfdr[i] = table[entries[i], 0], table[entries[i], 1]
        rest[i] = 1 - lfdr[i]
