"""Look each statistic up in a table of scores."""

import numpy as np
from numpy.typing import NDArray

from .jit import Floats, Ints, kernel
from .tally import rank, sector_of

LOW, HIGH, QVALUE, LFDR = range(4)


@kernel
def look_up(
    values: Floats,
    groups: NDArray[np.int32],
    layout: Ints,
    starts: NDArray[np.int32],
    rows: Floats,
    parabolas: Floats,
    pvalue: Floats,
    qvalue: Floats,
    lfdr: Floats,
    posterior: Floats,
) -> int:
    """Fill in the scores of the row that holds each value; return how many no row holds.

    Those, and NaN, get NaN. A value's cell is its group or, with `groups` empty, its leading bits
    under the shifts and offsets of `layout`; its row lies from `starts[cell]` to `starts[cell+1]`.
    `pvalue` may be empty; otherwise it comes from a parabola across the row.
    """
    misses = 0
    last_cell = np.uint64(len(starts) - 2)
    for i in range(len(values)):
        x = values[i]
        if len(groups):
            cell = np.uint64(groups[i])
        else:
            ranked = rank(x)
            sector = np.uint64(sector_of(ranked))
            cell = min(
                np.uint64((ranked >> (layout[0, sector] & 63)) + layout[1, sector]), last_cell
            )
        row = np.uint64(starts[cell])
        if rows[row, HIGH] < x:
            span = np.uint64(starts[cell + np.uint64(1)]) - row
            while span > 1:  # rows[row] ends below x throughout.
                half = span >> np.uint64(1)
                row += half * np.uint64(rows[row + half, HIGH] < x)
                span -= half
            row += span
        low, high = rows[row, LOW], rows[row, HIGH]
        if not low <= x <= high:
            misses += x == x
            qvalue[i] = lfdr[i] = posterior[i] = np.nan
            if len(pvalue):
                pvalue[i] = np.nan
            continue
        qvalue[i], lfdr[i], posterior[i] = rows[row, QVALUE], rows[row, LFDR], 1 - rows[row, LFDR]
        if len(pvalue):
            t = max(0.0, (x - low) / (high - low))  # 0 / 0 in a row of one value gives 0.
            pvalue[i] = parabolas[row, 0] + t * (parabolas[row, 1] + t * parabolas[row, 2])
    return misses
