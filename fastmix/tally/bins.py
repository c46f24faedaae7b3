"""The tally: sorted bins with counts. It is all that any estimator sees of the data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike

from ..kernels import tally as kernels
from ..kernels.jit import Floats, Ints, read_only
from ..kernels.memory import BLOCK, aligned_empty
from .binning import Binning, Shifts, ranks, sectors

DEFAULT_BINNING = Binning()
NO_SHIFTS: Shifts = read_only(np.zeros(kernels.SECTORS, np.uint8))
ONE_EACH: Ints = np.empty(0, np.int64)
NO_VALUES: Floats = np.empty(0)
EMPTY_SLOTS = np.tile([0, 0, np.nan, np.nan], BLOCK)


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
        """Count the values in (-inf, e0], (e0, e1], ... (e_last, inf].

        A bin that an edge cuts is shared in proportion: among 1e9 values, giving it all to one
        side would be a larger error than the sampling noise.
        """
        whole = self.high.searchsorted(edges, "right")
        at_most = np.empty(len(edges) + 2)
        at_most[0], at_most[-1] = 0, self.n
        # Without ties a bin's index is its rank, and thousands of groups need not keep `below`.
        at_most[1:-1] = whole if self.n == len(self.counts) else self.below[whole]
        if not self.exact:
            cut = np.flatnonzero(self.low.searchsorted(edges) > whole)
            low, high = self.low[whole[cut]], self.high[whole[cut]]
            at_most[cut + 1] += self.counts[whole[cut]] * ((edges[cut] - low) / (high - low))
        return at_most[1:] - at_most[:-1]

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
        return merge([self, other])


def merge(tallies: Sequence[Tally]) -> Tally:
    """Add up one or more tallies that share a binning."""
    if len(tallies) == 1:
        return tallies[0]
    low = np.concatenate([tally.low for tally in tallies])
    order = low.argsort(kind="stable")  # Merges the sorted runs.
    return _settle(
        Tally(
            low[order],
            np.concatenate([tally.high for tally in tallies])[order],
            np.concatenate([tally.counts for tally in tallies])[order],
            sum(tally.missing for tally in tallies),
            tallies[0].binning,
            reduce(np.maximum, (tally.shifts for tally in tallies)),
        )
    )


def _settle(bins: Tally) -> Tally:
    """Join sorted bins that coincide, and coarsen them until they fit the capacity."""
    if len(bins.low) == 0:
        return bins
    ranked = ranks(bins.low - bins.binning.origin)
    shifts = bins.binning.adapt(ranked, bins.shifts)
    shift = shifts[sectors(ranked)]
    keys = ranked >> shift << shift
    bins = replace(bins, shifts=shifts if shifts.any() else NO_SHIFTS)
    edges = _edges(keys)
    if len(edges) > len(keys):
        return bins
    # Bins of several tallies may overlap; single values cannot.
    high = bins.high if bins.low is bins.high else np.maximum.accumulate(bins.high)
    return replace(
        bins, low=bins.low[edges[:-1]], high=high[edges[1:] - 1], counts=np.diff(bins.below[edges])
    )


def _edges(ordered: Floats | Ints) -> Ints:
    """Where each run of equal values starts, and then the length."""
    is_edge = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
    return is_edge.nonzero()[0]


def _by_sorting(values: Floats, counts: Ints, binning: Binning) -> Tally:
    if len(counts):
        order = values.argsort()
        values, below = values[order], np.concatenate([[0], counts[order].cumsum()])
    else:
        values = np.sort(values)
    edges = _edges(values[: values.searchsorted(np.nan)])
    distinct = values[edges[:-1]] + 0.0
    cumulative, total = (below[edges], below[-1]) if len(counts) else (edges, len(values))
    missing = int(total - cumulative[-1])
    tally = Tally(distinct, distinct, cumulative[1:] - cumulative[:-1], missing, binning)
    return _settle(tally) if len(distinct) > binning.capacity or binning.origin else tally


class Counter:
    """Builds a tally from a stream of batches, in bounded memory, at a few nanoseconds a value."""

    def __init__(self, binning: Binning = DEFAULT_BINNING) -> None:
        self._binning = binning
        self._settled: Tally | None = None
        self._table: _Table | None = None  # Continues the settled tally.

    def add(self, values: Floats, counts: Ints | None = None) -> None:
        if counts is None:
            counts = ONE_EACH
        elif not counts.all():
            values, counts = values[counts > 0], counts[counts > 0]
        sample_size = 2 * self._binning.capacity
        if self._settled is None and self._table is None and len(values) <= 2 * sample_size:
            self._settled = _by_sorting(values, counts, self._binning)
            return
        ahead = None
        while len(values):
            if self._table is None:
                # Part of the data never asks for coarser bins than the whole, so a look ahead
                # is safe, and spares a sorted input from filling the table sector by sector.
                sample = values[:: len(values) // sample_size + 1]
                ahead = ahead or _by_sorting(sample, ONE_EACH, self._binning)
                self._table = _Table(self.tally(), ahead)
            done = self._table.insert(values, NO_VALUES, counts)
            values, counts = values[done:], counts[done:]
            if len(values):
                self._settled, self._table = self._table.tally(), None

    def tally(self) -> Tally:
        if self._table is not None:
            return self._table.tally()
        return self._settled or _by_sorting(NO_VALUES, ONE_EACH, self._binning)


class _Table:
    """A hash table that continues a tally, until it is half full."""

    def __init__(self, start: Tally, ahead: Tally) -> None:
        self._binning = start.binning
        self._shifts = np.maximum(start.shifts, ahead.shifts)
        self._missing = start.missing
        least_slots = 4 * max(len(start.low), self._binning.capacity, BLOCK)
        self._bits = bits = (least_slots - 1).bit_length()
        self._slots = aligned_empty(4 << bits, np.int64)
        self._slots.view(np.float64).reshape(-1, len(EMPTY_SLOTS))[:] = EMPTY_SLOTS
        self._room = 1 << (bits - 1)
        seen = np.concatenate([start.low, ahead.low]) - self._binning.origin
        self._layout = _lay_out(self._shifts.astype(np.int64), sectors(ranks(seen)), bits)
        self.insert(start.low, start.high, start.counts)

    def insert(self, low: Floats, high: Floats, counts: Ints) -> int:
        """Add bins or values; return how many there was room for."""
        low, high, counts = (read_only(np.ascontiguousarray(a)) for a in (low, high, counts))
        done, self._room, missing = kernels.insert(
            low,
            high,
            counts,
            float(self._binning.origin),
            self._layout,
            self._slots,
            self._slots.view(np.float64),
            self._bits,
            self._room,
        )
        self._missing += missing
        return done

    def tally(self) -> Tally:
        slots = self._slots.reshape(-1, 4)
        taken = (slots[:, kernels.COUNT] != 0).nonzero()[0]
        taken = taken[slots[:, kernels.KEY][taken].argsort()]
        counts, low, high = slots.take(taken, axis=0).T[kernels.COUNT :].copy()
        low, high = low.view(np.float64), high.view(np.float64)
        return _settle(Tally(low, high, counts, self._missing, self._binning, self._shifts))


def _lay_out(shifts: Ints, sectors_seen: Ints, bits: int) -> Ints:
    """Give each well-filled sector a run of slots, where the first probe hits and stays in cache.

    The bins of the other sectors are scattered.
    """
    width = 1 << (kernels.SECTOR_SHIFT - shifts)
    width[width > 32 * np.bincount(sectors_seen, minlength=kernels.SECTORS)] = 0
    first_bin = np.arange(-kernels.SECTORS // 2, kernels.SECTORS // 2) * width
    offset = (np.cumsum(width) - width - first_bin) << (64 - bits)
    multiplier = np.where(width, 1 << (64 - bits), kernels.SCRAMBLE)
    return np.column_stack([shifts, multiplier, offset, width]).ravel()  # Four columns, to align.
