"""Encode the column chunks of added columns, page by page.

pyarrow can write a row group only from all of its values at once, and an input's may be huge.
"""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..codebook import Codebook
from .fields import Column, Page, Places, Statistics
from .thrift import BINARY, I32, I64, LIST, STRUCT, Items, Struct, encoded, varint

# For each type that can be added: Parquet's physical type, and how it stores a value.
STORED = {pa.float64(): (5, "<f8"), pa.int8(): (1, "<i4"), pa.bool_(): (0, "?")}
MAX_CODES = 1 << 16
# A first page of this many rows, so nearly all distinct, has scores that no table gave.
SAMPLE_ROWS, DISTINCT = 4000, 0.99

_PLAIN, _RLE, _CODED = 0, 3, 8
_DATA_PAGE, _DICTIONARY_PAGE = 0, 2
_SNAPPY = 1


class NewChunk:
    """One column of one row group. Its pages wait in `store`, as its dictionary must lead them."""

    def __init__(self, name: str, kind: pa.DataType, capacity: int, store: IO[bytes]) -> None:
        self._name, self._store = name, store
        self._physical, self._dtype = STORED[kind]
        self._book = Codebook(min(capacity, MAX_CODES))
        self._is_coding = kind != pa.bool_()
        self._pages: list[tuple[int, int, int]] = []  # Its place in the store, size and first row.
        self._encodings = {_PLAIN, _RLE}
        self._rows = self._nulls = self._bytes = 0
        self._low, self._high = np.inf, -np.inf

    def add(self, values: NDArray[Any]) -> None:
        """Make a page of these, with NaN as missing."""
        rows, values = len(values), np.asarray(values, np.float64)
        levels = varint(rows << 1) + b"\1"
        if (missing := np.isnan(values)).any():
            values = values[~missing]
            levels = _packed_run(rows) + np.packbits(~missing, bitorder="little").tobytes()
        encoding, content = self._encoded(values)
        own = [(Page.VALUES, rows), (Page.ENCODING, encoding)]
        own += [(Page.DEFINITIONS, _RLE), (Page.REPETITIONS, _RLE)]
        body = b"".join([len(levels).to_bytes(4, "little"), levels, content])
        page = self._page(_DATA_PAGE, Page.DATA, own, body)
        self._pages.append((self._store.tell(), len(page), self._rows))
        self._store.write(page)
        self._encodings.add(encoding)
        self._rows, self._nulls = self._rows + rows, self._nulls + rows - len(values)

    def _encoded(self, values: NDArray[np.float64]) -> tuple[int, bytes]:
        """Codes until the dictionary is full, and from then on the values themselves."""
        codes = self._book.codes(values) if self._is_coding else None
        is_sample = not self._pages and len(values) >= SAMPLE_ROWS
        if codes is not None and not (is_sample and self._book.count > DISTINCT * len(values)):
            # Codes of whole bytes are packed as they lie in memory, and still compress if sorted.
            width = 1 if self._book.count <= 256 else 2
            run = _packed_run(len(codes)) if len(codes) else b""
            padding = bytes(-len(codes) % 8 * width)
            packed = codes.astype(f"<u{width}").data
            return _CODED, b"".join([bytes([8 * width]), run, packed, padding])
        self._is_coding = False
        self._bound(values)
        return _PLAIN, self._plain(values)

    def _plain(self, values: Any) -> bytes:
        stored = np.asarray(values).astype(self._dtype, copy=False)
        return (np.packbits(stored, bitorder="little") if self._dtype == "?" else stored).tobytes()

    def _bound(self, values: NDArray[np.float64]) -> None:
        self._low, self._high = values.min(initial=self._low), values.max(initial=self._high)

    def _page(self, kind: int, field: int, own: list[tuple[int, int]], body: bytes) -> bytes:
        stored: bytes = pa.compress(body, "snappy", asbytes=True)
        header = Struct(
            (Page.TYPE, I32, kind),
            (Page.BYTES, I32, len(body)),
            (Page.STORED_BYTES, I32, len(stored)),
            (field, STRUCT, Struct(*((number, I32, value) for number, value in own))),
        )
        page = encoded(header) + stored
        self._bytes += len(page) - len(stored) + len(body)
        return page

    def finish(self, start: int) -> tuple[Struct, Struct, Iterator[bytes]]:
        """Its description, offset index and bytes, for a chunk that begins at `start`."""
        dictionary = b""
        if _CODED in self._encodings:
            self._bound(values := self._book.values)
            own = [(Page.VALUES, len(values)), (Page.ENCODING, _PLAIN)]
            dictionary = self._page(_DICTIONARY_PAGE, Page.DICTIONARY, own, self._plain(values))
        places, end = Items(STRUCT), start + len(dictionary)
        for _, size, row in self._pages:
            place = (Places.OFFSET, I64, end), (Places.STORED_BYTES, I32, size)
            places.append(Struct(*place, (Places.FIRST_ROW, I64, row)))
            end += size
        statistics = Struct((Statistics.NULLS, I64, self._nulls))
        if self._nulls < self._rows:  # The format asks for bounds that hold both zeros.
            statistics.put(Statistics.MIN, BINARY, self._plain([self._low or -0.0]))
            statistics.put(Statistics.MAX, BINARY, self._plain([self._high or 0.0]))
        column = Struct(
            (Column.TYPE, I32, self._physical),
            (Column.ENCODINGS, LIST, Items(I32, sorted(self._encodings))),
            (Column.PATH, LIST, Items(BINARY, [self._name.encode()])),
            (Column.CODEC, I32, _SNAPPY),
            (Column.VALUES, I64, self._rows),
            (Column.BYTES, I64, self._bytes),
            (Column.STORED_BYTES, I64, end - start),
            (Column.DATA, I64, start + len(dictionary)),
            (Column.STATISTICS, STRUCT, statistics),
        )
        if dictionary:
            column.put(Column.DICTIONARY, I64, start)
        return column, Struct((Places.PAGES, LIST, places)), self._content(dictionary)

    def _content(self, dictionary: bytes) -> Iterator[bytes]:
        yield dictionary
        for place, size, _ in self._pages:
            self._store.seek(place)
            yield self._store.read(size)


def _packed_run(count: int) -> bytes:
    """The start of a run of bit-packed values, which come in eights."""
    return varint((count + 7) // 8 << 1 | 1)
