"""Look each statistic up in a table of scores."""

import numpy as np
from numpy.typing import NDArray

from .jit import Floats, Ints, inline, kernel
from .memory import BLOCK, prefetch
from .tally import rank, sector_of

# A row of the table, which may stop before P0 or after it. p = P0 + P1 t + P2 t**2, where
# t = (x - LOW) SCALE runs from 0 to 1.
LOW, HIGH, QVALUE, LFDR, P0, P1, P2, SCALE = range(8)


@inline
def _cell(x: float, layout: Ints, cells: int) -> np.uint64:
    """Number a value's leading bits by its sector's shift and offset."""
    ranked = rank(x)
    sector = np.uint64(sector_of(ranked))
    cell = np.uint64((ranked >> (layout[0, sector] & 63)) + layout[1, sector])
    return min(cell, np.uint64(cells - 1))


@kernel
def look_up(
    values: Floats,
    groups: NDArray[np.int32],
    layout: Ints,
    starts: NDArray[np.int32],
    rows: Floats,
    pvalue: Floats,
    qvalue: Floats,
    lfdr: Floats,
    posterior: Floats,
) -> int:
    """Fill in the scores of the row that holds each value; return how many no row holds.

    Those, and NaN, get NaN. A value's cell is its group or, with `groups` empty, is found by
    `layout`. Its row lies from `starts[cell]` to `starts[cell + 1]`. `pvalue` may be empty.
    """
    cells, found = np.empty(BLOCK, np.uint64), np.empty(BLOCK, np.uint64)
    spans, pending = np.empty(BLOCK, np.uint64), np.empty(BLOCK, np.uint64)
    one, width = np.uint64(1), np.uint64(rows.shape[1])
    misses = 0
    for start in range(0, len(values), BLOCK):
        part = slice(start, start + BLOCK)
        x, p, q, local = values[part], pvalue[part], qvalue[part], lfdr[part]
        if len(groups):
            for j in range(len(x)):
                cells[j] = groups[start + j]
        else:
            for j in range(len(x)):
                cells[j] = _cell(x[j], layout, len(starts) - 1)
                if j % 8 == 0:  # Keep memory busy while this loop computes.
                    prefetch(x, j + BLOCK)
                    prefetch(p, j)
                    prefetch(q, j)
                    prefetch(local, j)
                    prefetch(posterior, start + j)
        for j in range(len(x)):
            found[j] = starts[cells[j]]
            prefetch(rows, found[j] * width)

        # Usually a cell's first row holds the value. Copy its scores without a branch.
        n_pending = np.uint64(0)
        for j in range(len(x)):
            row = found[j]
            q[j], local[j] = rows[row, QVALUE], rows[row, LFDR]
            pending[n_pending] = j
            n_pending += np.uint64(not (rows[row, LOW] <= x[j]) & (x[j] <= rows[row, HIGH]))

        # The other searches advance together, so that their loads overlap.
        longest = one
        for k in range(n_pending):
            i = pending[k]
            spans[i] = np.uint64(starts[cells[i] + one]) - found[i] + np.uint64(len(groups) == 0)
            longest = max(longest, spans[i])
        while longest > one:
            longest -= longest >> one
            for k in range(n_pending):
                i = pending[k]
                half = spans[i] >> one
                found[i] += half * np.uint64(rows[found[i] + max(half, one) - one, HIGH] < x[i])
                spans[i] -= half
                prefetch(rows, (found[i] + max(spans[i] >> one, one) - one) * width)
        for k in range(n_pending):
            i = pending[k]
            row = found[i]
            q[i], local[i] = rows[row, QVALUE], rows[row, LFDR]
            if not rows[row, LOW] <= x[i] <= rows[row, HIGH]:
                misses += x[i] == x[i]
                q[i] = local[i] = np.nan

        if rows.shape[1] > SCALE:
            for j in range(len(p)):
                row = found[j]
                t = max(0.0, (x[j] - rows[row, LOW]) * rows[row, SCALE])  # 0 where x is infinite.
                p[j] = rows[row, P0] + t * (rows[row, P1] + t * rows[row, P2]) + 0.0 * q[j]
        else:
            for j in range(len(p)):
                p[j] = rows[found[j], P0] + 0.0 * q[j]  # Either way, NaN where q is.
        rest = posterior[part]
        for j in range(len(x)):
            rest[j] = 1 - local[j]
    return misses


@kernel
def index_rows(rows: Floats, layout: Ints, starts: NDArray[np.int32]) -> int:
    """Cut each sector into about as many cells as it has rows, and list each cell's first row.

    `layout` and `starts` come zeroed. Returns the number of cells: at most one for each row end.
    """
    cells, first, ends = 0, 0, 2 * len(rows)
    while first < ends:  # Row ends are numbered in order: LOW, HIGH, LOW, HIGH, ...
        low = high = rank(rows[first // 2, first % 2])
        last = first
        while last < ends and sector_of(rank(rows[last // 2, last % 2])) == sector_of(low):
            high = rank(rows[last // 2, last % 2])
            last += 1
        shift = 0
        while (high >> shift) - (low >> shift) >= last - first - 1 and shift < 62:
            shift += 1
        layout[0, sector_of(low)], layout[1, sector_of(low)] = shift, cells - (low >> shift)
        cells += (high >> shift) - (low >> shift) + 1
        first = last
    for row in range(len(rows)):
        starts[_cell(rows[row, HIGH], layout, cells) + np.uint64(1)] += 1
    for cell in range(cells):
        starts[cell + 1] += starts[cell]
    return cells
