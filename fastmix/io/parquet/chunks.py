"""Take a column chunk out of a Parquet file as it is stored, with its indexes and Bloom filter."""

from collections.abc import Iterator
from functools import lru_cache

import pyarrow as pa
from isal import isal_zlib

from .fields import Bloom, Chunk, Column, Page, Places
from .footer import chunk_start
from .thrift import MALFORMED, Struct, read_struct

BLOCK_BYTES = 1 << 20
BLOCKS_HELD = 8  # Pages, the footer and each kind of index are read by turns.
HEADER_BYTES = (1 << 10, 1 << 16, 1 << 24)  # Tried in turn: a header may hold long statistics.

Bytes = bytes | memoryview


class StoredFile:
    """Reads in blocks, since object storage would take a request for every header and index."""

    def __init__(self, stream: pa.NativeFile) -> None:
        self._size = stream.size()
        self._block = lru_cache(BLOCKS_HELD)(lambda start: stream.read_at(BLOCK_BYTES, start))

    def pieces(self, start: int, size: int) -> Iterator[Bytes]:
        end = start + size
        for first in range(start - start % BLOCK_BYTES, end, BLOCK_BYTES):
            block = self._block(first) if first < self._size else b""
            if len(block) < min(end - first, BLOCK_BYTES):
                raise pa.ArrowInvalid("it is corrupt: its footer points past its end")
            yield memoryview(block)[max(start - first, 0) : end - first]

    def read(self, start: int, size: int) -> bytes:
        """Up to the end of the file."""
        return b"".join(self.pieces(start, min(size, self._size - start)))


def _header(file: StoredFile, start: int, size_field: int) -> tuple[Struct, int, int]:
    """A header, its length, and the length that it gives for what follows."""
    for size in HEADER_BYTES:
        try:
            header, length = read_struct(file.read(start, size))
            if header[size_field] >= 0:
                return header, length, header[size_field]
        except MALFORMED:
            continue
    raise pa.ArrowInvalid("it is corrupt: a header is not where its footer says")


def chunk_bytes(file: StoredFile, column: Struct) -> Iterator[Bytes]:
    """The pages, of which none is decoded. Checksums are verified if there are any."""
    at = start = chunk_start(column)
    end, values = start + column[Column.STORED_BYTES], 0
    while at < end:
        header, length, size = _header(file, at, Page.STORED_BYTES)
        if at + length + size > end:
            raise pa.ArrowInvalid("it is corrupt: a page is longer than its column")
        if at == start and Page.CHECKSUM not in header:
            yield from file.pieces(start, end - start)
            return
        checksum = 0
        yield from file.pieces(at, length)
        for piece in file.pieces(at + length, size):
            checksum = isal_zlib.crc32(piece, checksum)
            yield piece
        try:
            is_intact = checksum == header.get(Page.CHECKSUM, checksum) & 0xFFFFFFFF
            values += sum(header[k][Page.VALUES] for k in (Page.DATA, Page.DATA_V2) if k in header)
        except MALFORMED:
            is_intact = False
        if not is_intact:
            raise pa.ArrowInvalid("it is corrupt: a page does not match its checksum")
        at += length + size
    if values != column[Column.VALUES]:
        raise pa.ArrowInvalid("it is corrupt: a column has other values than its footer counts")


def move(column: Struct, shift: int) -> None:
    """Describe the chunk as lying `shift` bytes further on."""
    column[Column.DATA] += shift
    if dictionary := column.pop(Column.DICTIONARY, 0):
        column[Column.DICTIONARY] = dictionary + shift
    column.pop(Column.INDEX, None)


def moved_places(file: StoredFile, chunk: Struct, shift: int) -> Struct:
    """The offset index of a chunk that is moved."""
    try:
        places, _ = read_struct(file.read(chunk[Chunk.PLACES], chunk[Chunk.PLACES_BYTES]))
        for page in places[Places.PAGES]:
            page[Places.OFFSET] += shift
    except MALFORMED:
        raise pa.ArrowInvalid("it is corrupt: a page index cannot be read") from None
    return places


def bloom_size(file: StoredFile, column: Struct) -> int:
    """Older footers do not say."""
    _, length, size = _header(file, column[Column.BLOOM], Bloom.BYTES)
    return length + size
