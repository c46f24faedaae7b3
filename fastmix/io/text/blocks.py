"""Turn a text file into blocks of UTF-8, and a block into rows of cells."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...base.errors import InputError
from ...kernels.delimited import BREAK, GAP, ORDINARY, PADDING, SEPARATOR, split_cells
from ..columns import from_numpy
from ..spelling import is_comment, is_value
from .compression import decompressed, not_text

ANY_BLANKS = " \t"  # As a separator: any run of these.
MAX_LINE = 1 << 26
_MARK = re.compile(rb"\xef\xbb\xbf(?<![^\r\n]...)")  # At the start of a line.


def read_blocks(raw: pa.NativeFile, name: str, encoding: str, size: int) -> Iterator[bytes]:
    """Yield the text in blocks that end in a line break. Closing `raw` is left to the caller."""
    try:
        b"".decode(encoding), "a".encode(encoding)
    except (LookupError, UnicodeError):
        raise InputError(f"there is no text encoding named {encoding!r}") from None
    decoder = codecs.getincrementaldecoder(encoding)()
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    rest = start = b""
    with decompressed(raw, name) as stream:
        while True:
            data = stream.read(max(size, len(rest)))
            start = start or data[:512]
            try:
                is_ready = is_utf8 and data.isascii() and not decoder.getstate()[0]
                block = data if is_ready else decoder.decode(data, final=not data).encode()
            except UnicodeError as error:
                reason = getattr(error, "reason", str(error))
                raise not_text(start, name, encoding, reason) from None
            if b"\0" in block:
                raise not_text(start, name, encoding, "it has null bytes")
            if not data:
                break
            if b"\n" not in block:
                rest, block = b"", rest + block
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1  # Never inside a CRLF.
            lines, rest = b"".join([rest, memoryview(block)[:end]]), block[end:]
            if len(rest) > MAX_LINE:
                raise InputError(f"{name} has a line longer than the limit of {MAX_LINE >> 20} MB")
            if lines:
                yield _unmarked(lines)
    if rest := rest + block:
        yield _unmarked(rest if rest.endswith(b"\r") else rest + b"\n")


def _unmarked(lines: bytes) -> bytes:
    """Without byte-order marks, of which files that were joined have several."""
    return _MARK.sub(b"", lines) if b"\xef" in lines else lines


class Line(NamedTuple):
    """One row of cells, to be looked at closely. Its quotes may hold line breaks."""

    cells: list[str]  # Without their padding, and without those that are blank at the end.
    width: int
    text: bytes
    start: int
    is_comment: bool
    has_values: bool

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


@dataclass(frozen=True)
class Cells:
    """Rows of any width."""

    text: bytes
    cells: pa.Array
    row_ends: NDArray[np.int32]  # In cells, from 0.
    filled: NDArray[np.int32]  # Each row's width without the blank cells at its end.
    consumed: NDArray[np.int32]  # Where each row ends in the text, from 0.
    spanning: NDArray[np.bool_]  # Whether a row takes several lines.

    @classmethod
    def split(cls, block: bytes, separator: str, reach: int, limit: int | None = None) -> "Cells":
        """Split up to `limit` rows. If quotes reach BEYOND the block, its last row may be left."""
        limit = len(block) if limit is None else limit
        content, filled = np.empty(len(block), np.uint8), np.empty(limit, np.int32)
        cell_ends, row_ends, consumed = (
            np.empty(size + 1, np.int32) for size in (len(block), limit, limit)
        )
        cell_ends[0] = row_ends[0] = consumed[0] = 0
        spanning = np.zeros(limit, bool)
        roles = np.full(256, ORDINARY, np.uint8)
        roles[list(b" \r\n")] = PADDING, BREAK, BREAK
        roles[list(separator.encode())] = GAP if separator == ANY_BLANKS else SEPARATOR
        found = content, cell_ends, row_ends, filled, consumed, spanning
        n = split_cells(np.frombuffer(block, np.uint8), roles, reach, b"\\" in block, *found)
        buffers = [None, pa.py_buffer(cell_ends), pa.py_buffer(content)]
        cells = pa.Array.from_buffers(pa.string(), int(row_ends[n]), buffers)
        return cls(block, cells, row_ends[: n + 1], filled[:n], consumed[: n + 1], spanning[:n])

    @property
    def widths(self) -> NDArray[np.int32]:
        return np.diff(self.row_ends)

    def row_text(self, row: int) -> bytes:
        return self.text[self.consumed[row] : self.consumed[row + 1]]

    def lines(self) -> list[Line]:
        """The rows that are not empty."""
        rows = pa.ListArray.from_arrays(from_numpy(self.row_ends), self.cells).to_pylist()
        bounds = pairwise(self.consumed.tolist())
        lines = []
        for row, filled, (start, end) in zip(rows, self.filled.tolist(), bounds, strict=True):
            if cells := list(map(str.strip, row[:filled])):
                kind = is_comment(cells[0]), any(map(is_value, filter(None, cells)))
                lines.append(Line(cells, len(row), self.text[start:end], start, *kind))
        return lines
