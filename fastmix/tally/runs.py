"""Values with keys, as they are read: dealt out a few million at a time, and put aside.

A few large groups are tallied at once. The values of all others are kept in *runs*, each in the
order of the keys' hashes. So the groups in any range of hashes can be gathered in bounded memory.
"""

import zlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..base.errors import InputError
from ..base.observations import Place
from ..base.scratch import Kept, Scratch, discard
from ..kernels import groups as kernels
from ..kernels.jit import Floats, Ints, read_only
from .binning import Binning
from .bins import Tally

Keys = NDArray[np.int32]

MAX_GROUPS = 5_000_000
BUFFER = 1 << 21  # The numbers in a run,
CHUNK = 1 << 20  # and those that are gathered at a time.
BUCKETS = 1 << 12
MOST_LARGE = 64  # The groups that one task may tally at once; each takes a megabyte or so.
SEGMENT = np.dtype([("key", np.int32), ("length", np.int32)])


def check_group_count(groups: int) -> None:
    if groups > MAX_GROUPS:
        raise InputError(f"by and block make more than the limit of {MAX_GROUPS:,} groups")


class Span(NamedTuple):
    """Consecutive rows of the input, and where they lie among a run's rows."""

    place: Place
    offset: int
    length: int


@dataclass(frozen=True, eq=False)
class Run:
    """A segment of values for each key. `places` are the values' positions among the `spans`."""

    segments: Kept
    values: Kept
    counts: Kept | None
    places: Kept | None
    first_segment: Keys  # Of each bucket, and then the total.
    first_value: Keys
    spans: Sequence[Span]
    stretches: int  # Of consecutive rows with one key.


class Gathered(NamedTuple):
    """Segments of several runs, one run after another."""

    keys: Keys
    lengths: Ints
    values: Floats
    counts: Ints | None


