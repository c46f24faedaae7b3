"""One schema for the rows of several files."""

import json
from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa

from ..base.errors import InputError
from .columns import is_text
from .names import listed
from .parquet.stored_types import marked, marks


def common_schema(names: Sequence[str], schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Files may differ in the order of columns and in how a type is stored, but in no more."""
    common = schemas[0]
    if len(schemas) == 1:
        return common
    fields, metadata = list(common), dict(common.metadata or {})
    for name, schema in zip(names[1:], schemas[1:], strict=True):
        if schema.equals(common, check_metadata=True):
            continue
        disagree = f"{name} and {names[0]} disagree"
        if odd := sorted(set(schema.names) ^ set(common.names)):
            raise InputError(f"{disagree}: only one has the column {listed(odd)}")
        if len(set(schema.names)) < len(schema):
            raise InputError(f"{name} has two columns of one name")
        fields = [_common_field(ours, schema.field(ours.name), disagree) for ours in fields]
        metadata = _common_metadata(metadata, schema.metadata or {}, disagree)
    return pa.schema(map(_widened, fields), metadata or None)


def _common_field(ours: pa.Field, theirs: pa.Field, disagree: str) -> pa.Field:
    if (kind := _common_type(ours.type, theirs.type)) is None:
        raise InputError(f"{disagree}: column {ours.name!r} is {theirs.type} and {ours.type}")
    if pa.types.is_null(ours.type) or pa.types.is_null(theirs.type):
        return (theirs if pa.types.is_null(ours.type) else ours).with_nullable(True)
    one, other = ours.metadata or {}, theirs.metadata or {}
    for key in (b"ARROW:extension:name", b"ARROW:extension:metadata"):
        if one.get(key) != other.get(key):
            raise InputError(f"{disagree}: column {ours.name!r} has two different extension types")
    # A note from one file alone, such as polars' list of an Enum's values, is untrue of the whole.
    shared = {key: value for key, value in one.items() if other.get(key) == value}
    field = pa.field(ours.name, kind, ours.nullable or theirs.nullable, shared)
    return marked(field, marks(ours) | marks(theirs))


def _common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    if one == other or pa.types.is_null(other):
        return one
    if pa.types.is_null(one):
        return other
    if is_text(one) and is_text(other):
        return pa.large_string()
    if pa.types.is_dictionary(one) and pa.types.is_dictionary(other):
        values = _common_type(one.value_type, other.value_type)
        return values and pa.dictionary(pa.int32(), values, one.ordered and other.ordered)
    if _is_list(one) and _is_list(other):  # A file whose lists are all empty has lists of nulls.
        values = _common_type(one.value_type, other.value_type)
        return values and (pa.list_ if one.id == other.id == _LIST else pa.large_list)(values)
    return None


_LIST = pa.list_(pa.null()).id


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _widened(field: pa.Field) -> pa.Field:
    """Each file has its own categories, and together they can outgrow 8-bit or 16-bit codes."""
    kind = field.type
    if any(key.startswith(b"_PL_ENUM") for key in field.metadata or {}):
        return field  # The same in every file, or the note would be gone.
    notes = dict(field.metadata or {})
    if notes.pop(b"POLARS.CATEGORICAL_TYPE", None):  # An Enum whose unlisted values can differ.
        field = field.with_metadata(notes)
    if pa.types.is_dictionary(kind) and kind.index_type.bit_width < 32:
        return field.with_type(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(list(map(_widened, kind))))
    if _is_list(kind):
        make = pa.list_ if pa.types.is_list(kind) else pa.large_list
        return field.with_type(make(_widened(kind.value_field)))
    return field


def _common_metadata(
    ours: dict[bytes, bytes], theirs: dict[bytes, bytes], disagree: str
) -> dict[bytes, bytes]:
    """Keep what is true of both files. pandas' entry describes the columns, which they share."""
    common = {
        key: value for key, value in ours.items() if key == b"pandas" or theirs.get(key) == value
    }
    if b"geo" in ours and b"geo" in theirs and b"geo" not in common:
        with suppress(json.JSONDecodeError, UnicodeError, TypeError, KeyError, AttributeError):
            one, other = _without_extent(ours[b"geo"]), _without_extent(theirs[b"geo"])
            for name, column in one["columns"].items():
                if other["columns"][name] != column:
                    raise InputError(f"{disagree}: column {name!r} has two coordinate systems")
            common[b"geo"] = json.dumps(one).encode()
    return common


def _without_extent(geo: bytes) -> dict[str, dict[str, object]]:
    """GeoParquet's metadata, less what it says of one file's shapes."""
    described = dict(json.loads(geo))
    for column in described["columns"].values():
        column.pop("bbox", None)
        column["geometry_types"] = []
    return described
