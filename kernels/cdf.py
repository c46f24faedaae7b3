"""The loops of the c.d.f. estimator, each for many rows of counts at once.

Arrays over *levels* run from the least extreme p-value to the most. At each, `found` statistics
were seen, `expected` would be if all were null, and a *curve* is a fit of the one over the other.

No kernel here calls another, which would double the time that the first run spends compiling.
"""

import math

from .jit import Floats, Ints, kernel, summing_kernel


@kernel
def infimum(found: Floats, expected: Floats, margin: Floats, chosen: Ints, raw: Floats) -> None:
    """Choose the level that minimises (rows found up to it + `margin`) / rows expected up to it.

    The `raw` curve is the plain ratio r(alpha*) up to that level, and the histogram beyond.
    """
    for row in range(len(found)):
        seen, null, least, ratio = 0.0, 0.0, math.inf, 1.0
        for j in range(found.shape[1]):
            seen, null = seen + found[row, j], null + expected[row, j]
            if seen + margin[row] < least * null:
                chosen[row], least, ratio = j, (seen + margin[row]) / null, seen / null
        for j in range(found.shape[1]):
            raw[row, j] = ratio if j <= chosen[row] else found[row, j] / expected[row, j]


@kernel
def isotonic(curves: Floats, weights: Floats, centre: int, work: Floats) -> None:
    """Make each row rise outwards from the index `centre`, in place, by pooling neighbours."""
    rows, cells = curves.shape
    for task in range(2 * rows):
        row, upwards = task // 2, task % 2 == 0
        blocks = 0
        for i in range(cells - centre if upwards else centre):
            j = centre + i if upwards else centre - 1 - i
            total, weight, start = curves[row, j] * weights[row, j], weights[row, j], float(i)
            while blocks and work[0, blocks - 1] * weight >= total * work[1, blocks - 1]:
                blocks -= 1
                total, weight = total + work[0, blocks], weight + work[1, blocks]
                start = work[2, blocks]
            work[0, blocks], work[1, blocks], work[2, blocks] = total, weight, start
            blocks += 1
        for i in range((cells - centre if upwards else centre) - 1, -1, -1):
            if i < work[2, blocks - 1]:
                blocks -= 1
            j = centre + i if upwards else centre - 1 - i
            curves[row, j] = work[0, blocks - 1] / work[1, blocks - 1]


@summing_kernel
def average(
    histogram: Floats,
    precision: Floats,
    curves: Floats,
    floors: Floats,
    penalties: Floats,
    temperature: float,
    curve: Floats,
    floor: Floats,
) -> None:
    """Average `curves` and their `floors`, by exp(-(chi-square + penalty) / temperature)."""
    rows, candidates, levels = curves.shape
    for row in range(rows):
        score = math.inf  # That of all the candidates so far, as one.
        for i in range(candidates):
            rival = penalties[row, i]
            for j in range(levels):
                rival += precision[row, j] * (histogram[row, j] - curves[row, i, j]) ** 2
            share = 1 / (1 + math.exp((rival - score) / temperature))
            score = min(score, rival) + temperature * math.log(max(share, 1 - share))
            for j in range(levels):
                curve[row, j] = (1 - share) * curve[row, j] + share * curves[row, i, j]
            floor[row] = (1 - share) * floor[row] + share * floors[row, i]


@kernel
def simes(
    found: Floats, expected: Floats, unseen: Floats, dense: float, pvalue: Floats, cluster: Floats
) -> None:
    """Simes' test of the global null; and the most rows in a tail that is `dense` times too full.

    Each tail is taken to expect `unseen` more rows than it does.
    """
    for row in range(len(found)):
        seen, null, pvalue[row], cluster[row] = 0.0, unseen[row], 1.0, 0.0
        for j in range(found.shape[1] - 1, -1, -1):
            seen, null = seen + found[row, j], null + expected[row, j]
            if null < pvalue[row] * seen:
                pvalue[row] = null / seen
            if dense * null < seen:
                cluster[row] = seen


@kernel
def unfold(
    tests: Floats,
    nulls: Floats,
    level: Ints,
    centre: int,
    pi0: Floats,
    excess: Floats,
    stiffness: float,
    passes: int,
    work: Floats,
    out: Floats,
) -> None:
    """Fill `out` with h / f by cell, sharing each level's `excess` over pi0 between its sides.

    The upper side gets 1 + d times the excess and the lower 1 - d. The lean d is a least-squares
    fit to the counts found (`tests`) and expected (`nulls`) in each cell, with a penalty of
    `stiffness` on each squared change between levels, and of 1 on its mean square. Each of the
    `passes` weights the cells by the fit before it, so that an empty side comes out empty.
    """
    (rows, cells), levels = tests.shape, excess.shape[1]
    pivot, lean = work[0], work[1]
    for row in range(rows):
        for c in range(cells):
            out[row, c] = pi0[row] + excess[row, level[c]]
        for _ in range(passes if 0 < centre < cells else 0):
            for j in range(levels):
                pivot[j], lean[j] = 1 / levels, 0.0
            for c in range(cells):
                j = level[c]
                ratio = max(out[row, c], pi0[row])
                slope = excess[row, j] / ratio * (1 if c >= centre else -1)
                pivot[j] += slope * slope * nulls[row, c] * ratio
                lean[j] += slope * (tests[row, c] - nulls[row, c] * (pi0[row] + excess[row, j]))
            for j in range(1, levels):  # The equations are tridiagonal: eliminate, then substitute.
                kept = stiffness / (stiffness + pivot[j - 1])
                pivot[j] += kept * pivot[j - 1]
                lean[j] += kept * lean[j - 1]
            lean[levels - 1] /= pivot[levels - 1]
            for j in range(levels - 2, -1, -1):
                lean[j] = (lean[j] + stiffness * lean[j + 1]) / (pivot[j] + stiffness)
            for c in range(cells):
                d = lean[level[c]] * (1 if c >= centre else -1)
                out[row, c] = pi0[row] + (1 + d) * excess[row, level[c]]
