"""Stream Parquet files."""

import re
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ...base.errors import InputError
from ...base.workers import report
from ..batch import BATCH_BYTES, TALL_ROWS, Batch, Part, batch_rows
from ..columns import growing_bytes, to_numpy
from ..paths.storage import InputFile
from .sizes import is_joined, is_stored_as_codes, largest_row, varying
from .stored_types import INT96, marked_schema, marks

PART_ROWS = 1_000_000
MAX_PARTS = 256  # Of one file, since each part reads the whole footer.
FIRST_BATCH_ROWS = 1 << 14
WORST_BATCH_BYTES = 32 << 20  # If every row of a batch were as large as a row can be.
_CODABLE = (pa.string(), pa.large_string())


def is_parquet(head: bytes) -> bool:
    """Whether the magic bytes go on as no header would: PAR1 is also a gene."""
    return re.match(rb"PAR1[^\s -~]", head) is not None


def _open(stream: pa.NativeFile, unit: str, width: int = 1, **options: Any) -> pq.ParquetFile:
    # Without the first two settings, a whole row group is held at once.
    return pq.ParquetFile(
        stream,
        pre_buffer=False,
        buffer_size=min(max(2 * BATCH_BYTES // max(width, 1), 1 << 12), 1 << 20),
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=unit,
        **options,
    )


class _Opened(NamedTuple):
    stream: pa.NativeFile
    file: pq.ParquetFile
    leaves: dict[str, list[int]]  # Of each column.


@dataclass(frozen=True, kw_only=True)
class ParquetPart(Part):
    file: InputFile
    row_groups: range
    width: int
    int96: tuple[str, ...] = ()  # The columns with Spark's and Impala's timestamps.
    unit: str = "us"  # Theirs. No one unit holds both the year 9999 and nanoseconds.
    spans_groups: bool = True  # pyarrow cannot join row groups that have categories inside lists.
    opened: _Opened | None = None  # By `sweeps`, since a wide file's footer is slow to read.

    @property
    def is_tall(self) -> bool:
        return self.size >= TALL_ROWS * len(self.row_groups)

    def count_rows(self) -> int:
        return self.size

    def sweeps(
        self, needs: Sequence[Sequence[str]], threads: int = 1
    ) -> Generator[tuple[int, Batch], None, None]:
        with self._opening(len(needs[0]), {name for names in needs for name in names}) as opened:
            part, start = replace(self, opened=opened), self.start
            if len(needs) == 1:
                yield from Part.sweeps(part, needs)
                return
            for group in self.row_groups:
                if rows := opened.file.metadata.row_group(group).num_rows:
                    own = replace(part, row_groups=range(group, group + 1), start=start, size=rows)
                    yield from Part.sweeps(own, needs)
                    start += rows

    @contextmanager
    def _opening(self, width: int, as_codes: Iterable[str] = ()) -> Iterator[_Opened]:
        if self.opened is not None:
            yield self.opened
            return
        with self.file.open() as stream:
            file, leaves = _open(stream, self.unit, width), defaultdict(list)
            for leaf, path in enumerate(file.reader.column_paths):
                leaves[path[0]].append(leaf)
            kinds = {field.name: field.type for field in file.schema_arrow}
            text = [leaves[name][0] for name in as_codes if kinds.get(name) in _CODABLE]
            if coded := [leaf for leaf in text if is_stored_as_codes(file, self.row_groups, leaf)]:
                file = _open(
                    stream, self.unit, width, metadata=file.metadata, read_dictionary=coded
                )
            yield _Opened(stream, file, leaves)

    def _read(self, columns: list[str] | None, threads: int) -> Iterator[pa.RecordBatch]:
        width = self.width if columns is None else max(len(columns), 1)
        with self._opening(width) as (stream, file, leaves_of):
            wanted = set(leaves_of if columns is None else columns)
            leaves = [leaf for name in wanted for leaf in leaves_of[name]]
            largest = largest_row(file, stream, self.row_groups, leaves)
            most = max(WORST_BATCH_BYTES // largest, 1)
            first = file.metadata.row_group(self.row_groups[0])
            stored = first.total_byte_size * width // self.width
            guess = batch_rows(first.num_rows, max(stored, 8 * width * first.num_rows))
            is_known = not varying(file, leaves)
            size, rows = min(guess, guess if is_known else FIRST_BATCH_ROWS, most), 0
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
                    report(len(table) * self.share)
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
