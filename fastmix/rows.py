"""Which rows of a table are statistics, which are controls, and to which group they belong."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import as_counts, check_range, standardise
from .errors import InputError
from .io import LOWER_BOUNDS, PVALUE_BOUNDS, Batch, Filter, Source, open_source
from .kernels.jit import Floats, Ints

Mask = NDArray[np.bool_]
Names = str | Sequence[str] | None

BY_FILE = "file"
_BOUNDS = {(0.0, 1.0): PVALUE_BOUNDS, (0.0, np.inf): LOWER_BOUNDS}  # By the range of the null.


@dataclass(frozen=True)
class Rows:
    """The user's choices, with each column under the name that the table gives it."""

    values: tuple[str, ...]  # Several only in a matrix of controls.
    se: str | None = None
    counts: str | None = None
    where: tuple[tuple[Filter, str], ...] = ()
    control_where: tuple[tuple[Filter, str], ...] = ()
    by: tuple[str | None, ...] = ()  # None stands for the file.
    block: tuple[str | None, ...] = ()
    valid_range: tuple[float, float] = (-np.inf, np.inf)

    @property
    def columns(self) -> list[str]:
        filtered = [column for _, column in self.where + self.control_where]
        names = [*self.values, self.se, self.counts, *filtered, *self.by, *self.block]
        return [name for name in dict.fromkeys(names) if name is not None]

    def roles(self, batch: Batch) -> tuple[Mask | None, Mask | None]:
        """Masks of the rows to test (None if all are) and of the controls (None if none is)."""
        kept, control = _matching(self.where, batch), _matching(self.control_where, batch)
        if control is None:
            return kept, None
        return (~control, control) if kept is None else (kept & ~control, kept & control)

    def statistics(self, batch: Batch, column: str, mask: Mask | None) -> Floats:
        """A column's checked statistics, with NaN outside the mask."""
        values = batch.numbers(column, _BOUNDS.get(self.valid_range))
        if mask is not None:
            values = np.where(mask, values, np.nan)
        if self.se is not None:
            values = standardise(
                values, batch.numbers(self.se), lambda i: f"{self.se!r} in {batch.where(i)}"
            )
        return check_range(values, self.valid_range, lambda i: f"{column!r} in {batch.where(i)}")

    def frequencies(self, batch: Batch, mask: Mask | None) -> Ints | None:
        if self.counts is None:
            return None
        counts = batch.numbers(self.counts)
        return as_counts(counts if mask is None else counts[mask], f"the counts in {self.counts!r}")


def _matching(filters: Sequence[tuple[Filter, str]], batch: Batch) -> Mask | None:
    masks = [condition.mask(batch, column) for condition, column in filters]
    return np.logical_and.reduce(masks) if masks else None


def label_rows(
    batch: Batch, columns: Sequence[str | None]
) -> tuple[NDArray[np.integer], list[Any]]:
    """Number the distinct values of a column, or tuples of several; return numbers and values."""
    labelled = [
        (np.zeros(len(batch), np.int32), [batch.path]) if column is None else batch.labels(column)
        for column in columns
    ]
    if len(labelled) == 1:
        return labelled[0]
    codes = np.zeros(len(batch), np.int64)
    for own, values in labelled:
        _, first, codes = np.unique(
            codes * len(values) + own, return_index=True, return_inverse=True
        )
    parts = [map(values.__getitem__, own[first].tolist()) for own, values in labelled]
    return codes, list(zip(*parts, strict=True))


def as_list(names: Names) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def open_rows(
    data: Any,
    *,
    column: str | None = None,
    se: str | None = None,
    counts: str | None = None,
    where: Names = None,
    control_where: Names = None,
    by: Names = None,
    block: Names = None,
    encoding: str = "utf-8",
    exclude: Any = None,
    matrix: bool = False,
) -> tuple[Source, Rows]:
    """Open a table, and find the columns that the options name."""
    named = {"column": column, "se": se, "counts": counts, "by": by, "block": block}
    for option, value in named.items():
        several = option in ("by", "block") and isinstance(value, list | tuple)
        if not all(isinstance(name, str | None) for name in (value if several else [value])):  # type: ignore[union-attr]
            raise InputError(f"with a table, {option} must be the name of a column")
    filters = [[Filter.parse(text) for text in as_list(texts)] for texts in (where, control_where)]
    source = open_source(
        data, [] if column is None else [column], encoding=encoding, exclude=exclude
    )
    values = tuple(source.value_columns(column))
    if len(values) > 1 and not matrix:
        raise InputError("column must name one column; '*' is for a matrix of controls")
    has_file_column = BY_FILE in (name.lower() for name in source.names)

    def grouping(names: Names) -> tuple[str | None, ...]:
        return tuple(
            None if name == BY_FILE and not has_file_column else source.resolve(name)
            for name in as_list(names)
        )

    kept, control = (tuple((f, source.resolve(f.column)) for f in group) for group in filters)
    se, counts = (None if name is None else source.resolve(name) for name in (se, counts))
    return source, Rows(values, se, counts, kept, control, grouping(by), grouping(block))
