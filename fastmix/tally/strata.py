"""The table of strata by cells: covariates' strata, the statistic's side, and its cell."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..base.errors import InputError
from ..base.observations import Observations
from ..kernels import strata as kernels
from ..kernels.jit import Floats, Ints, read_only
from .binning import ranks
from .bins import ONE_EACH, Tally
from .covariates import NAMED, check_levels

STRATUM_ROWS = 40
FEWEST_STRATA, MOST_STRATA, MOST_OF_TWO = 10, 100, 32
LEVEL_SHARE = 1 / 8  # A number that so many rows share is a level, which speaks for itself.
LEVEL_CONTROLS = 10
LEVEL_ROWS, FEWEST_LEVELS = 150, 8  # More levels than these allow cost more than they gain.
BLOCK = 1 << 16  # Rows whose entries stay in the cache.
INDEX_BITS = 20
MISSING, OTHER = "(missing)", "(other)"


@dataclass(frozen=True, eq=False)
class Locator:
    """Numbers the cells (-inf, e0], (e0, e1], ... (e_last, inf] of sorted edges, and then NaN."""

    edges: Floats

    def _index(self, bits: int) -> tuple[Floats, NDArray[np.uint16], int, int]:
        ranked = ranks(self.edges) if len(self.edges) else np.zeros(1, np.int64)
        shift = min(max((int(ranked[-1]) - int(ranked[0])).bit_length() - bits, 1), 63)
        if len(gaps := np.diff(np.unique(ranked >> 1))):  # Finer buckets would only miss the cache.
            shift = max(shift, int(np.quantile(gaps, 0.1, method="lower")).bit_length() - 2)
        buckets = (ranked >> shift) - (first := int(ranked[0]) >> shift)
        sizes = np.diff(buckets[: len(self.edges)], prepend=-1, append=buckets[-1] + 1)
        starts = np.arange(len(sizes), dtype=np.uint16).repeat(sizes)
        return np.append(self.edges, [np.nan] * 2), starts, first, shift

    @cached_property
    def _coarse(self) -> tuple[Floats, NDArray[np.uint16], int, int]:
        return self._index(1)

    @cached_property
    def _fine(self) -> tuple[Floats, NDArray[np.uint16], int, int]:
        return self._index(INDEX_BITS)

    def add(self, values: Floats, offsets: Ints, entries: kernels.Entries) -> None:
        """Add to each entry the offset of its value's cell."""
        index = self._fine if len(values) >= BLOCK / 8 or "_fine" in vars(self) else self._coarse
        values = read_only(np.ascontiguousarray(values, np.float64))
        kernels.locate(values, *index, offsets.astype(np.uint32), entries)

    def __getstate__(self) -> dict[str, Floats]:
        return {"edges": self.edges}


