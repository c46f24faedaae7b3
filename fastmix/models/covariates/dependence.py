"""Refuse a covariate that depends on the statistic under the null, where the counts show it.

A sound covariate leaves each stratum's null p-values spread over the whole range. Conservative
tests and weak signal bend them too, so only two marks are taken as proof.
"""

import numpy as np

from ...kernels.jit import Floats, Ints
from .estimate import coarsened
from .linkage import FEWEST_LEVELS

BANDS = 8
ERRORS, HOLE_ERRORS = 4.0, 3.6  # Standard errors, of the trend and of the hole.
LEVEL_ERRORS = 8.0  # Among many categories, a few blocks of correlated rows can make up one.
NARROW = 0.3  # The share of all rows that lie within a stratum's range of p-values, on average.
HOLE = 0.5  # The density above p = 0.8, over that from 0.2 to 0.8.


def dependence(counts: Ints, pvalues: Floats, ordered: int, are_blocks: bool) -> str | None:
    """`counts` is one covariate's strata by cells. The first strata are `ordered`.

    Categories that `are_blocks` explain any hole, and are ignored anyway.
    """
    if _determines(counts[: ordered or -1], pvalues):
        return "it all but determines the p-value"
    if are_blocks:
        return None
    sizes = counts[:ordered].sum(axis=1)
    band = np.append(
        (sizes.cumsum() - sizes / 2) * BANDS // max(sizes.sum(), 1),
        BANDS + np.arange(len(counts) - ordered),
    )
    ends = pvalues[pvalues.searchsorted([0.05, 0.2, 0.5, 0.8, 1])]
    banded = (np.unique(band)[:, None] == band) @ coarsened(counts, pvalues, ends)
    banded = banded[banded.any(axis=1)]
    errors = LEVEL_ERRORS if not ordered and len(banded) >= FEWEST_LEVELS else ERRORS
    if np.diff(ends).all() and _moves_large_pvalues(banded, ends, errors):
        return "the p-values near 1 are missing at some of its values, and turn up at the others"
    return None


def _determines(counts: Ints, pvalues: Floats) -> bool:
    """Whether some strata have all the least p-values, or their ranges are many and narrow."""
    counts = counts[counts.sum(axis=1) >= 5]
    if len(counts) < 2:
        return False
    below, is_occupied = np.append(0, counts.sum(axis=0).cumsum()), counts > 0
    first, last = is_occupied.argmax(axis=1), counts.shape[1] - 1 - is_occupied[:, ::-1].argmax(1)
    order = np.lexsort([last, first])
    reached, starts = np.maximum.accumulate(last[order])[:-1], first[order][1:]
    is_cut = (reached <= starts) & (reached < last.max())
    if is_cut.all() or (is_cut & (pvalues[reached] < 0.5)).any():  # Rows at p = 1 may lie apart.
        return True
    spans = below[last + 1] - below[first]
    return len(counts) >= BANDS and np.average(spans, weights=counts.sum(1)) < NARROW * below[-1]


def _moves_large_pvalues(bands: Floats, ends: Floats, errors: float) -> bool:
    """Whether bands that claim signal lack p-values near 1, though the whole table has them.

    Weak signal can leave such a hole as well, but then the whole table lacks those rows too.
    """
    sizes, large, top = bands.sum(axis=1), bands[:, 2:].sum(axis=1), bands[:, 4]
    share = (1 - ends[3]) / (1 - ends[1])  # Of the rows above 0.2, if they are uniform.
    lacking, variance = large * share - top, large * share * (1 - share)
    if not large.any():
        return False
    # A score test of the trend. Its weights come from the other rows, so nothing is picked by eye.
    weights = np.log((sizes - large + 1) / (large + 1))
    weights -= np.average(weights, weights=large)
    if weights @ lacking <= errors * np.sqrt(weights**2 @ variance):
        return False
    # The bands to which the rows moved are short of small p-values.
    shortage = (large - (1 - ends[1]) * sizes) / np.sqrt(sizes * ends[1] * (1 - ends[1]))
    if np.count_nonzero(shortage > HOLE_ERRORS / 2) < min(len(sizes) // 2, 2):
        return False
    is_hole = top * (1 - share) < HOLE * (large - top) * share
    is_hole &= bands[:, :3].sum(axis=1) > ends[2] * sizes
    has_hits, slack = bands[:, 0] > ends[0] * sizes, np.sqrt(variance.sum())
    # A band of discrete tests may have a hole and no hits, beside another with a spike near 1.
    for holes, whole in (is_hole & has_hits, lacking.sum()), (is_hole, abs(lacking.sum())):
        is_deep = lacking[holes].sum() > HOLE_ERRORS * np.sqrt(variance[holes].sum())
        if is_deep and lacking[holes].sum() > 2 * (whole - slack):
            return True
    return False
