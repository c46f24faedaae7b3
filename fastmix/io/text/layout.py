"""Find the header, the separator and the decimal mark in the first lines of a text file.

Each separator gives one reading, and the one that explains the most rows wins. If that reading
leaves a doubt about which line is the header, or which name goes with which cell, it is an error.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, takewhile

from ...base.errors import InputError
from ...kernels.delimited import LINE, TEXT
from ..names import loosely, numbered
from ..spelling import GROUPED, NUMBER, is_number_or_bound, is_value
from .blocks import ANY_BLANKS, Cells, Line

SEPARATORS = ("\t", ",", ";", "|", ANY_BLANKS, " ")  # The first wins a tie.
SAMPLE_LINES = 200  # The header must be among these, after any number of comments.

_COMMENTS = re.compile(rb"(?:#[^\r\n]*+[\r\n]++(?=(?:#[^\r\n]*+[\r\n]++){10}))*+")
_DECIMAL_COMMA = re.compile(rb"[\s;|]-?\d+,\d")
_NUMERAL = r"-?+\d++(?:\.\d++)?+(?:[eE][-+]?+\d++)?+"
_ONLY_VALUES = re.compile(rf"{_NUMERAL}(?:\n(?:{_NUMERAL}|NA))*+", re.A)  # One in each line.
# What stands for a value, and so hardly names a column: 0.03*, #DIV/0!, ?, n.s.
_NO_NAME = re.compile(r"\W*\d.*|\W+|#[A-Z/0]+[!?]|n\.?[ads]\.?|none|null|error|fail(ed)?", re.I)


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    separator: str
    header: bytes = b""  # Its line.
    offset: int = 0  # Of the first row, in the decoded text.
    lines_above: int = 0
    lines_below: int = 0  # Between the header and the first row.
    decimal: str = "."
    open_ended: bool = False  # Whether extra cells belong to the last column.
    most_fields: float = math.inf  # With the blank ones at the end of a row.

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def fits(self, line: Line) -> bool:
        width = len(self.names)
        return width <= line.width and (len(line.cells) <= width or self.open_ended)

    def position(self, column: str | None) -> int | None:
        if column is None:
            return None
        loose = (i for i, name in enumerate(self.names) if loosely(name) == loosely(column))
        return self.names.index(column) if column in self.names else next(loose, None)

    def rows_among(self, lines: Sequence[Line], column: str | None) -> list[Line]:
        """Those that look like rows: the right width, and a value (in the column, if named)."""
        index = self.position(column)
        fitting = [line for line in lines if self.fits(line) and line.has_values]
        if index is None:
            return fitting
        return [line for line in fitting if index < len(line.cells) and is_value(line.cells[index])]


@dataclass(frozen=True)
class _Reading:
    layout: Layout
    above: list[Line]
    start: int  # Of the header, or else of the first row.
    body: list[Line]  # Without comments.
    doubt: str = ""

    def merit(self, column: str | None) -> tuple[bool, int, int, int, float]:
        """The column, then rows with values, several names, few uneven rows, and numbers."""
        layout = self.layout
        cells = [cell for line in self.body[:20] for cell in line.cells]
        return (
            layout.position(column) is not None,
            len(layout.rows_among(self.body, column)),
            min(sum(map(bool, layout.names)), 2) if layout.header else 0,
            -sum(not layout.fits(line) for line in self.body),
            sum(map(is_value, cells)) / max(len(cells), 1),
        )


def find_layout(blocks: Iterator[bytes], name: str, column: str | None) -> tuple[Layout, bool]:
    """Return the layout, and whether anything follows the header."""
    head, passed_bytes, passed_lines = b"", 0, 0
    for block in blocks:
        head += block
        end = _COMMENTS.match(head).end()  # type: ignore[union-attr]
        passed_bytes, passed_lines = passed_bytes + end, passed_lines + len(head[:end].splitlines())
        head = head[end:]
        if len(head.splitlines()) >= SAMPLE_LINES or len(head) > 1 << 24:
            break
    if (reading := _best_reading(head, column)) is None:
        raise InputError(f"{name} is empty")
    layout = reading.layout
    if column is not None and layout.names.count(column) > 1:
        raise InputError(f"{name} has two columns named {column!r}")
    if doubt := _row_above(reading, column) or reading.doubt:
        raise InputError(f"the header of {name} is in doubt: {doubt}")
    even = list(filter(layout.fits, reading.body))
    if not layout.open_ended and any(len(line.cells) < len(layout.names) for line in even):
        # Where the last cell can be blank, a separator too many would shift a row unseen.
        layout = replace(layout, most_fields=min(line.width for line in even))
    has_more = bool(head[layout.offset :].strip()) or next(blocks, None) is not None
    return replace(
        layout,
        names=numbered(layout.names),
        offset=passed_bytes + layout.offset,
        lines_above=passed_lines + len(head[: reading.start].splitlines()),
        lines_below=len(head[reading.start + len(layout.header) : layout.offset].splitlines()),
        decimal=_decimal_mark(reading, column),
    ), has_more


def _best_reading(head: bytes, column: str | None) -> _Reading | None:
    readings = {}
    present = [s for s in SEPARATORS if s[0].encode() in head]
    if "\t" not in present:  # It then gives whole lines, which seldom explain the most.
        is_wide = bool(present) and _first_names(head, present[0], column)
        present.insert(len(present) if is_wide else 0, "\t")
    for separator in present:
        split = Cells.split(head, separator, TEXT, SAMPLE_LINES)
        if _is_regular(split, separator, column):
            split = Cells.split(head, separator, TEXT, 2)
        if lines := split.lines():
            reading = _by_name(lines, separator, column) or _by_shape(lines, separator, column)
            named = reading.layout.position(column) is not None
            if named and len(reading.layout.rows_among(reading.body, column)) == len(lines) - 1 > 0:
                return reading  # The usual file: no other reading could explain more.
            readings[separator] = reading
    ordered = (readings[separator] for separator in SEPARATORS if separator in readings)
    return max(ordered, key=lambda reading: reading.merit(column), default=None)


def _is_regular(split: Cells, separator: str, column: str | None) -> bool:
    """Whether a header has only full rows below it, with values in the column.

    The first row then says all that the others would, and thousands of files open far sooner.
    """
    if column is None or separator not in ("\t", ",") or len(split.filled) < 3:
        return False
    width, body = int(split.row_ends[1]), split.text[split.consumed[1] : split.consumed[-1]]
    if (split.widths != width).any() or (split.filled != width).any() or split.spanning.any():
        return False
    cells = split.cells.to_pylist()
    index = Layout(tuple(map(str.strip, cells[:width])), separator).position(column)
    if index is None or b"#" in body or b"defaultdirection" in split.row_text(1).lower():
        return False
    values = cells[width + index :: width]
    return _ONLY_VALUES.fullmatch("\n".join(values)) is not None


def _first_names(head: bytes, separator: str, column: str | None) -> bool:
    """Whether the first line has the column's name among others."""
    cells = [cell for line in Cells.split(head, separator, TEXT, 1).lines() for cell in line.cells]
    return column is not None and len(cells) > 1 and loosely(column) in map(loosely, cells)


