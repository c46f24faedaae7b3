"""The tallies of many groups, in flat arrays that may lie on disk."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..base.scratch import Kept, Scratch
from ..base.workers import Workers
from ..kernels import groups as kernels
from ..kernels.jit import Floats, Ints, read_only
from ..kernels.plain import count_at_most
from .binning import Binning
from .bins import Counter, Tally, merge
from .runs import Keys, Regrouping, Runs

BATCH_VALUES, BATCH_GROUPS = 1 << 17, 512  # So that a batch's arrays stay in the cache.
LONGEST_SKIP = 1 << 13  # So many unwanted values are read sooner than a file is opened again.


class Exact(NamedTuple):
    """Several exact tallies, end to end: distinct values, and the count before each."""

    low: Floats
    below: Ints
    starts: Ints

    @classmethod
    def of(cls, values: Floats, starts: Ints) -> "Exact":
        low, below = np.empty(len(values)), np.empty(len(values) + 1, np.int64)
        bins = np.empty(len(starts), np.int64)
        kernels.distinct(values, starts, low, below, bins)
        return cls(low[: bins[-1]], below[: bins[-1] + 1], bins)

    @property
    def n(self) -> Ints:
        return np.diff(self.below[self.starts])

    def count_cells(self, edges: Floats) -> Floats:
        """As `Tally.count_cells`, with a row for each tally."""
        ends = _cell_ends(self.low, self.starts[:-1], self.starts[1:], edges)
        return np.diff(self.below.take(ends)).astype(np.float64)

    def count_at_most(self, scores: Floats, limit: float) -> Ints:
        """Each tally's rows whose score is at most the limit. There is one for each of `low`."""
        counts = np.empty(len(self.starts) - 1, np.int64)
        count_at_most(scores, self.below, self.starts, limit, counts)
        return counts


