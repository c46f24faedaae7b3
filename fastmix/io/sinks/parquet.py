"""Write Parquet in bounded memory, with encodings that cost little."""

import inspect
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...base.errors import InputError
from ...base.workers import thread_pool
from ..columns import distinct_share, is_number, is_text, sample_of, table_bytes, to_numpy
from ..parquet.stored_types import CLOCKS, INT96, MIXED, TIME, TIMESTAMP, TIMETZ, marked, marks

# A row group grows with the columns, since the writer keeps a note on each until the end.
ROW_GROUP_BYTES = 16 << 20
COLUMN_BYTES = 1 << 18
MAX_ROW_GROUP_BYTES = 64 << 20
MOST_HELD = 100  # Batches.
REPETITIVE = 0.5  # Up to this share of distinct values, a dictionary pays.
REPETITIVE_SCORES = 0.75  # The same for a whole row group of floats, whose codes take two bytes.
_TEXT_LABELS = ("unicode", "object")
# These list the columns, and would hide the added ones from the programs that trust them.
_STALE_METADATA = (b"org.apache.spark.sql.parquet.row.metadata", b"parquet.avro.schema")
_CHANGED = "which cannot be written to Parquet unchanged; cast it or drop it first"
_CHOOSES_TIME_ZONE = "write_time_adjusted_to_utc" in inspect.signature(pq.ParquetWriter).parameters


@dataclass(frozen=True)
class ParquetFormat:
    schema: pa.Schema
    settings: dict[str, bool]  # Those of the writer that keep the input's timestamps and times.
    scores: frozenset[str] = frozenset()

    @classmethod
    def of(cls, schema: pa.Schema, scores: Iterable[str] = ()) -> "ParquetFormat":
        """Refuse the columns that would come out as another type."""
        holders: dict[str, str] = {}
        for field in schema:
            for mark in marks(field):
                holders.setdefault(mark, field.name)
        if MIXED in holders:
            raise InputError(
                f"column {holders[MIXED]!r} mixes types, or has one that Parquet cannot hold; "
                "make it text first, or write a text file"
            )
        for mark in holders.keys() - CLOCKS:
            raise InputError(f"column {holders[mark]!r} is {mark}, {_CHANGED}")
        for odd, usual in [(INT96, TIMESTAMP), (TIMETZ, TIME)]:  # A setting is for the whole file.
            if odd in holders and usual in holders:
                beside = f"beside the {usual} in {holders[usual]!r}"
                raise InputError(f"column {holders[odd]!r} is {odd} {beside}, {_CHANGED}")
        settings = {"use_deprecated_int96_timestamps": INT96 in holders}
        if _CHOOSES_TIME_ZONE:
            settings["write_time_adjusted_to_utc"] = TIMETZ in holders
        elif TIME in holders:
            raise InputError(f"column {holders[TIME]!r} is TIME, which needs a newer pyarrow")
        fields = [_storable(marked(field, [])) for field in schema]
        metadata = still_valid(schema.metadata or {}, schema.names)
        return cls(pa.schema(fields, metadata or None), settings, frozenset(scores))

    def check(self, column: pa.Array, field: pa.Field) -> None:
        """Try some rows, since pyarrow cannot write every type, or read all that it writes."""
        alone = ParquetFormat(pa.schema([self.schema.field(field.name)]), self.settings)
        sink = pa.BufferOutputStream()
        try:
            alone.write(sink, [alone.encode(pa.record_batch([column], [field.name]))])
            pq.ParquetFile(pa.BufferReader(sink.getvalue())).read(use_threads=False)
        except (OSError, pa.ArrowException):
            raise InputError(f"column {field.name!r} is {field.type}, {_CHANGED}") from None

    def encode(self, table: pa.RecordBatch) -> pa.RecordBatch:
        columns = [
            column.dictionary.take(column.indices) if _has_odd_categories(column.type) else column
            for column in table.columns
        ]
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)  # This casts them too.

    def write(self, stream: pa.NativeFile, tables: Iterable[pa.RecordBatch]) -> None:
        groups = _row_groups(tables, self.schema)
        group = next(groups)
        writer = pq.ParquetWriter(
            stream, self.schema, **_options(group, self.scores), **self.settings
        )
        try:
            with thread_pool(1) as pool:  # The next row group gathers while this one is written.
                while group is not None:
                    written = pool.submit(writer.write_table, group, max(len(group), 1))
                    del group
                    if COLUMN_BYTES * len(self.schema) > ROW_GROUP_BYTES:  # Too large to hold two.
                        written.result()
                    group = next(groups, None)
                    written.result()
        except BaseException:
            with suppress(OSError, pa.ArrowException):  # The first fault is the one to report.
                writer.close()
            writer.is_open = False
            raise
        writer.close()


def _has_odd_categories(kind: pa.DataType) -> bool:
    """Categories such as `pandas.cut` makes, of which Parquet can hold only the values."""
    return pa.types.is_dictionary(kind) and isinstance(kind.value_type, pa.BaseExtensionType)


def _storable(field: pa.Field) -> pa.Field:
    kind = field.type
    if _has_odd_categories(kind):
        return field.with_type(kind.value_type)
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        # As polars writes Feather. Parquet stores all text alike, but pyarrow cannot write these.
        return field.with_type(pa.dictionary(kind.index_type, pa.large_string(), kind.ordered))
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(list(map(_storable, kind))))
    if pa.types.is_large_list(kind):
        return field.with_type(pa.large_list(_storable(kind.value_field)))
    return field


