"""Inputs from which the less significant tests were left out."""

import numpy as np
from scipy import special

from .errors import InputError
from .nulls import Alternative, Null
from .tally import Tally

STAND_IN_BINS = 4096
FAR = 8.0  # A normal score beyond which no share of the unseen tests rounds to a whole one.


def why_filtered(largest_pvalue: float, n: int) -> str | None:
    """Say so if the input looks filtered; its scores would call nearly every row, true or not."""
    if largest_pvalue >= 0.5 or largest_pvalue**n >= 1e-12:
        return None
    return (
        f"the input looks filtered, as none of its {n:,} p-values is above {largest_pvalue:.3g}; "
        f"give the number of tests that were run as n_tests (--n-tests), or {n} if it is complete"
    )


def complete(
    seen: Tally, null: Null, alternative: Alternative, largest_pvalue: float, n_tests: int
) -> Tally:
    """Add the unseen tests, spread as the null spreads them above the largest seen p-value.

    That is the most cautious shape that dominance allows, and it lets every estimator run as usual.
    """
    if n_tests < seen.n:
        raise InputError(f"n_tests is {n_tests:,}, but the input holds {seen.n:,} statistics")
    if n_tests == seen.n:
        return seen
    cut = min(largest_pvalue, 1 - 1e-6) / (2 if alternative == "two-sided" else 1)
    z_cut = min(-special.ndtri(cut), FAR)
    start = -FAR if alternative == "greater" else -z_cut
    stop = FAR if alternative == "less" else z_cut
    z = np.linspace(start, stop, STAND_IN_BINS + 1)
    share = (special.ndtr(z) - special.ndtr(start)) / (special.ndtr(stop) - special.ndtr(start))
    counts = np.diff(np.round(share * (n_tests - seen.n))).astype(np.int64)
    edges = null.from_z(z)
    if null.discrete:
        return seen + Tally.of(null.from_z((z[1:] + z[:-1]) / 2), counts, seen.binning)

    # Bins rather than points, so that the unseen tests fill any cells evenly.
    kept = counts > 0
    high = edges[1:][kept]
    low = np.minimum(np.nextafter(edges[:-1][kept], np.inf), high)
    order = np.concatenate([seen.low, low]).argsort(kind="stable")
    low, high = np.append(seen.low, low)[order], np.append(seen.high, high)[order]
    high[:-1] = np.minimum(high[:-1], low[1:])
    return Tally(low, high, np.append(seen.counts, counts[kept])[order], seen.missing)
