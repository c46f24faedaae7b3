"""The score columns of a two-component mixture, or of one for each group."""

import zlib
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..base.errors import InputError
from ..base.observations import Observations
from ..base.workers import Workers
from ..io import GroupFinder, group_name
from ..kernels.jit import Floats
from ..tally.piles import look_up_labels
from .lookup import NO_GROUPS, Codes, ScoreTable
from .rule import ScoreRule
from .scorer import ScoreColumns

COLUMNS = ScoreColumns(
    usual={"qvalue": "float64", "lfdr": "float64", "posterior": "float64"},
    extra={"pvalue": "float64", "call": "bool"},
)
UNKNOWN, FAILED = -1, -2  # In place of a group's number.


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"threshold is a posterior probability, so in [0, 1], not {threshold}")


@dataclass(frozen=True, eq=False)
class MixtureScorer:
    table: ScoreTable
    numbers: Mapping[Hashable, int]  # Each group's place in the table.
    threshold: float | None  # None if no call is needed.

    @classmethod
    def of(
        cls,
        rules: Mapping[Hashable, ScoreRule],
        failed: Iterable[Hashable],
        needed: Collection[str],
        threshold: float,
    ) -> "MixtureScorer":
        table = ScoreTable.of(list(rules.values()), "pvalue" in needed)
        numbers = dict(zip(rules, range(len(rules)), strict=True)) | dict.fromkeys(failed, FAILED)
        return cls(table, numbers, threshold if "call" in needed else None)

    @property
    def identity(self) -> object:
        return list(self.numbers), self.threshold, zlib.crc32(self.table.rows.data)

    def __call__(self, rows: Observations) -> dict[str, Floats]:
        values, groups = rows.values, NO_GROUPS
        if rows.codes is not None:
            groups = self._groups(rows)
            values, groups = np.where(groups < 0, np.nan, values), np.maximum(groups, 0)
        scores = self.table.score(values, groups, Workers())
        if self.threshold is not None:
            scores["call"] = np.where(np.isnan(values), np.nan, scores.posterior > self.threshold)
        return scores

    @cached_property
    def _find(self) -> GroupFinder:
        return GroupFinder(self.numbers)

    def _groups(self, rows: Observations) -> Codes:
        """Another table may spell a group otherwise, or have one that was never fitted."""
        assert rows.codes is not None
        numbers = look_up_labels(self.numbers, rows.labels)
        if (numbers == UNKNOWN).any():
            used = np.bincount(rows.codes[~np.isnan(rows.values)], minlength=len(numbers)) > 0
            for code in np.flatnonzero(used & (numbers == UNKNOWN)).tolist():
                try:
                    numbers[code] = self.numbers[self._find(rows.labels[code])]
                except KeyError:
                    raise InputError(
                        f"the fit has no group {group_name(rows.labels[code])!r}; "
                        "leave its rows unscored with where"
                    ) from None
        return numbers.take(rows.codes)
