"""The score columns of a two-component mixture, or of one for each group."""

import zlib
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from ..base.errors import InputError
from ..base.observations import Observations
from ..base.workers import Workers
from ..io import GroupFinder, group_name
from ..kernels.jit import Floats
from .lookup import NO_GROUPS, Codes, ScoreTable
from .rule import ScoreRule
from .scorer import ScoreColumns, Scorer

COLUMNS = ScoreColumns(
    usual={"qvalue": "float64", "lfdr": "float64", "posterior": "float64"},
    extra={"pvalue": "float64", "call": "bool"},
)
OVERALL = "qvalue_overall"
GROUP_COLUMNS = COLUMNS._replace(usual={**COLUMNS.usual, OVERALL: "float64"})
UNKNOWN, FAILED = -1, -2  # In place of a group's number.


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"threshold is a posterior probability, so in [0, 1], not {threshold}")


def unknown_group(group: Hashable) -> InputError:
    return InputError(
        f"the fit has no group {group_name(group)!r}; leave its rows unscored with where"
    )


def _add_call(scores: dict[str, Floats], threshold: float | None) -> dict[str, Floats]:
    if threshold is not None:
        posterior = scores["posterior"]
        scores["call"] = np.where(np.isnan(posterior), np.nan, posterior > threshold)
    return scores


@dataclass(frozen=True, eq=False)
class MixtureScorer:
    """Looks rows up in a table of all the groups."""

    table: ScoreTable
    numbers: Mapping[Hashable, int]  # Each group's place in the table.
    threshold: float | None  # None if no call is needed.
    others: int = UNKNOWN  # The number of any other group.

    needs_labels = True

    @classmethod
    def of(
        cls,
        rules: Mapping[Hashable, ScoreRule],
        failed: Iterable[Hashable] | None,
        needed: Collection[str],
        threshold: float,
    ) -> "MixtureScorer":
        """If the groups that `failed` are not given, all that have no rule are taken to."""
        table = ScoreTable.of(list(rules.values()), "pvalue" in needed)
        numbers = dict(zip(rules, range(len(rules)), strict=True))
        numbers |= dict.fromkeys(failed or (), FAILED)
        others = FAILED if failed is None else UNKNOWN
        return cls(table, numbers, threshold if "call" in needed else None, others)

    @property
    def identity(self) -> object:
        return list(self.numbers), self.threshold, zlib.crc32(self.table.rows.data)

    def __call__(self, rows: Observations) -> dict[str, Floats]:
        values, groups = rows.values, NO_GROUPS
        if rows.codes is not None:
            groups = self._groups(rows)
            values, groups = np.where(groups < 0, np.nan, values), np.maximum(groups, 0)
        return _add_call(self.table.score(values, groups, Workers()), self.threshold)

    @cached_property
    def _find(self) -> GroupFinder:
        return GroupFinder(self.numbers)

    def _groups(self, rows: Observations) -> Codes:
        """Another table may spell a group otherwise, or have one that was never fitted."""
        assert rows.codes is not None
        numbers = np.fromiter(map(self.numbers.get, rows.labels, repeat(self.others)), np.int32)
        if (numbers == UNKNOWN).any():
            used = np.bincount(rows.codes[~np.isnan(rows.values)], minlength=len(numbers)) > 0
            for code in np.flatnonzero(used & (numbers == UNKNOWN)).tolist():
                try:
                    numbers[code] = self.numbers[self._find(rows.labels[code])]
                except KeyError:
                    raise unknown_group(rows.labels[code]) from None
        return numbers.take(rows.codes)


@dataclass(frozen=True, eq=False)
class ManyGroupsScorer:
    """Gets the scores of `small` groups from elsewhere, and looks up those of `large` ones."""

    small: Callable[[Observations], dict[str, Floats]]
    large: MixtureScorer | None
    threshold: float | None
    identity: object
    needs_labels: bool

    def __call__(self, rows: Observations) -> dict[str, Floats]:
        scores = self.small(rows)
        if self.large is not None:
            looked_up = self.large(rows)
            scores = {n: np.fmax(own, looked_up.get(n, own)) for n, own in scores.items()}
        scores["posterior"] = 1 - scores["lfdr"]
        return _add_call(scores, self.threshold)


@dataclass(frozen=True, eq=False)
class OverallScorer:
    """Adds the overall q-values to the scores `within` groups.

    Most rows need only their value, and the `shared` table of their column, which is () if there is
    just one. The groups that stand `apart` are looked up, unless `within` has scored them.
    """

    within: Scorer
    shared: Mapping[Hashable, ScoreTable]
    apart: MixtureScorer | None
    checksum: int

    @property
    def needs_labels(self) -> bool:
        return self.within.needs_labels or bool(self.apart or self.shared.keys() - {()})

    @property
    def identity(self) -> object:
        return self.within.identity, self.checksum

    def __call__(self, rows: Observations) -> dict[str, Floats]:
        scores = dict(self.within(rows))
        own, values = scores.get(OVERALL), rows.values
        if self.apart is not None:
            looked_up = self.apart(rows)["qvalue"]
            own = looked_up if own is None else np.fmax(own, looked_up)
        is_done = np.isnan(scores["qvalue"])
        if own is not None:
            is_done |= ~np.isnan(own)
        shared = self._shared(rows, np.where(is_done, np.nan, values) if is_done.any() else values)
        return scores | {OVERALL: shared if own is None else np.fmax(own, shared)}

    @cached_property
    def _find(self) -> GroupFinder:
        return GroupFinder(self.shared)

    def _shared(self, rows: Observations, values: Floats) -> Floats:
        if () in self.shared:
            return self.shared[()].score(values, NO_GROUPS, Workers()).qvalue
        qvalues = np.full(len(values), np.nan)
        if self.shared:
            assert rows.codes is not None
            labels: Any = rows.labels
            columns: dict[Hashable, int] = {}
            numbers = np.array([columns.setdefault(x[0], len(columns)) for x in labels], int)
            numbers, names = np.where(np.isnan(values), -1, numbers.take(rows.codes)), [*columns]
            for number in np.flatnonzero(np.bincount(numbers + 1)[1:]).tolist():
                own, table = numbers == number, self.shared[self._find(names[number])]
                qvalues[own] = table.score(values[own], NO_GROUPS, Workers()).qvalue
        return qvalues
