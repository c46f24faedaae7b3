"""Split delimited text that a strict parser would refuse or misread."""

import numpy as np
from numpy.typing import NDArray

from .jit import inline, kernel

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int32]

TAB, LINE_FEED, RETURN, SPACE, QUOTE = b'\t\n\r "'
BLANKS = 0  # In place of a separator: any run of spaces and tabs.
LONGEST_QUOTE = 1 << 20  # A quote that has not closed by then is an ordinary character.
UNQUOTED, UNFINISHED = -1, -2


@inline
def _ends_cell(byte: int, separator: int) -> bool:
    blank = (separator == BLANKS) & ((byte == SPACE) | (byte == TAB))
    return (byte == separator) | (byte == LINE_FEED) | (byte == RETURN) | blank


@kernel
def _closing_quote(text: Bytes, opening: int, separator: int, final: bool) -> int:
    """A cell is quoted only if its quote closes where it ends, so a stray one swallows no rows."""
    i = opening + 1
    while i < len(text):
        if i - opening > LONGEST_QUOTE:
            return UNQUOTED
        if text[i] == QUOTE:
            if i + 1 == len(text) or text[i + 1] != QUOTE:
                after = i + 1
                while after < len(text) and not _ends_cell(text[after], separator):
                    if text[after] != SPACE:
                        return UNQUOTED
                    after += 1
                return i
            i += 1
        i += 1
    return UNQUOTED if final else UNFINISHED


@kernel
def split_cells(
    text: Bytes,
    separator: int,
    final: bool,
    content: Bytes,
    cell_ends: Offsets,
    row_ends: Offsets,
    filled: Offsets,
    consumed: Offsets,
) -> int:
    """Unquote the cells of text that ends in a line break, and return the number of whole rows.

    Cell c is content[cell_ends[c]:cell_ends[c + 1]]. Row r has the cells from row_ends[r] to
    row_ends[r + 1], all blank after the first filled[r], and ends at consumed[r + 1] in the text.
    """
    i = size = cells = rows = 0
    while i < len(text) and rows < len(filled):
        filled[rows] = 0
        while True:
            first = i
            while text[first] == SPACE != separator or (text[first] == TAB and separator == BLANKS):
                first += 1
            closing = UNQUOTED
            if text[first] == QUOTE:
                closing = _closing_quote(text, first, separator, final)
                if closing == UNFINISHED:
                    return rows
            blank = _ends_cell(text[first], separator)
            if closing != UNQUOTED:
                i = first + 1
                while i < closing:
                    content[size] = text[i]
                    size += 1
                    i += 2 if text[i] == QUOTE else 1
                while not _ends_cell(text[i], separator):
                    i += 1
            else:
                i = first if separator == BLANKS else i
                while not _ends_cell(text[i], separator):
                    content[size] = text[i]
                    size += 1
                    i += 1
            if not (blank and separator == BLANKS):
                cells += 1
                cell_ends[cells] = size
            if not blank:
                filled[rows] = cells - row_ends[rows]
            i += 1
            if text[i - 1] == LINE_FEED or text[i - 1] == RETURN:
                break
        if text[i - 1] == RETURN and i < len(text) and text[i] == LINE_FEED:
            i += 1
        rows += 1
        row_ends[rows] = cells
        consumed[rows] = i
    return rows
