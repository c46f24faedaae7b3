"""Student's t with its own degrees of freedom in each row, in loops that vectorise."""

import math

import numpy as np

from .elementary import exp, log
from .jit import Floats, inline, kernel

FEWEST_DF, MOST_DF = 0.5, 1000.0
DEPTH = 20  # Pairs of terms. Up to 20 degrees of freedom, or for t^2 >= df, more change nothing.
LANES = 256
SHIFT = 12


@kernel
def series_scores(t: Floats, df: Floats, z: Floats) -> None:
    """Hill's (1970) series for the size of the z-score with the same tails. It needs t^2 < df."""
    for i in range(len(t)):
        a = min(df[i], 1e15) - 0.5
        ratio = t[i] * t[i] / (a + 0.5)
        b, y = 48 * a * a, a * log(1 + ratio, ratio)
        higher = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b)
        z[i] = ((higher + y + 3) / b + 1) * math.sqrt(y) if t[i] + df[i] == t[i] + df[i] else np.nan


@inline
def _gamma_ratio(a: float) -> float:
    """Gamma(a + 1/2) / Gamma(a), by Stirling's series at a + SHIFT."""
    above = below = 1.0
    for step in range(SHIFT):
        above, below = above * (a + step), below * (a + step + 0.5)
    r = 1 / (a + SHIFT)
    q = r * r
    series = -1 / 8 + q * (1 / 192 + q * (-1 / 640 + q * (17 / 14336 - q * 31 / 18432)))
    return exp(r * series) * math.sqrt(a + SHIFT) * above / below


@kernel
def tails(t: Floats, df: Floats, out: Floats) -> None:
    """P(T > |t|), which is I_x(df / 2, 1 / 2) / 2 at x = df / (df + t^2). NaN where out of range.

    The continued fraction for I_w(p, q) converges quickly below the mean of w, and above that
    I_x(p, q) = 1 - I_(1-x)(q, p). It is summed from its end, as a numerator and a denominator.
    """
    p, q, w = np.empty(LANES), np.empty(LANES), np.empty(LANES)
    top, bottom = np.empty(LANES), np.empty(LANES)
    for start in range(0, len(t), LANES):
        size, part = min(LANES, len(t) - start), slice(start, start + LANES)
        own_t, own_df, tail = t[part], df[part], out[part]
        for i in range(size):
            a, ratio = own_df[i] / 2, own_t[i] * own_t[i] / own_df[i]
            x, power = 1 / (1 + ratio), -a * log(1 + ratio, ratio)
            is_direct = x * (a + 2.5) < a + 1
            p[i], q[i] = (a if is_direct else 0.5), (0.5 if is_direct else a)
            w[i], top[i], bottom[i] = (x if is_direct else ratio * x), 1.0, 1.0
            front = exp(max(power, -690.0)) * math.sqrt(ratio * x / math.pi) * _gamma_ratio(a)
            is_in_range = (
                (power > -690) & (ratio < 1e300) & (a >= FEWEST_DF / 2) & (a <= MOST_DF / 2)
            )
            tail[i] = (front if is_direct else -front) / (2 * p[i]) if is_in_range else np.nan
        for m in range(DEPTH, 0, -1):
            for i in range(size):
                at = p[i] + 2 * m
                below = top[i] * (at - 1) * at
                above = below + bottom[i] * m * (q[i] - m) * w[i]
                bottom[i] = above * (at - 2) * (at - 1)
                top[i] = bottom[i] - below * (p[i] + m - 1) * (p[i] + q[i] + m - 1) * w[i]
        for i in range(size):
            tail[i] = tail[i] * (bottom[i] / top[i]) + (0.5 if math.copysign(1, tail[i]) < 0 else 0)
