"""Inputs from which the less significant tests were left out."""

import numpy as np
from scipy import special

from ..base.errors import InputError
from ..nulls import Alternative, Null
from ..tally.bins import Tally

STAND_IN_BINS = 4096
FAR = 8.0  # A normal score beyond which no share of the unseen tests rounds to a whole one.


def largest_pvalue(tally: Tally, null: Null, alternative: Alternative) -> float:
    """It is that of an end of the data, or of a value next to the null's median."""
    middle = int(tally.low.searchsorted(null.median))
    near = slice(max(middle - 1, 0), middle + 2)
    candidates = np.concatenate([tally.low[:1], tally.low[near], tally.high[near], tally.high[-1:]])
    return float(null.pvalue(candidates, alternative).max())


def complete(seen: Tally, null: Null, alternative: Alternative, n_tests: int) -> Tally:
    """Add the unseen tests, spread as the null spreads them above the largest seen p-value.

    That is the most cautious shape that dominance allows, and it lets every estimator run as usual.
    """
    if n_tests < seen.n:
        raise InputError(f"n_tests is {n_tests:,}, but the input holds {seen.n:,} statistics")
    if n_tests == seen.n:
        return seen
    cut = min(largest_pvalue(seen, null, alternative), 1 - 1e-6) / (
        2 if alternative == "two-sided" else 1
    )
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
