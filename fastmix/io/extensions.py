"""Columns whose stored values stand for something else: UUIDs, and pandas' periods and bins."""

import json
import uuid
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..base.errors import InputError
from .columns import decoded, to_numpy

_CODED = ("arrow.uuid", "pandas.period", "pandas.interval")


def _extension(field: pa.Field) -> tuple[str, bytes]:
    """Its name and settings, which Arrow leaves on the field until the type is registered."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if isinstance(kind, pa.ExtensionType):
        return kind.extension_name, kind.__arrow_ext_serialize__()
    if isinstance(kind, pa.BaseExtensionType):
        return kind.extension_name, b""
    notes = field.metadata or {}
    name = notes.get(b"ARROW:extension:name", b"").decode(errors="replace")
    return name, notes.get(b"ARROW:extension:metadata", b"")


def is_coded(field: pa.Field) -> bool:
    return _extension(field)[0] in _CODED


def coded_values(column: pa.Array, field: pa.Field) -> tuple[NDArray[np.int32], list[Any]]:
    """A code for each row, and the object that each code stands for. The last is None."""
    name, settings = _extension(field)
    column = decoded(column)
    keys = column
    if name == "pandas.interval":  # Arrow cannot find the distinct values of a struct.
        import pyarrow.compute as pc

        left, right = (end.dictionary_encode().indices.cast(pa.int64()) for end in column.flatten())
        keys = pc.add(pc.multiply(left, len(column)), right)
    encoded = keys.dictionary_encode()
    count = len(encoded.dictionary)
    codes = to_numpy(encoded.indices, count)
    stored = column.take(np.unique(codes, return_index=True)[1][:count]).to_pylist()
    if name == "arrow.uuid":
        return codes, [*(uuid.UUID(bytes=value) for value in stored), None]
    try:
        import pandas as pd
    except ImportError:
        raise InputError(f"column {field.name!r} is a {name}, which needs pandas") from None
    options = json.loads(settings)
    if name == "pandas.period":
        return codes, [*(pd.Period(ordinal=value, freq=options["freq"]) for value in stored), None]
    return codes, [*(pd.Interval(**ends, closed=options["closed"]) for ends in stored), None]
