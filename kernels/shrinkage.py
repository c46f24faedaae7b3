"""An effect's posterior under a mixture of normals: directly, and from a table."""

import math

import numpy as np
from numpy.typing import NDArray

from .effect_cells import POSITION_BITS, Z_OFFSET, position
from .elementary import exp
from .jit import Floats, inline, kernel, summing_kernel
from .memory import BLOCK, prefetch
from .mixing import ROOT_2_PI

TOTAL, FIRST, SECOND, NEGATIVE, POSITIVE = range(5)  # What `add_components` sums.
MEAN, SD, NULL, BELOW, ABOVE = range(5)  # A node of the table; the last three are logarithms.
Z_NODE_BITS, SE_NODE_BITS = 7, 5
Z_NODES = 3 << Z_NODE_BITS  # On each side of zero; three doublings of |z| + 4 reach 28.
ODDS_BITS, LEAST_ODDS, MOST_ODDS = 8, 2.0**-80, 2.0**16  # The grid of s-values.


@inline
def _exp(x: float) -> float:
    return exp(max(x, -700.0)) if x > -700 else 0.0


@inline
def _tail(x: float) -> float:
    """The normal tail beyond x >= 0, to a relative error of 2e-9, without a library call.

    The polynomial interpolates tail(x) exp(x**2 / 2) / t at Chebyshev's points.
    """
    t = 4 / (4 + x)
    series = 0.05571808235015609 + t * (-0.009534468062112502 - t * 0.00021576269853505327)
    series = 0.09789578993232874 + t * (-0.11397604387347238 + t * series)
    series = 0.04546718672310349 + t * (-0.051483867996351476 + t * series)
    series = 0.06432846192986433 + t * (0.03786305711651217 + t * series)
    series = 0.09350552794105157 + t * (0.08096095790346852 + t * series)
    series = 0.09973557028359908 + t * (0.09973550827540736 + t * series)
    return t * series * _exp(-x * x / 2)


@summing_kernel
def add_components(
    z: Floats,
    origin: Floats,
    unit: Floats,
    share: Floats,
    weights: Floats,
    means: Floats,
    sds: Floats,
    sums: Floats,
) -> None:
    """Add each component's part in the density of z, and in the posterior's moments and tails.

    In units of se, a component is `unit` times N(mean, sd**2), with `share` times its weight.
    Moments are about `origin`.
    """
    part = np.empty(5 * BLOCK)  # One array with fixed offsets, so that the inner loop vectorises.
    for start in range(0, len(z), BLOCK):
        rows = slice(start, start + BLOCK)
        x, about, scale = z[rows], origin[rows], unit[rows]
        for i in range(5 * BLOCK):
            part[i] = 0.0
        for j in range(len(weights)):
            weight, mean, sd = weights[j] / ROOT_2_PI, means[j], sds[j]
            for i in range(min(len(x), BLOCK)):
                mu, spread = mean * scale[i], sd * scale[i]
                inverse = 1 / math.sqrt(1 + spread * spread)
                p = weight * inverse * _exp(-0.5 * ((x[i] - mu) * inverse) ** 2)
                tau = (spread * inverse) ** 2
                centre = mu * inverse * inverse + tau * x[i]
                offset = (mu - about[i]) * inverse * inverse + tau * (x[i] - about[i])
                far = _tail(abs(centre) / (spread * inverse))
                part[TOTAL * BLOCK + i] += p
                part[FIRST * BLOCK + i] += p * offset
                part[SECOND * BLOCK + i] += p * (tau + offset * offset)
                part[NEGATIVE * BLOCK + i] += p * (far if centre > 0 else 1 - far)
                part[POSITIVE * BLOCK + i] += p * (1 - far if centre > 0 else far)
        for row in range(5):
            for i in range(len(x)):
                sums[row, start + i] += share[start + i] * part[row * BLOCK + i]


@inline
def _node(place: int, bits: int) -> tuple[int, float]:
    """The node at or before a position, and how far the position is towards the next."""
    shift = POSITION_BITS - bits
    return place >> shift, (place & ((1 << shift) - 1)) / (1 << shift)


@summing_kernel
def interpolate(
    z: Floats,
    se: Floats,
    table: NDArray[np.float32],
    first_se: int,
    mean: Floats,
    sd: Floats,
    lfsr: Floats,
    lfdr: Floats,
) -> None:
    """Look rows up in a table of se by sign by |z| by five values. Those outside it get NaN."""
    first_z = _node(position(Z_OFFSET), Z_NODE_BITS)[0]
    flat, last_se = table.reshape(-1), len(table) - 1
    up, along = np.uint64(10 * (Z_NODES + 1)), np.uint64(5)
    corners, across = np.empty(BLOCK, np.uint64), np.empty(2 * BLOCK, np.float32)
    found = np.empty(5 * BLOCK)
    for start in range(0, len(z), BLOCK):
        x, s = z[start : start + BLOCK], se[start : start + BLOCK]
        size = min(len(x), BLOCK)
        for i in range(size):
            column, a = _node(position(abs(x[i]) + Z_OFFSET), Z_NODE_BITS)
            row, b = _node(position(s[i]), SE_NODE_BITS)
            column, row = column - first_z, row - first_se
            is_in = (x[i] == x[i]) & (column < Z_NODES) & (row >= 0) & (row < last_se)
            corners[i] = 5 * ((2 * row + (x[i] < 0)) * (Z_NODES + 1) + column) if is_in else 0
            across[i], across[BLOCK + i] = a if is_in else np.nan, b
        for i in range(size):
            ahead = corners[min(i + 16, size - 1)]
            for offset in (np.uint64(0), np.uint64(9), up, up + np.uint64(9)):
                prefetch(flat, ahead + offset)
            a, b = across[i], across[BLOCK + i]
            for value in range(5):
                at = corners[i] + np.uint64(value)
                low = flat[at] + a * (flat[at + along] - flat[at])
                high = flat[at + up] + a * (flat[at + up + along] - flat[at + up])
                found[value * BLOCK + i] = low + b * (high - low)
        for i in range(size):
            missing, null = 0.0 * found[MEAN * BLOCK + i], min(_exp(found[NULL * BLOCK + i]), 1.0)
            wrong = _exp(min(found[BELOW * BLOCK + i], found[ABOVE * BLOCK + i]))
            found[NULL * BLOCK + i] = null + missing
            found[BELOW * BLOCK + i] = min(null + wrong, 1.0) + missing
        for i in range(size):
            to = np.uint64(start + i)
            mean[to], sd[to] = found[MEAN * BLOCK + i] * s[i], found[SD * BLOCK + i] * s[i]
            lfdr[to], lfsr[to] = found[NULL * BLOCK + i], found[BELOW * BLOCK + i]


@kernel
def look_up_svalues(lfsr: Floats, ratios: Floats, out: Floats) -> None:
    """`ratios` holds s-value over lfsr, at nodes of the odds of lfsr."""
    first = _node(position(LEAST_ODDS), ODDS_BITS)[0]
    for i in range(len(lfsr)):
        odds = lfsr[i] / (1 - lfsr[i])
        odds = min(odds, MOST_ODDS) if odds > LEAST_ODDS else LEAST_ODDS
        node, a = _node(position(odds), ODDS_BITS)
        at = np.uint64(node - first)
        out[i] = lfsr[i] * min(ratios[at] + a * (ratios[at + np.uint64(1)] - ratios[at]), 1.0)
