"""What a location fit asks of its data."""

from typing import Any

import numpy as np

from ...base.arrays import as_counts, as_floats
from ...base.errors import InputError
from ...kernels.jit import Floats, Ints
from ...tally.bins import Tally

MAX_K = 6
LARGEST_VALUE = 1e300  # Sums and differences of a few values must not overflow.
HEAVIEST_BIN = 0.005  # A bin with a larger share of the data hides the shape of a component.


def check_range(low: float, high: float) -> None:
    extreme = max(low, high, key=abs)
    if np.isinf(extreme):
        raise InputError(
            f"the data hold an infinite value ({extreme}): a location needs finite ones"
        )
    if abs(extreme) > LARGEST_VALUE:
        raise InputError(
            f"the data hold {extreme:g}, beyond the limit of {LARGEST_VALUE:g} in size"
        )


def check_k(k: Any) -> int:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or not 1 <= k <= MAX_K:
        raise InputError(f"k must be a whole number from 1 to {MAX_K}, not {k!r}")
    return int(k)


def check_distinct(tally: Tally, k: int) -> None:
    if len(tally.counts) <= k:
        raise InputError(
            f"k={k} needs at least {k + 1} distinct values, but the data have {len(tally.counts)}"
        )
    if tally.high[-1] - tally.low[0] < 1 / LARGEST_VALUE:
        raise InputError(f"the data span less than the limit of {1 / LARGEST_VALUE:g}")


def sorted_sample(data: Any, counts: Any = None) -> tuple[Floats, Ints | None]:
    """The values that are not missing, in order, with their counts if they have any."""
    values = as_floats(data, "the data")
    if counts is not None:
        counts = as_counts(counts)
        if len(counts) != len(values):
            raise InputError(f"there are {len(values):,} values but {len(counts):,} counts")
        order = np.flatnonzero((counts > 0) & ~np.isnan(values))
        order = order[values[order].argsort()]
        values, counts = values[order], counts[order]
    elif not (values[1:] >= values[:-1]).all():
        values = np.sort(values)
    values = values[: values.searchsorted(np.nan)]
    if len(values) == 0:
        raise InputError("the data have no values that are not missing")
    check_range(values[0], values[-1])
    return values, counts
