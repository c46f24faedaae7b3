"""Tallies, as rows of the table `samples`."""

from typing import Any

import numpy as np

from ...base.arrays import MAX_TOTAL
from ...tally.bins import Tally
from .archive import require
from .tables import NOTHING, Rows, Writer


def write_sample(out: Writer, tally: Tally) -> int:
    high = NOTHING if tally.exact else tally.high
    counts = NOTHING if tally.n == len(tally.low) else tally.counts
    return out.add("samples", low=tally.low, high=high, counts=counts, missing=tally.missing)


class Samples:
    """Hands each sample out once, so that a small file cannot stand for many large fits."""

    def __init__(self, tables: Rows) -> None:
        self._rows: list[Any] = list(tables["samples"])

    def take(self, index: int, fewest: int = 1, may_touch: bool = False) -> Tally:
        """A tally of at least `fewest` values. Stand-ins for unseen tests `may_touch` real bins."""
        row, self._rows[index] = self._rows[index], None
        require(row is not None, "a sample is used twice")
        low = row.low
        high = row.high if len(row.high) else low
        counts = row.counts if len(row.counts) else np.ones(len(low), np.int64)
        require(len(low) == len(high) == len(counts), "a sample's columns differ in length")
        apart = high[:-1] <= low[1:] if may_touch else high[:-1] < low[1:]
        require(apart.all() and (high is low or (low <= high).all()), "a sample's bins overlap")
        total = counts.sum(dtype=float) if len(row.counts) else len(low)
        require(fewest <= total <= MAX_TOTAL, "a sample has too few or too many values")
        return Tally(low, high, counts, row.missing)
