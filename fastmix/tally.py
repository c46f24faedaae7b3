"""The tally: sorted bins with counts. It is all that any estimator sees of the data."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .binning import Binning, Shifts, ranks, sectors, unrank
from .kernels import tally as kernels
from .kernels.jit import Floats, Ints, read_only

DEFAULT_BINNING = Binning()
NO_SHIFTS: Shifts = read_only(np.zeros(kernels.SECTORS, np.uint8))
ONE_EACH: Ints = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Tally:
    """Disjoint, increasing bins: the smallest and largest value seen in each, and how many.

    Up to the binning's capacity every distinct value has a bin to itself (`low == high`).
    The same values give the same tally in any order and any partition; `+` merges two.
    """

    low: Floats
    high: Floats
    counts: Ints
    missing: int = 0
    binning: Binning = field(default=DEFAULT_BINNING, repr=False)
    shifts: Shifts = field(default_factory=lambda: NO_SHIFTS, repr=False)

    @classmethod
    def of(
        cls, values: Floats, counts: Ints | None = None, binning: Binning = DEFAULT_BINNING
    ) -> "Tally":
        """Tally float64 values, each `counts` times. NaN is counted as missing."""
        counter = Counter(binning)
        counter.add(values, counts)
        return counter.tally()

    @cached_property
    def n(self) -> int:
        """How many values were counted, without the missing ones."""
        return int(self.counts.sum())

    @cached_property
    def exact(self) -> bool:
        """Whether every bin holds a single distinct value."""
        return self.low is self.high or bool((self.low == self.high).all())

    @cached_property
    def points(self) -> Floats:
        """The middle of each bin; in an exact tally, the distinct values."""
        return self.low if self.exact else np.maximum(self.low / 2 + self.high / 2, self.low)

    @cached_property
    def below(self) -> Ints:
        """The count before each bin, and then the total."""
        below = np.zeros(len(self.counts) + 1, np.int64)
        self.counts.cumsum(out=below[1:])
        return below

    def count_cells(self, edges: Floats) -> Floats:
        """Count the values in (-inf, e0], (e0, e1], ... (e_last, inf], each bin at its middle."""
        counts = np.empty(len(edges) + 1)
        counts[:-1] = self.below[self.points.searchsorted(edges, "right")]
        counts[-1] = self.n
        counts[1:] -= counts[:-1].copy()
        return counts

    def quantile(self, level: ArrayLike) -> Floats:
        """As `numpy.quantile` on the values, with each bin at its middle."""
        position = np.asarray(level, float) * (self.n - 1)
        left, right = (
            self.points[self.below.searchsorted(index, "right") - 1]
            for index in (np.floor(position), np.ceil(position))
        )
        with np.errstate(invalid="ignore"):
            between = left + position % 1 * (right - left)
        return np.where(np.isnan(between), left, between)

    def __add__(self, other: "Tally") -> "Tally":
        low = np.concatenate([self.low, other.low])
        order = low.argsort(kind="stable")  # Merges the two sorted runs in linear time.
        return _settle(
            Tally(
                low[order],
                np.concatenate([self.high, other.high])[order],
                np.concatenate([self.counts, other.counts])[order],
                self.missing + other.missing,
                self.binning,
                np.maximum(self.shifts, other.shifts),
            )
        )


def _settle(bins: Tally) -> Tally:
    """Join sorted bins that coincide, and coarsen them until they fit the capacity."""
    if len(bins.low) == 0:
        return bins
    ranked = ranks(bins.low - bins.binning.origin)
    shifts = bins.binning.adapt(ranked, bins.shifts)
    shift = bins.binning.refine(shifts)[sectors(ranked)]
    keys = ranked >> shift << shift
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    return replace(
        bins,
        low=bins.low[starts],
        high=np.maximum.reduceat(bins.high, starts),
        counts=np.add.reduceat(bins.counts, starts),
        shifts=shifts if shifts.any() else NO_SHIFTS,
    )


def _by_sorting(values: Floats, counts: Ints, binning: Binning) -> Tally:
    if len(counts):
        order = values.argsort()
        values, below = values[order], np.concatenate([[0], counts[order].cumsum()])
    else:
        values = np.sort(values)
    present = int(values.searchsorted(np.nan))
    is_edge = np.ones(present + 1, bool)
    np.not_equal(values[1:present], values[: max(present - 1, 0)], out=is_edge[1:present])
    edges = is_edge.nonzero()[0]
    distinct = values[edges[:-1]] + 0.0
    cumulative, total = (below[edges], below[-1]) if len(counts) else (edges, len(values))
    missing = int(total - cumulative[-1])
    tally = Tally(distinct, distinct, cumulative[1:] - cumulative[:-1], missing, binning)
    return _settle(tally) if len(distinct) > binning.capacity or binning.origin else tally


class Counter:
    """Builds a tally from a stream of batches, in bounded memory, at a few nanoseconds a value."""

    def __init__(self, binning: Binning = DEFAULT_BINNING) -> None:
        self._binning = binning
        self._head: Tally | None = None  # The first batch, until a second makes a table worthwhile.
        self._table: _Table | None = None

    def add(self, values: Floats, counts: Ints | None = None) -> None:
        if counts is None:
            counts = ONE_EACH
        elif not counts.all():
            values, counts = values[counts > 0], counts[counts > 0]
        if self._head is None:
            head = 4 * self._binning.capacity
            self._head = _by_sorting(values[:head], counts[:head], self._binning)
            values, counts = values[head:], counts[head:]
        while len(values):
            if self._table is None:
                self._table = _Table(self._head)
            done = self._table.insert(values, values, counts)
            values, counts = values[done:], counts[done:]
            if len(values):
                self._head, self._table = self._table.tally(), None

    def tally(self) -> Tally:
        if self._table is not None:
            return self._table.tally()
        return self._head or _by_sorting(np.empty(0), ONE_EACH, self._binning)


class _Table:
    """A hash table that continues a tally at its resolution, until it is half full."""

    def __init__(self, tally: Tally) -> None:
        self._start = tally
        self._missing = tally.missing
        self._shifts = read_only(tally.binning.refine(tally.shifts))
        slots = 1 << (3 * max(len(tally.low), tally.binning.capacity) - 1).bit_length()
        self._slots = np.zeros((slots, 4), np.int64)
        self._room = slots // 2

        # A sector's run of slots: all its bins if they are few, or else twice those seen so far.
        ranked = ranks(tally.low - tally.binning.origin)
        seen = np.bincount(sectors(ranked), minlength=kernels.SECTORS)
        shifts = self._shifts.astype(np.int64)
        width = np.minimum(1 << (kernels.SECTOR_SHIFT - shifts), 2 * seen)
        first_cell = (np.arange(kernels.SECTORS) - kernels.SECTORS // 2) << (
            kernels.SECTOR_SHIFT - shifts
        )
        self._starts = np.cumsum(width) - width - first_cell
        self.insert(tally.low, tally.high, tally.counts)

    def insert(self, low: Floats, high: Floats, counts: Ints) -> int:
        """Add bins or values; return how many there was room for."""
        done, self._room, missing = kernels.insert(
            *map(read_only, map(np.ascontiguousarray, (low, high, counts))),
            float(self._start.binning.origin),
            self._shifts,
            self._starts,
            self._slots,
            self._room,
        )
        self._missing += missing
        return done

    def tally(self) -> Tally:
        taken = np.flatnonzero(self._slots[:, kernels.COUNT])
        taken = taken[self._slots[taken, kernels.KEY].argsort()]
        _, counts, low, high = self._slots.take(taken, axis=0).T
        bins = replace(
            self._start, low=unrank(low), high=unrank(high), counts=counts, missing=self._missing
        )
        return _settle(bins)
