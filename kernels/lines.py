"""Find the fields of plain delimited text, and lengthen its lines."""

import numpy as np
from numpy.typing import NDArray

from .jit import kernel
from .octets import STRIDE, copy, count_bits, lowest_bit, matches

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int32]

LINE_FEED, SPACE, HASH = b"\n #"
UNEVEN = -1
RUN = 12  # Fields are noted this many at a time, needed or not, as a wrong guess costs more.
SHORT = 16  # Copying this many bytes costs no more than copying fewer.
SPELLING = 32  # Bytes for a separator and a number, of which the last says how many are used.


@kernel
def find_fields(text: Bytes, separator: int, width: int, starts: Offsets) -> int:
    """Note where each field starts, and where one more would. Return the number of lines.

    The text ends in a line feed. It is UNEVEN if a line has not `width` fields, or is blank, or
    may be a comment. `starts` has room for a field at every byte, and RUN more.
    """
    starts[0], fields, lines, one = 0, 1, 0, np.uint64(1)
    whole = len(text) - len(text) % STRIDE
    for at in range(0, whole, STRIDE):
        feeds = matches(text, at, LINE_FEED)
        ends = feeds | matches(text, at, separator)
        place, lines, fields = fields, lines + count_bits(feeds), fields + count_bits(ends)
        while place < fields:
            for ahead in range(RUN):
                starts[np.uint64(place + ahead)] = at + lowest_bit(ends) + 1
                ends &= ends - one
            place += RUN
    for at in range(whole, len(text)):
        lines += int(text[at] == LINE_FEED)
        if text[at] == LINE_FEED or text[at] == separator:
            starts[fields] = at + 1
            fields += 1
    if fields != lines * width + 1:
        return UNEVEN
    for line in range(lines):
        at = starts[line * width]
        if text[at] == HASH or text[starts[(line + 1) * width] - 1] != LINE_FEED:
            return UNEVEN
        while text[at] == separator or text[at] == SPACE:
            at += 1
        if text[at] == LINE_FEED:
            return UNEVEN
    return lines


@kernel
def cut_columns(
    text: Bytes, starts: Offsets, width: int, columns: Offsets, offsets: Offsets, content: Bytes
) -> None:
    """Put some fields of each line end to end, by column. `content` has SHORT bytes to spare."""
    offsets[0] = size = 0
    lines = (len(offsets) - 1) // len(columns)
    for index, column in enumerate(columns):
        for line in range(lines):
            field = np.uint64(line * width + column)
            start = np.int64(starts[field])
            length = starts[field + np.uint64(1)] - 1 - start
            if length <= SHORT and start + SHORT <= len(text):
                copy(content, size, text, start, SHORT)
            else:
                copy(content, size, text, start, length)
            size += length
            offsets[np.uint64(index * lines + line + 1)] = size


@kernel
def store_spellings(text: Bytes, offsets: Offsets, separator: int, spellings: Bytes) -> None:
    """Give each cell SPELLING bytes, and put the separator before it."""
    for cell in range(len(offsets) - 1):
        start, length = cell * SPELLING, offsets[cell + 1] - offsets[cell]
        spellings[start], spellings[start + SPELLING - 1] = separator, length + 1
        copy(spellings, start + 1, text, offsets[cell], length)


@kernel
def extend_lines(
    text: Bytes, offsets: Offsets, codes: NDArray[np.uint32], spellings: Bytes, out: Bytes
) -> int:
    """Before the line feed that ends line i, put the spellings codes[:, i]. Return the size.

    `out` has room for the lines, and for SPELLING bytes a code.
    """
    size = 0
    for line in range(len(offsets) - 1):
        length = offsets[line + 1] - 1 - offsets[line]
        copy(out, size, text, offsets[line], length)
        size += length
        for column in range(len(codes)):
            start = np.int64(codes[column, line]) * SPELLING
            copy(out, size, spellings, start, SPELLING)
            size += np.int64(spellings[np.uint64(start + SPELLING - 1)])
        out[np.uint64(size)] = LINE_FEED
        size += 1
    return size
