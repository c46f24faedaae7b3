"""Recognise values that were rounded, or that come from a discrete test."""

import numpy as np

from .kernels.jit import Floats
from .nulls import Alternative, Null
from .nulls.known import PValue
from .tally import Tally

FINEST_STEP = 1e-12  # Anything finer is the float's own rounding, or underflow.
VALUES_CHECKED = 64


def rounding_step(tally: Tally) -> float:
    """The spacing of the lattice that nearly all the values lie on, or 0 if there is none."""
    support = np.minimum(tally.counts[1:], tally.counts[:-1])
    if not tally.exact or support.max(initial=0) <= 1:
        return 0.0
    gaps = np.diff(tally.points)
    step = gaps[support == support.max()].min()
    steps = np.minimum(gaps, 8 * step) / step  # A long gap says nothing about the lattice.
    steps[steps < 0.5] *= 10  # Significant digits make it finer nearer to zero.
    is_whole = np.abs(steps - np.maximum(steps.round(), 1)) < 0.02
    return float(step) if support[is_whole].sum() >= 0.95 * support.sum() else 0.0


def decimal_step(values: Floats, decimals: int) -> float:
    """The largest of 1, 0.1, ... of which all the values are multiples, as float32 too; or 0."""
    middle = float(values[len(values) // 2]) * 10.0**decimals
    if not abs(middle) < 1e15 or abs(middle - round(middle)) > 2e-7 * abs(middle):
        return 0.0  # As nearly always; this much is cheap enough for thousands of groups.
    scaled = values[np.abs(values) < 1e15] * 10.0 ** np.arange(decimals + 1)[:, None]
    slack = np.minimum(2e-7 * np.abs(scaled), 0.01)
    is_whole = (np.abs(scaled - scaled.round()) <= slack).all(axis=1)
    return float(10.0 ** -is_whole.argmax()) if is_whole.any() else 0.0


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


def is_lattice(tally: Tally) -> bool:
    """Whether the values are so tied that each must stand for an interval."""
    return tally.n >= 2 * len(tally.counts) and tally.exact


def is_coarse(tally: Tally) -> bool:
    """Whether the ties are those of a discrete test or of rough rounding: heavy, or ragged.

    The heaviest is left out, since a cap or a spike may sit on a continuous test.
    """
    if tally.n == len(tally.counts):
        return False
    counts = np.delete(tally.counts, tally.counts.argmax())
    is_point = np.delete(tally.low == tally.high, tally.counts.argmax())
    ties = counts[is_point & (counts > 1)]
    if 4 * ties.sum() <= counts.sum():
        return False
    points = counts[is_point]
    chi_square = (np.diff(points) ** 2.0 / (points[1:] + points[:-1])).sum()
    return bool(np.sort(ties)[-2:].min() > 0.02 * tally.n or chi_square > 2 * len(points))
