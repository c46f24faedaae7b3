"""Sinks that write a file, or a folder of parts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, product
from typing import Any, cast

import pyarrow as pa

from ...base.workers import Workers
from ..batch import Part
from ..columns import is_number, is_text
from ..extensions import is_coded
from ..pandas_index import with_range_again
from ..parquet.reader import ParquetPart
from ..parquet.stored_types import marks
from ..paths.atomic import check_writable, drafts_for, publish, unique_name
from ..paths.storage import Location, PathLike, failing_as
from ..source import Source
from ..text.types import NO_SURVEY, Survey
from .folder import check_folder, folder_columns, write_folder
from .frame import FrameSink
from .rows import RowWriter, extension_of, format_for, typed, with_added
from .sink import Annotation, Select, Sink
from .splice import Footers, SplicingWriter, can_splice, read_footers
from .standard_output import destination
from .writer import Writer

RUN_KEY = b"fastmix"  # In a Parquet file's metadata.
# Many row groups with fewer rows than this are quicker to join than to copy, and then smaller.
SMALL_GROUP, FEW_GROUPS = 10_000, 20


@contextmanager
def open_sink(source: Source, output: PathLike | None, frame: Any = None) -> Iterator[Sink]:
    """The sink for a path, or without one for the `frame` that the source was made from."""
    if output is None:
        yield FrameSink(source, frame)
        return
    with destination(output, source) as path:
        location = Location.of(path)
        yield (FolderSink if location.name.endswith("/") else FileSink)(source, location)


@dataclass(frozen=True, eq=False)
class FileSink(Sink):
    location: Location

    @property
    def extension(self) -> str:
        return extension_of(self.location)

    def survey(self, select: Select = None) -> Survey:
        if not (self.source.is_text and self.extension == ".parquet"):
            return NO_SURVEY
        return Survey.of(self.source, self.selected(select)).begun(self.source)

    def check(
        self, added: Mapping[str, pa.DataType], select: Select = None, every_row: bool = True
    ) -> None:
        self._check_place(added, select)
        source = self.source
        passed = self._passed(source.schema, select, every_row)
        doubtful = [field for field in passed if not _is_plain(field)]
        if (doubtful or any(map(marks, passed))) and self._splices(passed, added, every_row):
            return
        form = format_for(self.extension, passed)
        if doubtful:
            with closing(source.parts[0].batches([field.name for field in doubtful])) as batches:
                for batch, field in product(islice(batches, 1), doubtful):
                    form.check(typed(batch, field), field)

    def _check_place(self, added: Mapping[str, pa.DataType], select: Select) -> None:
        if self.source.listing is not None:
            self.source.listing.check_apart_from(self.location)
        with failing_as("write", self.location.name):
            self._check_writable()
        super().check(added, select)

    def _check_writable(self) -> None:
        check_writable(self.location)

    def write(self, annotation: Annotation, workers: Workers, survey: Survey | None = None) -> Any:
        """Return the number of rows written."""
        source, select = self.source, annotation.select
        self._check_place(annotation.added, select)
        if survey is None and (survey := self.survey(select)).fits:
            survey = survey.completed(source, workers)
        schema = survey.schema(source) if survey.fits else source.schema
        passed = self._passed(schema, select, annotation.every_row)
        if annotation.run:
            record = {RUN_KEY: json.dumps(annotation.run).encode()}
            passed = passed.with_metadata((passed.metadata or {}) | record)
        pa.default_memory_pool().release_unused()  # What the threads of pass 1 left behind.
        return self._publish(self._writer(passed, annotation), workers, annotation.identity)

    def _writer(self, passed: pa.Schema, annotation: Annotation) -> Writer:
        added = dict(annotation.added)
        job = self.location.name, passed, annotation.sweep
        if self._splices(passed, added, annotation.every_row):
            return SplicingWriter(*job, self._footers)
        form = format_for(self.extension, with_added(passed, added), self.source, added)
        if self.extension != ".parquet" and passed.names and added:
            from .endings import KINDS
            from .lines import LineWriter

            if all(kind in KINDS for kind in added.values()):
                return LineWriter(*job, cast(Any, form))
        return RowWriter(*job, form)

    def _splices(
        self, passed: pa.Schema, added: Mapping[str, pa.DataType], every_row: bool
    ) -> bool:
        """Whether to copy the stored columns as they are."""
        parts = [part for part in self.source.parts if isinstance(part, ParquetPart)]
        if not (parts and every_row and self.extension == ".parquet"):
            return False
        groups = sum(len(part.row_groups) for part in parts)
        is_scattered = groups > max(FEW_GROUPS, sum(part.size for part in parts) / SMALL_GROUP)
        if is_scattered and all(_is_plain(field) and not marks(field) for field in passed):
            return False
        return bool(self._footers) and can_splice(self._footers, passed.names, added)

    @cached_property
    def _footers(self) -> Footers:
        return read_footers(cast(Sequence[ParquetPart], self.source.parts))

    def _selected(self, schema: pa.Schema, select: Select) -> pa.Schema:
        return pa.schema(map(schema.field, self.selected(select)), schema.metadata)

    def _passed(self, schema: pa.Schema, select: Select, every_row: bool) -> pa.Schema:
        schema, ids = self._selected(schema, select), self.source.parts[0].ids
        if ids and every_row and len(self.source.files) < 2 and self.extension == ".parquet":
            return with_range_again(schema, *ids)
        return schema

    def _publish(self, writer: Writer, workers: Workers, identity: str) -> int:
        with drafts_for(self.location) as drafts:
            # Short texts take their time in Python, where threads would only wait for each other.
            is_short = self.source.is_text and not any(part.is_long for part in self.source.parts)
            threads = 1 if is_short or workers.client is not None else workers.threads
            task = partial(_write_draft, writer, drafts, threads)
            size = sum(part.size for part in self.source.parts)
            [(draft, rows)] = workers.map(task, [self.source.parts], "writing", [size])
            publish(draft, self.location)
        return rows


class FolderSink(FileSink):
    @property
    def extension(self) -> str:
        return extension_of(self.location, ".parquet")

    def _check_writable(self) -> None:
        check_folder(self.location)

    def _passed(self, schema: pa.Schema, select: Select, every_row: bool) -> pa.Schema:
        schema, in_paths = self._selected(schema, select), folder_columns(self.source)
        return pa.schema([field for field in schema if field.name not in in_paths], schema.metadata)

    def _publish(self, writer: Writer, workers: Workers, identity: str) -> int:
        return write_folder(self.source, self.location, self.extension, writer, workers, identity)


def _is_plain(field: pa.Field) -> bool:
    """Whether every format holds the column, whatever its values."""
    kind = field.type
    return not is_coded(field) and (is_number(kind) or is_text(kind) or kind == pa.bool_())


def _write_draft(
    writer: Writer, drafts: Location, threads: int, parts: Sequence[Part]
) -> tuple[Location, int]:
    draft = drafts / unique_name()  # A task that is retried may still be running elsewhere.
    return draft, writer.write(parts, draft, threads)
