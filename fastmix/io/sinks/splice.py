"""Parquet to Parquet without decoding: stored column chunks are copied, and new ones put beside."""

import base64
import tempfile
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import IO, Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ...base.workers import Workers
from ..batch import Part
from ..parquet import chunks
from ..parquet.chunks import Bytes, StoredFile
from ..parquet.fields import Chunk, Column, Element, File, Group, Note
from ..parquet.footer import ARROW_SCHEMA, MAGIC, Footer, StoredColumn, chunk_start
from ..parquet.pages import STORED, NewChunk
from ..parquet.reader import ParquetPart
from ..parquet.stored_types import marked
from ..parquet.thrift import BINARY, I32, I64, LIST, STRUCT, Items, Struct, encoded, read_struct
from ..paths.storage import Location, failing_as
from ..source import REMOTE_REQUESTS
from .parquet import still_valid
from .writer import Piece, Writer

HELD_BYTES = 32 << 20  # Of a row group's new pages. More wait in a temporary file.
PAGE_ROWS = 1 << 12  # Each page has a cost, and the batches of a wide table are short.
ALL_CODES = 1 << 21  # In the dictionaries of all the new columns together.

Footers = Mapping[Location, Footer]
Scores = Sequence[NDArray[Any]]


def read_footers(parts: Sequence[ParquetPart]) -> Footers:
    """Those of all the parts' files, or none if any is not understood."""
    files = list(dict.fromkeys(part.file for part in parts))
    workers = Workers(REMOTE_REQUESTS if files[0].location.store else 1)
    footers: dict[Location, Footer] = {}
    with closing(workers.map(Footer.of, files)) as found:
        for file, footer in zip(files, found, strict=True):
            if footer is None:
                return {}
            footers[file.location] = footer.sharing(footers.get(files[0].location, footer))
    return footers


def can_splice(footers: Footers, names: Sequence[str], added: Mapping[str, pa.DataType]) -> bool:
    """Whether one footer can describe these columns of all the files.

    Readers make up for a writer's known faults by its name, so that too must be the same.
    """
    first, *others = footers.values()
    if not (set(names) <= first.columns.keys() and all(kind in STORED for kind in added.values())):
        return False

    def storage(footer: Footer) -> object:
        columns = [footer.columns.get(name) for name in names]
        return footer.writer, footer.arrow_schema is None, columns

    return all(storage(other) == storage(first) for other in others)


