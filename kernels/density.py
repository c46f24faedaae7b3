"""Gaussian kernel estimates from sorted, weighted points, and Silverman's bandwidth.

Weights may be fractional or zero. An infinite point holds mass but adds no density.
"""

import math

import numpy as np

from .jit import Floats, kernel

ROOT_2 = math.sqrt(2)
ROOT_2PI = math.sqrt(2 * math.pi)
WHOLE = 9.0  # A reach beyond which a Gaussian has less mass than a float64 can add to 1.


@kernel
def smooth(
    points: Floats, weights: Floats, bandwidth: float, reach: float, at: Floats, out: Floats
) -> None:
    """Fill `out` with the density at the sorted `at`, the kernel cut at `reach` bandwidths.

    The weights and the cut kernel are both scaled to a mass of 1. Each pair in reach costs an exp.
    """
    scale = weights.sum() * bandwidth * ROOT_2PI * math.erf(reach / ROOT_2)
    first = 0
    for j in range(len(at)):
        while first < len(points) and (at[j] - points[first]) / bandwidth > reach:
            first += 1
        total = 0.0
        for i in range(first, len(points)):
            z = (at[j] - points[i]) / bandwidth
            if not z >= -reach:
                break
            total += weights[i] * math.exp(-z * z / 2)
        out[j] = total / scale


@kernel
def smooth_cdf(
    points: Floats, weights: Floats, bandwidth: float, reach: float, at: Floats, out: Floats
) -> None:
    """Fill `out` with the c.d.f. of `smooth`'s density at the sorted `at`."""
    mass, cut = weights.sum(), math.erfc(reach / ROOT_2)
    first, below = 0, 0.0
    for j in range(len(at)):
        while first < len(points) and not (at[j] - points[first]) / bandwidth <= reach:
            below += weights[first]
            first += 1
        total = 0.0
        for i in range(first, len(points)):
            z = (at[j] - points[i]) / bandwidth
            if not z >= -reach:
                break
            total += weights[i] * (math.erfc(-z / ROOT_2) - cut)
        out[j] = (below + total / (2 - 2 * cut)) / mass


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
    n, centre = weights.sum(), _quantile(points, weights, 0.5)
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
    start = level * (weights.sum() - 1)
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
