"""Parse a block of text, so that each of its lines is part of a row, or counted, or an error."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...kernels.delimited import LINE, TEXT
from ..batch import WHOLE_LINE
from ..columns import Mask, from_numpy, text_scalar
from ..spelling import NUMBER, is_comment
from .blocks import ANY_BLANKS, Cells
from .layout import Layout
from .plain import PlainBlock


class BadRow(Exception):
    """Its index in the block, and what is wrong with it."""


class Parsed(NamedTuple):
    table: pa.RecordBatch
    skipped: Counter[str]
    rest: bytes = b""  # A last row whose quote may close in the next block.


def parse(
    block: bytes, layout: Layout, columns: list[str], reach: int, lines: str | None = None
) -> Parsed:
    """With a separator for `lines`, it gives also WHOLE_LINE, or else all the columns."""
    plain = PlainBlock.of(block, layout)
    if plain and lines and (whole := plain.lines(lines)) is not None:
        arrays = [*plain.columns(columns), whole]
        return Parsed(pa.RecordBatch.from_arrays(arrays, [*columns, WHOLE_LINE]), Counter())
    columns = list(layout.names) if lines else columns
    if plain:
        return Parsed(pa.RecordBatch.from_arrays(plain.columns(columns), columns), Counter())
    try:
        return _parse_loose(block, layout, layout.separator, columns, reach)
    except BadRow as bad:
        if layout.separator != ANY_BLANKS:
            raise
        try:  # Two spaces in a row may instead enclose an empty cell.
            return _parse_loose(block, layout, " ", columns, reach)
        except BadRow as other:
            raise max(bad, other, key=lambda error: error.args[0]) from None


def _uneven(split: Cells, layout: Layout) -> Mask:
    width = len(layout.names)
    return (split.widths < width) | ((split.filled > width) & (not layout.open_ended))


def _parse_loose(
    block: bytes, layout: Layout, separator: str, columns: list[str], reach: int
) -> Parsed:
    split = Cells.split(block, separator, reach)
    width, uneven = len(layout.names), _uneven(split, layout) | (split.widths > layout.most_fields)
    initials = np.frombuffer(block, np.uint8)[split.consumed[:-1]]
    kept = (split.filled > 0) | ((initials == ord('"')) & (width == 1))  # A lone "" is missing.
    skipped = Counter({"empty": int((~kept).sum())})
    for row in np.flatnonzero((initials == ord("#")) & (uneven | (split.filled == 1))).tolist():
        if is_comment(split.cells[split.row_ends[row]].as_py()):
            kept[row] = False
            skipped["comment"] += len(split.row_text(row).splitlines())
    if (quoting := _swallowing(split, kept, layout, separator)) is not None:
        fault = "opens a quote that takes in later lines, which look like rows; remove or close it"
        raise BadRow(int(kept[:quoting].sum()), fault)
    if (uneven & kept).any():
        row = int((uneven & kept).argmax())
        fields, shown = int(split.widths[row]), split.row_text(row).decode().strip("\r\n")
        fault = (
            f"has {fields} field{'s' * (fields != 1)}, but the table has {width} "
            f"column{'s' * (width != 1)}"
        )
        if width < split.filled[row] <= Cells.split(layout.header, separator, TEXT).widths.sum():
            fault = f"has a value in column {split.filled[row]}, which needs a name in the header"
        raise BadRow(int(kept[:row].sum()), f"{fault}: {shown[:60]!r}{'...' * (len(shown) > 60)}")
    table = _gather(split, np.flatnonzero(kept), layout, separator, columns)
    return Parsed(table, skipped, block[split.consumed[-1] :])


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
    arrays = []
    for position in map(layout.positions.__getitem__, columns):
        if position == width - 1 and (filled > width).any():
            # Lists alternate between a row's last cells and the cells that lead to the next's.
            bounds = np.column_stack([starts + position, starts + np.maximum(filled, width)])
            lists = pa.ListArray.from_arrays(from_numpy(bounds.ravel()), split.cells)
            arrays.append(pc.binary_join(lists[::2], text_scalar(separator)))
        else:
            arrays.append(split.cells.take(from_numpy(starts + position)))
    return pa.RecordBatch.from_arrays(arrays, columns)
