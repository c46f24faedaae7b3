"""From what pass 1 counted to a fit."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..base.scratch import Scratch
from ..io import label_order
from ..models.analysis import Analysis, Posed
from ..models.problem import Block, Estimate
from ..nulls.control import CONTROL_BINNING
from ..passes.controls import Controls
from ..passes.counting import Reading
from ..passes.origin import NO_ORIGIN, Origin
from ..passes.selection import Selection
from ..tally.bins import NO_VALUES, Tally
from ..tally.keyed import Tallies
from .fit import Fit, fit_class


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
    """All that a group's fit needs, but for its tally. Without groups, there is the group ()."""

    analysis: Analysis
    selection: Selection
    controls: Controls | None
    blocks: BlockTallies | None = None

    @classmethod
    def of(
        cls,
        analysis: Analysis,
        selection: Selection,
        reading: Reading,
        controls: Controls | None,
        scratch: Any,
        threads: int,
    ) -> "Fitter":
        def tallied(runs: Any, binning: Any = CONTROL_BINNING) -> Tallies:
            tallies = Tallies.of(runs, binning, scratch, threads)
            runs.discard()
            return tallies

        marked, blocks = reading.controls, None
        if marked.n_rows:
            controls = Controls(tallied(marked.rows) if selection.n_keys else marked.rows)
        if selection.block:
            tests = tallied(reading.tests.blocks, analysis.binning)
            blocks = BlockTallies(tests, tallied(marked.blocks), selection.n_keys, scratch)
        return cls(analysis, selection, controls, blocks)

    def pose(self, group: Hashable, tally: Tally, n_excluded: int = 0) -> Posed:
        control = self.controls.of(group) if self.controls else None
        blocks: Sequence[Block] = ()
        if self.blocks is not None:
            blocks = _Blocks(self.blocks, sorted(self.blocks.by_group[group], key=label_order))
        return self.analysis.pose(tally, control, blocks, group, n_excluded)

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
