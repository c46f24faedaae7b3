"""pandas keeps an evenly spaced index in a table's metadata, as a range rather than a column.

A range fits only all the rows of one file, so it is read as a column like any other index.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import pyarrow as pa

from ..base.errors import InputError
from .batch import Part

Table = tuple[pa.Schema, list[Part]]


def check_metadata(schema: pa.Schema, name: str) -> None:
    """What is used of pandas' metadata must have the right shape."""
    try:
        described = _described(schema)
        for index in described.get("index_columns", []):
            if not isinstance(index, str):
                len(range(index["start"], index["stop"], index["step"])), index["name"]
        for column in described.get("columns", []):
            column.get("field_name")
        for level in described.get("column_indexes", []):
            level["pandas_type"]
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
        raise InputError(f"{name} is corrupt: its pandas metadata cannot be read") from None


def _described(schema: pa.Schema) -> dict[str, Any]:
    return dict(json.loads((schema.metadata or {}).get(b"pandas", b"{}")))


def _redescribed(schema: pa.Schema, **changes: Any) -> pa.Schema:
    described = json.dumps(_described(schema) | changes).encode()
    return schema.with_metadata(schema.metadata | {b"pandas": described})


def _range(schema: pa.Schema) -> tuple[Any, range] | None:
    match _described(schema).get("index_columns"):
        case [{"name": name, "start": start, "stop": stop, "step": step}]:
            return name, range(start, stop, step)
    return None


def with_ranges_as_columns(tables: Sequence[Table]) -> list[Table]:
    if not any(map(_has_ids, tables)):  # This spares counting the rows.
        return list(tables)
    tables = list(map(_without_stale_range, tables))
    if not any(map(_has_ids, tables)):
        return tables
    return [
        _with_column(table, *found) if (found := _range(table[0])) else table for table in tables
    ]


def _has_ids(table: Table) -> bool:
    """The unnamed 0, 1, 2, ... identifies nothing, unless another file has real ids there."""
    schema, parts = table
    if found := _range(schema):
        return bool(parts) and found != (None, range(len(found[1])))
    return bool(parts) and "__index_level_0__" in schema.names


def _without_stale_range(table: Table) -> Table:
    """pandas too ignores a range of the wrong length, which is left over from a larger table."""
    schema, parts = table
    if (found := _range(schema)) and len(found[1]) != sum(part.count_rows() for part in parts):
        return _redescribed(schema, index_columns=[]), parts
    return table


def _with_column(table: Table, name: Any, ids: range) -> Table:
    schema, parts = table
    spare = (f"__index_level_{level}__" for level in count())
    column = str(name)
    if name is None or column in schema.names:
        column = next(other for other in spare if other not in schema.names)
    entry = {"name": name, "field_name": column, "pandas_type": "int64", "numpy_type": "int64"}
    columns = [*_described(schema).get("columns", []), entry | {"metadata": None}]
    schema = _redescribed(schema, index_columns=[column], columns=columns)
    parts = [replace(part, ids=(column, ids)) for part in parts]
    return schema.append(pa.field(column, pa.int64())), parts


def with_range_again(schema: pa.Schema, column: str, ids: range) -> pa.Schema:
    """For a file that gets all the rows, and so can stay as pandas wrote it."""
    *columns, entry = _described(schema)["columns"]
    bounds = {"start": ids.start, "stop": ids.stop, "step": ids.step}
    index = {"kind": "range", "name": entry["name"], **bounds}
    schema = _redescribed(schema, index_columns=[index], columns=columns)
    return schema.remove(schema.get_field_index(column))
