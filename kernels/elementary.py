"""exp and log without branches or library calls, so that the loops that use them vectorise."""

import numpy as np

from .jit import inline

LOG_2 = 0.6931471805599453
ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


@inline
def exp(x: float) -> float:
    """For |x| < 700, to a relative error of about 1e-16 (1 + |x|)."""
    power = np.floor(x * (1 / LOG_2) + 0.5)
    r = x - power * LOG_2
    series = 1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r / 479001600)))
    series = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * series)))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * series)))
    return series * np.int64(np.int64(np.int32(power) + 1023) << 52).view(np.float64)


@inline
def log(x: float, less_one: float) -> float:
    """For a positive, normal x. `less_one` is x - 1, which keeps the precision of log1p."""
    bits = np.float64(x).view(np.int64)
    power = (bits - ROOT_HALF_BITS) >> 52
    fraction = np.int64(bits - (power << 52)).view(np.float64)
    s = (less_one if power == 0 else fraction - 1) / (fraction + 1)
    q = s * s
    series = 1 / 11 + q * (1 / 13 + q * (1 / 15 + q * (1 / 17 + q * (1 / 19))))
    series = 1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * series))))
    return np.int32(power) * LOG_2 + 2 * s * series
