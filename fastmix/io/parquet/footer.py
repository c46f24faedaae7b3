"""A Parquet footer, read closely enough to move the file's column chunks to another."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from ..paths.storage import InputFile
from .fields import Chunk, Column, Element, File, Group, Note
from .thrift import MALFORMED, Struct, encoded, read_struct

MAGIC = b"PAR1"
ARROW_SCHEMA = b"ARROW:schema"
# These left a dictionary's header out of its chunk's size.
_MISCOUNTS = re.compile(rb"parquet-mr(?! version (1\.([3-9]|\d\d)|[2-9]))")


class StoredColumn(NamedTuple):
    """A column of the table, which has several leaves if it is nested."""

    elements: list[bytes]  # Of the schema.
    orders: list[bytes] | None  # How each leaf's statistics compare values.


class StoredGroup(NamedTuple):
    start: int  # Of its description, in the file.
    size: int
    rows: int
    has_places: bool  # Whether every chunk has an offset index.


@dataclass(frozen=True)
class Footer:
    version: int
    writer: bytes | None
    root: bytes
    columns: dict[str, StoredColumn]
    leaves: dict[str, range]
    notes: dict[bytes, bytes | None]
    arrow_schema: pa.Schema | None
    groups: list[StoredGroup]

    @classmethod
    def of(cls, file: InputFile) -> "Footer | None":
        """None unless all of it is understood: an unknown field could hold an offset."""
        with file.open() as stream:
            ending = stream.read_at(8, file.size - 8)
            size = int.from_bytes(ending[:4], "little")
            start = file.size - 8 - size
            if ending[4:] != MAGIC or start < len(MAGIC):
                return None
            content = stream.read_at(size, start)
        try:
            return cls._parsed(content, start)
        except (*MALFORMED, OSError, pa.ArrowException):
            return None

    def sharing(self, other: "Footer") -> "Footer":
        """The same, but without a second copy of what both have: there may be a million files."""
        ours, theirs = self.arrow_schema, other.arrow_schema
        names = ("columns", "leaves", "notes")
        same = {n: getattr(other, n) for n in names if getattr(self, n) == getattr(other, n)}
        if ours is not None and theirs is not None and ours.equals(theirs, check_metadata=True):
            same["arrow_schema"] = theirs
        return replace(self, **same)

    @classmethod
    def _parsed(cls, content: bytes, start: int) -> "Footer":
        widths = set()

        def read_group(data: bytes, at: int) -> tuple[StoredGroup, int]:
            """Only its place is kept, since all the groups together can be large."""
            group, end = read_struct(data, at)
            chunks, rows = group[Group.CHUNKS], group[Group.ROWS]
            _require(group.keys() <= Group.KNOWN)
            widths.add(len(chunks))
            for chunk in chunks if rows else []:
                _check_chunk(chunk, start)
            has_places = not rows or all(Chunk.PLACES in chunk for chunk in chunks)
            return StoredGroup(start + at, end - at, rows, has_places), end

        file, _ = read_struct(content, 0, {File.GROUPS: read_group})
        _require(file.keys() <= File.KNOWN and not _MISCOUNTS.match(file.get(File.WRITER, b"")))
        root, *below = file[File.SCHEMA]
        elements, orders = iter(below), file.get(File.ORDERS)
        columns, leaves, width = {}, {}, 0
        for _ in range(root[Element.CHILDREN]):
            tree = list(_tree(elements))
            name = tree[0][Element.NAME].decode()
            first, width = width, width + sum(not node.get(Element.CHILDREN) for node in tree)
            own = list(map(encoded, orders[first:width])) if orders else None
            columns[name] = StoredColumn(list(map(encoded, tree)), own)
            leaves[name] = range(first, width)
        _require(widths <= {width} and (not orders or len(orders) == width))
        _require(len(columns) == root[Element.CHILDREN] and next(elements, None) is None)
        notes = {note[Note.KEY]: note.get(Note.VALUE) for note in file.get(File.NOTES, [])}
        schema = None
        if stored := notes.pop(ARROW_SCHEMA, None):
            schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
            _require(schema.names == list(columns))
        described = file[File.VERSION], file.get(File.WRITER), encoded(root)
        return cls(*described, columns, leaves, notes, schema, list(file[File.GROUPS]))


def _require(is_understood: bool) -> None:
    if not is_understood:
        raise ValueError("the footer is not understood")


def _tree(elements: Iterator[Struct]) -> Iterator[Struct]:
    if (element := next(elements, None)) is None:
        raise ValueError("the schema is cut short")
    yield element
    for _ in range(element.get(Element.CHILDREN, 0)):
        yield from _tree(elements)


def chunk_start(column: Struct) -> int:
    """Some writers give 0 for a dictionary that is absent."""
    return int(column.get(Column.DICTIONARY) or column[Column.DATA])


def _check_chunk(chunk: Struct, end: int) -> None:
    column = chunk[Chunk.COLUMN]
    _require(chunk.keys() <= Chunk.KNOWN and column.keys() <= Column.KNOWN)
    start, size = chunk_start(column), column[Column.STORED_BYTES]
    _require(start <= column[Column.DATA] < start + size and column.get(Column.INDEX, 0) <= 0)
    spans = [(start, size)]
    spans += [(chunk[at], chunk[at + 1]) for at in (Chunk.PLACES, Chunk.BOUNDS) if at in chunk]
    if Column.BLOOM in column:
        spans.append((column[Column.BLOOM], column.get(Column.BLOOM_BYTES, 1)))
    _require(all(len(MAGIC) <= first < first + length <= end for first, length in spans))
