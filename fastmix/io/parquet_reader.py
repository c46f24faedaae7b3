"""Stream Parquet files."""

from collections.abc import Iterator
from dataclasses import dataclass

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
    return head.startswith(b"PAR1") and head[4:5] < b"\x20" and not head[4:5].isspace()


@dataclass(frozen=True, kw_only=True)
class ParquetPart(Part):
    file: InputFile
    row_groups: range

    def _read(self, columns: list[str] | None) -> Iterator[pa.RecordBatch]:
        with self.file.open() as stream:
            metadata = pq.read_metadata(stream)
            width = max(metadata.num_columns if columns is None else len(columns), 1)
            # Without these two settings, a whole row group is held at once.
            file = pq.ParquetFile(
                stream,
                metadata=metadata,
                pre_buffer=False,
                buffer_size=min(max(2 * BATCH_BYTES // width, 1 << 12), 1 << 20),
                page_checksum_verification=True,
            )
            first = metadata.row_group(self.row_groups[0])
            stored = first.total_byte_size * width // metadata.num_columns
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
    metadata = parquet.metadata
    enough = max(PART_ROWS, metadata.num_rows // MAX_PARTS)
    parts: list[Part] = []
    first = start = rows = 0
    for index in range(metadata.num_row_groups):
        rows += metadata.row_group(index).num_rows
        if rows >= enough or (rows and index == metadata.num_row_groups - 1):
            groups = range(first, index + 1)
            parts.append(
                ParquetPart(path=file.name, size=rows, start=start, file=file, row_groups=groups)
            )
            first, start, rows = index + 1, start + rows, 0
    return parquet.schema_arrow, parts
