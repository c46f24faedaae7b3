"""Recognise values that were rounded."""

import numpy as np

from .nulls import Null
from .nulls.known import PValue
from .tally import Tally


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


def rounded_zero(tally: Tally, null: Null) -> float:
    """The largest p-value that a 0 among rounded p-values may stand for; otherwise 0."""
    if not isinstance(null, PValue) or tally.high[0] > 0 or len(tally.low) < 2:
        return 0.0
    return min(rounding_step(tally), float(tally.low[1])) / 2
