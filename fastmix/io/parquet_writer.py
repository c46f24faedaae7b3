"""Write Parquet in bounded memory, with encodings that cost little."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .columns import distinct_share, is_number, is_text

# A row group grows with the columns, since the writer keeps a note on each until the end.
ROW_GROUP_BYTES = 16 << 20
COLUMN_BYTES = 1 << 18
MAX_ROW_GROUP_BYTES = 64 << 20
REPETITIVE = 0.5  # Up to this share of distinct values, a dictionary pays.
_TEXT_LABELS = ("unicode", "object")
# These list the columns, and would hide the added ones from the programs that trust them.
_STALE_METADATA = (b"org.apache.spark.sql.parquet.row.metadata", b"parquet.avro.schema")


@dataclass(frozen=True)
class ParquetFormat:
    schema: pa.Schema

    def encode(self, table: pa.RecordBatch) -> pa.RecordBatch:
        return table

    def write(self, stream: pa.NativeFile, tables: Iterable[pa.RecordBatch]) -> None:
        schema = self.schema.with_metadata(_still_valid(self.schema.metadata or {}))
        groups = _row_groups(tables, schema)
        group = next(groups)
        writer = pq.ParquetWriter(stream, schema, **_options(group))
        try:
            while group is not None:
                writer.write_table(group, row_group_size=max(len(group), 1))
                del group
                group = next(groups, None)
        except BaseException:
            with suppress(OSError, pa.ArrowException):  # The first fault is the one to report.
                writer.close()
            writer.is_open = False
            raise
        writer.close()


def _row_groups(tables: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    """Join batches, so that small files and strict filters do not give tiny row groups."""
    held: list[pa.RecordBatch] = []
    size, first = 0, True
    enough = min(max(ROW_GROUP_BYTES, COLUMN_BYTES * len(schema)), MAX_ROW_GROUP_BYTES)
    for table in tables:
        if len(table):
            held.append(table)
            size += table.nbytes + 1024 * table.num_columns
        if size >= enough:
            yield pa.Table.from_batches(held, schema)
            held, size, first = [], 0, False
    if held or first:
        yield pa.Table.from_batches(held, schema)


def _options(sample: pa.Table) -> dict[str, Any]:
    """Spend time on a column only where it saves space or lets readers skip row groups."""
    varied = [
        field
        for field, column in zip(sample.schema, sample.columns, strict=True)
        if (is_number(field.type) or is_text(field.type)) and distinct_share(column) > REPETITIVE
    ]
    leaves = _leaves(sample.schema)
    fractions = {field.name for field in varied if pa.types.is_floating(field.type)}
    identifiers = {field.name for field in varied if is_text(field.type)}
    return {
        "use_dictionary": sorted(leaves - {field.name for field in varied}),
        "compression": {leaf: "none" if leaf in fractions else "snappy" for leaf in leaves},
        "write_statistics": sorted(leaves - identifiers),
        "data_page_version": "1.0",  # Every reader knows it.
    }


def _leaves(schema: pa.Schema) -> set[str]:
    """The names under which Parquet stores the columns, nested ones included."""
    sink = pa.BufferOutputStream()
    pq.write_metadata(schema, sink)
    return {column.path for column in pq.read_metadata(pa.BufferReader(sink.getvalue())).schema}


def _still_valid(metadata: dict[bytes, bytes]) -> dict[bytes, bytes]:
    kept = {key: value for key, value in metadata.items() if key not in _STALE_METADATA}
    if b"pandas" in kept:
        described = json.loads(kept[b"pandas"])
        levels = described.get("column_indexes", [])
        if len(levels) > 1 or any(level["pandas_type"] not in _TEXT_LABELS for level in levels):
            described["column_indexes"] = []  # pandas would read "qvalue" as a number or a tuple.
        kept[b"pandas"] = json.dumps(described).encode()
    return kept
