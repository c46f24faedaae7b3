"""What rounding hides of a statistic's p-value."""

import numpy as np

from ..kernels.jit import Floats
from ..tally.bins import Tally
from ..tally.rounding import decimal_step, rounding_step
from .base import Alternative, Null
from .known import PValue

FINEST_STEP = 1e-12  # Anything finer is the float's own rounding, or underflow.
VALUES_CHECKED = 64


def rounding_shift(tally: Tally, null: Null) -> float:
    """How much less extreme than it reads a rounded statistic may be; 0 if they are not rounded.

    A p-value that was rounded down is too small, and so invents discoveries: most of all a 0.
    """
    if null.discrete or len(tally.low) < 3:
        return 0.0
    if not isinstance(null, PValue):
        # Beyond three decimals, half a step moves p by less than binning does.
        return decimal_step(tally.low[:: len(tally.low) // VALUES_CHECKED + 1], 3) / 2
    if tally.high[0] > 0:  # Then they may be exact, as (b + 1) / (B + 1) is.
        return 0.0
    step = max(rounding_step(tally), decimal_step(tally.low[1:VALUES_CHECKED], 12))
    step = min(step, float(tally.low[1]))
    if step < FINEST_STEP:
        return 0.0
    return step / 2 if _to_nearest(tally, step) else step


def _to_nearest(tally: Tally, step: float) -> bool:
    """Whether p-values were rounded, rather than cut off or counted as b / B.

    Rounding gives p = 1 half as many rows as its neighbours. Cutting off gives it none, and
    counting as many. Rounding is the commonest, so the others must be clearly likelier.
    """
    if abs(np.log10(step) - round(np.log10(step))) > 0.01:
        return False
    _, near, at_one = tally.count_cells(np.array([1 - 5.5 * step, 1 - step / 2]))
    if at_one > 0.3 * near:  # A spike, which says nothing.
        return True
    shares = np.array([0.5 / 5.5, 1e-9, 1 / 6])  # That p = 1 holds of the last six values.
    rounded, *others = at_one * np.log(shares) + near * np.log1p(-shares)
    return bool(max(others) < rounded + 1.5 or tally.high[-1] < 1 - 1.5 * step)


def is_rounded(tally: Tally, null: Null) -> bool:
    """Whether the values are all the multiples of one decimal step, where there are many."""
    step = 2 * rounding_shift(tally, null)
    if not (step and tally.exact):
        return False
    is_tied = np.minimum(tally.counts[1:], tally.counts[:-1]) > 9
    return bool((np.diff(tally.points)[is_tied] < 1.5 * step).all())


def towards_null(x: Floats, shift: float, null: Null, alternative: Alternative) -> Floats:
    """Move statistics by `shift` towards larger p-values."""
    if alternative == "two-sided":
        return x - (x - null.median).clip(-shift, shift)
    return x + shift if alternative == "less" else x - shift
