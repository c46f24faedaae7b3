"""Pass 1 for a single sample, finely enough resolved wherever it is dense."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base.arrays import as_vector
from ..base.errors import InputError
from ..base.workers import Workers
from ..io import Source, held, is_table
from ..models.location.sample import HEAVIEST_BIN, MAX_K, check_range
from ..tally.binning import Binning
from ..tally.bins import DEFAULT_BINNING, Tally
from .counting import read_table, refuse_table_options, tally_array
from .origin import NO_ORIGIN, Origin
from .selection import ARRAY, Selection


@dataclass(frozen=True, eq=False)
class SingleSample:
    """A column of a table, or else an array and its counts."""

    data: Any
    counts: Any
    source: Source | None
    selection: Selection

    @classmethod
    def of(cls, data: Any, options: Mapping[str, Any], output: Any = None) -> "SingleSample":
        data = held(data, options.get("sheet"))
        if is_table(data):
            return cls(data, None, *Selection().given(options).open(data, exclude=output))
        refuse_table_options(column=options.get("column"), where=options.get("where"))
        return cls(as_vector(data), options.get("counts"), None, Selection(ARRAY))

    def tally(self, workers: Workers) -> tuple[Tally, Origin]:
        """Count the values, and again around any place where the bins are too coarse.

        A tally is finest near its origin, so this happens to a heavy-tailed component far from 0.
        """
        tally, read_from = self._count(DEFAULT_BINNING, workers)
        if tally.n == 0:
            raise InputError("the data have no values that are not missing")
        check_range(tally.low[0], tally.high[-1])
        origins: list[float] = []
        while not tally.exact and len(origins) < 2 * MAX_K:
            hidden = tally.counts * (tally.low < tally.high)
            origin = float(tally.points[hidden.argmax()])
            if hidden.max() <= HEAVIEST_BIN * tally.n or origin in origins:
                break
            origins.append(origin)
            tally = _overlay(tally, self._count(Binning(origin=origin), workers)[0])
        return tally, read_from

    def _count(self, binning: Binning, workers: Workers) -> tuple[Tally, Origin]:
        if self.source is None:
            return tally_array(self.data, self.counts, binning, workers), NO_ORIGIN
        reading = read_table(self.source, self.selection, binning, workers)
        return reading.tests[()].tally(), reading.origin(self.source, self.selection)


def _overlay(first: Tally, second: Tally) -> Tally:
    """Cut the same data wherever either of two tallies does."""
    if first.n != second.n:
        raise InputError("the input changed while it was being read")
    starts, lows = np.unique(np.append(first.below[:-1], second.below[:-1]), return_index=True)
    stops, highs = np.unique(np.append(first.below[1:], second.below[1:]), return_index=True)
    low, high = np.append(first.low, second.low)[lows], np.append(first.high, second.high)[highs]
    return replace(first, low=low, high=high, counts=stops - starts)
