"""Pass 1: tally an array or a table, part by part."""

import collections
import operator
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..base.arrays import as_counts
from ..base.errors import InputError
from ..base.observations import Observations, RowCounter
from ..base.scratch import Scratch
from ..base.workers import Workers
from ..io import NO_SURVEY, Batch, Part, Source, Survey
from ..io.overlap import read_ahead
from ..kernels.jit import Ints
from ..nulls.control import CONTROL_BINNING
from ..tally.binning import Binning
from ..tally.bins import Counter, Tally
from ..tally.runs import Keys, Runs, Sorter
from .labelling import Labeller
from .origin import Origin
from .selection import Mask, Selection
from .stacks import Stack, Stacks

Result = TypeVar("Result")

CHUNK = 1 << 22
SMALLEST_SHARE = 1 << 19  # Below this, another thread costs more than it saves.
TASKS_PER_CLUSTER_SLOT = 4


class StatisticCounter:
    """The `RowCounter` of the statistics alone."""

    def __init__(self, binning: Binning) -> None:
        self._counter = Counter(binning)

    def add(self, rows: Observations, counts: Ints | None) -> None:
        self._counter.add(rows.values, counts)

    def tally(self) -> Tally:
        return self._counter.tally()


def tally_array(
    values: NDArray[Any], counts: Any, binning: Binning, workers: Workers, name: str = "counts"
) -> Tally:
    return count_arrays([values], counts, partial(StatisticCounter, binning), workers, name)


