"""Split delimited text that a strict parser would refuse or misread."""

import numpy as np
from numpy.typing import NDArray

from .jit import kernel

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int32]

LINE_FEED, RETURN, SPACE, QUOTE = b'\n\r "'
ORDINARY, PADDING, GAP, SEPARATOR, BREAK = range(5)  # Bytes' roles; a run of gaps separates once.
LONGEST_QUOTE = 1 << 20  # A quote that has not closed by then is an ordinary character.
UNQUOTED, UNFINISHED = -1, -2


@kernel
def _closing_quote(text: Bytes, opening: int, roles: Bytes, final: bool) -> int:
    """A cell is quoted only if its quote closes where it ends, so a stray one swallows no rows."""
    i = opening + 1
    while i < len(text):
        if i - opening > LONGEST_QUOTE:
            return UNQUOTED
        if text[i] == QUOTE:
            if text[i + 1] != QUOTE:
                after = i + 1
                while roles[text[after]] == PADDING:
                    after += 1
                return UNQUOTED if roles[text[after]] == ORDINARY else i
            i += 1
        i += 1
    return UNQUOTED if final else UNFINISHED


@kernel
def split_cells(
    text: Bytes,
    roles: Bytes,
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
    aligned = roles[SPACE] == GAP
    i = size = cells = rows = last_filled = 0
    while i < len(text) and rows < len(filled):
        first = i
        while PADDING <= roles[text[first]] <= GAP:
            first += 1
        blank = roles[text[first]] != ORDINARY
        closing = _closing_quote(text, first, roles, final) if text[first] == QUOTE else UNQUOTED
        if closing == UNFINISHED:
            break
        if closing != UNQUOTED:
            i = first + 1
            while i < closing:
                content[size] = text[i]
                size += 1
                i += 1 + (text[i] == QUOTE)
        elif aligned:
            i = first
        while roles[text[i]] < GAP:
            content[size] = text[i]
            size += closing == UNQUOTED
            i += 1
        if not (blank and aligned):
            cells += 1
            cell_ends[cells] = size
        if not blank and closing != first + 1:
            last_filled = cells
        i += 1
        if roles[text[i - 1]] == BREAK:
            if i < len(text):
                i += (text[i - 1] == RETURN) & (text[i] == LINE_FEED)
            filled[rows] = max(last_filled - row_ends[rows], 0)
            rows += 1
            row_ends[rows] = cells
            consumed[rows] = i
    return rows