@dataclass(frozen=True, eq=False)
class Runs:
    """Key k is `labels[k]`. Each task's runs come with the keys of its own numbers."""

    labels: Sequence[Hashable]
    buckets: NDArray[np.int16]
    sizes: Ints  # The values that each key has in runs.
    large: dict[int, Tally]
    tasks: Sequence[tuple[Keys, Sequence[Run]]]

    def __add__(self, other: "Runs") -> "Runs":
        numbers = dict(zip(self.labels, range(len(self.labels)), strict=True))
        keys = np.array([numbers.setdefault(x, len(numbers)) for x in other.labels], np.int32)
        check_group_count(len(numbers))
        new = 0, len(numbers) - len(self.labels)
        buckets, sizes = np.pad(self.buckets, new), np.pad(self.sizes, new)
        buckets[keys] = other.buckets
        sizes[keys] += other.sizes
        large = dict(self.large)
        for own, tally in other.large.items():
            key = int(keys[own])
            large[key] = large[key] + tally if key in large else tally
        tasks = [*self.tasks, *((keys[own], runs) for own, runs in other.tasks)]
        return Runs(list(numbers), buckets, sizes, large, tasks)

    @property
    def runs(self) -> list[Run]:
        return [run for _, runs in self.tasks for run in runs]

    @property
    def has_places(self) -> bool:
        return all(run.places is not None for run in self.runs)

    @property
    def is_contiguous(self) -> bool:
        """Whether most groups lie in one stretch of rows."""
        return sum(run.stretches - 1 for run in self.runs) <= 1.5 * len(self.labels)

    def chunks(self, width: float = 1) -> list[range]:
        """Ranges of buckets of about `CHUNK` numbers, with `width` for a value. None is empty."""
        sizes = np.bincount(self.buckets, self.sizes, BUCKETS) * width
        used = np.flatnonzero(sizes)
        firsts = used[np.unique((sizes.cumsum() - sizes)[used] // CHUNK, return_index=True)[1]]
        return [range(*ends) for ends in pairwise([*firsts.tolist(), BUCKETS])]

    def pieces(self, buckets: range) -> Iterator[Gathered]:
        """What each run has in these buckets."""
        for own_keys, runs in self.tasks:
            for run in runs:
                part = slice(run.first_value[buckets.start], run.first_value[buckets.stop])
                if part.start == part.stop:
                    continue
                first = run.first_segment
                segments = run.segments[first[buckets.start] : first[buckets.stop]]
                keys, lengths = own_keys[segments["key"]], segments["length"].astype(np.int64)
                counts = None if run.counts is None else run.counts[part]
                yield Gathered(keys, lengths, run.values[part], counts)

    def gather(self, buckets: range) -> Gathered:
        columns = zip(*self.pieces(buckets), strict=True)
        return Gathered._make(None if each[0] is None else np.concatenate(each) for each in columns)

    def discard(self) -> None:
        for run in self.runs:
            discard(run.segments, run.values, run.counts, run.places)


class Regrouping(NamedTuple):
    """Moves segments into the order of their groups, and back."""

    groups: Keys  # These are in that order.
    lengths: Ints
    origins: Ints
    targets: Ints

    @classmethod
    def of(cls, groups: Keys, lengths: Ints) -> "Regrouping":
        order = groups.argsort(kind="stable")
        origins, lengths = (lengths.cumsum() - lengths)[order], lengths[order]
        return cls(groups[order], lengths, origins, lengths.cumsum() - lengths)

    def forth(self, values: NDArray[Any]) -> NDArray[Any]:
        return self._copy(values, self.origins, self.targets)

    def back(self, values: NDArray[Any]) -> NDArray[Any]:
        return self._copy(values, self.targets, self.origins)

    def _copy(self, values: NDArray[Any], origins: Ints, targets: Ints) -> NDArray[Any]:
        out, width = np.empty_like(values), values.nbytes // len(values) // 8
        flat = [array.reshape(-1).view(np.int64) for array in (values, out)]
        kernels.copy_segments(
            flat[0], width * origins, width * targets, width * self.lengths, flat[1]
        )
        return out


@dataclass(eq=False)
class Sorter:
    """Makes the runs of one task. `labels` may grow while values are added.

    With `keeps_places`, scores can later be put back in the order of the rows; None keeps them only
    where groups are interleaved. Without a `binning`, no group is tallied, and the values may be
    records of several numbers.
    """

    labels: Sequence[Hashable]
    binning: Binning | None
    scratch: Scratch
    keeps_places: bool | None = False
    _buckets: NDArray[np.int16] = field(default_factory=lambda: np.zeros(0, np.int16))
    _sizes: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    _large: dict[int, Tally] = field(default_factory=dict)
    _runs: list[Run] = field(default_factory=list)
    _buffer: list[tuple[Keys, Floats, Ints | None, Keys | None]] = field(default_factory=list)
    _spans: list[Span] = field(default_factory=list)
    _rows: int = 0

    def add(
        self, keys: Keys, values: Any, counts: Ints | None, chosen: Ints | None, place: Place
    ) -> None:
        """Add consecutive rows, or those `chosen` of them. Only the chosen ones have `counts`."""
        length, places = len(values), None
        if chosen is not None:
            keys, values = keys[chosen], values[chosen]
            places = (chosen + self._rows).astype(np.int32)
        self._buffer.append((keys, values, counts, places))
        self._spans += [Span(place, self._rows, length)] * (self.keeps_places is not False)
        self._rows += length
        if self._rows * values.itemsize >= 8 * BUFFER:
            self._deal()

    def finish(self) -> Runs:
        self._deal()
        own = np.arange(len(self.labels), dtype=np.int32)
        return Runs(self.labels, self._buckets, self._sizes, self._large, [(own, self._runs)])

    def _deal(self) -> None:
        new = self.labels[len(self._buckets) :]
        hashes = np.array([zlib.crc32(repr(label).encode()) % BUCKETS for label in new], np.int16)
        self._buckets, self._sizes = (
            np.append(self._buckets, hashes),
            np.pad(self._sizes, (0, len(new))),
        )
        if not self._buffer:
            return
        keys, values, *rest = zip(*self._buffer, strict=True)
        counts, places = (None if parts[0] is None else np.concatenate(parts) for parts in rest)
        spans, self._buffer, self._spans, self._rows = self._spans, [], [], 0

        sizes = np.zeros(len(self.labels), np.int64)
        stretches = 1 + sum(kernels.count_keys(own, sizes) for own in keys)
        stretches += sum(a[-1] != b[0] for a, b in pairwise(filter(len, keys)))
        large, small = self._split(sizes)
        keeps_places = self.keeps_places
        if keeps_places is None:
            keeps_places = stretches > 2 * (len(small) + len(large))
        ordered, cursor, offset = np.append(small, large), np.empty(len(sizes), np.int64), 0
        cursor[ordered] = sizes[ordered].cumsum() - sizes[ordered]
        dealt = np.empty(sizes.sum())
        are_records = values[0].dtype.kind == "V"
        needs_order = keeps_places or counts is not None or are_records
        order = np.empty(len(dealt) if needs_order else 0, np.int32)
        for own_keys, own_values in zip(keys, values, strict=True):
            numbers = read_only(own_values.view(np.float64))
            kernels.deal(own_keys, numbers, offset, cursor, dealt, order)
            offset += len(own_keys)
        if are_records:  # The kernel moved single numbers; only its order counts.
            dealt = np.concatenate(values).take(order)
        del keys, values
        counts = None if counts is None else counts.take(order)
        for key in large.tolist():
            assert self.binning is not None
            own = slice(cursor[key] - sizes[key], cursor[key])
            tally = Tally.of(dealt[own], None if counts is None else counts[own], self.binning)
            self._large[key] = self._large[key] + tally if key in self._large else tally
        if len(small) == 0:
            return

        self._sizes[small] += sizes[small]
        segments = np.empty(len(small), SEGMENT)
        segments["key"], segments["length"] = small, sizes[small]
        first_segment = self._buckets[small].searchsorted(np.arange(BUCKETS + 1))
        first_value = np.append(0, sizes[small].cumsum())[first_segment]

        def keep(vector: Any) -> Kept:
            """A copy of the small groups' part frees the large ones'."""
            return self.scratch.keep(vector[: first_value[-1]].copy() if len(large) else vector)

        run = Run(
            self.scratch.keep(segments),
            keep(dealt),
            None if counts is None else keep(counts),
            keep(order if places is None else places.take(order)) if keeps_places else None,
            first_segment.astype(np.int32),
            first_value.astype(np.int32),
            spans,
            int(stretches),
        )
        self._runs.append(run)

    def _split(self, sizes: Ints) -> tuple[Ints, Ints]:
        """The keys to tally now, and the others that have values, in the order of their buckets."""
        is_large = np.zeros(len(sizes), bool)
        is_large[list(self._large)] = True
        if self.binning is not None:
            candidates = np.flatnonzero((sizes > self.binning.capacity) & ~is_large)
            is_large[candidates[: MOST_LARGE - len(self._large)]] = True
        small = np.flatnonzero((sizes > 0) & ~is_large)
        small = small[self._buckets[small].argsort(kind="stable")]
        return np.flatnonzero((sizes > 0) & is_large), small
