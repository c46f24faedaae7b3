"""Text with even rows and no quote, comment or empty row: only the fields asked for are cut out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...kernels.lines import RUN, SHORT, UNEVEN, Offsets, cut_columns, find_fields
from .layout import Layout


@dataclass(frozen=True)
class PlainBlock:
    text: bytes  # Its lines end in line feeds.
    layout: Layout
    starts: Offsets  # Of every field, and then the end of the text.
    rows: int

    @classmethod
    def of(cls, text: bytes, layout: Layout) -> "PlainBlock | None":
        width = len(layout.names)
        if any(byte in text for byte in b'"' + layout.separator[1:].encode() + b" " * (width == 1)):
            return None
        if b"\r" in text:
            text = text.replace(b"\r", b"") if _has_only_pairs(text) else _with_feeds(text)
        starts = np.empty(len(text) + 1 + RUN, np.int32)
        rows = find_fields(np.frombuffer(text, np.uint8), ord(layout.separator[0]), width, starts)
        return None if rows == UNEVEN else cls(text, layout, starts, rows)

    def columns(self, names: Sequence[str]) -> list[pa.Array]:
        """No name may come twice."""
        width, text = len(self.layout.names), np.frombuffer(self.text, np.uint8)
        positions = np.fromiter(map(self.layout.positions.__getitem__, names), np.int32)
        content = np.empty(len(text) + SHORT, np.uint8)
        offsets = np.empty(self.rows * len(names) + 1, np.int32)
        cut_columns(text, self.starts, width, positions, offsets, content)
        cells = _strings(offsets, content[: offsets[-1]])
        return [cells.slice(index * self.rows, self.rows) for index in range(len(names))]

    def lines(self, separator: str) -> pa.Array | None:
        """Each line with its line feed, and this separator. None if a cell would need quotes."""
        text, own, new = self.text, self.layout.separator[0].encode(), separator.encode()
        if own != new:
            if new in text:
                return None
            text = text.replace(own, new)
        width = len(self.layout.names)
        return _strings(self.starts[: self.rows * width + 1 : width].copy(), text)


def _has_only_pairs(text: bytes) -> bool:
    """Whether a line feed follows every carriage return."""
    content = np.frombuffer(text, np.uint8)
    alone = (content[:-1] == ord("\r")) & (content[1:] != ord("\n"))
    return not (text.endswith(b"\r") or alone.any())


def _with_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _strings(offsets: Offsets, content: object) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)
