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
from ..models.borrowing import Prior
from ..models.cdf.estimate import CdfEstimate
from ..models.plain import PlainModel
from ..models.problem import Estimate
from ..scoring.overall import OverallRule, Pool
from ..scoring.pieces import pieces
from ..scoring.plain import Tested
from ..scoring.rule import ScoreRule
from ..tally.keyed import Tallies, ranges
from .fit import Fit
from .fitter import Fitter, groups_by_column
from .pooling import FDR, Pooling, Unpoolable, no_facts, record_facts

FIT_BYTES, BIN_BYTES = 4096, 100  # What a `Fit` holds, once it has been used.
ESTIMATE_BYTES = 32 << 20
ZEROS = str.maketrans("123456789", "0" * 9)


@dataclass(frozen=True, eq=False)
class KeyedFits(Mapping[Hashable, Fit]):
    """`estimates` has a block of rows for each batch of the tallies, for its plain groups.

    The fits of other groups are kept while there is room, and otherwise made again.
    """

    fitter: Fitter
    tallies: Tallies
    scratch: Scratch
    model: PlainModel | None
    facts: Any  # `FACTS`, for each group.
    estimates: dict[int, Kept] = field(default_factory=dict)
    failures: dict[Hashable, str] = field(default_factory=dict)
    refusals: dict[Hashable, str] = field(default_factory=dict)
    kept: dict[int, Fit] = field(default_factory=dict)
    pools: dict[Hashable, Pool] = field(default_factory=dict)
    priors: list[Prior] = field(default_factory=list)

    @classmethod
    def of(cls, fitter: Fitter, tallies: Tallies, scratch: Scratch, threads: int) -> "KeyedFits":
        analysis, size = fitter.analysis, len(tallies.labels)
        if isinstance(analysis.n_tests, Mapping):
            n_tests = GroupFinder(tallies.labels).rekey(analysis.n_tests, "n_tests")
            fitter = replace(fitter, analysis=replace(analysis, n_tests=n_tests))
        model = None if fitter.blocks or tallies.has_counts else PlainModel.of(analysis)
        columns = groups_by_column(fitter.selection, tallies.labels) if fitter.selection.by else {}
        facts = no_facts(size)
        fitter = Pooling(fitter, tallies, facts, threads).vouch(columns)
        fits = cls(fitter, tallies, scratch, model, facts)
        # Groups that are fitted one by one hold the GIL, and would only wait for each other.
        workers, sizes = Workers(threads if model else 1), np.diff(tallies.batches).tolist()
        list(workers.map(fits._fit_batch, range(len(sizes)), "fitting", sizes))
        fits._first_fit(range(tallies.n_small, size))
        for column, groups in columns.items():
            fits._pool(column, groups, Pooling(fitter, tallies, facts, threads))
        fits.kept.update({group: fits._lend(group, fit) for group, fit in fits.kept.items()})
        return fits

    def _fit_batch(self, batch: int) -> None:
        first, last = self.tallies.batches[batch : batch + 2].tolist()
        facts = self.facts[first:last]
        if self.model is not None:
            groups = self.tallies.exact(np.arange(first, last))
            rows = self.model.fit(groups, facts["is_vouched"])
            self.estimates[batch] = self.scratch.keep(rows.reshape(-1))
            facts["pi1"], facts["is_plain"], facts["n"] = (
                rows[:, 0],
                ~np.isnan(rows[:, 0]),
                groups.n,
            )
            pvalues = pieces(self.model.null, self.model.alternative)(groups.low)  # Only to count.
            tested = Tested.of(groups, pvalues, self.fitter.analysis.pi0)
            facts["simes"] = np.where(facts["is_plain"], tested.simes, np.nan)
            facts["discoveries"] = tested.discoveries(FDR) * facts["is_plain"]
        self._first_fit((first + np.flatnonzero(~facts["is_plain"])).tolist())
        report(last - first)

    def _first_fit(self, groups: Collection[int]) -> None:
        for group, fit in self._fit_singly(groups).items():
            label = self.tallies.labels[group]
            record_facts(self.facts[group], fit, bool(self.fitter.together_with(label, fit.n)))
            if fit.refusal is not None:
                self.refusals[label] = fit.refusal

    def _pool(self, column: Hashable, groups: Ints, pooling: Pooling) -> None:
        while True:
            try:
                pool, priors = pooling.pool(groups, self._rule_of)
                break
            except Unpoolable as error:
                for group in error.groups.tolist():
                    self.failures[self.tallies.labels[group]] = str(error)
                self.facts[error.groups] = no_facts(1)
        if pool is not None:
            self.pools[column] = pool
        for prior, members in priors:
            self.facts["prior"][members] = len(self.priors)
            self.priors.append(prior)

    def _rule_of(self, group: int) -> OverallRule:
        """Its q-values need no estimate."""
        if group in self.kept:
            return OverallRule.posed(self.kept[group].posed, self.fitter.analysis.pi0)
        posed = self.fitter.pose(self.tallies.labels[group], self.tallies[group])
        return OverallRule.posed(posed, self.fitter.analysis.pi0)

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
            else:
                fits[group] = self._finish(group, one, estimate)
        return fits

    def _finish(self, group: int, posed: Posed, estimate: Estimate) -> Fit:
        fit = self._lend(group, self.fitter.group_fit(self.tallies.labels[group], posed, estimate))
        size = FIT_BYTES + BIN_BYTES * len(fit.tally.counts)
        if group >= self.tallies.n_small or self.scratch.claim(size):
            self.kept[group] = fit
        return fit

    def _lend(self, group: int, fit: Fit) -> Fit:
        if (number := self.facts["prior"][group]) < 0:
            return fit
        return replace(fit, borrowed=self.priors[number].lend(fit.screening.problem))

    def fit(self, group: int) -> Fit:
        if group in self.kept:
            return self.kept[group]
        if self.model is None or not self.facts["is_plain"][group]:
            return self._fit_singly([group])[group]
        model, (row,) = self.model, self.estimates_of(np.array([group]))
        estimate = CdfEstimate.of(model.monotone, model.cells, row)
        return self._finish(group, model.posed(self.tallies[group]), estimate)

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
        return in_label_order(self.tallies.labels)

    def __len__(self) -> int:
        return len(self.tallies.labels) - len(self.failures)

    def __reduce__(self) -> Any:
        return dict, (list(self.items()),)  # Temporary files do not last.

    def at_hand(self) -> "KeyedFits":
        """With the estimates in memory, if they are few: a file is slow to read group by group."""
        if 8 * sum(map(len, self.estimates.values())) > ESTIMATE_BYTES:
            return self
        return replace(self, estimates={batch: rows[:] for batch, rows in self.estimates.items()})

    def without(self, refusals: Mapping[Hashable, str]) -> "KeyedFits":
        return replace(self, failures={**self.failures, **refusals}) if refusals else self


def in_label_order(labels: Any) -> list[Hashable]:
    """Whole numbers, and names that differ only in their digits, need no slow key."""
    kinds = {*map(type, labels)}
    is_simple = kinds == {int}
    if kinds == {str} and next(iter(labels))[:1].isalpha():
        is_simple = len({label.translate(ZEROS) for label in labels}) == 1
    return sorted(labels, key=None if is_simple else label_order)
