"""Distribution functions made of jumps and ramps, and the L2 distances between them.

A *table* has a row for each knot: its place, the c.d.f. just right of it, and the slope from
there on. One sentinel row comes first, and two last. A *mirror* is the table of -X.
"""

import numpy as np

from .jit import Floats, Ints, inline, kernel, summing_kernel

KNOT, CDF, SLOPE = range(3)
NARROWEST = 1e-15  # Relative to its place, a narrower ramp is a jump: shifting it would round.


@kernel
def tabulate(knots: Floats, cells: Floats, sign: float, table: Floats) -> int:
    """Fill the table of `sign * X`, without knots that touch no mass; return its length.

    `cells` alternates the count at a knot and the count between it and the next.
    """
    last, total = len(knots) - 1, 0.0
    for count in cells:
        total += count
    step = 1 if sign > 0 else -1
    rows, below, ramp = 1, 0.0, 0.0
    for position in range(last + 1):
        i = position if sign > 0 else last - position
        before, ramp = ramp, cells[2 * i + step] if position < last else 0.0
        below += before + cells[2 * i]
        if before + cells[2 * i] + ramp > 0:
            width = abs(knots[i + step] - knots[i]) if ramp > 0 else 0.0
            table[rows, KNOT], table[rows, CDF] = sign * knots[i], below / total
            table[rows, SLOPE] = ramp / total / width if width > NARROWEST * abs(knots[i]) else 0.0
            rows += 1
    table[0, KNOT], table[0, CDF], table[0, SLOPE] = table[1, KNOT], 0.0, 0.0
    for row in range(rows, rows + 2):
        table[row, KNOT], table[row, CDF], table[row, SLOPE] = np.inf, 1.0, 0.0
    return rows + 2


@kernel
def cdf_at(table: Floats, x: float) -> float:
    low, high = 0, len(table) - 1
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if table[middle, KNOT] <= x else (low, middle)
    return table[low, CDF] + table[low, SLOPE] * (x - table[low, KNOT])


@summing_kernel
def distance(first: Floats, second: Floats, shift: float, stop: float) -> tuple[float, float]:
    """Integrate (A - B)^2 dx and (A - B) d(A + B) up to `stop`, for B moved right by `shift`."""
    i = j = np.uint64(0)
    next_a, next_b = first[1, KNOT], second[1, KNOT] + shift
    x = min(next_a, next_b, stop)
    square = cross = end_gap = end_sum = 0.0
    while True:
        # Looking two knots ahead keeps the loads out of the chain from one comparison to the next.
        later_a, later_b = first[i + np.uint64(2), KNOT], second[j + np.uint64(2), KNOT] + shift
        end = min(next_a, next_b, stop)
        a = first[i, CDF] + first[i, SLOPE] * (x - first[i, KNOT])
        b = second[j, CDF] + second[j, SLOPE] * (x - shift - second[j, KNOT])
        rise_a, rise_b = first[i, SLOPE] * (end - x), second[j, SLOPE] * (end - x)
        gap = a - b
        cross += (end_gap + gap) * (a + b - end_sum)  # The jump at x.
        end_gap, end_sum = gap + rise_a - rise_b, a + b + rise_a + rise_b
        cross += (gap + end_gap) * (rise_a + rise_b)
        square += (end - x) * (gap * (gap + end_gap) + end_gap * end_gap)
        if end >= stop:
            return square / 3, cross / 2
        is_a, is_b = next_a <= next_b, next_b <= next_a
        i, j = i + np.uint64(is_a), j + np.uint64(is_b)
        next_a = later_a if is_a else next_a
        next_b = later_b if is_b else next_b
        x = end


@kernel
def asymmetry(
    table: Floats, mirror: Floats, locations: Floats, weights: Floats, reach: float
) -> float:
    """Integrate (H_W - H_-W)^2 within `reach` of 0; W is X less a location drawn with `weights`.

    One merge of 2K sorted streams. No term is negative, so nothing cancels. The integrand is even.
    """
    k = len(locations)
    rows = np.empty(2 * k, np.int64)
    t = 0.0
    for a in range(k):
        rows[a] = rows[k + a] = 0
        t = min(t, table[1, KNOT] - locations[a], mirror[1, KNOT] + locations[a])
    total = 0.0
    while t < 0:
        end, stream, gap, slope = 0.0, 0, 0.0, 0.0
        for a in range(k):
            i, j = rows[a], rows[k + a]
            left = table[i, CDF] + table[i, SLOPE] * (t - (table[i, KNOT] - locations[a]))
            right = mirror[j, CDF] + mirror[j, SLOPE] * (t - (mirror[j, KNOT] + locations[a]))
            gap += weights[a] * (left - right)
            slope += weights[a] * (table[i, SLOPE] - mirror[j, SLOPE])
            if table[i + 1, KNOT] - locations[a] < end:
                end, stream = table[i + 1, KNOT] - locations[a], a
            if mirror[j + 1, KNOT] + locations[a] < end:
                end, stream = mirror[j + 1, KNOT] + locations[a], k + a
        end_gap = gap + slope * (end - t)
        if t >= -reach:
            total += (end - t) * (gap * (gap + end_gap) + end_gap * end_gap) / 3
        rows[stream] += 1
        t = end
    return 2 * total


@inline
def _chord_error(knots: Floats, below: Floats, first: int, last: int) -> float:
    """The squared L2 error of one ramp between two knots; far outside [-1, 1] it counts less."""
    if last - first < 2:
        return -1.0
    start, width = below[2 * first + 1], knots[last] - knots[first]
    slope = (below[2 * last] - start) / width if width > 0 else 0.0
    error = 0.0
    for i in range(first, last):
        left = below[2 * i + 1] - start - slope * (knots[i] - knots[first])
        right = below[2 * i + 2] - start - slope * (knots[i + 1] - knots[first])
        error += (knots[i + 1] - knots[i]) * (left * (left + right) + right * right)
    return error / max(1.0, knots[first], -knots[last]) ** 2


@summing_kernel
def thin(knots: Floats, below: Floats, kept: Ints, ends: Ints, errors: Floats) -> None:
    """Choose `len(kept)` knots, unordered, by halving the stretch that a ramp fits worst.

    `below` is the count before each cell; `ends` and `errors` are scratch, as long as `kept`.
    """
    kept[0], ends[0], errors[0] = 0, len(knots) - 1, 0.0
    for new in range(1, len(kept) - 1):
        worst, largest = 0, -1.0
        for stretch in range(new):
            if errors[stretch] > largest:
                worst, largest = stretch, errors[stretch]
        kept[new], ends[new] = (kept[worst] + ends[worst]) // 2, ends[worst]
        ends[worst] = kept[new]
        for stretch in (worst, new):
            errors[stretch] = _chord_error(knots, below, kept[stretch], ends[stretch])
    kept[-1] = len(knots) - 1
