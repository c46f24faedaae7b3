"""Fit a normal distribution to the middle of a histogram."""

import math

import numpy as np

from .jit import Floats, kernel

WIDE = 3.5  # Half-width, in standard deviations, of the window that takes in nearly everything.
AGREE, DIFFER = 2.0, 4.0  # Gaps between the scales of the two windows, in standard errors.


@kernel
def _count_below(edges: Floats, below: Floats, x: float) -> float:
    """Interpolate the cumulative counts `below`, which are given at `edges`."""
    k = min(max(int(np.searchsorted(edges, x)), 1), len(edges) - 1)
    t = min(max((x - edges[k - 1]) / (edges[k] - edges[k - 1]), 0.0), 1.0)
    return below[k - 1] + t * (below[k] - below[k - 1])


@kernel
def _truncated_fit(
    edges: Floats, below: Floats, centre: float, scale: float, reach: float
) -> tuple[float, float, float, float]:
    """Maximum likelihood on the cells within centre +- reach * scale, by Newton's method.

    Returns the mean, the standard deviation, and their standard errors in units of the latter.
    All are NaN if the log-density is not concave there.
    """
    middles, widths = np.empty(len(edges)), np.empty(len(edges))
    cells, n, first, second = 0, 0.0, 0.0, 0.0
    for k in range(1, len(edges)):
        left, right = (edges[k - 1] - centre) / scale, (edges[k] - centre) / scale
        inside, u = min(right, reach) - max(left, -reach), (left + right) / 2
        if inside > 0:
            count = (below[k] - below[k - 1]) * inside / (right - left)
            n, first, second = n + count, first + count * u, second + count * u * u
            middles[cells], widths[cells] = u, inside
            cells += 1

    linear, square = 0.0, -0.5  # The density is proportional to exp(linear u + square u**2).
    for _ in range(30):
        m0 = m1 = m2 = m3 = m4 = 0.0
        for j in range(cells):
            u = middles[j]
            w = widths[j] * math.exp(linear * u + square * u * u)
            m0, m1, m2, m3, m4 = m0 + w, m1 + w * u, m2 + w * u**2, m3 + w * u**3, m4 + w * u**4
        m1, m2, m3, m4 = m1 / m0, m2 / m0, m3 / m0, m4 / m0
        v11, v12, v22 = m2 - m1 * m1, m3 - m1 * m2, m4 - m2 * m2
        det, gap1, gap2 = v11 * v22 - v12 * v12, first / n - m1, second / n - m2
        linear += (v22 * gap1 - v12 * gap2) / det
        square += (v11 * gap2 - v12 * gap1) / det
        if abs(gap1) + abs(gap2) < 1e-5 and square < 0:  # The step has squared that error.
            variance = -0.5 / square
            mean, sd = linear * variance, math.sqrt(variance)
            mean_error = sd * math.sqrt((v22 - 4 * mean * (v12 - mean * v11)) / det / n)
            return (
                centre + scale * mean,
                scale * sd,
                mean_error,
                variance * math.sqrt(v11 / det / n),
            )
    return np.nan, np.nan, np.nan, np.nan


@kernel
def central_normal(
    edges: Floats, below: Floats, reach: float
) -> tuple[tuple[float, float, float, float], float]:
    """The central peak, as `_truncated_fit` gives it, and how much its log SD may be too low.

    `edges` are in units where the quartiles of the data suggest a standard normal.
    """
    mean, sd, _, _ = _truncated_fit(edges, below, 0.0, 1.0, reach)
    narrow = _truncated_fit(edges, below, mean, min(sd, 1.25), reach)
    mean, sd, _, error = narrow
    wide = _truncated_fit(edges, below, mean, min(sd, 1.25), WIDE)
    gap = math.log(wide[1] / sd) / error
    if abs(gap) < AGREE:  # The tails then give a far more precise scale.
        return wide, 0.0
    if not AGREE <= gap < DIFFER:
        return narrow, 0.0
    # A middle that is narrow by chance ends up here too; just past AGREE, it is the usual cause.
    return narrow, AGREE * error * (DIFFER - gap) / (DIFFER - AGREE)


@kernel
def restandardise(
    edges: Floats, counts: Floats, reach: float, z: Floats, out: Floats, nulls: Floats
) -> None:
    """Refit the null on each row of `counts`, and recount it in the cells at `z` SDs from the mean.

    `nulls` gets each row's mean and SD. A row whose null cannot be fitted becomes NaN.
    """
    below = np.empty(len(edges))
    for row in range(len(counts)):
        total = 0.0
        for k in range(len(edges)):
            total += counts[row, k]
            below[k] = total
        mean, sd, _, _ = central_normal(edges, below, reach)[0]
        nulls[row, 0], nulls[row, 1], before = mean, sd, 0.0
        for k in range(len(z)):
            now = _count_below(edges, below, mean + sd * z[k]) if sd > 0 else np.nan
            out[row, k] = now - before
            before = now
        out[row, len(z)] = total + counts[row, len(edges)] - before
