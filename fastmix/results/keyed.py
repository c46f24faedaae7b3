"""The fits of many groups, as flat arrays. A `Fit` is made only when one is asked for."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..base.errors import InputError
from ..base.scratch import Kept, Scratch
from ..base.workers import Workers, report
from ..io import GroupFinder, label_order
from ..kernels.jit import Floats, Ints
from ..models.analysis import Posed
from ..models.cdf.estimate import CdfEstimate
from ..models.plain import PlainModel
from ..models.problem import Problem
from ..models.screening import Screening
from ..scoring.rule import ScoreRule
from ..tally.keyed import Tallies, ranges
from .fit import Fit
from .fitter import Fitter

FIT_BYTES, BIN_BYTES = 4096, 100  # What a `Fit` holds, once it has been used.


@dataclass(frozen=True, eq=False)
class KeyedFits(Mapping[Hashable, Fit]):
    """`estimates` has a block of rows for each batch of the tallies, for its plain groups.

    The fits of other groups are kept while there is room, and otherwise made again.
    """

    fitter: Fitter
    tallies: Tallies
    scratch: Scratch
    model: PlainModel | None
    pi1: Floats  # NaN for a group that failed.
    is_plain: Any
    estimates: dict[int, Kept] = field(default_factory=dict)
    failures: dict[Hashable, str] = field(default_factory=dict)
    refusals: dict[Hashable, str] = field(default_factory=dict)
    kept: dict[int, Fit] = field(default_factory=dict)

    @classmethod
    def of(cls, fitter: Fitter, tallies: Tallies, scratch: Scratch, threads: int) -> "KeyedFits":
        analysis, size = fitter.analysis, len(tallies.labels)
        if isinstance(analysis.n_tests, Mapping):
            n_tests = GroupFinder(tallies.labels).rekey(analysis.n_tests, "n_tests")
            fitter = replace(fitter, analysis=replace(analysis, n_tests=n_tests))
        model = None if fitter.blocks or tallies.has_counts else PlainModel.of(analysis)
        fits = cls(fitter, tallies, scratch, model, np.full(size, np.nan), np.zeros(size, bool))
        # Groups that are fitted one by one hold the GIL, and would only wait for each other.
        workers, sizes = Workers(threads if model else 1), np.diff(tallies.batches).tolist()
        list(workers.map(fits._fit_batch, range(len(sizes)), "fitting", sizes))
        fits._fit_singly(range(tallies.n_small, size))
        return fits

    def _fit_batch(self, batch: int) -> None:
        first, last = self.tallies.batches[batch : batch + 2].tolist()
        if self.model is not None:
            rows = self.model.fit(self.tallies.exact(np.arange(first, last)))
            self.estimates[batch] = self.scratch.keep(rows.reshape(-1))
            self.pi1[first:last], self.is_plain[first:last] = rows[:, 0], ~np.isnan(rows[:, 0])
        self._fit_singly((first + np.flatnonzero(~self.is_plain[first:last])).tolist())
        report(last - first)

    def _fit_singly(self, groups: Collection[int]) -> dict[int, Fit]:
        analysis, labels, posed, fits = self.fitter.analysis, self.tallies.labels, {}, {}
        for group in groups:
            try:
                posed[group] = self.fitter.pose(labels[group], self.tallies[group])
            except InputError as error:
                self.failures[labels[group]] = str(error)
        estimates = (
            analysis.estimator.fit(map(analysis.to_estimate, posed.values())) if posed else ()
        )
        for (group, one), estimate in zip(posed.items(), estimates, strict=True):
            if isinstance(estimate, InputError):
                self.failures[labels[group]] = str(estimate)
                continue
            fits[group] = self._keep(group, self.fitter.group_fit(labels[group], one, estimate))
            self.pi1[group] = estimate.pi1
            if one.screening.refusal is not None:
                self.refusals[labels[group]] = one.screening.refusal
        return fits

    def _keep(self, group: int, fit: Fit) -> Fit:
        size = FIT_BYTES + BIN_BYTES * len(fit.tally.counts)
        if group >= self.tallies.n_small or self.scratch.claim(size):
            self.kept[group] = fit
        return fit

    def fit(self, group: int) -> Fit:
        if group in self.kept:
            return self.kept[group]
        if self.model is None or not self.is_plain[group]:
            return self._fit_singly([group])[group]
        model, (row,) = self.model, self.estimates_of(np.array([group]))
        problem = Problem(self.tallies[group], model.null, model.alternative)
        posed, estimate = (
            Posed(problem, Screening(problem), 0, ()),
            CdfEstimate.of(model.monotone, model.cells, row),
        )
        return self._keep(group, self.fitter.group_fit(self.tallies.labels[group], posed, estimate))

    def estimates_of(self, groups: Ints) -> Floats:
        """The rows of some small groups, in increasing order."""
        assert self.model is not None
        batches, width, rows = self.tallies.batches, self.model.width, []
        for first, last in ranges(groups, batches):
            batch = int(batches.searchsorted(first, "right")) - 1
            offset = int(batches[batch])
            rows.append(self.estimates[batch][(first - offset) * width : (last - offset) * width])
        return np.concatenate(rows).reshape(-1, width)

    def rules_of(self, groups: Sequence[int]) -> list[ScoreRule]:
        """Copies, which take their work arrays with them."""
        fits = self._fit_singly([group for group in groups if group not in self.kept])
        return [replace((fits.get(group) or self.kept[group]).rule) for group in groups]

    def __getitem__(self, label: Hashable) -> Fit:
        if label not in self:
            raise KeyError(label)
        return self.fit(self.tallies.numbers[label])

    def __contains__(self, label: object) -> bool:
        return label in self.tallies.numbers and label not in self.failures

    def __iter__(self) -> Iterator[Hashable]:
        return (label for label in self._in_order if label not in self.failures)

    @cached_property
    def _in_order(self) -> list[Hashable]:
        labels: Any = self.tallies.labels
        return sorted(labels, key=None if {*map(type, labels)} == {int} else label_order)

    def __len__(self) -> int:
        return len(self.tallies.labels) - len(self.failures)

    def __reduce__(self) -> Any:
        return dict, (list(self.items()),)  # Temporary files do not last.

    def scorable(self) -> "KeyedFits":
        return replace(self, failures=self.failures | self.refusals) if self.refusals else self
