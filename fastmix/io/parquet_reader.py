"""Stream Parquet files."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from ..workers import report
from .batch import BATCH_BYTES, Part, batch_rows
from .storage import InputFile

PART_ROWS = 1_000_000
MAX_PARTS = 256  # Of one file, since each part reads the whole footer.
FIRST_BATCH_ROWS = 1 << 14


def is_parquet(head: bytes) -> bool:
    """Whether the magic bytes go on as no header would: PAR1 is also a gene."""
    return re.match(rb"PAR1[^\s -~]", head) is not None


@dataclass(frozen=True, kw_only=True)
class ParquetPart(Part):
    file: InputFile
    row_groups: range
    width: int

    def _read(self, columns: list[str] | None, threads: int) -> Iterator[pa.RecordBatch]:
        with self.file.open() as stream:
            width = self.width if columns is None else max(len(columns), 1)
            # Without these two settings, a whole row group is held at once.
            file = pq.ParquetFile(
                stream,
                pre_buffer=False,
                buffer_size=min(max(2 * BATCH_BYTES // width, 1 << 12), 1 << 20),
                page_checksum_verification=True,
            )
            first = file.metadata.row_group(self.row_groups[0])
            stored = first.total_byte_size * width // self.width
            guess = batch_rows(first.num_rows, max(stored, 8 * width * first.num_rows))
            rows = 0
            for table in file.iter_batches(
                min(guess, FIRST_BATCH_ROWS), self.row_groups, columns, use_threads=False
            ):
                # The footer does not tell how large repeated strings are once decoded.
                file.reader.set_batch_size(batch_rows(len(table), table.get_total_buffer_size()))
                rows += len(table)
                report(len(table))
                yield table
            if rows != self.size:
                raise InputError(f"{self.path} is corrupt: it has fewer rows than its footer says")


def split_parquet(file: InputFile, stream: pa.NativeFile) -> tuple[pa.Schema, list[Part]]:
    """Cut a file into runs of row groups. The cuts depend on nothing but the file."""
    parquet = pq.ParquetFile(stream)
    metadata, schema = parquet.metadata, parquet.schema_arrow
    try:
        json.loads((schema.metadata or {}).get(b"pandas", b"{}"))
    except ValueError:
        raise InputError(f"{file.name} is corrupt: its pandas metadata cannot be read") from None
    enough = max(PART_ROWS, metadata.num_rows // MAX_PARTS)
    part = partial(ParquetPart, path=file.name, file=file, width=metadata.num_columns)
    parts: list[Part] = []
    first = start = rows = 0
    for index in range(metadata.num_row_groups):
        rows += metadata.row_group(index).num_rows
        if rows >= enough or (rows and index == metadata.num_row_groups - 1):
            parts.append(part(size=rows, start=start, row_groups=range(first, index + 1)))
            first, start, rows = index + 1, start + rows, 0
    return schema, parts
