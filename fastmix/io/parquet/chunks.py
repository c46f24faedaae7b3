"""Take a column chunk out of a Parquet file as it is stored, with its indexes and Bloom filter."""

from collections.abc import Iterator

import pyarrow as pa
from isal import isal_zlib

from .fields import Bloom, Chunk, Column, Page, Places
from .footer import chunk_start
from .thrift import MALFORMED, Struct, read_struct

PIECE_BYTES = 1 << 20
HEADER_BYTES = (1 << 10, 1 << 16, 1 << 24)  # Tried in turn: a header may hold long statistics.


def stored_bytes(stream: pa.NativeFile, start: int, size: int) -> Iterator[bytes]:
    for at in range(start, start + size, PIECE_BYTES):
        wanted = min(PIECE_BYTES, start + size - at)
        if len(piece := stream.read_at(wanted, at)) < wanted:
            raise pa.ArrowInvalid("it is corrupt: its footer points past its end")
        yield piece


def _header(stream: pa.NativeFile, start: int, size_field: int) -> tuple[Struct, int, int]:
    """A header, its length, and the length that it gives for what follows."""
    for size in HEADER_BYTES:
        try:
            header, length = read_struct(stream.read_at(size, start))
            if header[size_field] >= 0:
                return header, length, header[size_field]
        except MALFORMED:
            continue
    raise pa.ArrowInvalid("it is corrupt: a header is not where its footer says")


def chunk_bytes(stream: pa.NativeFile, column: Struct) -> Iterator[bytes]:
    """The pages, of which none is decoded. Checksums are verified if there are any."""
    at = start = chunk_start(column)
    end, values = start + column[Column.STORED_BYTES], 0
    while at < end:
        header, length, size = _header(stream, at, Page.STORED_BYTES)
        if at + length + size > end:
            raise pa.ArrowInvalid("it is corrupt: a page is longer than its column")
        if at == start and Page.CHECKSUM not in header:
            yield from stored_bytes(stream, start, end - start)
            return
        checksum = 0
        yield from stored_bytes(stream, at, length)
        for piece in stored_bytes(stream, at + length, size):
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


def moved_places(stream: pa.NativeFile, chunk: Struct, shift: int) -> Struct:
    """The offset index of a chunk that is moved."""
    try:
        places, _ = read_struct(stream.read_at(chunk[Chunk.PLACES_BYTES], chunk[Chunk.PLACES]))
        for page in places[Places.PAGES]:
            page[Places.OFFSET] += shift
    except MALFORMED:
        raise pa.ArrowInvalid("it is corrupt: a page index cannot be read") from None
    return places


def bloom_size(stream: pa.NativeFile, column: Struct) -> int:
    """Older footers do not say."""
    _, length, size = _header(stream, column[Column.BLOOM], Bloom.BYTES)
    return length + size