def _by_name(lines: list[Line], separator: str, column: str | None) -> _Reading | None:
    """The first line that names the column and has a number under that name.

    A title may name it too, but then the header names it again before any row comes.
    """
    if column is None:
        return None
    wanted = loosely(column)
    naming = (i for i, line in enumerate(lines) if wanted in map(loosely, line.cells))
    for index in naming:
        reading = _under(lines, index, separator, column)
        position = reading.layout.position(column) or 0
        for line in lines[index + 1 :]:
            if reading.layout.fits(line) and is_number_or_bound(line.cell(position)):
                return reading
            if not line.has_values and wanted in map(loosely, line.cells):
                break
    return None


def _by_shape(lines: list[Line], separator: str, column: str | None) -> _Reading:
    """The fullest line without values above the first row, or else no header."""
    plain = [i for i, line in enumerate(lines) if not line.is_comment] or [len(lines) - 1]
    valued = [i for i in plain if lines[i].has_values and not _annotates(lines[i])]
    if not valued:
        return _under(lines, plain[0], separator, column)
    [(width, _)] = Counter(lines[i].width for i in valued).most_common(1)
    start = next(i for i in valued if lines[i].width == width)
    first = lines[start]
    if _numbers_columns(first.cells):
        return _under(lines, start, separator, column)
    wordy = [i for i in range(start) if not lines[i].has_values]
    # Of equals the first, lest a row with a bad value pass for the header.
    titles = sorted((i for i in wordy if i in plain), key=lambda i: -len(lines[i].cells))
    for index in [*titles, *(i for i in reversed(wordy) if i not in plain)]:
        reading = _under(lines, index, separator, column)
        if reading.layout.fits(first):
            return replace(reading, doubt=reading.doubt or _nameless(reading, first, column))
    if titles:  # Reading on will name the first row that does not fit it.
        return _under(lines, titles[0], separator, column)
    width = max(len(lines[i].cells) for i in plain if lines[i].width == width)
    names = ("value",) if width == 1 else tuple(f"V{number + 1}" for number in range(width))
    layout = Layout(names, separator, offset=lines[plain[0]].start)
    return _Reading(layout, lines[: plain[0]], layout.offset, [lines[i] for i in plain])


