"""Turn a text file into blocks of UTF-8, and a block into rows of cells."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import InputError
from ..kernels.cells import BREAK, GAP, ORDINARY, PADDING, SEPARATOR, split_cells
from .columns import from_numpy

ANY_BLANKS = " \t"  # As a separator: any run of these.
MAX_LINE = 1 << 26
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh9": "bz2"}
_UNREADABLE = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\xfd7zXZ": "compressed with xz",
    b"\x89HDF": "an HDF5 file",
    b"ARROW1\0": "an Arrow (Feather) file",
}


def read_blocks(raw: pa.NativeFile, name: str, encoding: str, size: int) -> Iterator[bytes]:
    """Yield the text in blocks that end in a line break. Closing `raw` is left to the caller."""
    head = raw.read_at(8, 0)
    raw.seek(0)
    for magic, kind in _UNREADABLE.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {kind}; save it as Parquet or as text, plain or gzipped")
    codec = next((codec for magic, codec in _COMPRESSIONS.items() if head.startswith(magic)), None)
    stream = pa.CompressedInputStream(raw, codec) if codec else raw
    try:
        b"".decode(encoding), "a".encode(encoding)
    except (LookupError, UnicodeError):
        raise InputError(f"there is no text encoding named {encoding!r}") from None
    decoder = codecs.getincrementaldecoder(encoding)()
    rest, first = b"", True
    while True:
        data = stream.read(max(size, len(rest)))
        try:
            text = decoder.decode(data, final=not data).encode()
        except UnicodeError as error:
            raise _undecodable(name, encoding, getattr(error, "reason", str(error))) from None
        if b"\0" in text:
            raise _undecodable(name, encoding, "it has null bytes")
        text = rest + (text.removeprefix(codecs.BOM_UTF8) if first else text)
        if not data:
            if text:
                yield text + b"\n"
            return
        end = text.rfind(b"\n") + 1 or text.rfind(b"\r") + 1
        rest, first = text[end:], False
        if len(rest) > MAX_LINE:
            raise InputError(f"{name} has a line longer than the limit of {MAX_LINE >> 20} MB")
        if end:
            yield text[:end]


def _undecodable(name: str, encoding: str, reason: str) -> InputError:
    return InputError(
        f"{name} is neither Parquet nor {encoding} text ({reason}); "
        "if it is text, give its `encoding`, such as cp1252 or utf-16"
    )


@dataclass(frozen=True)
class Cells:
    """Rows of any width."""

    cells: pa.Array
    row_ends: NDArray[np.int32]  # In cells, from 0.
    filled: NDArray[np.int32]  # Each row's width without the blank cells at its end.
    consumed: NDArray[np.int32]  # Where each row ends in the text, from 0.

    @classmethod
    def split(cls, block: bytes, separator: str, final: bool, limit: int | None = None) -> "Cells":
        """Unless the block is `final`, leave a last row whose quote may close in the next."""
        limit = len(block) if limit is None else limit
        content, filled = np.empty(len(block), np.uint8), np.empty(limit, np.int32)
        cell_ends, row_ends, consumed = (
            np.empty(size + 1, np.int32) for size in (len(block), limit, limit)
        )
        cell_ends[0] = row_ends[0] = consumed[0] = 0
        text = np.frombuffer(block, np.uint8)
        roles = np.full(256, ORDINARY, np.uint8)
        roles[list(b" \r\n")] = PADDING, BREAK, BREAK
        roles[list(separator.encode())] = GAP if separator == ANY_BLANKS else SEPARATOR
        n = split_cells(text, roles, final, content, cell_ends, row_ends, filled, consumed)
        buffers = [None, pa.py_buffer(cell_ends), pa.py_buffer(content)]
        cells = pa.Array.from_buffers(pa.string(), int(row_ends[n]), buffers)
        return cls(cells, row_ends[: n + 1], filled[:n], consumed[: n + 1])

    @property
    def rows(self) -> pa.ListArray:
        return pa.ListArray.from_arrays(from_numpy(self.row_ends), self.cells)