@dataclass(frozen=True, eq=False)
class Axis:
    """One covariate's strata. Those of numbers come first, in order, and have a range.

    The others have `names`: a category's, and last that of the rows where it is missing.
    """

    locator: Locator
    strata: Ints  # That of each of the locator's cells.
    low: Floats
    median: Floats
    high: Floats
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.low) + len(self.names)

    @property
    def labels(self) -> list[str]:
        ends = np.unique(np.append(self.low, self.median))
        digits = next(
            (d for d in range(4, 17) if len({f"{x:.{d}g}" for x in ends}) == len(ends)), 17
        )
        ranges = (
            dict.fromkeys(f"{x:.{digits}g}" for x in pair)
            for pair in zip(self.low, self.high, strict=True)
        )
        return [*map(" to ".join, ranges), *self.names]

    @classmethod
    def of(
        cls, tests: Tally, controls: Tally | None, names: Mapping[float, str], most: int
    ) -> "Axis":
        if not (text := _named(tests.low)).any():
            return cls._of_numbers(tests, controls, most)
        check_levels({value: names.get(value, "") for value in tests.low[text].tolist()})
        if len(text) - text.sum() > MOST_STRATA:
            example = min(names.get(value, "") for value in tests.low[text])[:60]
            raise InputError(
                f"a covariate has over {MOST_STRATA} different numbers, but also the text "
                f"{example!r}; leave such cells blank, or write NA"
            )
        is_kept = tests.counts >= STRATUM_ROWS
        if controls is not None:
            found = controls.count_cells(_around(tests.low))[1::2]
            is_kept &= found >= LEVEL_CONTROLS
        most = min(most, max(tests.n // LEVEL_ROWS, FEWEST_LEVELS))
        largest = (-tests.counts * is_kept).argsort(kind="stable")[: min(most, is_kept.sum())]
        values = np.sort(tests.low[largest])
        labels = [names.get(value, f"{value:.15g}") for value in values.tolist()]
        strata = np.full(2 * len(values) + 2, len(values))
        order = sorted(range(len(labels)), key=lambda i: (len(labels[i]), labels[i]))  # 2, then 10.
        strata[1:-1:2][order] = np.arange(len(values))
        strata[-1] += 1
        none = np.empty(0)
        labelled = (*(labels[i] for i in order), OTHER, MISSING)
        return cls(Locator(_around(values)), strata, none, none, none, labelled)

    @classmethod
    def _of_numbers(cls, tests: Tally, controls: Tally | None, most: int) -> "Axis":
        """Equal numbers of rows, or of controls if they are fewer, without parting a tie."""
        tally = controls if controls is not None and 0 < controls.n < tests.n else tests
        size = min(max(tally.n // STRATUM_ROWS, FEWEST_STRATA), most)
        # A bin joins the stratum of its middle rank, so one with many rows is alone in it.
        place = (tally.below[:-1] + tally.counts / 2) * size // max(tally.n, 1)
        is_heavy = tally.counts * size >= tally.n
        is_first = (np.diff(place, prepend=-1) > 0) | is_heavy | np.roll(is_heavy, 1)
        firsts = np.flatnonzero(is_first)
        ends = np.append(firsts[1:], len(place))[: len(firsts)]
        middles = tally.below.searchsorted((tally.below[firsts] + tally.below[ends]) / 2, "right")
        low, high = tally.low[firsts], tally.high[ends - 1]
        with np.errstate(invalid="ignore"):
            halfway = np.fmax(high[:-1] / 2 + low[1:] / 2, high[:-1])
        edges = np.minimum(halfway, np.nextafter(low[1:], -np.inf))
        strata = np.append(np.arange(len(edges) + 1), len(low))
        return cls(Locator(edges), strata, low, tally.low[middles - 1], high, (MISSING,))

    def check(self, values: Floats, names: Mapping[float, str]) -> None:
        if len(self.low) and np.fmin.reduce(values, initial=0) <= NAMED and _named(values).any():
            name = names.get(values[_named(values)][0])
            found = "text" if name is None else repr(name[:60])
            raise InputError(f"the fit's covariate was numbers, but this one has {found}")


def _named(values: Floats) -> NDArray[np.bool_]:
    return (values <= NAMED) & (values >= 2 * NAMED)


def _around(values: Floats) -> Floats:
    """Edges whose odd cells hold just these values."""
    return np.column_stack([np.nextafter(values, -np.inf), values]).ravel()


@dataclass(frozen=True, eq=False)
class StrataLayout:
    """Where a row lies in a table of the `shape`. Its last cell holds missing statistics."""

    locators: Sequence[Locator]  # The statistic's, and then the covariates'.
    offsets: Sequence[Ints]
    shape: tuple[int, ...]

    @classmethod
    def of(
        cls, axes: Sequence[Axis], cells: Locator, side: Ints, cell: Ints, shape: Sequence[int]
    ) -> "StrataLayout":
        """Each of the statistic's `cells` has a `side` and a `cell` in the table.

        The `shape` is that of the strata and sides, with 1 where they are all taken together.
        """
        whole = (*shape, int(cell.max()) + 2)
        strides = [np.prod(whole[i + 1 :]) * (size > 1) for i, size in enumerate(shape)]
        offsets = [np.append(side * strides[-1] + cell, whole[-1] - 1)]
        offsets += [axis.strata * stride for axis, stride in zip(axes, strides, strict=False)]
        return cls([cells, *(axis.locator for axis in axes)], offsets, whole)

    def counter(self) -> "StrataCounter":
        return StrataCounter(self)

    def entries(self, rows: Observations) -> Iterator[tuple[slice, kernels.Entries]]:
        columns = rows.values, *rows.beside
        for start in range(0, len(rows.values), BLOCK):
            part = slice(start, start + BLOCK)
            entries = np.zeros(len(rows.values[part]), np.uint32)
            for locator, offsets, column in zip(self.locators, self.offsets, columns, strict=True):
                if offsets.any():
                    locator.add(column[part], offsets, entries)
            yield part, entries


class StrataCounter:
    def __init__(self, layout: StrataLayout) -> None:
        self._layout, self._table = layout, np.zeros(layout.shape, np.int64)

    def add(self, rows: Observations, counts: Ints | None) -> None:
        for part, entries in self._layout.entries(rows):
            own = ONE_EACH if counts is None else np.ascontiguousarray(counts[part])
            kernels.count(entries, read_only(own), self._table.reshape(-1))

    def tally(self) -> Ints:
        return self._table[..., :-1]
