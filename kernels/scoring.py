"""Look each statistic up in a table of scores."""

import numpy as np
from numpy.typing import NDArray

from .jit import Floats, Ints, inline, kernel
from .memory import BLOCK, prefetch
from .tally import rank, sector_of

# A row of the table. In a wide one, p = P0 + P1 t + P2 t**2, where t = (x - LOW) / SPAN.
LOW, HIGH, QVALUE, LFDR, SPAN, P0, P1, P2 = range(8)


@inline
def _cell(x: float, layout: Ints, cells: int) -> np.uint64:
    """Number a value's leading bits by its sector's shift and offset."""
    ranked = rank(x)
    sector = np.uint64(sector_of(ranked))
    cell = np.uint64((ranked >> (layout[0, sector] & 63)) + layout[1, sector])
    return min(cell, np.uint64(cells - 1))


@inline
def _halve(rows: Floats, x: float, row: np.uint64, span: np.uint64) -> tuple[np.uint64, np.uint64]:
    """One step, with no branch, towards the first row that reaches x among `span` from `row`."""
    half = span >> np.uint64(1)
    return row + half * np.uint64(rows[row + half - np.uint64(half > 0), HIGH] < x), span - half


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
    cells, found, spans = (
        np.empty(BLOCK, np.uint64),
        np.empty(BLOCK, np.uint64),
        np.empty(BLOCK, np.uint64),
    )
    one, width = np.uint64(1), np.uint64(rows.shape[1])
    misses = 0
    for start in range(0, len(values), BLOCK):
        size = min(BLOCK, len(values) - start)
        for j in range(size):
            i = np.uint64(start + j)
            cells[j] = groups[i] if len(groups) else _cell(values[i], layout, len(starts) - 1)
        for j in range(size):
            found[j] = starts[cells[j]]
            prefetch(rows, found[j] * width)
        # A group has many rows. The searches advance together, so that their loads overlap.
        searching = len(groups) > 0
        for j in range(size * searching):
            spans[j] = np.uint64(starts[cells[j] + one]) - found[j]
        while searching:
            searching = False
            for j in range(size):
                found[j], spans[j] = _halve(rows, values[start + j], found[j], spans[j])
                prefetch(rows, (found[j] + max(spans[j] >> one, one) - one) * width)
                searching |= spans[j] > one
        for j in range(size):
            i, row = np.uint64(start + j), found[j]
            x = values[i]
            if rows[row, HIGH] < x:  # Seldom: most cells have one row.
                span = np.uint64(starts[cells[j] + one]) - row + one
                while span > one:
                    row, span = _halve(rows, x, row, span)
            q, local = rows[row, QVALUE], rows[row, LFDR]
            if not rows[row, LOW] <= x <= rows[row, HIGH]:
                misses += x == x
                q = local = np.nan
            qvalue[i], lfdr[i] = q, local
            if len(pvalue):
                t = max(0.0, (x - rows[row, LOW]) / rows[row, SPAN])  # 0 where x is infinite.
                p = rows[row, P0] + t * (rows[row, P1] + t * rows[row, P2])
                pvalue[i] = p if q == q else np.nan
        for i in range(np.uint64(start), np.uint64(start + size)):  # type: ignore[assignment]
            posterior[i] = 1 - lfdr[i]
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
