"""Find the header, the separator and the decimal mark in the first lines of a text file."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..errors import InputError
from .names import loosely
from .spelling import GROUPED, MISSING, NUMBER, is_comment
from .text_blocks import ANY_BLANKS, Cells

SEPARATORS = ("\t", ",", ";", "|", ANY_BLANKS, " ")  # The first wins a tie.
SAMPLE_LINES = 200  # The header must be among these, after any number of comments.
JUDGED_ROWS = 20

_COMMENTS = re.compile(rb"(?:#[^\r\n]*[\r\n]+(?=(?:#[^\r\n]*[\r\n]+){10}))*")


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    separator: str
    offset: int  # Of the first row, in the decoded text.
    decimal: str = "."
    open_ended: bool = False  # Whether extra cells belong to the last column.


@dataclass(frozen=True)
class _Line:
    cells: list[str]  # Without those that are blank at the end.
    width: int
    start: int
    end: int

    @property
    def is_comment(self) -> bool:
        return is_comment(self.cells[0]) or (self.start == 0 and self.cells[0].startswith("sep="))

    @property
    def is_directions(self) -> bool:
        """Whether this is Percolator's optional line of weights, below the header."""
        return self.cells[0].casefold() == "defaultdirection"

    @cached_property
    def has_values(self) -> bool:
        return any(cell and _is_value(cell) for cell in self.cells)

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


@dataclass(frozen=True)
class _Guess:
    layout: Layout
    body: list[_Line]
    header_width: int = 0

    def fits(self, line: _Line) -> bool:
        width = len(self.layout.names)
        return width <= line.width and (len(line.cells) <= width or self.layout.open_ended)

    def position(self, column: str) -> int | None:
        names = self.layout.names
        loose = (i for i, name in enumerate(names) if loosely(name) == loosely(column))
        return names.index(column) if column in names else next(loose, None)

    def may_be_shifted(self) -> bool:
        names = self.layout.names
        if not self.body or not names[0] or names[-1]:
            return False
        numbers = [NUMBER.fullmatch(line.cell(len(names) - 1)) for line in self.body]
        return sum(map(bool, numbers)) > len(numbers) / 2 and _are_row_names(self.body)

    def merit_for(self, column: str) -> tuple[float, float]:
        """The shares of rows that have a number under this name, and that have the right width."""
        rows, index = self.body[:JUDGED_ROWS], self.position(column) or 0
        fitting = [line for line in rows if self.fits(line)]
        numeric = sum(_is_value(line.cell(index)) for line in fitting)
        return numeric / max(len(rows), 1), len(fitting) / max(len(rows), 1)

    def merit(self) -> tuple[int, int, float]:
        """With no name to go by: rows explained, then a header of several names, then numbers."""
        cells = [cell for line in self.body[:JUDGED_ROWS] for cell in line.cells]
        return (
            sum(self.fits(line) and line.has_values for line in self.body),
            min(self.header_width, 2),
            sum(map(_is_value, cells)) / max(len(cells), 1),
        )


def _is_value(cell: str) -> bool:
    return cell in MISSING or NUMBER.fullmatch(cell) is not None


def find_layout(blocks: Iterator[bytes], name: str, column: str | None) -> tuple[Layout, bool]:
    """Return the layout, and whether there are rows.

    The header is the first line that names the column and has numbers under that name. Failing
    that, it is the line above the first row with numbers, if there is one.
    """
    head, skipped = b"", 0
    for block in blocks:
        head += block
        end = _COMMENTS.match(head).end()  # type: ignore[union-attr]
        head, skipped = head[end:], skipped + end
        if head.count(b"\n") + head.count(b"\r") >= SAMPLE_LINES or len(head) > 1 << 24:
            break
    guess = _best_guess(head, column)
    if guess is None:
        raise InputError(f"{name} is empty")
    if column is not None and guess.layout.names.count(column) > 1:
        raise InputError(f"{name} has two columns named {column!r}")
    if guess.may_be_shifted():
        raise InputError(
            f"the last column of {name} has numbers but no name, as when a spreadsheet saves R's "
            "row names: shift the header one cell to the right, or name that column"
        )
    layout = replace(
        guess.layout,
        names=_distinct(guess.layout.names),
        offset=skipped + guess.layout.offset,
        decimal=_decimal_mark(guess, column),
    )
    return layout, bool(guess.body) or next(blocks, None) is not None


def _best_guess(head: bytes, column: str | None) -> _Guess | None:
    present = [s for s in SEPARATORS if s == "\t" or s[0].encode() in head]
    samples, named = {}, []
    for separator in present:
        samples[separator] = lines = _lines(head, separator)
        if column is None:
            continue
        for guess in _naming(lines, separator, column):
            if guess.merit_for(column) == (1, 1) and len(guess.body) == len(lines) - 1:
                return guess  # The usual file: nothing that comes later could beat it.
            named.append(guess)
    if column is not None and named:
        named.sort(key=lambda guess: guess.layout.offset)
        return max(named, key=lambda guess: guess.merit_for(column))
    shaped = [_by_shape(lines, separator) for separator, lines in samples.items() if lines]
    having = [guess for guess in shaped if column and guess.position(column) is not None]
    return max(having or shaped, key=_Guess.merit, default=None)