@dataclass(frozen=True)
class SplicingWriter(Writer):
    """Keeps every row, and the input's row groups."""

    footers: Footers

    def _pieces(
        self, parts: Sequence[Part], file: Location, threads: int
    ) -> Generator[Piece, None, None]:
        stored = cast(Sequence[ParquetPart], parts)
        own = {part.file.location: self.footers[part.file.location] for part in stored}
        has_places = all(group.has_places for footer in own.values() for group in footer.groups)
        draft = _Draft(has_places)
        scored, folder = self.sweep.results(parts, threads), file.local_folder
        yield 0, MAGIC
        with closing(scored), tempfile.SpooledTemporaryFile(HELD_BYTES, dir=folder) as store:
            runs = _Runs((len(rows), scores) for _, rows, (scores, _) in scored)
            for part in stored:
                footer = own[part.file.location]
                leaves = [leaf for name in self.passed.names for leaf in footer.leaves[name]]
                with part.file.open() as stream:
                    old = StoredFile(stream)
                    for start, size, rows, _ in map(footer.groups.__getitem__, part.row_groups):
                        if not rows:
                            continue
                        group, _ = read_struct(old.read(start, size))
                        yield from ((0, piece) for piece in draft.copy(old, group, leaves))
                        with failing_as("write", self.output):
                            for sweep in self.sweep.over(part):
                                new = _new_chunks(sweep.added, runs.take(rows), rows, store)
                                yield from ((0, piece) for piece in draft.add(new))
                        yield from ((0, piece) for piece in draft.end_group(old, group))
                        yield rows, b""
            next(scored, None)  # The reader's last checks come after its last rows.
        yield from ((0, piece) for piece in draft.end(self._description()))

    def _description(self) -> Struct:
        """The footer, but for its row groups. Every part of a folder has the same."""
        first = next(iter(self.footers.values()))
        copied = [first.columns[name] for name in self.passed.names]
        columns = copied + _stored_columns(self.added)
        root, _ = read_struct(first.root)
        root[Element.CHILDREN] = len(columns)
        elements = [root, *(element for column in columns for element in column.elements)]
        notes = Items(STRUCT)
        for key, value in self._notes.items():
            notes.append(note := Struct((Note.KEY, BINARY, key)))
            if value is not None:
                note.put(Note.VALUE, BINARY, value)
        file = Struct(
            (File.VERSION, I32, first.version),
            (File.SCHEMA, LIST, Items(STRUCT, elements)),
            (File.NOTES, LIST, notes),
        )
        if first.writer is not None:
            file.put(File.WRITER, BINARY, first.writer)
        if all(column.orders for column in columns):
            orders = (order for column in columns for order in column.orders or ())
            file.put(File.ORDERS, LIST, Items(STRUCT, orders))
        return file

    @cached_property
    def _notes(self) -> dict[bytes, bytes | None]:
        first, *others = self.footers.values()
        shared = {
            key: value
            for key, value in first.notes.items()
            if all(other.notes.get(key) == value for other in others)
        }
        notes = still_valid(shared | (self.passed.metadata or {}), self.passed.names)
        if first.arrow_schema is None:
            return notes
        fields = [*map(self._arrow_field, self.passed), *self.added.items()]
        schema = pa.schema(fields, {key: value or b"" for key, value in notes.items()})
        return notes | {ARROW_SCHEMA: base64.b64encode(schema.serialize())}

    def _arrow_field(self, field: pa.Field) -> pa.Field:
        """As the writer stored it, unless the files differ, or could in their categories."""
        schemas = (cast(pa.Schema, footer.arrow_schema) for footer in self.footers.values())
        first, *others = (schema.field(field.name) for schema in schemas)
        differ = not all(first.equals(other, check_metadata=True) for other in others)
        return (
            marked(field, []) if differ or (others and "dictionary" in str(field.type)) else first
        )


def _stored_columns(added: Mapping[str, pa.DataType]) -> list[StoredColumn]:
    """How pyarrow describes such columns."""
    sink = pa.BufferOutputStream()
    pq.write_metadata(pa.schema(added.items()), sink)
    file, _ = read_struct(sink.getvalue().to_pybytes(), len(MAGIC))
    by_type = encoded(Struct((1, STRUCT, Struct())))
    return [StoredColumn([encoded(element)], [by_type]) for element in file[File.SCHEMA][1:]]


