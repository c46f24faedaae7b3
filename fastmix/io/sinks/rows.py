"""Pass 2 for one output file: read, annotate, encode and write."""

import re
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from ...base.errors import InputError
from ..batch import Batch, Part
from ..columns import chosen_text, from_numpy, take_rows, text_scalar
from ..overlap import overlapped
from ..paths.storage import Location
from ..source import Source
from .parquet import ParquetFormat
from .sweeps import Sweep
from .writer import Piece, Writer

_EXTENSION = re.compile(r"\.(parquet|(csv|tsv|txt)(\.gz)?)$", re.I)


class Format(Protocol):
    def check(self, column: pa.Array, field: pa.Field) -> None:
        """Refuse a column, given some of its rows, if the format cannot hold it."""

    def encode(self, table: pa.RecordBatch) -> Any:
        """Do the share of the work that any thread can do."""

    def write(self, stream: pa.NativeFile, encoded: Iterable[Any]) -> None:
        """Write a whole file."""


def extension_of(output: Location, default: str | None = None) -> str:
    if match := _EXTENSION.search(output.basename):
        return match[0].lower()
    if default is None:
        raise InputError(
            f"cannot tell the format of {output.name}: end it with .parquet, .csv, .tsv or .txt "
            "(text may add .gz), or with / for a folder of parts"
        )
    return default


def format_for(
    extension: str, schema: pa.Schema, source: Source | None = None, added: Iterable[str] = ()
) -> Format:
    if extension == ".parquet":
        return ParquetFormat.of(schema, added)
    from .text import TextFormat

    if source is None or not source.is_text:
        return TextFormat.of(extension, schema, (), typed=True)
    # A workbook's "=A1" is text there, as a folder's name is. Only a text file's was live already.
    from_sheet = any(part.sheet is not None for part in source.parts)
    verbatim = () if from_sheet else set(source.names) - {*source.parts[0].folders, *added}
    return TextFormat.of(extension, schema, verbatim, typed=False)


@dataclass(frozen=True)
class RowWriter(Writer):
    """Decodes the rows and encodes them again, from any source to any format."""

    format: Format

    @cached_property
    def _schema(self) -> pa.Schema:
        return with_added(self.passed, self.added)

    def _pieces(
        self, parts: Sequence[Part], file: Location, threads: int
    ) -> Generator[Piece, None, None]:
        for is_divided, run in groupby(parts, self.sweep.divides):
            if not is_divided:
                yield from self._encoded(run, threads)
                continue
            for part in run:
                with self.sweep.put_aside(part, file.local_folder, threads) as find:
                    writer = replace(self, sweep=Sweep(find, self.added, ()))
                    yield from writer._encoded([part], threads)

    def _encoded(self, parts: Iterable[Part], threads: int) -> Generator[Piece, None, None]:
        batches = (batch for part in parts for batch in self._batches(part, threads))
        if isinstance(self.format, ParquetFormat):  # One thread encodes it, and few keep that busy.
            return overlapped(self._encode, batches, min(threads, 3), spare=2)
        return overlapped(self._encode, batches, threads)

    def _batches(self, part: Part, threads: int) -> Iterable[Batch]:
        return part.batches([*self.passed.names, *self.sweep.needs], threads)

    def _store(self, stream: pa.NativeFile, pieces: Iterable[Any]) -> None:
        self.format.write(stream, pieces)

    def _encode(self, batch: Batch) -> tuple[int, Any]:
        values, keep = self.sweep.annotate(batch)
        columns = [typed(batch, field) for field in self.passed]
        columns += map(from_numpy, values, self.added.values())
        if keep is not None:
            chosen = np.flatnonzero(keep)
            columns = [take_rows(column, chosen) for column in columns]
        table = pa.RecordBatch.from_arrays(columns, schema=self._schema)
        return len(table), self.format.encode(table)


def with_added(schema: pa.Schema, added: Mapping[str, pa.DataType]) -> pa.Schema:
    return pa.schema([*schema, *added.items()], schema.metadata)


def typed(batch: Batch, field: pa.Field) -> pa.Array:
    """A column of one file, in the type that it has in the output."""
    column = batch.table.column(field.name)
    if column.type == field.type:
        return column
    if pa.types.is_null(column.type):
        return pa.nulls(len(column), field.type)
    if batch.decimal is None:
        return column.cast(field.type)
    if pa.types.is_floating(field.type):
        return from_numpy(batch.numbers(field.name))
    if (plain := batch.plain_numbers(field.name)) and not len(plain.others):
        return from_numpy(plain.numbers.astype(np.int64))
    missing = from_numpy(np.isnan(batch.numbers(field.name)))  # In whatever spelling.
    return chosen_text(missing, text_scalar(None), column).cast(field.type)
