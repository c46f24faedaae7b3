"""Minimise w'Mw over weights that sum to one."""

import numpy as np

from .jit import Floats, inline, kernel

# A sheet holds small problems side by side, so that they are solved in vector registers. Each of
# its rows has LANES entries: M's upper triangle by columns, the outer weights' caps, the answers.
LANES = 576
M00, M01, M11, M02, M12, M22, FIRST_CAP, LAST_CAP, LEAST, FIRST, LAST, SHEET = range(
    0, 12 * LANES, LANES
)
Point = tuple[float, float, float]  # A value, and the outer weights that give it.


@kernel
def _lowest(curvature: float, slope: float, low: float, high: float) -> float:
    """Where curvature * x^2 + 2 * slope * x is least on [low, high]."""
    inside = min(max(-slope / curvature, low), high)
    end = low if curvature * (low + high) + 2 * slope >= 0 else high
    return inside if curvature > 0 else end


@inline
def _two_weights(sheet: Floats, problems: int) -> None:
    for j in range(min(problems, LANES)):
        first_cap, last_cap = sheet[FIRST_CAP + j], sheet[LAST_CAP + j]
        m00, m01, m11 = sheet[M00 + j], sheet[M01 + j], sheet[M11 + j]
        curvature, slope = m00 - 2 * m01 + m11, m01 - m11
        x = _lowest(curvature, slope, 1 - last_cap, first_cap)
        value = m11 + x * (2 * slope + curvature * x)
        if first_cap + last_cap < 1:
            value, x = np.inf, 0.5
        sheet[LEAST + j], sheet[FIRST + j], sheet[LAST + j] = value, x, 1 - x


@kernel
def _better(best: Point, form: tuple[float, ...], x: float, y: float) -> Point:
    base, gx, gy, xx, xy, yy = form
    value = base + x * (2 * gx + xx * x + 2 * xy * y) + y * (2 * gy + yy * y)
    return (value, x, y) if value < best[0] else best


@inline
def _three_weights(sheet: Floats, problems: int) -> None:
    """The minimum over a polygon is a stationary point inside it, or lies on one of its edges."""
    for j in range(min(problems, LANES)):
        first_cap, last_cap = sheet[FIRST_CAP + j], sheet[LAST_CAP + j]
        m01, m11, m12 = sheet[M01 + j], sheet[M11 + j], sheet[M12 + j]
        gx, gy = m01 - m11, m12 - m11
        xx, xy, yy = sheet[M00 + j] - m01 - gx, sheet[M02 + j] - m01 - gy, sheet[M22 + j] - m12 - gy
        form, best = (m11, gx, gy, xx, xy, yy), (np.inf, 0.0, 0.0)

        y = _lowest(yy, gy, 0.0, last_cap)
        best = _better(best, form, 0.0, y)
        y = _lowest(yy, gy + xy * first_cap, 0.0, min(last_cap, 1 - first_cap))
        best = _better(best, form, first_cap, y)
        x = _lowest(xx, gx, 0.0, first_cap)
        best = _better(best, form, x, 0.0)
        x = _lowest(xx, gx + xy * last_cap, 0.0, min(first_cap, 1 - last_cap))
        best = _better(best, form, x, last_cap)
        x = _lowest(xx - 2 * xy + yy, gx - gy + xy - yy, 1 - last_cap, first_cap)
        best = _better(best, form, x, 1 - x) if first_cap + last_cap >= 1 else best

        y = (xy * gx / xx - gy) / (yy - xy * xy / xx)
        x = -(gx + xy * y) / xx
        is_inside = (x >= 0) & (x <= first_cap) & (y >= 0) & (y <= last_cap) & (x + y <= 1)
        is_least = is_inside & (xx > 0) & (yy > xy * xy / xx)
        best = _better((np.inf, x, y), form, x, y) if is_least else best
        sheet[LEAST + j], sheet[FIRST + j], sheet[LAST + j] = best


@inline
def entry(a: int, b: int) -> int:
    """The row of a sheet that holds M[a, b], for a <= b."""
    return (b * (b + 1) // 2 + a) * LANES


@kernel
def few_weights(k: int, sheet: Floats, problems: int) -> None:
    """Fill in each problem's minimum and outer weights, for K = 2 or 3. M may be indefinite."""
    if k == 2:
        _two_weights(sheet, problems)
    else:
        _three_weights(sheet, problems)


@kernel
def many_weights(m: Floats, weights: Floats) -> float:
    """Fill `weights` for a Gram matrix, dropping the most negative one until none is left.

    Exact when all come out positive, and otherwise an upper bound, which suits a local search.
    """
    k = len(weights)
    system = np.empty((k, k + 1))
    dropped = 0
    while True:
        # Solve (M + 11') w = 1. On the simplex the ones add a constant; they make it regular.
        for a in range(k):
            for b in range(k):
                absent = (dropped >> a | dropped >> b) & 1
                system[a, b] = 0.0 if absent else m[min(a, b), max(a, b)] + 1
            system[a, k] = 1 - (dropped >> a & 1)
            system[a, a] += 1e-14
        for pivot in range(k):
            for a in range(k):
                factor = system[a, pivot] / system[pivot, pivot] if a != pivot else 0.0
                for b in range(pivot, k + 1):
                    system[a, b] -= factor * system[pivot, b]
        total, least = 0.0, 0
        for a in range(k):
            weights[a] = system[a, k] / system[a, a]
            total += weights[a]
            least = a if weights[a] < weights[least] else least
        if not weights[least] < 0:
            break
        dropped |= 1 << least
    value = 0.0
    for a in range(k):
        weights[a] /= total
        for b in range(a + 1):
            value += (1 if a == b else 2) * weights[a] * weights[b] * m[b, a]
    return value