def _new_chunks(
    added: Mapping[str, pa.DataType], runs: Iterable[Scores], rows: int, store: IO[bytes]
) -> list[NewChunk]:
    store.seek(0)
    width = max(len(added), 1)
    new = [NewChunk(*each, min(rows, ALL_CODES // width), store) for each in added.items()]
    for scores in _pages(runs, min(PAGE_ROWS, HELD_BYTES // (8 * width))):
        for chunk, values in zip(new, scores, strict=True):
            chunk.add(values)
    return new


def _pages(runs: Iterable[Scores], rows: int) -> Iterator[Iterable[NDArray[Any]]]:
    """Join runs of scores until they have so many rows."""
    held: list[Scores] = []
    for scores in chain(runs, [()]):
        held += [scores] if scores else []
        if held and (not scores or sum(len(each[0]) for each in held) >= rows):
            yield held[0] if len(held) == 1 else map(np.concatenate, zip(*held, strict=True))
            held = []


class _Runs:
    """Cuts batches of scores at the ends of row groups."""

    def __init__(self, batches: Iterator[tuple[int, Scores]]) -> None:
        self._batches, self._left = batches, 0
        self._scores: Scores = ()

    def take(self, rows: int) -> Iterator[Scores]:
        while rows:
            if not self._left:
                self._left, self._scores = next(self._batches)
            count = min(rows, self._left)
            yield [values[:count] for values in self._scores]
            self._scores = [values[count:] for values in self._scores]
            rows, self._left = rows - count, self._left - count


class _Draft:
    """Lays out a file. Each method yields the next bytes, and notes where they lie.

    Bloom filters follow their row group. Page indexes come last, where readers fetch them at once.
    """

    def __init__(self, has_places: bool) -> None:
        self._has_places = has_places  # Some readers need an offset index for all chunks or none.
        self._end = len(MAGIC)
        self._groups: list[Struct] = []
        self._chunks: list[Struct] = []  # Of the row group that is being written.
        self._indexes: dict[int, list[tuple[Struct, bytes]]] = {Chunk.BOUNDS: [], Chunk.PLACES: []}

    def _counted(self, pieces: Iterable[Bytes]) -> Iterator[Bytes]:
        for piece in pieces:
            self._end += len(piece)
            yield piece

    def _begin_chunk(self, column: Struct) -> Struct:
        chunk = Struct((Chunk.OFFSET, I64, 0), (Chunk.COLUMN, STRUCT, column))
        self._chunks.append(chunk)
        return chunk

    def copy(self, file: StoredFile, group: Struct, leaves: list[int]) -> Iterator[Bytes]:
        if leaves != list(range(len(group[Group.CHUNKS]))):
            group.pop(Group.SORTING, None)  # It names columns by their places.
        for old in map(group[Group.CHUNKS].__getitem__, leaves):
            column = old[Chunk.COLUMN]
            chunk, shift = self._begin_chunk(column), self._end - chunk_start(column)
            yield from self._counted(chunks.chunk_bytes(file, column))
            chunks.move(column, shift)
            if self._has_places:
                places = encoded(chunks.moved_places(file, old, shift))
                self._indexes[Chunk.PLACES].append((chunk, places))
                if Chunk.BOUNDS in old:
                    bounds = file.read(old[Chunk.BOUNDS], old[Chunk.BOUNDS_BYTES])
                    self._indexes[Chunk.BOUNDS].append((chunk, bounds))

    def add(self, new: list[NewChunk]) -> Iterator[Bytes]:
        for each in new:
            column, places, content = each.finish(self._end)
            chunk = self._begin_chunk(column)
            yield from self._counted(content)
            if self._has_places:
                self._indexes[Chunk.PLACES].append((chunk, encoded(places)))

    def end_group(self, file: StoredFile, group: Struct) -> Iterator[Bytes]:
        columns = [chunk[Chunk.COLUMN] for chunk in self._chunks]
        start = chunk_start(columns[0])
        group.put(Group.OFFSET, I64, start)
        group.put(Group.STORED_BYTES, I64, self._end - start)
        group[Group.BYTES] = sum(column[Column.BYTES] for column in columns)
        group[Group.CHUNKS] = Items(STRUCT, self._chunks)
        group.pop(Group.ORDINAL, None)
        for chunk, column in zip(self._chunks, columns, strict=True):
            if Column.BLOOM in column:
                bloom, size = column[Column.BLOOM], chunks.bloom_size(file, column)
                column[Column.BLOOM] = self._end
                column.put(Column.BLOOM_BYTES, I32, size)
                yield from self._counted(file.pieces(bloom, size))
            chunk[Chunk.COLUMN] = encoded(column)  # Far smaller, and it is held until the end.
        self._groups.append(group)
        self._chunks = []

    def end(self, file: Struct) -> Iterator[Bytes]:
        for field, indexes in self._indexes.items():
            for chunk, index in indexes:
                chunk.put(field, I64, self._end)
                chunk.put(field + 1, I32, len(index))
                yield from self._counted([index])
        file.put(File.ROWS, I64, sum(group[Group.ROWS] for group in self._groups))
        file.put(File.GROUPS, LIST, Items(STRUCT, self._groups))
        footer = encoded(file)
        yield footer + len(footer).to_bytes(4, "little") + MAGIC
