"""Minimise w'Mw over weights that sum to one."""

import numpy as np

from .jit import Floats, inline, kernel


@inline
def _lowest(curvature: float, slope: float, low: float, high: float) -> float:
    """Where curvature * x^2 + 2 * slope * x is least on [low, high]."""
    if curvature > 0:
        return min(max(-slope / curvature, low), high)
    return low if curvature * (low + high) + 2 * slope >= 0 else high


@kernel
def two_weights(m: Floats, first_cap: float, last_cap: float) -> tuple[float, float]:
    """Return the minimum and the first weight. M may be indefinite."""
    if first_cap + last_cap < 1:
        return np.inf, 0.5
    curvature, slope = m[0, 0] - 2 * m[0, 1] + m[1, 1], m[0, 1] - m[1, 1]
    x = _lowest(curvature, slope, 1 - last_cap, first_cap)
    return m[1, 1] + x * (2 * slope + curvature * x), x


@kernel
def three_weights(m: Floats, first_cap: float, last_cap: float) -> tuple[float, float, float]:
    """Return the minimum and the outer weights x and y. M may be indefinite.

    The minimum over a polygon is a stationary point inside it, or lies on one of its edges.
    """
    gx, gy = m[0, 1] - m[1, 1], m[1, 2] - m[1, 1]
    xx, yy = m[0, 0] - m[0, 1] - gx, m[2, 2] - m[1, 2] - gy
    xy = m[0, 2] - m[0, 1] - gy
    best, best_x, best_y = np.inf, 0.0, 0.0
    for face in range(6):
        if face == 0:
            if not (xx > 0 and yy > xy * xy / xx):
                continue
            y = (xy * gx / xx - gy) / (yy - xy * xy / xx)
            x = -(gx + xy * y) / xx
            if not (0 <= x <= first_cap and 0 <= y <= last_cap and x + y <= 1):
                continue
        elif face <= 2:
            x = first_cap * (face - 1)
            y = _lowest(yy, gy + xy * x, 0.0, min(last_cap, 1 - x))
        elif face <= 4:
            y = last_cap * (face - 3)
            x = _lowest(xx, gx + xy * y, 0.0, min(first_cap, 1 - y))
        elif first_cap + last_cap >= 1:
            x = _lowest(xx - 2 * xy + yy, gx - gy + xy - yy, 1 - last_cap, first_cap)
            y = 1 - x
        else:
            continue
        value = m[1, 1] + x * (2 * gx + xx * x + 2 * xy * y) + y * (2 * gy + yy * y)
        if value < best:
            best, best_x, best_y = value, x, y
        if face == 0:
            break
    return best, best_x, best_y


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
