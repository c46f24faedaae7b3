"""Stream Parquet files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from ...base.errors import InputError
from ...base.workers import report
from ..batch import BATCH_BYTES, Part, batch_rows
from ..columns import growing_bytes, to_numpy
from ..paths.storage import InputFile
from .sizes import is_joined, largest_row
from .stored_types import INT96, marked_schema, marks

PART_ROWS = 1_000_000
MAX_PARTS = 256  # Of one file, since each part reads the whole footer.
FIRST_BATCH_ROWS = 1 << 14
WORST_BATCH_BYTES = 32 << 20  # If every row of a batch were as large as a row can be.


def is_parquet(head: bytes) -> bool:
    """Whether the magic bytes go on as no header would: PAR1 is also a gene."""
    return re.match(rb"PAR1[^\s -~]", head) is not None


def _open(stream: pa.NativeFile, unit: str, width: int = 1) -> pq.ParquetFile:
    # Without the first two settings, a whole row group is held at once.
    return pq.ParquetFile(
        stream,
        pre_buffer=False,
        buffer_size=min(max(2 * BATCH_BYTES // width, 1 << 12), 1 << 20),
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=unit,
    )


@dataclass(frozen=True, kw_only=True)
class ParquetPart(Part):
    file: InputFile
    row_groups: range
    width: int
    int96: tuple[str, ...] = ()  # The columns with Spark's and Impala's timestamps.
    unit: str = "us"  # Theirs. No one unit holds both the year 9999 and nanoseconds.
    spans_groups: bool = True  # pyarrow cannot join row groups that have categories inside lists.

    def count_rows(self) -> int:
        return self.size

    def _read(self, columns: list[str] | None, threads: int) -> Iterator[pa.RecordBatch]:
        with self.file.open() as stream:
            width = self.width if columns is None else max(len(columns), 1)
            file = _open(stream, self.unit, width)
            wanted = set(file.schema_arrow.names if columns is None else columns)
            leaves = [i for i, path in enumerate(file.reader.column_paths) if path[0] in wanted]
            most = max(WORST_BATCH_BYTES // largest_row(file, stream, self.row_groups, leaves), 1)
            first = file.metadata.row_group(self.row_groups[0])
            stored = first.total_byte_size * width // self.width
            guess = batch_rows(first.num_rows, max(stored, 8 * width * first.num_rows))
            size, rows = min(guess, FIRST_BATCH_ROWS, most), 0
            int96 = [name for name in self.int96 if name in wanted]
            for run in [self.row_groups] if self.spans_groups else zip(self.row_groups):
                tables = file.iter_batches(size, run, columns, use_threads=False)
                if int96:  # Read in the other unit too, in batches of the same size.
                    twin = _open(stream, "ns" if self.unit == "us" else "us", width)
                    tables = map(self._exact, tables, twin.iter_batches(size, run, int96, False))
                for table in tables:
                    if not int96:
                        size = min(batch_rows(len(table), growing_bytes(table)), most)
                        file.reader.set_batch_size(size)
                    rows += len(table)
                    report(len(table))
                    yield table
            if rows != self.size:
                raise InputError(f"{self.path} is corrupt: it has fewer rows than its footer says")

    def _exact(self, table: pa.RecordBatch, twin: pa.RecordBatch) -> pa.RecordBatch:
        for name in twin.schema.names:
            if not _fits(self.unit, table.column(name), twin.column(name)):
                raise InputError(
                    f"column {name!r} of {self.path} has INT96 timestamps that fit neither "
                    "microseconds nor nanoseconds; store it as a TIMESTAMP"
                )
        return table


def _timestamps(column: pa.Array) -> Iterator[pa.Array]:
    if pa.types.is_timestamp(column.type):
        yield column
    elif pa.types.is_struct(column.type):
        for child in column.flatten():
            yield from _timestamps(child)
    elif hasattr(column, "values"):
        yield from _timestamps(column.values)


def _fits(unit: str, column: pa.Array, in_other_unit: pa.Array) -> bool:
    """Whether `unit` lost nothing: microseconds drop digits, and nanoseconds wrap around."""
    for pair in zip(_timestamps(column), _timestamps(in_other_unit), strict=True):
        if pair[0].type == pair[1].type:  # An ordinary timestamp beside it in a struct.
            continue
        ours, theirs = (to_numpy(values.view(pa.int64()), 0) for values in pair)
        if not (ours * 1000 == theirs if unit == "us" else abs(ours // 1000 - theirs) <= 1).all():
            return False
    return True


def _has_inner_categories(kind: pa.DataType) -> bool:
    inner = [kind.field(index).type for index in range(kind.num_fields)]
    return any(pa.types.is_dictionary(child) or _has_inner_categories(child) for child in inner)


def split_parquet(file: InputFile, stream: pa.NativeFile) -> tuple[pa.Schema, list[Part]]:
    """Cut a file into runs of row groups. The cuts depend on nothing but the file."""
    parquet, unit = _open(stream, "us"), "us"
    metadata, schema = parquet.metadata, marked_schema(parquet)
    if is_joined(metadata, stream):
        raise InputError(
            f"{file.name} is several Parquet files joined end to end; give them as separate inputs"
        )
    if int96 := [field.name for field in schema if INT96 in marks(field)]:
        finer = _open(stream, "ns")
        heads = [f.iter_batches(FIRST_BATCH_ROWS, None, int96, False) for f in (parquet, finer)]
        if not all(map(partial(_fits, "us"), next(heads[0], ()), next(heads[1], ()))):
            schema, unit = marked_schema(finer), "ns"
    enough = max(PART_ROWS, metadata.num_rows // MAX_PARTS)
    part = partial(
        ParquetPart,
        path=file.name,
        file=file,
        width=max(metadata.num_columns, 1),
        int96=tuple(int96),
        unit=unit,
        spans_groups=not any(map(_has_inner_categories, schema.types)),
    )
    parts: list[Part] = []
    first = start = rows = 0
    for index in range(metadata.num_row_groups):
        rows += metadata.row_group(index).num_rows
        if rows >= enough or (rows and index == metadata.num_row_groups - 1):
            parts.append(part(size=rows, start=start, row_groups=range(first, index + 1)))
            first, start, rows = index + 1, start + rows, 0
    if start != metadata.num_rows:
        raise InputError(f"{file.name} is corrupt: its footer gives two different numbers of rows")
    return schema, parts