def _numbers_columns(cells: list[str]) -> bool:
    """Whether this is a header such as 0,1,2 or gene,1,2,3."""
    counted = cells if cells[0] in ("0", "1") else cells[1:]
    runs = ([str(start + i) for i in range(len(counted))] for start in (0, 1))
    return counted in runs and len(counted) >= (3 if cells[0] else 1)


def _annotates(line: Line) -> bool:
    """Whether this is Percolator's line of weights, or one of Perseus's, below the header."""
    return line.cells[0].casefold().startswith(("defaultdirection", "#!{"))


def _under(lines: list[Line], index: int, separator: str, column: str | None) -> _Reading:
    """Take a line for the header, and lay its names over the cells below."""
    header, names = lines[index], lines[index].cells
    notes = list(takewhile(_annotates, lines[index + 1 :]))
    below = lines[index + 1 + len(notes) :]
    body = [line for line in below if not line.is_comment] or below
    rows = [line for line in body if line.has_values]
    if names[0] == "#" and " " in separator and all(row.width < len(names) for row in body):
        names = names[1:] or names  # As NumPy writes a header.
    widest = min(header.width, max((len(row.cells) for row in body), default=0))
    padded = (*names, *[""] * (widest - len(header.cells)))  # Columns without names.
    last = [header, *notes][-1]
    layout = Layout(padded, separator, header.text, last.start + len(last.text))
    doubt = ""
    if separator == "\t" and _lists_proteins(names, rows, notes):
        layout = replace(layout, open_ended=True)
    else:
        shifted, doubt = _has_row_names(header, names, rows, layout, column)
        layout = replace(layout, names=("", *names)) if shifted else layout
    return _Reading(layout, lines[:index], header.start, body, doubt)


def _lists_proteins(names: list[str], rows: list[Line], notes: list[Line]) -> bool:
    """Whether the last column is a list with tabs inside, as in Percolator's files.

    Without Percolator's marks, only lists of several lengths show it: one cell too many may be a
    row name, or a tab that has shifted the rest.
    """
    lists = [row.cells[len(names) - 1 :] for row in rows if len(row.cells) > len(names)]
    if notes and not notes[0].is_comment:
        return True
    if loosely(names[0]) in ("specid", "psmid") and loosely(names[-1]).startswith("protein"):
        return any(is_value(row.cell(1)) for row in rows) or len(lists) < len(rows)
    return len(set(map(len, lists))) > 1 and not any(map(NUMBER.fullmatch, chain(*lists)))


