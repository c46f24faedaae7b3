"""The Hodges-Lehmann estimator: the median of the pairwise averages."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ...base.errors import InputError
from ...kernels.jit import Floats, read_only
from ...kernels.walsh import count_sums
from .sample import sorted_sample

MAX_VALUES = 2**31  # Pairs are counted in 64 bits.

# For a threshold: how many sums are at most that, the largest of them, and the next one.
Count = Callable[[float], tuple[int, float, float]]


def hodges_lehmann(
    data: ArrayLike, *, pairs: Literal["walsh", "all"] = "walsh", counts: ArrayLike | None = None
) -> float:
    """Return the median of the averages (x_i + x_j) / 2, exactly, ties included.

    It takes a sort and about a dozen linear passes; the pairs are never formed.

    Parameters
    ----------
    data : array_like
        Finite numbers. Missing values are skipped.
    pairs : {"walsh", "all"}
        ``"walsh"`` takes the pairs with i <= j, as Hodges and Lehmann do. ``"all"`` takes all n^2
        ordered pairs, which is the location mixture with one component.
    counts : array_like, optional
        How often each value occurs; at most 2**31 in all.

    Examples
    --------
    >>> hodges_lehmann([2, 2, 9])
    3.75
    >>> hodges_lehmann([2, 9], counts=[2, 1], pairs="all")
    5.5
    """
    if pairs not in ("walsh", "all"):
        raise InputError(f"pairs must be 'walsh' or 'all', not {pairs!r}")
    values, counts = sorted_sample(data, counts)
    below = np.empty(0, np.int64) if counts is None else np.append(0, counts.cumsum())
    n = len(values) if counts is None else int(below[-1])
    if n > MAX_VALUES:
        raise InputError(f"hodges_lehmann takes at most 2**31 values, not {n:,}")

    def count(t: float) -> tuple[int, float, float]:
        ordered, with_itself, under, over = count_sums(read_only(values), below, t)
        return ordered if pairs == "all" else (ordered + with_itself) // 2, under, over

    total = n * n if pairs == "all" else n * (n + 1) // 2
    # Under half of the pairs have a member below the first quartile, or above the third.
    quartiles = np.array([(n - 1) // 4, n - 1 - (n - 1) // 4])
    low, high = values[quartiles if counts is None else below.searchsorted(quartiles, "right") - 1]
    middle = _select(count, (total + 1) // 2, 2 * low, 2 * high)
    reached, _, following = count(middle)
    return float(middle + (middle if reached > total // 2 else following)) / 4


def _select(count: Count, rank: int, low: float, high: float) -> float:
    """Find the sum of a given rank by regula falsi (Illinois), with both ends on real sums."""
    reached, _, following = count(low)
    if reached >= rank:
        return low
    ends: Floats = np.array([following, high])
    misses = np.array([rank - reached, count(high)[0] - rank + 1]) - 0.5
    last_side, slow_steps = -1, 0
    while ends[0] < ends[1]:
        if slow_steps < 3:
            t = ends[0] + (ends[1] - ends[0]) * (misses[0] / misses.sum())
        else:
            t, slow_steps = _halfway(*ends), 0
        reached, under, over = count(min(max(t, ends[0]), np.nextafter(ends[1], -np.inf)))
        side, miss = int(reached >= rank), abs(reached - rank + 0.5)
        slow_steps += miss > misses.min() / 2
        ends[side], misses[side] = under if side else over, miss
        if side == last_side:
            misses[1 - side] /= 2
        last_side = side
    return float(ends[0])


def _halfway(low: float, high: float) -> float:
    """Bisect on the log scale, which bounds the number of steps whatever the data."""
    if low <= 0 <= high:
        return 0.0
    return float(np.copysign(np.sqrt(abs(low)) * np.sqrt(abs(high)), low))