def _row_groups(tables: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    """Join batches, so that small files and strict filters do not give tiny row groups."""
    held: list[pa.RecordBatch] = []
    size, first = 0, True
    enough = min(max(ROW_GROUP_BYTES, COLUMN_BYTES * len(schema)), MAX_ROW_GROUP_BYTES)
    coded = [index for index, kind in enumerate(schema.types) if pa.types.is_dictionary(kind)]
    for table in filter(len, tables):
        # Every row group repeats its categories, so these must not be what fills one.
        shared = 0 if held else sum(table.column(index).dictionary.nbytes for index in coded)
        clash = False
        for index in coded if held else []:
            column, known = table.column(index), held[-1].column(index).dictionary
            if column.dictionary.equals(known):  # Hold the categories once, and count them once.
                again = pa.DictionaryArray.from_arrays(
                    column.indices, known, ordered=column.type.ordered, safe=False
                )
                table = table.set_column(index, schema.field(index), again)
                shared += known.nbytes
            else:  # Two sets of categories in one row group could outgrow narrow codes.
                clash |= column.type.index_type.bit_width < 32
        if clash:
            yield _joined(held, schema, coded)
            held, size, first = [], 0, False
        held.append(table)
        size += table_bytes(table) - shared + 1024 * table.num_columns
        if len(held) > MOST_HELD and not coded and size < enough:
            held = [pa.concat_batches(held)]  # Scraps would pin the freed memory between them.
        if size >= enough:
            yield _joined(held, schema, coded)
            held, size, first = [], 0, False
    if held or first:
        yield _joined(held, schema, coded)


def _joined(held: list[pa.RecordBatch], schema: pa.Schema, coded: list[int]) -> pa.Table:
    """Given several sets of categories, pyarrow drops the codes, which older polars cannot read."""
    table = pa.Table.from_batches(held, schema)
    for index in coded:
        lists = [batch.column(index).dictionary for batch in held]
        if not all(map(pa.Array.equals, lists, lists[1:])):
            with suppress(pa.ArrowException):  # Not every type of category can be merged.
                table = table.set_column(index, schema[index], table[index].unify_dictionaries())
    return table


def _options(sample: pa.Table, scores: frozenset[str]) -> dict[str, Any]:
    """Spend time on a column only where it saves space or lets readers skip row groups."""
    varied = [
        field
        for field, column in zip(sample.schema, sample.columns, strict=True)
        if (is_number(field.type) or is_text(field.type))
        and distinct_share(column) > REPETITIVE
        and not (field.name in scores and _repeats(column))
    ]
    leaves = _leaves(sample.schema)
    fractions = {field.name for field in varied if pa.types.is_floating(field.type)}
    mixed = {f.name for f in sample.schema if is_text(f.type) and not _has_runs(sample[f.name])}
    return {
        "use_dictionary": sorted(leaves - {field.name for field in varied}),
        "compression": {leaf: "none" if leaf in fractions else "snappy" for leaf in leaves},
        "write_statistics": sorted(leaves - mixed),
        "write_batch_size": 1 << 13,
        "data_page_version": "1.0",  # Every reader knows it.
    }


def _has_runs(text: pa.ChunkedArray) -> bool:
    """Where it has none, every row group has much the same bounds, or nobody searches by them."""
    sample = sample_of(text)
    return len(list(groupby(sample))) <= max(REPETITIVE * len(sample), 1)


def _repeats(scores: pa.ChunkedArray) -> bool:
    """Those that come from a table do, though too seldom for a small sample to show it."""
    values = to_numpy(scores.combine_chunks(), np.nan)
    return len(np.unique(values)) < REPETITIVE_SCORES * len(values)


def _leaves(schema: pa.Schema) -> set[str]:
    """The names under which Parquet stores the columns, nested ones included."""
    if all(is_number(kind) or is_text(kind) for kind in schema.types):
        return set(schema.names)
    sink = pa.BufferOutputStream()
    pq.write_metadata(schema, sink)
    return {column.path for column in pq.read_metadata(pa.BufferReader(sink.getvalue())).schema}


def still_valid(metadata: dict[bytes, Any], names: list[str]) -> dict[bytes, Any]:
    """What stays true of a table that gains columns, and keeps those that are named."""
    kept = {key: value for key, value in metadata.items() if key not in _STALE_METADATA}
    if b"pandas" in kept:
        described = json.loads(kept[b"pandas"])
        levels = described.get("column_indexes", [])
        if len(levels) > 1 or any(level["pandas_type"] not in _TEXT_LABELS for level in levels):
            described["column_indexes"] = []  # pandas would read "qvalue" as a number or a tuple.
        kept[b"pandas"] = json.dumps(described).encode()
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        described = json.loads(kept[b"geo"])
        shapes = {name: shape for name, shape in described["columns"].items() if name in names}
        if not shapes:
            del kept[b"geo"]
        elif shapes != described["columns"]:
            if described.get("primary_column") not in shapes:
                described["primary_column"] = next(iter(shapes))
            kept[b"geo"] = json.dumps(described | {"columns": shapes}).encode()
    return kept
