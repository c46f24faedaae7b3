"""Recognise values that were rounded, or that come from a discrete test."""

import numpy as np

from ..kernels.jit import Floats
from .bins import Tally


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
