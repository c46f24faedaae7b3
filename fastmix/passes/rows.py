"""Rows that a model can count in its own way, as often as it needs, wherever they lie."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..base.observations import Observations, RowCounter
from ..base.scratch import Scratch
from ..base.workers import Workers
from ..io import NO_SURVEY, Source, Survey
from ..kernels.jit import Ints
from ..tally.runs import CHUNK, Runs
from .counting import Plan, Reading, count_arrays, read_table
from .selection import Selection

MakeCounter = Callable[[], RowCounter]  # It must pickle, to run on a cluster.


class Counts(NamedTuple):
    tests: Any
    controls: Any = None


class Rows(Protocol):
    def count(self, make: MakeCounter) -> Counts: ...


@dataclass(frozen=True, eq=False)
class ArrayRows:
    """The values, and then the columns beside them."""

    columns: Sequence[NDArray[Any]]
    counts: Any
    workers: Workers

    def count(self, make: MakeCounter) -> Counts:
        return Counts(count_arrays(self.columns, self.counts, make, self.workers))


@dataclass(frozen=True, eq=False)
class TableRows:
    """All the selected rows of a table, whatever their groups."""

    source: Source
    selection: Selection
    workers: Workers

    def read(self, make: MakeCounter, survey: Survey = NO_SURVEY) -> Reading:
        """The counter's tallies are the `own` ones of the reading."""
        chosen = self.selection
        whole = replace(chosen, by=(), block=(), several=(), matrix=chosen.several or chosen.matrix)
        return read_table(self.source, whole, Plan(None, counter=make), self.workers, survey)

    def count(self, make: MakeCounter) -> Counts:
        reading = self.read(make)
        return Counts(reading.tests.own, reading.controls.own)

    def by_group(self, scratch: Scratch, survey: Survey = NO_SURVEY) -> tuple["Groups", Reading]:
        """Put each group's rows aside. The controls that are marked are in the reading."""
        selection = replace(self.selection, block=())
        reading = read_table(
            self.source, selection, Plan(None, scratch, is_whole=True), self.workers, survey
        )
        return Groups(reading.tests.rows, selection.counts is not None), reading


@dataclass(frozen=True, eq=False)
class WithControls:
    """Statistics, and controls that lie elsewhere."""

    tests: Rows
    controls: Rows

    def count(self, make: MakeCounter) -> Counts:
        return Counts(self.tests.count(make).tests, self.controls.count(make).tests)


@dataclass(frozen=True, eq=False)
class Groups:
    """Each group's rows, in runs that may lie on disk."""

    runs: Runs
    has_counts: bool

    @cached_property
    def keys(self) -> dict[Hashable, int]:
        """Of the groups that have rows."""
        return {self.runs.labels[key]: key for key in np.flatnonzero(self.runs.sizes).tolist()}

    def size(self, group: Hashable) -> int:
        return int(self.runs.sizes[self.keys[group]])

    def rows(self, *groups: Hashable) -> Rows:
        """Those of one group, or of several together."""
        rows = _GroupRows(self, np.array([self.keys[group] for group in groups]))
        if self.runs.sizes[rows.keys].sum() > CHUNK:
            return rows
        found, counts = Observations.of_records(np.concatenate([*rows.records()]), self.has_counts)
        return ArrayRows([found.values, *found.beside], counts, Workers())


@dataclass(frozen=True, eq=False)
class _GroupRows:
    groups: Groups
    keys: Ints

    def records(self) -> Iterator[NDArray[Any]]:
        runs, buckets = self.groups.runs, self.groups.runs.buckets[self.keys]
        for keys, lengths, values, _ in runs.pieces(range(buckets.min(), buckets.max() + 1)):
            is_own = keys == self.keys if len(self.keys) == 1 else np.isin(keys, self.keys)
            yield values[is_own.repeat(lengths)]

    def count(self, make: MakeCounter) -> Counts:
        counter = make()
        for records in self.records():
            counter.add(*Observations.of_records(records, self.groups.has_counts))
        return Counts(counter.tally())
