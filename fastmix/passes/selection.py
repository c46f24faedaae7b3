"""Which columns and rows of a table hold the statistics, the controls and their groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.arrays import as_counts
from ..base.errors import InputError
from ..base.names import as_list
from ..base.observations import ANY_VALUE, Observations, Place, Range, statistics
from ..io import LOWER_BOUNDS, PVALUE_BOUNDS, Batch, Filter, Source, open_source
from ..kernels.jit import Ints
from .covariates import read_covariates
from .losers import Losers

Mask = NDArray[np.bool_]

BY_FILE = "file"
ARRAY = "(array)"  # The name of values that were given as an array.
_BOUNDS = {(0.0, 1.0): PVALUE_BOUNDS, (0.0, np.inf): LOWER_BOUNDS}  # By the range of the null.
_ONE_NAME = ("column", "se", "df", "counts")
_FILTERS = ("where", "control_where")
_LABELS = ("by", "block", "compete")
_LISTS = (*_LABELS, "covariate")


@dataclass(frozen=True)
class Selection:
    """The user's choices, under the names of their keywords. `open` finds them in a table."""

    column: str | None = None
    se: str | None = None
    df: str | None = None
    counts: str | None = None
    where: tuple[Filter, ...] = ()
    control_where: tuple[Filter, ...] = ()
    by: tuple[str | None, ...] = ()  # Once opened, None stands for the file.
    block: tuple[str | None, ...] = ()
    encoding: str = "utf-8"
    valid_range: Range = ANY_VALUE
    matrix: tuple[str, ...] = ()  # The columns that "*" stands for, in a table of controls.
    several: tuple[str, ...] = ()  # Columns of statistics that are each fitted on their own.
    covariate: tuple[str, ...] = ()
    raw: bool = False  # Effects are read as they stand, with `se` and `df` beside them.
    compete: tuple[str | None, ...] = ()
    lowest_wins: bool = False
    losers: Losers | None = None  # Of the table that is open, once its rows have competed.

    def given(self, options: Mapping[str, Any]) -> "Selection":
        """With those of a function's `options` that are its fields, and are not None."""
        changes = {f.name: v for f in fields(self) if (v := options.get(f.name)) is not None}
        if isinstance(column := changes.get("column"), list | tuple):
            if not (column and all(isinstance(name, str) for name in column)):
                raise InputError("with a table, column must be a name, a pattern or a list of them")
            changes |= {"column": column[0], "several": tuple(column)}
        elif column is not None:
            changes["several"] = ()
        for name, value in changes.items():
            if name in _FILTERS:
                changes[name] = tuple(map(Filter.parse, as_list(value)))
            elif name in _ONE_NAME or name in _LISTS:
                several = name in _LISTS and isinstance(value, list | tuple)
                if not all(isinstance(each, str) for each in (value if several else [value])):
                    raise InputError(f"with a table, {name} must be the name of a column")
                changes[name] = tuple(as_list(value)) if name in _LISTS else value
        return replace(self, **changes)

    def open(
        self, data: Any, exclude: Any = None, matrix: bool = False
    ) -> tuple[Source, "Selection"]:
        """Open a table, and spell each column as it does. `exclude` is the output."""
        named = [] if self.column is None else [self.column]
        source = open_source(data, named, encoding=self.encoding, exclude=exclude)
        values, are_several = self._values(source, matrix)
        file = None if BY_FILE in (name.lower() for name in source.names) else BY_FILE
        found: dict[str, Any] = {"column": values[0], "several": values * are_several}
        found["matrix"] = values * (len(values) > 1 and not are_several)
        for option in _FILTERS:
            filters = getattr(self, option)
            found[option] = tuple(replace(f, column=source.resolve(f.column)) for f in filters)
        for option in _ONE_NAME[1:]:
            found[option] = (name := getattr(self, option)) and source.resolve(name)
        for option in _LABELS:
            names = getattr(self, option)
            found[option] = tuple(None if n in (None, file) else source.resolve(n) for n in names)
        found["covariate"] = tuple(map(source.resolve, self.covariate))
        return source, replace(self, **found)

    def _values(self, source: Source, matrix: bool) -> tuple[tuple[str, ...], bool]:
        """The columns of statistics, and whether each is to be fitted on its own."""
        column = self.column
        if not self.several and (column is None or not _is_pattern(column, source)):
            return tuple(source.value_columns(column)), False
        others = {str(name).lower() for name in replace(self, column=None, several=()).columns}
        found: list[str] = []
        for name in self.several or (str(column),):
            if not _is_pattern(name, source):
                found.append(source.resolve(name))
                continue
            pattern, free = (
                name.lower().replace("[", "[[]"),
                [n for n in source.names if n.lower() not in others],
            )
            matched = [n for n in free if fnmatchcase(n.lower(), pattern)]
            matched = source.value_columns("*", set(matched)) if name == "*" else matched
            if not matched:
                raise InputError(f"no column of {source.name} matches {name!r}")
            found += matched
        return tuple(dict.fromkeys(found)), bool(self.several) or not matrix

    @property
    def n_keys(self) -> int:
        """How many values make up a group's label."""
        return bool(self.several) + len(self.by)

    def within(self, group: Any) -> "Selection":
        """That of one group's own fit."""
        column = (
            (group[0] if self.by else group)
            if self.several and self.column != ARRAY
            else self.column
        )
        return replace(self, column=column, by=(), several=())

    @property
    def columns(self) -> list[str]:
        """All that must be read."""
        filtered = [condition.column for condition in self.where + self.control_where]
        names = [*(getattr(self, option) for option in _ONE_NAME), *self.matrix, *self.several]
        names += [*filtered, *self.covariate]
        return [name for name in dict.fromkeys([*names, *self.by, *self.block]) if name is not None]

    def roles(self, batch: Batch) -> tuple[Mask | None, Mask | None]:
        """Masks of the rows to test (None if all are) and of the controls (None if none is)."""
        kept, control = matching(self.where, batch), matching(self.control_where, batch)
        if self.losers is not None:
            kept = ~self.losers.mask(batch) if kept is None else kept & ~self.losers.mask(batch)
        if control is None:
            return kept, None
        return (~control, control) if kept is None else (kept & ~control, kept & control)

    def read(self, batch: Batch, mask: Mask | None, column: str | None = None) -> Observations:
        """The rows of one role, without their groups. `column` is one of several or a matrix."""
        names: dict[str, Any] = {"values": column or self.column, "se": self.se, "df": self.df}
        values = batch.numbers(names["values"], _BOUNDS.get(self.valid_range))
        if mask is not None:
            values = np.where(mask, values, np.nan)
        se, df = (None if name is None else batch.numbers(name) for name in (self.se, self.df))
        place = Place(batch.path, names["values"], batch.start)
        if self.raw:
            return Observations(values, place, beside=tuple(x for x in (se, df) if x is not None))

        def locate(what: str, index: int) -> str:
            return f"{names[what]!r} in {batch.where(index)}"

        values = statistics(values, se, df, self.valid_range, locate)
        if not self.covariate:
            return Observations(values, place)
        beside, labels = read_covariates(batch, self.covariate)
        return Observations(values, place, beside=beside, names=labels)

    def frequencies(self, batch: Batch, mask: Mask | None) -> Ints | None:
        if self.counts is None:
            return None
        counts = batch.numbers(self.counts)
        return as_counts(counts if mask is None else counts[mask], f"the counts in {self.counts!r}")


def _is_pattern(name: str, source: Source) -> bool:
    return ("*" in name or "?" in name) and name.lower() not in map(str.lower, source.names)


def matching(filters: Sequence[Filter], batch: Batch) -> Mask | None:
    masks = [condition.mask(batch, condition.column) for condition in filters]
    return np.logical_and.reduce(masks) if masks else None
