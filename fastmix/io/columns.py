"""Move columns between Arrow and NumPy by their buffers; pyarrow's own ways import pandas."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

SAMPLE_ROWS = 512
SHORT_TEXT = 32


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def decoded(column: pa.Array) -> pa.Array:
    """Spell out a categorical or wrapped column, and give all text one type."""
    if pa.types.is_dictionary(column.type):
        return decoded(column.dictionary).take(column.indices)
    if isinstance(column.type, pa.BaseExtensionType):
        return decoded(column.storage)
    if pa.types.is_run_end_encoded(column.type):
        import pyarrow.compute as pc

        return decoded(pc.run_end_decode(column))
    if pa.types.is_binary_view(column.type):
        return column.cast(pa.binary())
    return column.cast(pa.string()) if is_text(column.type) and column.type != "string" else column


def _bits(column: pa.Array, buffer: int) -> Mask:
    packed = np.frombuffer(column.buffers()[buffer], np.uint8)[column.offset // 8 :]
    start = column.offset % 8
    return np.unpackbits(packed, count=start + len(column), bitorder="little")[start:].view(bool)


def to_mask(column: pa.Array) -> Mask:
    """A boolean column, with missing as false."""
    if not len(column):
        return np.zeros(0, bool)
    return _bits(column, 1) & _bits(column, 0) if column.null_count else _bits(column, 1)


def to_numpy(column: pa.Array, missing: Any) -> NDArray[Any]:
    """An integer or float column; a view of it if nothing is missing."""
    dtype = _dtype(column.type)
    if not len(column):
        return np.zeros(0, dtype)
    values = np.frombuffer(column.buffers()[1], dtype, len(column), column.offset * dtype.itemsize)
    if not column.null_count:
        return values
    filled = values.astype(np.result_type(values, missing))
    filled[np.flatnonzero(~_bits(column, 0))] = missing
    return filled


def from_numpy(values: NDArray[Any], kind: pa.DataType | None = None) -> pa.Array:
    """Numbers or booleans as a column of the given type, with NaN as missing."""
    kind = kind or pa.from_numpy_dtype(values.dtype)
    valid = None
    if values.dtype.kind == "f" and (missing := np.isnan(values)).any():
        valid = pa.py_buffer(np.packbits(~missing, bitorder="little"))
        if not pa.types.is_floating(kind):
            values = np.where(missing, 0, values)
    if pa.types.is_boolean(kind):
        data = np.packbits(values != 0, bitorder="little")
    else:
        data = np.ascontiguousarray(values, _dtype(kind))
    return pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(data)])


@cache
def _dtype(kind: pa.DataType) -> np.dtype[Any]:
    return np.dtype(f"f{kind.byte_width}" if pa.types.is_floating(kind) else str(kind))


def from_strings(values: Sequence[str | None]) -> pa.Array:
    encoded = [(value or "").encode() for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    valid = np.packbits(np.array([value is not None for value in values], bool), bitorder="little")
    buffers = [pa.py_buffer(buffer) for buffer in (valid, offsets, b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def text_scalar(value: str | None) -> pa.Scalar:
    return from_strings([value])[0]


def chosen_text(mask: pa.Array, *choices: pa.Array | pa.Scalar) -> pa.Array:
    """The first choice where the mask is true, and the second elsewhere."""
    import pyarrow.compute as pc

    # pyarrow 21 garbles the text of a slice, so each is copied to start at 0.
    whole = (pa.concat_arrays([each]) if getattr(each, "offset", 0) else each for each in choices)
    return pc.if_else(mask, *whole)


def text_offsets(column: pa.Array) -> NDArray[np.int32]:
    return np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset)


def text_bytes(column: pa.Array) -> pa.Buffer:
    """All the values of a string column, end to end."""
    if not len(column) or (data := column.buffers()[2]) is None:
        return pa.py_buffer(b"")
    offsets = text_offsets(column)
    return data[int(offsets[0]) : int(offsets[-1])]


def table_bytes(table: pa.Table | pa.RecordBatch) -> int:
    try:
        return int(table.nbytes)
    except pa.ArrowException:  # Not every version can measure a slice of views.
        return int(table.get_total_buffer_size())


def growing_bytes(table: pa.RecordBatch) -> int:
    """The bytes that more rows would add to. A list of categories is as long for any number."""
    others = (i for i, kind in enumerate(table.schema.types) if not pa.types.is_primitive(kind))
    return int(table.get_total_buffer_size()) - sum(map(_category_bytes, map(table.column, others)))


def _category_bytes(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        return int(column.dictionary.get_total_buffer_size())
    if pa.types.is_struct(column.type):
        return sum(_category_bytes(column.field(i)) for i in range(column.type.num_fields))
    return _category_bytes(column.values) if hasattr(column, "values") else 0


def spelled_size(column: pa.DictionaryArray) -> int:
    """The bytes of text that the codes of a categorical column stand for."""
    values = column.dictionary
    wide = values.type in (pa.large_string(), pa.large_binary())
    if not len(values) or not (wide or values.type in (pa.string(), pa.binary())):
        return 0
    offsets = np.frombuffer(values.buffers()[1], np.int64 if wide else np.int32)[values.offset :]
    lengths = np.diff(offsets[: len(values) + 1])
    if lengths.max() <= SHORT_TEXT:
        return int(lengths.max()) * len(column)
    return int(lengths.take(to_numpy(column.indices.drop_null(), 0), mode="clip").sum())


def take_rows(column: pa.Array, rows: NDArray[np.intp]) -> pa.Array:
    """The rows at these ascending positions, in the column's own type."""
    views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    if column.type in list(views):
        return take_rows(column.cast(views[column.type]), rows).cast(column.type)
    try:
        return column.take(from_numpy(rows))
    except pa.ArrowNotImplementedError:  # There are views inside. Any type can be sliced.
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        pieces = [column.slice(run[0], len(run)) for run in runs if len(run)]
        return pa.concat_arrays(pieces or [column[:0]])


def sample_of(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Some consecutive values that are not missing."""
    sample = column.slice(len(column) // 2, SAMPLE_ROWS).to_pylist()
    return [value for value in sample if value is not None]


def distinct_share(column: pa.Array | pa.ChunkedArray) -> float:
    """The share of distinct values in a sample of numbers or text."""
    present = sample_of(column)
    return len(set(present)) / max(len(present), 1)
