"""What a column was before it became Arrow, wherever its Arrow type does not tell.

Readers leave a mark on the field. Writers restore the type from it, or refuse the column.
"""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.parquet as pq

INT96, TIMESTAMP, TIME, TIMETZ, MIXED = "INT96", "TIMESTAMP", "TIME", "TIMETZ", "MIXED"
CLOCKS = frozenset([INT96, TIMESTAMP, TIME, TIMETZ])

_KEY = b"fastmix:stored"
# Parquet's logical types that come back from Arrow as they went in.
_FAITHFUL = {"None", "Null", "String", "Int", "Decimal", "Date", "Float16", "JSON", "UUID"}


def marks(field: pa.Field) -> set[str]:
    return set((field.metadata or {}).get(_KEY, b"").decode(errors="replace").split())


def marked(field: pa.Field, new: Iterable[str]) -> pa.Field:
    """The field with exactly these marks."""
    notes = {key: value for key, value in (field.metadata or {}).items() if key != _KEY}
    if text := " ".join(sorted(new)):
        notes[_KEY] = text.encode()
    return field.with_metadata(notes) if notes else field.remove_metadata()


def marked_schema(file: pq.ParquetFile) -> pa.Schema:
    found: dict[str, set[str]] = {}
    for path, leaf in zip(file.reader.column_paths, file.schema, strict=True):
        logical = str(leaf.logical_type)
        kind = logical.partition("(")[0]
        if leaf.physical_type == "INT96":
            kind = INT96
        elif logical.startswith("Time(isAdjustedToUTC=true"):
            kind = TIMETZ
        elif path[1:] and path[-1] == "metadata" and "(Variant" in str(file.schema):
            kind = "VARIANT"  # A type of the group above, which pyarrow shows nowhere else.
        if kind not in _FAITHFUL:
            found.setdefault(path[0], set()).add(kind.upper())
    schema = file.schema_arrow
    fields = [
        marked(field, found[field.name]) if field.name in found else field for field in schema
    ]
    return pa.schema(fields, schema.metadata)
