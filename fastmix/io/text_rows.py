"""Parse a block of text, so that each of its lines is part of a row, or counted, or an error."""

import codecs
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from ..kernels.cells import LINE
from .columns import Mask, from_numpy, text_offsets, text_scalar
from .spelling import NUMBER, is_comment
from .text_blocks import ANY_BLANKS, Cells
from .text_layout import Layout

_WEIGHTS = rb'"?(?i:DefaultDirection)"?[\s,;|]'  # Percolator's line below the header.
_ANNOTATION = "#!{"  # Perseus's lines below the header, which are as wide as rows.


class BadRow(Exception):
    """Its index in the block, and what is wrong with it."""


class Parsed(NamedTuple):
    table: pa.RecordBatch
    skipped: Counter[str]
    rest: bytes = b""  # A last row whose quote may close in the next block.


def parse(block: bytes, layout: Layout, columns: list[str], reach: int) -> Parsed:
    if (table := _parse_plain(block, layout, columns)) is not None:
        return Parsed(table, Counter())
    try:
        return _parse_loose(block, layout, layout.separator, columns, reach)
    except BadRow as bad:
        if layout.separator != ANY_BLANKS:
            raise
        try:  # Two spaces in a row may instead enclose an empty cell.
            return _parse_loose(block, layout, " ", columns, reach)
        except BadRow as other:
            raise max(bad, other, key=lambda error: error.args[0]) from None


def _parse_plain(block: bytes, layout: Layout, columns: list[str]) -> pa.RecordBatch | None:
    """Parse lines that are all even rows without quotes; give None for any others."""
    separator = layout.separator[0]
    if b'"' in block or (len(layout.names) == 1 and b" " in block):
        return None
    if (b"#" in block and _starts_a_line(b"#", block)) or _notes(block, layout):
        return None
    if layout.separator == ANY_BLANKS and b"\t" in block:
        return None
    try:
        table = csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(
                column_names=layout.names, use_threads=False, block_size=len(block) + 1
            ),
            csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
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
    if not np.diff(text_offsets(batch.column(0))).all() and _has_empty_row(block, layout):
        return None
    return batch


def _starts_a_line(start: bytes, block: bytes) -> bool:
    breaks = (b"\n", b"\r") if b"\r" in block else (b"\n",)
    return block.startswith(start) or any(end + start in block for end in breaks)


def _has_empty_row(block: bytes, layout: Layout) -> bool:
    text = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(text <= ord("\r"))
    ends = ends[text[ends] >= ord("\n")]
    lengths = np.diff(ends, prepend=-1) - 1
    in_crlf = (text[ends] == ord("\n")) & (text[ends - 1] == ord("\r")) & (ends > 0)
    return bool((lengths[~in_crlf] < len(layout.names)).any())


def _notes(block: bytes, layout: Layout) -> dict[int, str]:
    """Where the header comes again, as in files that were joined, or Percolator's weights."""
    found = {}
    header = layout.header
    at = block.find(header) if header.strip(b"0123456789,; \t\r\n") else -1  # Or it may be a row.
    while at >= 0:
        found[at - 3 * block.endswith(codecs.BOM_UTF8, 0, at)] = "repeated header"
        at = block.find(header, at + len(header))
    if re.match(_WEIGHTS, block):
        found[0] = "comment"
    if layout.open_ended and found:
        found |= {match.start(): "comment" for match in re.finditer(_WEIGHTS, block)}
    return {at: kind for at, kind in found.items() if not at or block[at - 1] in b"\r\n"}


def _uneven(split: Cells, layout: Layout) -> Mask:
    width = len(layout.names)
    return (np.diff(split.row_ends) < width) | ((split.filled > width) & (not layout.open_ended))


def _parse_loose(
    block: bytes, layout: Layout, separator: str, columns: list[str], reach: int
) -> Parsed:
    split = Cells.split(block, separator, reach)
    width, uneven = len(layout.names), _uneven(split, layout)
    starts = split.consumed[:-1]
    initials = np.frombuffer(block, np.uint8)[starts]
    kept = (split.filled > 0) | ((initials == ord('"')) & (width == 1))  # A lone "" is missing.
    skipped = Counter({"empty": int((~kept).sum())})
    notes = _notes(block, layout)
    for row in np.flatnonzero((initials == ord("#")) | np.isin(starts, list(notes))).tolist():
        first = split.cells[split.row_ends[row]].as_py()
        like_a_row = split.filled[row] > 1 and not uneven[row] and not first.startswith(_ANNOTATION)
        if starts[row] in notes or (is_comment(first) and not like_a_row):
            kept[row] = False
            skipped[notes.get(starts[row], "comment")] += len(split.row_text(row).splitlines())
    if (quoting := _swallowing(split, kept, layout, separator)) is not None:
        raise BadRow(
            int(kept[:quoting].sum()),
            "opens a quote that takes in later lines, which look like rows; remove it or close it",
        )
    if (uneven & kept).any():
        row = int((uneven & kept).argmax())
        fields = split.row_ends[row + 1] - split.row_ends[row]
        quote = " in a quote that spans lines" * bool(split.spanning[row])
        shown = split.row_text(row).decode().strip("\r\n")
        raise BadRow(
            int(kept[:row].sum()),
            f"has {fields} field{'s' * bool(fields != 1)}{quote}, but the table has {width} "
            f"column{'s' * (width != 1)}: {shown[:60]!r}{'...' * (len(shown) > 60)}",
        )
    table = _gather(split, np.flatnonzero(kept), layout, separator, columns)
    return Parsed(table, +skipped, block[split.consumed[-1] :])


def _swallowing(split: Cells, kept: Mask, layout: Layout, separator: str) -> int | None:
    """The first row whose quotes span lines that, each on its own, make more rows than it does."""
    spanning = np.flatnonzero(split.spanning)
    if not len(spanning):
        return None
    texts = [split.row_text(row) for row in spanning.tolist()]
    alone = Cells.split(b"".join(texts), separator, LINE)
    owners = np.cumsum(list(map(len, texts))).searchsorted(alone.consumed[:-1], "right")
    fitting = np.bincount(owners[~_uneven(alone, layout)], minlength=len(spanning))
    for row in spanning[fitting > kept[spanning]].tolist():
        lines = Cells.split(split.row_text(row), separator, LINE).lines()
        whole = split.cells[split.row_ends[row] : split.row_ends[row + 1]].to_pylist()
        allowed = bool(kept[row]) and any(NUMBER.fullmatch(cell.strip()) for cell in whole)
        if len(layout.rows_among(lines, None)) > allowed:
            return int(row)
    return None


def _gather(
    split: Cells, rows: NDArray[np.intp], layout: Layout, separator: str, columns: list[str]
) -> pa.RecordBatch:
    import pyarrow.compute as pc

    width, starts, filled = len(layout.names), split.row_ends[rows], split.filled[rows]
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
    return pa.RecordBatch.from_arrays(arrays, columns)