def _has_row_names(
    header: Line, names: list[str], rows: list[Line], layout: Layout, column: str | None
) -> tuple[bool, str]:
    """Whether rows start with a name that the header lacks, as R writes them; and any doubt."""

    def width(line: Line) -> int:  # A single space at the end may stand before a blank cell.
        spaced = layout.separator == ANY_BLANKS and b"  " not in line.text
        return line.width + (spaced and line.text.rstrip(b"\r\n").endswith(b" "))

    def most(count: int) -> bool:
        return count > len(rows) / 2

    own = width(header) - (len(header.cells) - len(names))
    longer = most(sum(width(row) == own + 1 for row in rows))
    filled = sum(len(row.cells) == len(names) + 1 for row in rows)
    if not longer and not (names[0] and own > len(names) and most(filled)):
        return False, ""
    if (
        len(names) == 1
        and layout.separator == ","
        and any(_DECIMAL_COMMA.search(r.text) for r in rows)
    ):
        return False, ""  # As in g1;0,5, whose separator is another.
    distinct = len({row.cells[0] for row in rows}) == len({tuple(row.cells) for row in rows})
    if longer and (filled or rows[0].text.rstrip().endswith(b'""')):
        repeats = "its rows have one more field than it has names, but the first repeats, so is not"
        return True, "" if distinct else f"{repeats} R's row names; name every column"
    # A blank cell ends the header or the rows. It is a stray separator, or else a sign of row
    # names; the column that holds numbers can tell.
    index = layout.position(column)
    as_is, shifted = (
        any(is_number_or_bound(row.cell((index or 0) + shift)) for row in rows) for shift in (0, 1)
    )
    if not distinct or (as_is and (index is None or not shifted)):
        return False, ""
    if index is not None and as_is != shifted:
        return True, ""
    blank = "rows end in a blank field that has no name" if longer else "last column has no name"
    return False, (
        f"its {blank}, so the first field may be R's row names; if it is, shift the header one "
        "cell to the right, and otherwise name the last column"
    )


def _nameless(reading: _Reading, first: Line, column: str | None) -> str:
    """Doubt a header that may be the first row of a list, with a bad value."""
    layout = reading.layout
    names = [name for i, name in enumerate(layout.names) if is_number_or_bound(first.cell(i))]
    if len(names) != 1 or layout.position(column) is not None or not _NO_NAME.fullmatch(names[0]):
        return ""
    return (
        f"{names[0][:60]!r} is neither a number nor a likely name; correct it, or if it is the "
        "name, give it as `column`"
    )


def _row_above(reading: _Reading, column: str | None) -> str:
    """Doubt a header that has a row above it, or inside its quotes."""
    layout = reading.layout
    named = bool(layout.header) and not layout.header.startswith(b"#")
    inside = layout.header.splitlines(keepends=True)[1:]
    text = b"".join([line.text for line in reading.above] + inside)
    lines = reading.above + Cells.split(text, layout.separator, LINE).lines()
    for line in layout.rows_among(lines, column):
        if not (line.is_comment and (named or line.text.startswith((b"# ", b"##")))):
            shown = line.text.decode().strip()[:60]
            return f"{shown!r} comes before its end, but looks like a row; move or delete that line"
    return ""


def _decimal_mark(reading: _Reading, column: str | None) -> str:
    """A comma only where numbers show it; 1,234 alone does so only between semicolons."""
    semicolons = reading.layout.separator == ";"
    index = reading.layout.position(column)
    cells = [] if index is None else [line.cell(index) for line in reading.body]
    if index is None or (semicolons and not re.search(r"\d[.,]", " ".join(cells))):
        cells = [cell for line in reading.body for cell in line.cells]
    if not any("," in cell for cell in cells):
        return "."
    numbers = list(filter(is_number_or_bound, cells))
    certain = [cell for cell in numbers if not re.match(GROUPED, cell)]
    commas = any("," in cell for cell in (numbers if semicolons else certain))
    return "," if commas and not any("." in cell for cell in certain) else "."
