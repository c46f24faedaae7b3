"""Split delimited text that a strict parser would refuse or misread."""

import numpy as np
from numpy.typing import NDArray

from .jit import kernel

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int32]

LINE_FEED, RETURN, SPACE, QUOTE, BACKSLASH = b'\n\r "\\'
ORDINARY, PADDING, GAP, SEPARATOR, BREAK = range(5)  # Bytes' roles; a run of gaps separates once.
LONGEST_QUOTE = 1 << 20  # A quote that has not closed by then is an ordinary character.
UNQUOTED, UNFINISHED = -1, -2
LINE, TEXT, BEYOND = range(3)  # How far a quote may reach: BEYOND if more text is to come.


@kernel
def _closing_quote(text: Bytes, opening: int, roles: Bytes, escape: int, reach: int) -> int:
    """A cell is quoted only if its quote closes where it ends. `escape` precedes those inside."""
    i = opening + 1
    while i < len(text):
        if i - opening > LONGEST_QUOTE or (reach == LINE and roles[text[i]] == BREAK):
            return UNQUOTED
        if text[i] == escape and text[i + 1] == QUOTE:
            i += 1
        elif text[i] == QUOTE:
            after = i + 1
            while roles[text[after]] == PADDING:
                after += 1
            return UNQUOTED if roles[text[after]] == ORDINARY else i
        i += 1
    return UNFINISHED if reach == BEYOND else UNQUOTED


@kernel
def split_cells(
    text: Bytes,
    roles: Bytes,
    reach: int,
    backslashes: bool,
    content: Bytes,
    cell_ends: Offsets,
    row_ends: Offsets,
    filled: Offsets,
    consumed: Offsets,
    spanning: NDArray[np.bool_],
) -> int:
    """Unquote the cells of text that ends in a line break, and return the number of whole rows.

    Cell c is content[cell_ends[c]:cell_ends[c + 1]]. Row r has the cells from row_ends[r] to
    row_ends[r + 1], all blank after the first filled[r], and ends at consumed[r + 1] in the text.
    spanning[r] is set if it takes several lines. With `backslashes`, R's \\" is tried before "".
    """
    aligned = roles[SPACE] == GAP
    i = size = cells = rows = last_filled = 0
    while i < len(text) and rows < len(filled):
        first = i
        while PADDING <= roles[text[first]] <= GAP:
            first += 1
        blank = roles[text[first]] != ORDINARY
        closing, escape = UNQUOTED, BACKSLASH
        if text[first] == QUOTE:
            if backslashes:
                closing = _closing_quote(text, first, roles, escape, LINE)
            if closing == UNQUOTED:
                escape = QUOTE
                closing = _closing_quote(text, first, roles, escape, reach)
        if closing == UNFINISHED:
            break
        if closing != UNQUOTED:
            i = first + 1
            while i < closing:
                if text[i] == escape and text[i + 1] == QUOTE:
                    i += 1
                elif roles[text[i]] == BREAK:
                    spanning[rows] = True
                content[size] = text[i]
                size += 1
                i += 1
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
