"""Pass 1: tally an array or a table, part by part."""

import collections
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.arrays import as_counts
from ..base.errors import InputError
from ..base.workers import Workers
from ..io import NO_SURVEY, Batch, Part, Source, Survey
from ..kernels.jit import Ints
from ..nulls.control import CONTROL_BINNING
from ..tally.binning import Binning
from ..tally.bins import Counter, Tally
from ..tally.piles import Pile, Piles, Sorter, merge_piles
from .origin import Origin
from .selection import Mask, Selection

CHUNK = 1 << 22
SMALLEST_SHARE = 1 << 19  # Below this, another thread costs more than it saves.
TASKS_PER_CLUSTER_SLOT = 4


def tally_array(
    values: NDArray[Any], counts: Any, binning: Binning, workers: Workers, name: str = "counts"
) -> Tally:
    """Tally a vector on local threads. It is in memory here, so a cluster would not help."""
    if counts is not None:
        counts = as_counts(counts, name)
        if len(counts) != len(values):
            raise InputError(f"there are {len(values):,} values but {len(counts):,} {name}")
    shares = max(min(workers.threads, len(values) // SMALLEST_SHARE), 1)
    count = partial(_tally_share, values, counts, binning, shares)
    return count(0) if shares == 1 else Workers(shares).reduce(count, Tally.__add__, range(shares))


def _tally_share(
    values: NDArray[Any], counts: Ints | None, binning: Binning, shares: int, share: int
) -> Tally:
    counter = Counter(binning)
    first, last = (len(values) * end // shares for end in (share, share + 1))
    for start in range(first, last, CHUNK):
        part = slice(start, min(start + CHUNK, last))
        chunk = np.ascontiguousarray(values[part], np.float64)
        counter.add(chunk, None if counts is None else counts[part])
    return counter.tally()


@dataclass(frozen=True, eq=False)
class Reading:
    """What pass 1 found. A pile's label is its values of `by`, then its values of `block`."""

    tests: Piles
    controls: Piles
    n_excluded: int
    survey: Survey
    skipped: collections.Counter[str]

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(
            merge_piles(self.tests, other.tests),
            merge_piles(self.controls, other.controls),
            self.n_excluded + other.n_excluded,
            self.survey + other.survey,
            self.skipped + other.skipped,
        )

    def origin(
        self, source: Source, selection: Selection, controls: Origin | None = None
    ) -> Origin:
        column = "*" if selection.matrix else selection.column
        return Origin(column, source.sheet, dict(self.skipped), controls)


def read_table(
    source: Source,
    selection: Selection,
    binning: Binning,
    workers: Workers,
    survey: Survey = NO_SURVEY,
) -> Reading:
    """Tally a table. Each task takes a run of parts, so that small files share one counter."""
    tasks = workers.slots * (1 if workers.client is None else TASKS_PER_CLUSTER_SLOT)
    sizes = np.array([part.size for part in source.parts], float)
    task_of_part = ((sizes.cumsum() - sizes / 2) * tasks / (sizes.sum() + 1)).astype(int)
    runs: dict[int, list[Part]] = {}
    for task, part in zip(task_of_part, source.parts, strict=True):
        runs.setdefault(task, []).append(part)
    threads = workers.threads // len(runs) if workers.client is None else 1
    reading = workers.reduce(
        partial(_read_parts, selection, binning, survey, max(threads, 1)),
        Reading.__add__,
        list(runs.values()),
        "reading",
        [sum(part.size for part in run) for run in runs.values()],
    )
    if not reading.tests:
        filtered = selection.where or selection.control_where
        raise InputError(
            "no row is left to test by the filters" if filtered else f"{source.name} has no rows"
        )
    return reading


def _read_parts(
    selection: Selection, binning: Binning, survey: Survey, threads: int, parts: Sequence[Part]
) -> Reading:
    tests, controls = _Collector(selection, binning), _Collector(selection, CONTROL_BINNING)
    total, skipped = 0, collections.Counter[str]()
    columns = [*selection.columns, *survey.fits]
    filtered = [condition.value for condition in selection.where]
    for part in parts:
        with closing(part.accounting(skipped, filtered).batches(columns, threads)) as batches:
            for batch in batches:
                is_test, is_control = selection.roles(batch)
                tests.add(batch, is_test)
                if is_control is not None:
                    controls.add(batch, is_control)
                total, survey = total + len(batch), survey.seeing(batch)
    n_excluded = total - tests.n_rows - controls.n_rows
    return Reading(tests.piles(), controls.piles(), n_excluded, survey, skipped)


class _Collector:
    """Counts the rows of one role: by label if there are labels, and otherwise all together."""

    def __init__(self, selection: Selection, binning: Binning) -> None:
        self._selection, self._binning = selection, binning
        self._counter, self._sorter = Counter(binning), Sorter(binning)
        self._labelled_by = selection.by + selection.block
        self.n_rows = 0

    def add(self, batch: Batch, mask: Mask | None) -> None:
        chosen = slice(None) if mask is None else np.flatnonzero(mask)
        counts = self._selection.frequencies(batch, mask)
        for column in self._selection.matrix or [None]:
            rows = self._selection.read(batch, mask, column)
            values = rows.values[chosen]
            if rows.codes is None:
                self._counter.add(values, counts)
            else:
                self._sorter.add(rows.codes[chosen], rows.labels, values, counts)
        self.n_rows += len(values)

    def piles(self) -> Piles:
        if self._labelled_by or not self.n_rows:
            return self._sorter.piles()
        return {(): Pile(self._binning, [self._counter.tally()])}


def refuse_table_options(**options: Any) -> None:
    for name, value in options.items():
        if value is not None and len(value):
            raise InputError(f"{name} needs a file or a data frame, but the data are an array")
