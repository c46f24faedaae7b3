"""Silverman's bandwidth of millions of finite values, exactly, without sorting them."""

import math
from functools import partial

import numpy as np

from ...base.workers import Workers
from ...kernels import spread as kernels
from ...kernels.density import rule_of_thumb
from ...kernels.jit import Floats
from .quadrature import chunks

SAMPLE = 1 << 14
MARGIN = 0.015  # Over four standard errors of the level of the sample's quartile.


def quantile(values: Floats, level: float, workers: Workers) -> float:
    """As `numpy.quantile`, but only the values between two of a sample's quantiles are ordered."""
    rank, fraction = divmod(level * (len(values) - 1), 1)
    sample = values[:: len(values) // SAMPLE + 1]
    low, high = np.quantile(sample, [level - MARGIN, level + MARGIN], method="nearest")
    belows, insides = zip(*workers.map(partial(_bracket, low, high), chunks(values)), strict=True)
    inside, index = np.concatenate(insides), int(rank) - sum(belows)
    if not 0 <= index < len(inside) - 1:  # The sample was not typical, as in periodic data.
        inside, index = values.copy(), int(rank)
    inside.partition(index)
    return float(inside[index] + fraction * (inside[index + 1 :].min() - inside[index]))


def _bracket(low: float, high: float, values: Floats) -> tuple[int, Floats]:
    inside = np.empty(len(values))
    below, kept = kernels.bracket(values, low, high, inside)
    return below, inside[:kept].copy()


def silverman(values: Floats, lower_quartile: float, workers: Workers) -> float:
    iqr, n = quantile(values, 0.75, workers) - lower_quartile, float(len(values))
    unit = iqr or float(np.abs(values - lower_quartile).max())  # So that no square underflows.
    sums = partial(kernels.deviation_sums, centre=lower_quartile, unit=unit)
    total, squares = map(sum, zip(*workers.map(sums, chunks(values)), strict=True))
    sd = unit * math.sqrt((squares - total * total / n) / (n - 1)) if unit else 0.0
    return rule_of_thumb(sd, iqr, n)
