"""Stream delimited text, with every column as strings."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ..errors import InputError
from ..workers import report
from .batch import Part
from .columns import from_numpy, text_offsets, text_scalar
from .overlap import overlapped
from .spelling import is_comment
from .storage import InputFile
from .text_blocks import ANY_BLANKS, Cells, read_blocks
from .text_layout import Layout, find_layout

BLOCK_BYTES = 1 << 20
HEAD_BYTES = 1 << 15
BYTES_PER_COLUMN = 1 << 10  # A block of very wide rows grows, as each column has a fixed cost.
MAX_COLUMNS = 20_000


class _UnevenRow(Exception):
    """Its index in the block, and its number of cells."""


@dataclass(frozen=True, kw_only=True)
class TextPart(Part):
    file: InputFile
    layout: Layout
    encoding: str

    def _read(self, columns: list[str] | None, threads: int) -> Iterator[pa.RecordBatch]:
        names = self.layout.names
        columns = list(names) if columns is None else columns or [names[0]]
        size = max(BLOCK_BYTES, BYTES_PER_COLUMN * len(names))
        skip, rest, rows, reported = self.layout.offset, b"", 0, 0
        with self.file.open() as raw, ExitStack() as stack:
            read = ((b, raw.tell()) for b in read_blocks(raw, self.path, self.encoding, size))
            blocks = overlapped(lambda placed: placed, read, min(threads, 2))
            try:
                for block, position in stack.enter_context(closing(blocks)):
                    block, skip = rest + block[skip:], max(skip - len(block), 0)
                    table, rest = self._parse(block, columns, final=False)
                    rows += len(table)
                    report(position - reported)
                    reported = position
                    yield table
                if rest:
                    yield self._parse(rest, columns, final=True)[0]
            except _UnevenRow as uneven:
                index, width = uneven.args
                raise InputError(
                    f"row {rows + index + 1:,} of {self.path} has {width} "
                    f"field{'s' * (width != 1)}, but the table has {len(names)} columns"
                ) from None
            report(self.size - reported)

    def _parse(self, block: bytes, columns: list[str], final: bool) -> tuple[pa.RecordBatch, bytes]:
        """Return the block's rows, and the text of a last one that is not yet whole."""
        layout = self.layout
        if (table := _parse_plain(block, layout, columns)) is not None:
            return table, b""
        try:
            return _parse_loose(block, layout, layout.separator, columns, final)
        except _UnevenRow as uneven:
            if layout.separator != ANY_BLANKS or uneven.args[1] > len(layout.names):
                raise
            try:  # Two spaces in a row may instead enclose an empty cell.
                return _parse_loose(block, layout, " ", columns, final)
            except _UnevenRow:
                raise uneven from None


def _parse_plain(block: bytes, layout: Layout, columns: list[str]) -> pa.RecordBatch | None:
    """Parse even rows that have no quotes, comments or blank rows; give None for any others."""
    separator = layout.separator[0]
    if len(layout.names) == 1 and b" " in block:
        return None
    if b'"' in block or (b"#" in block and _starts_a_line(b"#", block)):
        return None
    try:
        table = csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(
                column_names=layout.names, use_threads=False, block_size=len(block) + 1
            ),
            csv.ParseOptions(delimiter=separator, quote_char=False),
            csv.ConvertOptions(
                column_types=dict.fromkeys(columns, pa.string()),
                include_columns=columns,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if not len(table):
        return None
    [batch] = table.combine_chunks().to_batches()
    blank_row = separator.encode() * (len(layout.names) - 1)
    if not np.diff(text_offsets(batch.column(0))).all() and _starts_a_line(blank_row, block):
        return None
    return batch


def _starts_a_line(start: bytes, block: bytes) -> bool:
    return block.startswith(start) or b"\n" + start in block or b"\r" + start in block


def _parse_loose(
    block: bytes, layout: Layout, separator: str, columns: list[str], final: bool
) -> tuple[pa.RecordBatch, bytes]:
    import pyarrow.compute as pc

    split = Cells.split(block, separator, final)
    width, widths = len(layout.names), np.diff(split.row_ends)
    uneven = (widths < width) | ((split.filled > width) & (not layout.open_ended))
    initials = np.frombuffer(block, np.uint8)[split.consumed[:-1]]
    kept = (split.filled > 0) | ((initials == ord('"')) & (width == 1))  # A lone "" is missing.
    for row in np.flatnonzero(initials == ord("#")):  # A comment, unless it fits the table.
        if is_comment(split.cells[split.row_ends[row]].as_py()):
            kept[row] = split.filled[row] > 1 and not uneven[row]
    if (uneven := uneven[kept]).any():
        raise _UnevenRow(int(uneven.argmax()), int(widths[kept][uneven.argmax()]))

    starts, filled = split.row_ends[:-1][kept], split.filled[kept]
    positions = {name: position for position, name in enumerate(layout.names)}
    arrays = []
    for position in map(positions.__getitem__, columns):
        if position == width - 1 and (filled > width).any():
            # Lists alternate between a row's last cells and the cells that lead to the next's.
            bounds = np.column_stack([starts + position, starts + np.maximum(filled, width)])
            lists = pa.ListArray.from_arrays(from_numpy(bounds.ravel()), split.cells)
            arrays.append(pc.binary_join(lists[::2], text_scalar(separator)))
        else:
            arrays.append(split.cells.take(from_numpy(starts + position)))
    return pa.RecordBatch.from_arrays(arrays, columns), block[split.consumed[-1] :]


def split_text(
    file: InputFile, raw: pa.NativeFile, columns: Sequence[str], encoding: str
) -> tuple[pa.Schema, list[Part]]:
    """A text file is one part, since only its start is known to be the start of a row."""
    column = next((name for name in columns if name != "*"), None)
    blocks = read_blocks(raw, file.name, encoding, HEAD_BYTES)
    layout, has_rows = find_layout(blocks, file.name, column)
    if len(layout.names) > MAX_COLUMNS:
        raise InputError(
            f"{file.name} has {len(layout.names):,} columns, more than the limit of {MAX_COLUMNS:,}"
        )
    part = TextPart(
        path=file.name,
        size=file.size,
        decimal=layout.decimal,
        file=file,
        layout=layout,
        encoding=encoding,
    )
    return pa.schema([(name, pa.string()) for name in layout.names]), [part] if has_rows else []
