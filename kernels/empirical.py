"""Fit a normal distribution to the middle of a histogram."""

import math

import numpy as np

from .jit import Floats, kernel

WIDE = 3.5  # Half-width, in standard deviations, of the window that takes in nearly everything.


@kernel
def _count_below(edges: Floats, below: Floats, x: float) -> float:
    """Interpolate the cumulative counts `below`, which are given at `edges`."""
    k = min(max(int(np.searchsorted(edges, x)), 1), len(edges) - 1)
    t = min(max((x - edges[k - 1]) / (edges[k] - edges[k - 1]), 0.0), 1.0)
    return below[k - 1] + t * (below[k] - below[k - 1])


@kernel
def _truncated_fit(
    edges: Floats, below: Floats, centre: float, scale: float, reach: float
) -> tuple[float, float, float]:
    """Maximum likelihood on the window centre +- reach * scale, by Newton's method.

    Returns the mean, the standard deviation, and the standard error of the latter's logarithm.
    All are NaN if the log-density is not concave there.
    """
    n = first = second = 0.0
    for k in range(1, len(edges)):
        left, right = (edges[k - 1] - centre) / scale, (edges[k] - centre) / scale
        a, b = max(left, -reach), min(right, reach)
        if a < b:
            count = (below[k] - below[k - 1]) * (b - a) / (right - left)
            n += count
            first += count * (a + b) / 2
            second += count * (((a + b) / 2) ** 2 - (b - a) ** 2 / 12)  # Sheppard's correction

    linear, square = 0.0, -0.5  # The density is proportional to exp(linear u + square u**2).
    for _ in range(30):
        m0 = m1 = m2 = m3 = m4 = 0.0
        for j in range(129):  # Simpson's rule
            u = reach * (j / 64 - 1)
            w = (1 if j % 128 == 0 else 2 + 2 * (j % 2)) * math.exp(linear * u + square * u * u)
            m0, m1, m2, m3, m4 = m0 + w, m1 + w * u, m2 + w * u**2, m3 + w * u**3, m4 + w * u**4
        m1, m2, m3, m4 = m1 / m0, m2 / m0, m3 / m0, m4 / m0
        v11, v12, v22 = m2 - m1 * m1, m3 - m1 * m2, m4 - m2 * m2
        det, gap1, gap2 = v11 * v22 - v12 * v12, first / n - m1, second / n - m2
        if abs(gap1) + abs(gap2) < 1e-10 and square < 0:
            variance = -0.5 / square
            error = math.sqrt(v11 / det / n) * variance
            return centre + scale * linear * variance, scale * math.sqrt(variance), error
        linear += (v22 * gap1 - v12 * gap2) / det
        square += (v11 * gap2 - v12 * gap1) / det
    return np.nan, np.nan, np.nan


@kernel
def central_normal(edges: Floats, below: Floats, reach: float) -> tuple[float, float]:
    """The mean and standard deviation of the central peak; NaN if there is none.

    `edges` are in units where the quartiles of the data suggest a standard normal.
    """
    mean, sd, error = _truncated_fit(edges, below, 0.0, 1.0, reach)
    mean, sd, error = _truncated_fit(edges, below, mean, min(sd, 1.25), reach)
    # Where the tails do not contradict the middle, they give a far more precise scale.
    wide_mean, wide_sd, _ = _truncated_fit(edges, below, mean, min(sd, 1.25), WIDE)
    if abs(math.log(wide_sd / sd)) < 2 * error:
        return wide_mean, wide_sd
    return mean, sd


@kernel
def restandardise(
    edges: Floats, counts: Floats, reach: float, z: Floats, out: Floats, nulls: Floats
) -> None:
    """Refit the null on each row of `counts`, and recount it in the cells with normal scores `z`.

    `nulls` gets each row's mean and SD. A row whose null cannot be fitted becomes NaN.
    """
    below = np.empty(len(edges))
    for row in range(len(counts)):
        total = 0.0
        for k in range(len(edges)):
            total += counts[row, k]
            below[k] = total
        mean, sd = central_normal(edges, below, reach)
        nulls[row, 0], nulls[row, 1], before = mean, sd, 0.0
        for k in range(len(z)):
            now = _count_below(edges, below, mean + sd * z[k]) if sd > 0 else np.nan
            out[row, k] = now - before
            before = now
        out[row, len(z)] = total + counts[row, len(edges)] - before