@dataclass(frozen=True, eq=False)
class Tallies:
    """Group g is `labels[g]`. Its sorted values run from `starts[g]` to `starts[g + 1]`.

    They are kept in chunks, which begin at the groups `firsts`. A group that is `large` has a
    tally instead, and comes after all the others.
    """

    labels: Sequence[Hashable]
    starts: Ints
    firsts: Ints
    chunks: Sequence[tuple[Kept, Kept | None]]  # Values, and counts if they have any.
    large: Sequence[Tally]
    binning: Binning

    @classmethod
    def of(cls, runs: Runs, binning: Binning, scratch: Scratch, threads: int) -> "Tallies":
        large, is_small = dict(runs.large), runs.sizes > 0
        is_small[list(large)] = False
        small = np.flatnonzero(is_small)
        small = small[runs.buckets[small].argsort(kind="stable")]
        keys = [*small.tolist(), *large]
        groups = np.empty(len(runs.labels), np.int32)
        groups[keys] = np.arange(len(keys))
        starts, chunks = np.append(0, runs.sizes[small].cumsum()), runs.chunks()
        firsts = runs.buckets[small].searchsorted([*(c.start for c in chunks), 1 << 14])

        def sort(chunk: int) -> tuple[Kept, Kept | None]:
            gathered = runs.gather(chunks[chunk])
            moves = Regrouping.of(groups[gathered.keys], gathered.lengths)
            values = moves.forth(gathered.values)
            counts = None if gathered.counts is None else moves.forth(gathered.counts)
            # A group may have been small in some runs before it proved large.
            for group in np.unique(moves.groups[moves.groups >= len(small)]).tolist():
                own = np.repeat(moves.groups == group, moves.lengths)
                large[keys[group]] += Tally.of(values[own], _part(counts, own), binning)
            ends = (starts[firsts[chunk] : firsts[chunk + 1] + 1] - starts[firsts[chunk]]).tolist()
            if counts is not None:
                return scratch.keep(values[: ends[-1]]), scratch.keep(counts[: ends[-1]])
            for start, stop in pairwise(ends):
                values[start:stop].sort()
            return scratch.keep(values[: ends[-1]]), None

        kept = list(Workers(threads).map(sort, range(len(chunks))))
        labels = [runs.labels[key] for key in keys]
        return cls(labels, starts, firsts, kept, list(large.values()), binning)

    @classmethod
    def of_tallies(cls, tallies: Mapping[Hashable, Tally], binning: Binning) -> "Tallies":
        none = np.zeros(1, np.int64)
        return cls(list(tallies), none, none, [], list(tallies.values()), binning)

    @property
    def n_small(self) -> int:
        return len(self.starts) - 1

    @property
    def has_counts(self) -> bool:
        return any(counts is not None for _, counts in self.chunks)

    @cached_property
    def numbers(self) -> dict[Hashable, int]:
        return dict(zip(self.labels, range(len(self.labels)), strict=True))

    @cached_property
    def batches(self) -> Ints:
        """The first group of each batch of small ones, and then their number."""
        by_values = np.unique(self.starts[:-1] // BATCH_VALUES, return_index=True)[1]
        by_groups = np.arange(0, self.n_small, BATCH_GROUPS)
        return np.unique(np.concatenate([self.firsts, by_values, by_groups, [0, self.n_small]]))

    def _read(self, first: int, last: int) -> tuple[Floats, Ints | None]:
        chunk = int(self.firsts.searchsorted(first, "right")) - 1
        offset = self.starts[self.firsts[chunk]]
        part = slice(self.starts[first] - offset, self.starts[last] - offset)
        values, counts = self.chunks[chunk]
        return values[part], _part(counts, part)

    def exact(self, groups: Ints) -> Exact:
        """Some small groups, in increasing order. Their values must have no counts."""
        values = [self._read(first, last)[0] for first, last in ranges(groups, self.firsts)]
        starts = np.append(0, (self.starts[groups + 1] - self.starts[groups]).cumsum())
        return Exact.of(_joined(values), starts)

    def exact_from(self, groups: Ints, n: Ints, places: Keys, values: Floats) -> Exact:
        """As `exact`, given some of the very rows that were tallied, and each group's count.

        Sorting a short group again is quicker than seeking it on disk.
        """
        if (is_missing := np.isnan(values)).any():
            places, values = places[~is_missing], values[~is_missing]
        starts, dealt = np.append(0, n.cumsum()), np.empty(n.sum())
        seen = np.zeros(len(groups), np.int64)
        kernels.count_keys(places, seen)
        if (seen > n).any():  # The file has changed since.
            return self.exact(groups)
        kernels.deal(places, read_only(values), 0, starts.copy(), dealt, np.empty(0, np.int32))
        ends = zip(groups.tolist(), pairwise(starts.tolist()), (seen == n).tolist(), strict=True)
        for group, (start, stop), is_whole in ends:
            if is_whole:
                dealt[start:stop].sort()
            else:
                dealt[start:stop] = self._read(group, group + 1)[0][: stop - start]
        return Exact.of(dealt, starts)

    def in_batches(self, groups: Ints) -> list[Ints]:
        """Cut some small groups into runs of about a batch's size."""
        sizes = self.starts[groups + 1] - self.starts[groups]
        weights = np.maximum(sizes / BATCH_VALUES, 1 / BATCH_GROUPS)
        firsts = np.unique((weights.cumsum() - weights) // 1, return_index=True)[1]
        return np.split(groups, firsts)[1:]

    def pooled(self, groups: Ints, threads: int = 1) -> Tally:
        """The sum of some groups, in increasing order."""
        batches = self.in_batches(groups[groups < self.n_small])
        shares = max(min(threads, len(batches) // 8), 1)

        def count(share: int) -> Tally:
            counter = Counter(self.binning)
            for batch in batches[share::shares]:
                parts = [self._read(*ends) for ends in ranges(batch, self.firsts)]
                values, counts = zip(*parts, strict=True)
                counter.add(_joined(values), None if counts[0] is None else _joined(counts))
            return counter.tally()

        large = [self[group] for group in groups[groups >= self.n_small].tolist()]
        return merge([*Workers(shares).map(count, range(shares)), *large])

    def count_cells(self, groups: Ints, edges: Floats) -> Floats:
        """As `Tally.count_cells`, with a row for each of some groups, in increasing order."""
        counts = np.empty((len(groups), len(edges) + 1))
        starts, stops = (self.starts.take(groups + end, mode="clip") for end in (0, 1))
        is_exact = (groups < self.n_small) & (stops - starts <= self.binning.capacity)
        exact = np.flatnonzero(is_exact := is_exact & (not self.has_counts))
        is_new = np.diff(self.batches.searchsorted(groups[exact], "right")) > 0
        is_new |= starts[exact[1:]] - stops[exact[:-1]] > LONGEST_SKIP
        for rows in filter(len, np.split(exact, np.flatnonzero(is_new) + 1)):
            values, first = self._read(groups[rows[0]], groups[rows[-1]] + 1)[0], starts[rows[0]]
            ends = _cell_ends(values, starts[rows] - first, stops[rows] - first, edges)
            counts[rows] = np.diff(ends)
        for row in np.flatnonzero(~is_exact).tolist():
            counts[row] = self[int(groups[row])].count_cells(edges)
        return counts

    def __getitem__(self, group: int) -> Tally:
        if group >= self.n_small:
            return self.large[group - self.n_small]
        return Tally.of(*self._read(group, group + 1), self.binning)


def _cell_ends(values: Floats, starts: Ints, stops: Ints, edges: Floats) -> Ints:
    ends = np.empty((len(starts), len(edges) + 2), np.int64)
    kernels.cell_ends(values, starts, stops, edges, ends)
    return ends


def _joined(parts: Sequence[Any]) -> Any:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _part(counts: Kept | None, part: Any) -> Ints | None:
    return None if counts is None else counts[part]


def ranges(numbers: Ints, borders: Ints) -> Iterator[tuple[int, int]]:
    """Cut increasing numbers into ranges of consecutive ones, none of which crosses a border."""
    cuts = np.flatnonzero(np.diff(numbers + borders.searchsorted(numbers, "right")) > 1)
    firsts, lasts = numbers[np.append(0, cuts + 1)], numbers[np.append(cuts, -1)] + 1
    return zip(firsts.tolist(), lasts.tolist(), strict=True)
