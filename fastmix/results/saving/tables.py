"""Rows to flat arrays and back. All that the schema says of a column is checked on the way."""

from collections import defaultdict, namedtuple
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...base.errors import Contradiction
from .archive import Arrays, require
from .schema import TABLES, Column

Rows = Mapping[str, Sequence[Any]]  # Each table's, as named tuples.

ENDS = ".ends"  # After a column of lists: where each row's list ends.
NOTHING = np.empty(0)
_TYPES = {"number": np.float64, "flag": np.bool_}  # The other kinds are integers.
_ROW = {name: namedtuple("_ROW", columns) for name, columns in TABLES.items()}


class Writer:
    def __init__(self) -> None:
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._shared: dict[Hashable, int] = {}

    def add(self, table: str, /, **values: Any) -> int:
        """Append a row, and return its number."""
        self._rows[table].append(_ROW[table](**values))
        return len(self._rows[table]) - 1

    def once(self, key: Hashable, add: Callable[[], int]) -> int:
        """The number of a row that many others may refer to."""
        if key not in self._shared:
            self._shared[key] = add()
        return self._shared[key]

    def finish(self) -> tuple[dict[str, Any], Arrays]:
        """The header's part, and the arrays. They pass the checks that loading makes."""
        arrays: dict[str, NDArray[Any]] = {}
        texts: dict[str, int] = {}
        for table, rows in self._rows.items():
            columns = zip(TABLES[table].items(), zip(*rows, strict=True), strict=True)
            for (name, column), values in columns:
                if column.is_list:
                    arrays[f"{table}.{name}{ENDS}"] = _narrow(np.cumsum(list(map(len, values))))
                arrays[f"{table}.{name}"] = _flatten(column, values, texts)
        sizes = {table: len(rows) for table, rows in self._rows.items()}
        for table in sizes:
            for name in TABLES[table]:
                _checked(arrays, table, name, sizes, len(texts))
        return {"tables": sizes, "texts": list(texts)}, arrays


def _flatten(column: Column, values: Iterable[Any], texts: dict[str, int]) -> NDArray[Any]:
    dtype = _TYPES.get(column.kind, np.int64)
    flat: NDArray[Any]
    if column.is_list and column.kind in ("number", "whole"):
        flat = np.concatenate(list(values), dtype=dtype, casting="unsafe")
    else:
        values = chain.from_iterable(values) if column.is_list else values
        if column.kind == "text":
            values = (t if t is None else texts.setdefault(str(t), len(texts)) for t in values)
        absent = np.nan if column.kind == "number" else -1
        flat = np.array([absent if value is None else value for value in values], dtype)
    return flat if column.kind in _TYPES else _narrow(flat)


def _narrow(whole: NDArray[Any]) -> NDArray[Any]:
    return whole.astype(np.min_scalar_type(-1 - int(whole.max(initial=0))))


def read_tables(header: Mapping[str, Any], arrays: Arrays) -> Rows:
    sizes, texts = dict(header["tables"]), header["texts"]
    require(all(isinstance(text, str) for text in texts), "a text is not text")
    tables: dict[str, list[Any]] = {table: [] for table in TABLES}
    for table in sizes:
        columns = []
        for name, column in TABLES[table].items():
            values, bounds = _checked(arrays, table, name, sizes, len(texts))
            items: Any = values
            if column.kind == "text":
                items = [None if index < 0 else texts[index] for index in values.tolist()]
            elif column.kind == "row":
                items = [None if index < 0 else index for index in values.tolist()]
            elif not column.is_list:
                items = values.tolist()
            else:
                items = values.copy()  # Kernels are compiled for writable, aligned arrays.
            if bounds is not None:
                empty = items[:0]
                items = [items[a:b] if a < b else empty for a, b in pairwise(bounds.tolist())]
            columns.append(items)
        tables[table] = list(map(_ROW[table], *columns))
    return tables


def _checked(
    arrays: Arrays, table: str, name: str, sizes: Mapping[str, int], n_texts: int
) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """A column's values, and the bounds of its lists if it has them."""
    column, key = TABLES[table][name], f"{table}.{name}"
    values, bounds = _typed(arrays, key, _TYPES.get(column.kind, np.int64)), None
    if column.is_list:
        bounds = np.append(0, _typed(arrays, key + ENDS, np.int64))
        is_cover = (bounds[1:] >= bounds[:-1]).all() and bounds[-1] == len(values)
        require(is_cover, f"the lists of {key} do not match its values")
    n_rows = len(values) if bounds is None else len(bounds) - 1
    require(n_rows == sizes[table], f"{key} has the wrong length")

    low, high = column.low, column.high
    if column.kind in ("text", "row"):
        size = n_texts if column.kind == "text" else sizes.get(column.table, 0)
        low, high = -column.optional, size - 1
    is_valid = (values >= low) & (values <= high)
    if column.optional:
        is_valid |= np.isnan(values)
    require(is_valid.all(), f"{key} has a value out of range")
    if column.is_sorted and bounds is not None:
        falls = np.flatnonzero(values[1:] < values[:-1]) + 1
        require((bounds[bounds.searchsorted(falls)] == falls).all(), f"{key} is out of order")
    return values, bounds


def _typed(arrays: Arrays, key: str, dtype: Any) -> NDArray[Any]:
    require(key in arrays, f"{key} is missing")
    require(arrays[key].dtype.kind == np.dtype(dtype).kind, f"{key} has the wrong type")
    return arrays[key].astype(dtype, copy=False)


def note_columns(notes: Sequence[str]) -> dict[str, Any]:
    return {"notes": notes, "contradicts": [isinstance(note, Contradiction) for note in notes]}


def read_notes(row: Any) -> tuple[str, ...]:
    marked = zip(row.notes, row.contradicts, strict=True)
    return tuple(Contradiction(note) if contradicts else note for note, contradicts in marked)
