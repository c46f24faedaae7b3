"""How far along a covariate its rows are correlated, as linked variants are.

Signal only ever adds small p-values. A block of correlated nulls adds them or takes them away. So
strata that lack small p-values, in between others that have too many, are the mark of blocks; and
then some of those with too many are blocks too. Conservative tests make no such pattern, since they
lie at one end, as low counts do.
"""

import numpy as np

from ...kernels.jit import Floats

SMALL = 0.2  # The p-values that are counted.
ERRORS = 3.5
WINDOWS = (1, 3, 9)  # Strata that are taken together.
FEWEST_LEVELS, LEVEL_ERRORS = 6, 2.0


def reach(excess: Floats, variance: Floats) -> int:
    """How many strata on each side may share a stratum's noise; 0 if nothing shows that any do.

    `excess` has each ordered stratum's small p-values less the null's, whose `variance` is given.
    """
    if not any(_alternates(excess, variance, size) for size in WINDOWS if 3 * size <= len(excess)):
        return 0
    runs = np.diff(np.flatnonzero(np.diff(excess < 0)))  # Not those at the ends.
    lacking = runs[int(excess[0] < 0) :: 2]  # The longest of these spans several blocks.
    return int(max(lacking.max(initial=0), np.median(runs) if len(runs) else 1))


def _alternates(excess: Floats, variance: Floats, size: int) -> bool:
    window = np.ones(size)
    z = np.convolve(excess, window, "valid") / np.sqrt(np.convolve(variance, window, "valid"))
    signs = np.sign(z[np.abs(z) > ERRORS])
    return bool(np.count_nonzero(np.diff(signs)) >= 2)


def are_blocks(excess: Floats, variance: Floats) -> bool:
    """Whether levels differ as blocks would: a quarter of them clearly lack small p-values."""
    is_many = len(excess) >= FEWEST_LEVELS
    return is_many and bool(np.quantile(excess / np.sqrt(variance), 0.25) < -LEVEL_ERRORS)