def count_arrays(
    columns: Sequence[NDArray[Any]],
    counts: Any,
    make: Callable[[], RowCounter],
    workers: Workers,
    name: str = "counts",
) -> Any:
    """Count values and the columns beside them on local threads; a cluster would not help."""
    size = len(columns[0])
    if counts is not None:
        counts = as_counts(counts, name)
        if len(counts) != size:
            raise InputError(f"there are {size:,} values but {len(counts):,} {name}")
    shares = max(min(workers.threads, size // SMALLEST_SHARE), 1)
    count = partial(_count_share, columns, counts, make, shares)
    return count(0) if shares == 1 else Workers(shares).reduce(count, operator.add, range(shares))


def _count_share(
    columns: Sequence[NDArray[Any]],
    counts: Ints | None,
    make: Callable[[], RowCounter],
    shares: int,
    share: int,
) -> Any:
    counter = make()
    first, last = (len(columns[0]) * end // shares for end in (share, share + 1))
    for start in range(first, last, CHUNK):
        part = slice(start, min(start + CHUNK, last))
        values, *beside = (np.ascontiguousarray(column[part], np.float64) for column in columns)
        rows = Observations(values, beside=tuple(beside))
        counter.add(rows, None if counts is None else counts[part])
    return counter.tally()


class Counted(NamedTuple):
    """The rows of one role: all together or by group, and by block too if there are blocks."""

    rows: Any  # A `Tally`, or `Runs`.
    blocks: Runs | None
    n_rows: int
    own: Any = None  # The tally of the plan's `counter`.

    def join(self, other: "Counted") -> "Counted":
        blocks = self.blocks + other.blocks if self.blocks and other.blocks else None
        rows, own = (
            None if mine is None else mine + theirs
            for mine, theirs in ((self.rows, other.rows), (self.own, other.own))
        )
        return Counted(rows, blocks, self.n_rows + other.n_rows, own)


@dataclass(frozen=True, eq=False)
class Reading:
    """What pass 1 found."""

    tests: Counted
    controls: Counted
    n_excluded: int
    survey: Survey
    skipped: collections.Counter[str]

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(
            self.tests.join(other.tests),
            self.controls.join(other.controls),
            self.n_excluded + other.n_excluded,
            self.survey + other.survey,
            self.skipped + other.skipped,
        )

    def origin(
        self, source: Source, selection: Selection, controls: Origin | None = None
    ) -> Origin:
        column = "*" if selection.matrix else selection.column
        if selection.several:  # Each fit is listed under its column's name.
            column = None
        outcome = selection.losers.outcome if selection.losers else None
        return Origin(column, source.sheet, dict(self.skipped), controls, competition=outcome)


def scratch_for(source: Source | None, selection: Selection, workers: Workers) -> Scratch | None:
    """Where groups are put aside, if there are any. Those of data in memory stay there."""
    if not (selection.n_keys or selection.block):
        return None
    if source is None or not source.files:
        return Scratch(np.inf)
    return Scratch() if workers.client is None else Scratch.shared_with(workers.client)


class Plan(NamedTuple):
    """How pass 1 counts. Without a `binning`, it keeps each group's rows whole.

    A `counter` sees the rows of each role too, whatever their groups.
    """

    binning: Binning | None
    scratch: Scratch | None = None
    keeps_places: bool | None = False
    counter: Callable[[], RowCounter] | None = None
    is_whole: bool = False  # Whether a row is kept as a record, with all that is beside it.
    skipped: frozenset[Hashable] = frozenset()  # Groups whose records are not kept.

    @property
    def is_for_scoring(self) -> bool:
        """Then it needs no controls, and may find no rows."""
        return self.binning is None and bool(self.keeps_places)


def over_parts(
    source: Source,
    workers: Workers,
    read: Callable[[int, Sequence[Part]], Result],
    merge: Callable[[Result, Result], Result],
    label: str,
) -> Result:
    """Each task `read`s a run of parts with its threads, so that small files share one counter."""
    tasks = workers.slots * (1 if workers.client is None else TASKS_PER_CLUSTER_SLOT)
    sizes = np.array([part.size for part in source.parts], float)
    task_of_part = ((sizes.cumsum() - sizes / 2) * tasks / (sizes.sum() + 1)).astype(int)
    runs: dict[int, list[Part]] = {}
    for task, part in zip(task_of_part, source.parts, strict=True):
        runs.setdefault(task, []).append(part)
    threads = workers.threads // len(runs) if workers.client is None else 1
    totals = [sum(part.size for part in run) for run in runs.values()]
    return workers.reduce(partial(read, max(threads, 1)), merge, list(runs.values()), label, totals)


def read_table(
    source: Source, selection: Selection, plan: Plan, workers: Workers, survey: Survey = NO_SURVEY
) -> Reading:
    """Tally a table."""
    read = partial(_read_parts, selection, plan, survey)
    reading = over_parts(source, workers, read, Reading.__add__, "reading")
    if plan.scratch is not None:  # Groups need the room that the readers left behind.
        pa.default_memory_pool().release_unused()
    if selection.losers is not None:  # No filter left them out.
        return replace(reading, n_excluded=reading.n_excluded - selection.losers.count)
    if not reading.tests.n_rows and not plan.is_for_scoring:
        filtered = selection.where or selection.control_where
        raise InputError(
            "no row is left to test by the filters" if filtered else f"{source.name} has no rows"
        )
    return reading


def _read_parts(
    selection: Selection, plan: Plan, survey: Survey, threads: int, parts: Sequence[Part]
) -> Reading:
    groups = Labeller(selection.by, selection.several) if selection.n_keys else None
    blocks = (
        Labeller(selection.by + selection.block, selection.several) if selection.block else None
    )
    tests = _Collector(selection, plan, groups, blocks)
    own = plan.counter if selection.control_where else None
    for_controls = plan._replace(
        binning=plan.binning and CONTROL_BINNING, keeps_places=False, counter=own
    )
    controls = _Collector(selection, for_controls, groups, blocks)
    total, skipped = 0, collections.Counter[str]()
    together, apart = [Stacks.together(selection)], Stacks.apart(selection)
    filtered = [condition.value for condition in selection.where]
    for part in parts:
        sweeps = apart if apart and part.is_tall else together
        needs = [[*sweep.needs, *survey.undecided] for sweep in sweeps]
        read = part.accounting(skipped, filtered).sweeps(needs, threads)
        with closing(read_ahead(read, threads if part.is_long else 1)) as batches:
            for index, batch in batches:
                is_test, is_control = selection.roles(batch)
                keys = [labeller(batch) for labeller in (groups, blocks) if labeller]
                tests.add(batch, is_test, keys, sweeps[index].each)
                if is_control is not None and not plan.is_for_scoring:
                    controls.add(batch, is_control, keys, sweeps[index].each)
                total, survey = total + (0 if index else len(batch)), survey.seeing(batch)
    n_excluded = total - tests.n_rows - controls.n_rows
    return Reading(tests.finish(), controls.finish(), n_excluded, survey, skipped)


class _Collector:
    """Counts the rows of one role."""

    def __init__(
        self, selection: Selection, plan: Plan, groups: Labeller | None, blocks: Labeller | None
    ) -> None:
        self._selection, self._sorters, self.n_rows = selection, [], 0
        self._counter = Counter(plan.binning) if plan.binning and not groups else None
        self._plan, self._own = plan, plan.counter() if plan.counter else None
        self._is_kept: list[bool] = []
        for labeller, keeps_places in (groups, plan.keeps_places), (blocks, False):
            if labeller is not None:
                assert plan.scratch is not None
                self._sorters.append(
                    Sorter(labeller.labels, plan.binning, plan.scratch, keeps_places)
                )

    def add(
        self, batch: Batch, mask: Mask | None, keys: Sequence[Keys], stacks: Sequence[Stack]
    ) -> None:
        selection = self._selection
        frequencies = selection.frequencies(batch, mask)
        for stack in stacks:
            rows, counts = stack.read(selection, batch, mask), stack.spread(frequencies)
            chosen = None if mask is None else np.flatnonzero(stack.spread(mask))
            if self._counter is not None:
                self._counter.add(rows.values if chosen is None else rows.values[chosen], counts)
            if self._own is not None:
                self._own.add(rows if chosen is None else rows.take(chosen), counts)
            for sorter, own in zip(self._sorters, keys, strict=True):
                own = stack.keys(own) if selection.several else stack.spread(own)
                if self._plan.is_whole:
                    self._keep_whole(sorter, own, rows, counts, chosen)
                else:
                    sorter.add(own, rows.values, counts, chosen, rows.place)
        if not stacks[0].first:  # The same rows may come again for other columns.
            self.n_rows += len(batch) if mask is None else int(np.count_nonzero(mask))

    def _keep_whole(
        self, sorter: Sorter, keys: Keys, rows: Observations, counts: Any, chosen: Ints | None
    ) -> None:
        if counts is not None and chosen is not None:
            counts = np.bincount(chosen, counts, len(keys))
        if skipped := self._plan.skipped:
            self._is_kept += [x not in skipped for x in sorter.labels[len(self._is_kept) :]]
            chosen = np.arange(len(keys)) if chosen is None else chosen
            chosen = chosen[np.array(self._is_kept)[keys[chosen]]]
        sorter.add(keys, rows.records(counts), None, chosen, rows.place)

    def finish(self) -> Counted:
        runs = [sorter.finish() for sorter in self._sorters]
        blocks = runs[-1] if self._selection.block else None
        rows = self._counter.tally() if self._counter else runs[0] if runs else None
        return Counted(rows, blocks, self.n_rows, self._own.tally() if self._own else None)


def refuse_table_options(**options: Any) -> None:
    for name, value in options.items():
        if value is not None and len(value):
            raise InputError(f"{name} needs a file or a data frame, but the data are an array")
