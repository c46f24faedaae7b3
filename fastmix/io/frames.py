"""Data frames in memory as a source."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.errors import InputError
from ..base.workers import report
from .batch import TALL_ROWS, Part, batch_rows
from .columns import from_strings, table_bytes
from .labels import spelling
from .parquet.reader import PART_ROWS
from .parquet.stored_types import MIXED, marked

FRAME = "the data frame"
_UNCONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, UnicodeError)
# A value is of the first kind that it fits.
_KINDS = (str, bytes, bool | np.bool_, Real | Decimal, datetime, date, time, timedelta, object)


def library_of(data: Any) -> str | None:
    frames = (base for base in type(data).__mro__ if base.__name__ == "DataFrame")
    homes = (base.__module__.partition(".")[0] for base in frames)
    return next((home for home in homes if home in ("pandas", "polars")), None)


def is_frame(data: Any) -> bool:
    return isinstance(data, pa.Table | pa.RecordBatch) or library_of(data) is not None


class _Slice:
    """Rows of a table. Pickling a bare slice would copy all the table that it is cut from."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __getstate__(self) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self.table.schema) as writer:
            writer.write_table(self.table)
        return sink.getvalue()

    def __setstate__(self, state: pa.Buffer) -> None:
        self.table = pa.ipc.open_stream(state).read_all()


@dataclass(frozen=True, kw_only=True)
class FramePart(Part):
    rows: Any = field(repr=False)  # A `_Slice`, or a slice of a polars frame.

    @property
    def is_tall(self) -> bool:
        return self.size >= TALL_ROWS

    def count_rows(self) -> int:
        return self.size

    def _read(self, columns: list[str] | None, threads: int) -> Iterator[pa.RecordBatch]:
        if isinstance(self.rows, _Slice):
            table = self.rows.table if columns is None else self.rows.table.select(columns)
        else:  # Converting text costs more than the fit, so only what is asked for is converted.
            table = (self.rows if columns is None else self.rows[:, columns]).to_arrow()
        for batch in table.to_batches(batch_rows(len(table), table_bytes(table))):
            report(len(batch) * self.share)
            yield batch


def split_frame(frame: Any) -> tuple[pa.Schema, list[Part]]:
    library = library_of(frame)
    if library == "polars":
        frame, mixed = _without_polars_types(frame)
    else:
        frame, mixed = _from_pandas(frame) if library == "pandas" else (pa.table(frame), [])
    parts: list[Part] = []
    for index, start in enumerate(range(0, len(frame), PART_ROWS)):
        rows = frame.slice(start, PART_ROWS)
        held, stem = rows if library == "polars" else _Slice(rows), f"part-{index:05}"
        parts.append(FramePart(path=FRAME, size=len(rows), start=start, stem=stem, rows=held))
    schema = (frame.head(0).to_arrow() if library == "polars" else frame).schema
    fields = [marked(field, [MIXED]) if field.name in mixed else field for field in schema]
    return pa.schema(fields, schema.metadata), parts


def _without_polars_types(frame: Any) -> tuple[Any, list[str]]:
    """Spell out the columns that Arrow has no type for, and name them."""
    spelled = []
    for column in frame.get_columns():
        with suppress(*_UNCONVERTIBLE):  # 128-bit integers.
            if str(column.dtype) != "Object":  # Arrow would get the objects' addresses.
                column.head(0).to_arrow()
                continue
        texts = [None if value is None else str(value) for value in column.to_list()]
        spelled.append(type(column)(column.name, texts, dtype=str))
    return frame.with_columns(spelled) if spelled else frame, [column.name for column in spelled]


def _would_be_coerced(values: Any) -> bool:
    """Arrow makes later objects fit the first, and so drops a time of day or a zone unasked."""
    from pandas.api.types import infer_dtype

    values = getattr(values.dtype, "categories", values)
    if values.dtype != object or infer_dtype(values, skipna=True) == "string":
        return False
    objects = values.dropna().to_numpy()
    types = set(map(type, objects))
    kinds = {next(kind for kind in _KINDS if issubclass(found, kind)) for found in types}
    if kinds == {datetime}:
        return len({moment.tzinfo is None for moment in objects}) > 1
    return len(kinds) > 1 or (kinds == {time} and any(moment.tzinfo for moment in objects))


def _is_mixed(values: Any) -> bool:
    """Like the chromosomes 1, 2 and "X"."""
    if _would_be_coerced(values):
        return True
    try:
        pa.array(values, from_pandas=True)
    except _UNCONVERTIBLE:
        return True
    return False


def _from_pandas(frame: Any) -> tuple[pa.Table, list[str]]:
    """The table, and the names of the columns that could only become text."""
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{FRAME} has two columns named {name!r}")
    levels = list(map(frame.index.get_level_values, range(frame.index.nlevels)))
    objects = [frame[name] for name, dtype in frame.dtypes.items() if dtype.kind == "O"]
    if not any(map(_would_be_coerced, levels + objects)):
        with suppress(*_UNCONVERTIBLE):
            return pa.Table.from_pandas(frame, nthreads=1), []
    mixed = [name for name in frame.columns if _is_mixed(frame[name])]
    for name in mixed:
        frame[name] = frame[name].astype(object).astype("string")
    if odd := [number for number, level in enumerate(levels) if _is_mixed(level)]:
        for number in odd:
            levels[number] = levels[number].astype(object).astype("string")
        frame = frame.set_index(levels)
    try:
        table = pa.Table.from_pandas(frame, nthreads=1)
    except _UNCONVERTIBLE as error:
        raise InputError(f"cannot read {FRAME}: {error.args[-1]}") from error
    return table, mixed + [table.schema.pandas_metadata["index_columns"][number] for number in odd]


def label_array(labels: Any) -> pa.Array | pa.ChunkedArray:
    """Labels that are given beside an array, as the column that a frame would have."""
    if isinstance(labels, pa.Array | pa.ChunkedArray):
        return labels
    if hasattr(labels, "to_arrow"):
        return labels.to_arrow()
    try:
        return pa.array(labels, from_pandas=True)
    except _UNCONVERTIBLE:
        return from_strings([spelling(label) for label in labels])
