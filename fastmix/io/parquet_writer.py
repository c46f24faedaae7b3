"""Write Parquet in bounded memory, with encodings that cost little."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

ROW_GROUP_BYTES = 16 << 20
SAMPLE_ROWS = 1024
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
    for table in tables:
        if len(table):
            held.append(table)
            size += table.nbytes + 1024 * table.num_columns
        if size >= ROW_GROUP_BYTES:
            yield pa.Table.from_batches(held, schema)
            held, size, first = [], 0, False
    if held or first:
        yield pa.Table.from_batches(held, schema)


def _options(sample: pa.Table) -> dict[str, Any]:
    return {"use_dictionary": False, "data_page_version": "1.0"}


def _still_valid(metadata: dict[bytes, bytes]) -> dict[bytes, bytes]:
    kept = {key: value for key, value in metadata.items() if key not in _STALE_METADATA}
    if b"pandas" in kept:
        described = json.loads(kept[b"pandas"])
        levels = described.get("column_indexes", [])
        if len(levels) > 1 or any(level["pandas_type"] not in _TEXT_LABELS for level in levels):
            described["column_indexes"] = []  # pandas would read "qvalue" as a number or a tuple.
        kept[b"pandas"] = json.dumps(described).encode()
    return kept


_TEXT_LABELS = ("unicode", "object")
