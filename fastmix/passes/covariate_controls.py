"""The rows of controls that have the covariate, for all the statistics or for one group."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import as_numbers
from ..base.errors import InputError
from ..base.names import as_list
from ..base.scratch import Scratch
from ..base.workers import Workers
from ..io import GroupFinder, is_table
from .controls import Controls, in_the_controls, open_controls
from .covariates import Names, covariate_arrays
from .rows import ArrayRows, Groups, Rows, TableRows
from .selection import ARRAY, Selection

NEEDED = "the null may vary with the covariate, so the controls need it too"


class ControlRows(NamedTuple):
    rows: ArrayRows | TableRows
    names: Names


def control_rows(
    options: Mapping[str, Any], like: Selection, exclude: Any, workers: Workers
) -> ControlRows:
    """Those of the option `control`. A table's covariates have the statistics' names by default."""
    control, given = options["control"], options.get("control_covariate")
    if given is None and (ARRAY in like.covariate or not is_table(control)):
        raise InputError(f"{NEEDED}: give it as control_covariate")
    if is_table(control):
        source, own = open_controls(control, options, like, exclude)
        if not all(isinstance(name, str) for name in as_list(given)):
            raise InputError("with a table of controls, control_covariate must name its columns")
        try:
            covariates = tuple(map(source.resolve, as_list(given) or like.covariate))
        except InputError as error:
            raise InputError(f"{NEEDED}, but {error}") from None
        found = ControlRows(TableRows(source, replace(own, covariate=covariates), workers), {})
    else:
        values = np.atleast_1d(as_numbers(control, "the controls"))
        with in_the_controls():
            arrays, names = covariate_arrays(given, len(values))
        columns = [values.reshape(-1), *(x.repeat(values.size // len(x)) for x in arrays)]
        found = ControlRows(ArrayRows(columns, options.get("control_counts"), workers), names)
        covariates = (ARRAY,) * len(arrays)
    if len(covariates) != len(like.covariate):
        raise InputError("control_covariate must have as many covariates as covariate")
    return found


@dataclass(frozen=True, eq=False)
class GroupControls:
    """Finds the rows of each group's controls, just as `tallied` finds their tally."""

    rows: Groups | Rows
    tallied: Controls

    @classmethod
    def apart(
        cls, rows: ArrayRows | TableRows, tallied: Controls, scratch: Scratch
    ) -> "GroupControls":
        """A table is put aside once, and not read again for each group."""
        if isinstance(rows, ArrayRows):
            return cls(replace(rows, workers=Workers()), tallied)
        if not rows.selection.n_keys:
            rows = replace(rows, selection=replace(rows.selection, by=(None,)))
        return cls(rows.by_group(scratch)[0], tallied)

    @cached_property
    def _members(self) -> dict[Hashable, list[Hashable]]:
        """The labels of the rows, by the part that the tallies go by."""
        assert isinstance(self.rows, Groups)
        members: dict[Hashable, list[Hashable]] = {}
        for label in self.rows.keys:
            members.setdefault(self.tallied.part(label, are_own=True), []).append(label)
        return members

    @cached_property
    def _find(self) -> GroupFinder:
        return GroupFinder(self._members)

    def of(self, group: Hashable) -> Rows:
        if not isinstance(self.rows, Groups):
            return self.rows
        part = self.tallied.part(group)
        return self.rows.rows(*self._members[part if part in self._members else self._find(part)])
