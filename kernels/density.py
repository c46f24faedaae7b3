"""Gaussian kernel estimates from sorted, weighted points, and Silverman's bandwidth.

Weights may be fractional or zero. An infinite point holds mass but adds no density.
"""

import math

import numpy as np

from .elementary import exp
from .jit import Floats, inline, kernel, summing_kernel

ROOT_2 = math.sqrt(2)
ROOT_2PI = math.sqrt(2 * math.pi)
WHOLE = 10.0  # The reach of an uncut Gaussian: beyond it, 2**53 points weigh 2e-6 of one.


@inline
def _distance(t: float, points: Floats, residues: Floats, i: int) -> float:
    """From a point up to `t`. Its residue, if any are given, is what rounding took from it."""
    return (t - points[i]) - (residues[i] if len(residues) else 0.0)


@summing_kernel
def _total(weights: Floats) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    return total


@summing_kernel
def _bells(z: Floats, weights: Floats) -> float:
    """Apart from the distances, whose residues would be lost if their terms were reordered."""
    total = 0.0
    for i in range(len(z)):
        total += weights[i] * exp(-0.5 * z[i] * z[i])
    return total


@kernel
def _pdf_sum(
    t: float,
    points: Floats,
    residues: Floats,
    weights: Floats,
    bandwidth: float,
    reach: float,
    z: Floats,
) -> float:
    """Add up the kernels at `t`, given the points from the first in reach on. `z` is scratch."""
    near = 0
    for i in range(len(points)):
        z[i] = _distance(t, points, residues, i) / bandwidth
        if not z[i] >= -reach:
            break
        near += 1
    return _bells(z[:near], weights) / (bandwidth * ROOT_2PI * math.erf(reach / ROOT_2))


@inline
def _cdf_sum(
    t: float, points: Floats, residues: Floats, weights: Floats, bandwidth: float, reach: float
) -> float:
    """As `_pdf_sum`, for the kernels' integrals."""
    total, cut = 0.0, math.erfc(reach / ROOT_2)
    for i in range(len(points)):
        z = _distance(t, points, residues, i) / bandwidth
        if z < -reach:
            break
        total += weights[i] * (math.erfc(-z / ROOT_2) - cut)
    return total / (2 - 2 * cut)


@kernel
def smooth(
    points: Floats, weights: Floats, bandwidth: float, reach: float, at: Floats, out: Floats
) -> None:
    """Fill `out` with the density at the sorted `at`, the kernel cut at `reach` bandwidths.

    The weights and the cut kernel are both scaled to a mass of 1. Each pair in reach costs an exp.
    """
    mass, i, z = _total(weights), 0, np.empty(len(points))
    for j in range(len(at)):
        while i < len(points) and not (at[j] - points[i]) / bandwidth <= reach:
            i += 1
        out[j] = _pdf_sum(at[j], points[i:], points[:0], weights[i:], bandwidth, reach, z) / mass


@kernel
def smooth_cdf(
    points: Floats, weights: Floats, bandwidth: float, reach: float, at: Floats, out: Floats
) -> None:
    """Fill `out` with the c.d.f. of `smooth`'s density at the sorted `at`."""
    mass, i, below = _total(weights), 0, 0.0
    for j in range(len(at)):
        while i < len(points) and not (at[j] - points[i]) / bandwidth <= reach:
            below += weights[i]
            i += 1
        near = _cdf_sum(at[j], points[i:], points[:0], weights[i:], bandwidth, reach)
        out[j] = (below + near) / mass


@kernel
def smooth_rest(
    points: Floats,
    residues: Floats,
    weights: Floats,
    below: Floats,
    bandwidth: float,
    reach: float,
    cumulative: bool,
    at: Floats,
    out: Floats,
) -> None:
    """As `smooth` or `smooth_cdf`, for `at` in any order, and only where `out` is still NaN.

    `below` holds the weight before each point, and then the total.
    """
    z = np.empty(len(points))
    for j in range(len(at)):
        if out[j] == out[j] or at[j] != at[j]:
            continue
        i, last = 0, len(points)
        while i < last:
            middle = (i + last) // 2
            if _distance(at[j], points, residues, middle) / bandwidth <= reach:
                last = middle
            else:
                i = middle + 1
        if cumulative:
            near = _cdf_sum(at[j], points[i:], residues[i:], weights[i:], bandwidth, reach)
            out[j] = min((below[i] + near) / below[-1], 1.0)
        else:
            near = _pdf_sum(at[j], points[i:], residues[i:], weights[i:], bandwidth, reach, z)
            out[j] = near / below[-1]


@kernel
def silverman(points: Floats, weights: Floats) -> float:
    """0.9 min(SD, IQR / 1.34) n^(-1/5) of the finite points, with weights as frequencies.

    It is 0 only if they are all equal.
    """
    first, last = 0, len(points)
    while first < last and not (weights[first] > 0 and points[first] > -np.inf):
        first += 1
    while first < last and not (weights[last - 1] > 0 and points[last - 1] < np.inf):
        last -= 1
    if last - first < 2:
        return 0.0
    points, weights = points[first:last], weights[first:last]
    n, centre = _total(weights), _quantile(points, weights, 0.5)
    unit = max(centre - points[0], points[-1] - centre)  # So that no square overflows.
    total = squares = 0.0
    for i in range(len(points)):
        deviation = (points[i] - centre) / unit
        total += weights[i] * deviation
        squares += weights[i] * deviation**2
    sd = unit * math.sqrt((squares - total**2 / n) / (n - 1))
    return rule_of_thumb(sd, _quantile(points, weights, 0.75) - _quantile(points, weights, 0.25), n)


@kernel
def rule_of_thumb(sd: float, iqr: float, n: float) -> float:
    """Silverman's formula. Where ties leave no interquartile range, the SD stands alone."""
    spread = iqr / 1.34 if iqr > 0 and not 0 < sd < iqr / 1.34 else sd
    return 0.9 * spread * math.pow(n, -0.2)


@kernel
def _quantile(points: Floats, weights: Floats, level: float) -> float:
    """As `numpy.quantile`: the mean of the values over a window one observation wide."""
    start = level * (_total(weights) - 1)
    i, below = 0, weights[0]
    while below <= start and i < len(points) - 1:
        i += 1
        below += weights[i]
    value = points[i]
    while below < start + 1 and i < len(points) - 1:
        i += 1
        value += (points[i] - points[i - 1]) * (start + 1 - below)
        below += weights[i]
    return float(value)
