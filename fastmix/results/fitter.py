"""From what pass 1 counted to a fit."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..base.errors import InputError
from ..base.scratch import Scratch
from ..io import label_order
from ..kernels.jit import Ints
from ..models.analysis import Analysis, Posed
from ..models.problem import Block, Estimate, Problem
from ..nulls.control import CONTROL_BINNING
from ..passes.controls import Controls
from ..passes.counting import Reading
from ..passes.origin import NO_ORIGIN, Origin
from ..passes.selection import Selection
from ..tally.bins import NO_VALUES, Tally
from ..tally.keyed import Tallies
from .fit import Fit, fit_class

SMALL = 100  # A group of up to so many rows says too little to be judged on its own.


class Together(NamedTuple):
    """A column's groups of up to `size` rows passed the checks as one sample: as this `problem`."""

    problem: Problem | None
    size: float = SMALL


def check_shared_controls(options: Mapping[str, Any]) -> None:
    if not options.get("shared_controls"):
        return
    if not options.get("control_where"):
        shared = "; a control file without the by columns is shared already"
        raise InputError(
            "shared_controls needs control_where" + shared * (options.get("control") is not None)
        )
    if (by := options.get("by")) is None or (isinstance(by, list | tuple) and not by):
        raise InputError("shared_controls needs by: without groups, the controls serve every row")


def column_of(selection: Selection, group: Any) -> Hashable:
    """Groups are pooled with those of the same column of statistics. If there is one, it is ()."""
    return group[0] if selection.several and selection.by else ()


def groups_by_column(selection: Selection, labels: Sequence[Hashable]) -> dict[Hashable, Ints]:
    """The numbers of each column's groups."""
    if not (selection.several and selection.by):
        return {(): np.arange(len(labels))}
    found: dict[Hashable, list[int]] = {}
    for number, label in enumerate(labels):
        found.setdefault(column_of(selection, label), []).append(number)
    return {column: np.array(numbers) for column, numbers in found.items()}


@dataclass(frozen=True, eq=False)
class BlockTallies:
    """Tallies by group and block: of the statistics, and of the controls that are marked."""

    tests: Tallies
    controls: Tallies
    n_keys: int
    scratch: Scratch  # They last as long as this does.

    @cached_property
    def by_group(self) -> Mapping[Hashable, list[Any]]:
        groups: dict[Hashable, list[Any]] = {}
        for label in {*self.tests.labels, *self.controls.labels}:
            group: Any = label[: self.n_keys] if isinstance(label, tuple) else ()
            groups.setdefault(group[0] if self.n_keys == 1 else group, []).append(label)
        return groups


@dataclass(frozen=True, eq=False)
class _Blocks(Sequence[Block]):
    """One group's blocks, each read when it is needed."""

    tallies: BlockTallies
    labels: Sequence[Any]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Any) -> Any:
        label, tests, controls = self.labels[index], self.tallies.tests, self.tallies.controls
        test, control = (
            each[each.numbers[label]] if label in each.numbers else Tally.of(NO_VALUES)
            for each in (tests, controls)
        )
        return Block(test, control if controls.labels else None)

    def __reduce__(self) -> Any:
        return tuple, (list(self),)


@dataclass(frozen=True, eq=False)
class Fitter:
    """All that a group's fit needs, but for its tally. Without groups, there is the group ().

    `together` has the columns with several groups. A small one may then be of one value, and is not
    checked on its own if it was with the others.
    """

    analysis: Analysis
    selection: Selection
    controls: Controls | None
    blocks: BlockTallies | None = None
    together: Mapping[Hashable, Together] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        analysis: Analysis,
        selection: Selection,
        reading: Reading,
        controls: Controls | None,
        scratch: Any,
        threads: int,
        shared_controls: bool = False,
    ) -> "Fitter":
        def tallied(runs: Any, binning: Any = CONTROL_BINNING) -> Tallies:
            tallies = Tallies.of(runs, binning, scratch, threads)
            runs.discard()
            return tallies

        marked, blocks = reading.controls, None
        if marked.n_rows:
            controls = Controls(tallied(marked.rows) if selection.n_keys else marked.rows)
        if controls and selection.by and (shared_controls or _are_by_column(controls, selection)):
            controls = _shared(controls, selection, threads)
        if selection.block:
            tests = tallied(reading.tests.blocks, analysis.binning)
            theirs = tallied(marked.blocks)
            if shared_controls:  # They lie outside a group's blocks, so are resampled singly.
                theirs = Tallies.of_tallies({}, CONTROL_BINNING)
            blocks = BlockTallies(tests, theirs, selection.n_keys, scratch)
        return cls(analysis, selection, controls, blocks)

    def pose(self, group: Hashable, tally: Tally, n_excluded: int = 0) -> Posed:
        control = self.controls.of(group) if self.controls else None
        blocks: Sequence[Block] = ()
        if self.blocks is not None:
            blocks = _Blocks(self.blocks, sorted(self.blocks.by_group[group], key=label_order))
        small = self.together_with(group, tally.n)
        leans, like = bool(small) and tally.n <= SMALL, small.problem if small else None
        return self.analysis.pose(tally, control, blocks, group, n_excluded, leans, like)

    def together_with(self, group: Hashable, n: int) -> Together | None:
        """None unless a group of n rows is small among others."""
        found = self.together.get(column_of(self.selection, group))
        return found if found and n <= found.size else None

    @property
    def shares_null(self) -> bool:
        """Whether the groups of a column all have the same null."""
        if (controls := self.controls) is None:
            return not self.analysis.empirical
        return isinstance(controls.tallies, Tally) or _are_by_column(controls, self.selection)

    def pose_pooled(self, member: Hashable, tally: Tally) -> Posed:
        """Several groups that share a null and have all their tests, as one sample."""
        analysis = replace(self.analysis, n_tests=tally.n if self.analysis.n_tests else None)
        return analysis.pose(tally, self.controls.of(member) if self.controls else None)

    def fit(self, tally: Tally, n_excluded: int, origin: Origin) -> Fit:
        posed = self.pose((), tally, n_excluded)
        estimate = self.analysis.estimator(self.analysis.to_estimate(posed))
        return self._result(estimate, posed, self.selection, origin)

    def group_fit(self, group: Any, posed: Posed, estimate: Estimate) -> Fit:
        within = self.selection.within(group) if self.selection.several else self._within
        return self._result(estimate, posed, within, NO_ORIGIN)

    @cached_property
    def _within(self) -> Selection:
        return self.selection.within(())

    def _result(
        self, estimate: Estimate, posed: Posed, selection: Selection, origin: Origin
    ) -> Fit:
        estimator = self.analysis.estimator
        return fit_class(estimator)(
            estimate, estimator, self.analysis.pi0, posed, selection, origin
        )


def _are_by_column(controls: Controls, selection: Selection) -> bool:
    return bool(selection.several) and controls.keys == slice(0, 1)


def _shared(controls: Controls, selection: Selection, threads: int) -> Controls:
    """One tally for each column of statistics, which its groups then hold in common."""
    tallies = controls.tallies
    assert isinstance(tallies, Tallies)
    if not selection.several:
        return replace(controls, tallies=tallies.pooled(np.arange(len(tallies.labels)), threads))
    if _are_by_column(controls, selection):
        each = {label: tallies[number] for number, label in enumerate(tallies.labels)}
    else:
        columns = groups_by_column(selection, tallies.labels)
        each = {column: tallies.pooled(groups, threads) for column, groups in columns.items()}
    return replace(controls, tallies=Tallies.of_tallies(each, tallies.binning), keys=slice(0, 1))