def _lines(head: bytes, separator: str) -> list[_Line]:
    split = Cells.split(head, separator, final=True, limit=SAMPLE_LINES)
    bounds = split.consumed.tolist()
    rows = zip(split.rows.to_pylist(), split.filled.tolist(), bounds, bounds[1:], strict=False)
    return [
        _Line([cell.strip() for cell in cells[:filled]], len(cells), start, end)
        for cells, filled, start, end in rows
        if filled
    ]


def _naming(lines: list[_Line], separator: str, column: str) -> Iterator[_Guess]:
    """Try each line that names the column. A title may, and so may a value: the allele T."""
    wanted = loosely(column)
    first = next((line for line in lines if not line.is_comment), None)
    headers: dict[tuple[str, ...], int] = {}
    for index, line in enumerate(lines):
        if (line is first or not line.has_values) and wanted in map(loosely, line.cells):
            headers.setdefault(tuple(line.cells), index)  # A repeat must not hide the rows above.
    for index in headers.values():
        below = [
            line
            for line in lines[index + 1 :]
            if not line.is_comment or tuple(line.cells) in headers
        ]
        yield _with_header(lines[index], below, separator)


def _with_header(header: _Line, below: list[_Line], separator: str) -> _Guess:
    names, offset = header.cells, header.end
    if separator in (ANY_BLANKS, " ") and names[0] == "#" and len(names) > 1:
        spaced = all(line.width < len(names) for line in below[:JUDGED_ROWS])
        names = names[1:] if spaced else names  # As NumPy writes a header.
    if below and below[0].is_directions:
        offset, below = below[0].end, below[1:]
    widest = max((len(line.cells) for line in below), default=0)
    one_more = sum(line.width == header.width + 1 for line in below)
    if widest > len(names) and one_more >= 0.9 * len(below) and _are_row_names(below):
        names = ["", *names]  # R gives its row names no header.
    elif header.width > len(header.cells):  # Columns without names, or only a trailing separator.
        names = names + [""] * (min(header.width, widest) - len(names))
    # Extra cells could also come from a separator inside an earlier cell, which would shift the
    # rest. Only a tab is safe from that.
    last = [line.cell(len(names) - 1) for line in below]
    open_ended = separator == "\t" and len(names) > 1 and not all(map(_is_value, last))
    return _Guess(
        Layout(tuple(names), separator, offset, open_ended=open_ended), below, header.width
    )


def _are_row_names(lines: list[_Line]) -> bool:
    """Whether the first column may name the rows: unlike a statistic, it has no fractions."""
    return not all(NUMBER.fullmatch(line.cells[0]) and "." in line.cells[0] for line in lines)


def _by_shape(lines: list[_Line], separator: str) -> _Guess:
    rows = [line for line in lines if not line.is_comment] or lines[-1:]
    with_values = [line for line in rows if line.has_values and not line.is_directions]
    if not with_values:
        return _with_header(rows[0], rows[1:], separator)
    [(width, _)] = Counter(line.width for line in with_values).most_common(1)
    first = next(line for line in with_values if line.width == width)
    below = rows[rows.index(first) :]
    if _numbers_columns(first.cells):
        return _with_header(first, below[1:], separator)
    above = [line for line in lines if line.end <= first.start and not line.has_values]
    # The fullest line, and of equals the first, lest a row with a bad value pass for the header.
    fullest = sorted(
        (line for line in above if not line.is_comment), key=lambda line: -len(line.cells)
    )
    for header in [*fullest, *(line for line in reversed(above) if line.is_comment)]:
        guess = _with_header(header, [line for line in rows if line.start >= header.end], separator)
        if guess.body and guess.fits(guess.body[0]) and guess.fits(first):
            return guess
    width = max(len(line.cells) for line in below if line.width == width)
    names = ["value"] if width == 1 else [f"V{number + 1}" for number in range(width)]
    return _Guess(Layout(tuple(names), separator, first.start), below)


def _numbers_columns(cells: list[str]) -> bool:
    """Whether this is a header such as 0,1,2 or gene,1,2,3."""
    counted = cells if cells[0] in ("0", "1") else cells[1:]
    runs = ([str(start + i) for i in range(len(counted))] for start in (0, 1))
    return counted in runs and len(counted) >= (3 if cells[0] else 1)


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    """Number the repeats of a name, as R and pandas do."""
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        unique = name
        while seen[name] and unique in taken:
            unique = f"{name}.{seen[name]}"
            seen[name] += unique in taken
        seen[name] += 1
        taken.add(unique)
        result.append(unique)
    return tuple(result)


def _decimal_mark(guess: _Guess, column: str | None) -> str:
    """A comma only where numbers show it; 1,234 alone does so only between semicolons."""
    semicolons = guess.layout.separator == ";"
    index = None if column is None else guess.position(column)
    cells = [] if index is None else [line.cell(index) for line in guess.body]
    if index is None or (semicolons and not re.search(r"\d[.,]", " ".join(cells))):
        cells = [cell for line in guess.body for cell in line.cells]
    if not any("," in cell for cell in cells):
        return "."
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    certain = [cell for cell in numbers if not re.match(GROUPED, cell)]
    commas = any("," in cell for cell in (numbers if semicolons else certain))
    return "," if commas and not any("." in cell for cell in certain) else "."
