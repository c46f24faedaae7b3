"""Sinks that write a file, or a folder of parts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from typing import Any

import pyarrow as pa

from ...base.workers import Workers
from ..batch import Part
from ..columns import is_number, is_text
from ..extensions import is_coded
from ..pandas_index import with_range_again
from ..paths.atomic import check_writable, drafts_for, publish, unique_name
from ..paths.storage import Location, PathLike, failing_as
from ..source import Source
from ..text.types import NO_SURVEY, Survey
from .folder import check_folder, folder_columns, write_folder
from .frame import FrameSink
from .rows import RowWriter, extension_of, format_for, typed, with_added
from .sink import Annotation, Sink
from .standard_output import destination

RUN_KEY = b"fastmix"  # In a Parquet file's metadata.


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

    @property
    def survey(self) -> Survey:
        needs_types = self.source.is_text and self.extension == ".parquet"
        return Survey.of(self.source) if needs_types else NO_SURVEY

    def check(self, added: Mapping[str, pa.DataType]) -> None:
        self._check_place(added)
        source = self.source
        form = format_for(self.extension, source.schema)
        if doubtful := [field for field in source.schema if not _is_plain(field)]:
            with closing(source.parts[0].batches([field.name for field in doubtful])) as batches:
                for batch, field in product(islice(batches, 1), doubtful):
                    form.check(typed(batch, field), field)

    def _check_place(self, added: Mapping[str, pa.DataType]) -> None:
        if self.source.listing is not None:
            self.source.listing.check_apart_from(self.location)
        with failing_as("write", self.location.name):
            self._check_writable()
        super().check(added)

    def _check_writable(self) -> None:
        check_writable(self.location)

    def write(self, annotation: Annotation, workers: Workers, survey: Survey | None = None) -> Any:
        """Return the number of rows written."""
        source, added = self.source, annotation.added
        self._check_place(added)
        if survey is None and (survey := self.survey).fits:
            survey = survey.completed(source, workers)
        passed = self._passed(survey.schema(source) if survey.fits else source.schema, annotation)
        if annotation.run:
            record = {RUN_KEY: json.dumps(annotation.run).encode()}
            passed = passed.with_metadata((passed.metadata or {}) | record)
        pa.default_memory_pool().release_unused()  # What the threads of pass 1 left behind.
        form = format_for(self.extension, with_added(passed, added), source)
        writer = RowWriter(self.location.name, passed, dict(added), annotation.annotate, form)
        return self._publish(writer, workers, annotation.identity)

    def _passed(self, schema: pa.Schema, annotation: Annotation) -> pa.Schema:
        ids, is_whole = (
            self.source.parts[0].ids,
            annotation.every_row and len(self.source.files) < 2,
        )
        if ids and is_whole and self.extension == ".parquet":
            return with_range_again(schema, *ids)
        return schema

    def _publish(self, writer: RowWriter, workers: Workers, identity: str) -> int:
        with drafts_for(self.location) as drafts:
            threads = workers.threads if workers.client is None else 1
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

    def _passed(self, schema: pa.Schema, annotation: Annotation) -> pa.Schema:
        in_paths = folder_columns(self.source)
        return pa.schema([field for field in schema if field.name not in in_paths], schema.metadata)

    def _publish(self, writer: RowWriter, workers: Workers, identity: str) -> int:
        return write_folder(self.source, self.location, self.extension, writer, workers, identity)


def _is_plain(field: pa.Field) -> bool:
    """Whether every format holds the column, whatever its values."""
    kind = field.type
    return not is_coded(field) and (is_number(kind) or is_text(kind) or kind == pa.bool_())


def _write_draft(
    writer: RowWriter, drafts: Location, threads: int, parts: Sequence[Part]
) -> tuple[Location, int]:
    draft = drafts / unique_name()  # A task that is retried may still be running elsewhere.
    return draft, writer.write(parts, draft, threads)
