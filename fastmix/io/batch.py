"""A run of rows in memory, and the piece of a source that yields such runs."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..base.errors import InputError
from .columns import decoded, from_numpy, is_number, is_text, spelled_size, to_mask, to_numpy
from .labels import label_column
from .names import loosely
from .spelling import (
    ANY_BOUNDS,
    NUMBER,
    PlainNumbers,
    first_non_number,
    is_number_or_bound,
    parse_numbers,
    without_bounds,
)

BATCH_ROWS = 1 << 16
BATCH_BYTES = 4 << 20
TALL_ROWS = 1 << 12
WHOLE_LINE = "\0line"  # No column of a text file can have this name.


@dataclass(eq=False)
class Batch:
    """Consecutive rows of one file."""

    table: pa.RecordBatch
    path: str
    start: int = 0  # How many rows of the file come before.
    decimal: str | None = None  # The decimal mark of delimited text; None where columns have types.
    _numbers: dict[str, NDArray[np.float64]] = field(default_factory=dict, repr=False)
    _plain: dict[str, PlainNumbers] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def where(self, index: int) -> str:
        """Name a row for a message, counting from 1 below the header."""
        return f"row {self.start + index + 1:,} of {self.path}"

    def numbers(self, column: str, bounds: str | None = None) -> NDArray[np.float64]:
        """A column as read-only, contiguous float64, with NaN for missing.

        Text such as <0.001 is read as its number if it matches `bounds`; see `spelling`.
        """
        if column in self._numbers:
            return self._numbers[column]
        stored = values = decoded(self.table.column(column))
        if (plain := self.plain_numbers(column)) is not None and not len(plain.others):
            self._numbers[column] = plain.numbers
            return plain.numbers
        if plain is not None and len(plain.others) < len(self) / 2:
            stored = values = stored.take(from_numpy(plain.others))
        else:
            plain = None
        if bounds and is_text(stored.type):
            values = without_bounds(stored, bounds)
        read = self._numeric(values, column, None if plain is None else plain.others)
        numbers = to_numpy(read, np.nan).astype(np.float64, copy=False)
        if plain is not None:
            numbers, others = plain.numbers.copy(), numbers
            numbers[plain.others] = others
        numbers.flags.writeable = False
        if values is stored:
            self._numbers[column] = numbers
        return numbers

    def plain_numbers(self, column: str) -> PlainNumbers | None:
        """For a column of a text file, those of its numbers that are quick to read."""
        text = self.table.column(column)
        if self.decimal != "." or text.type != pa.string() or text.null_count:
            return None
        if column not in self._plain:
            self._plain[column] = PlainNumbers.of(text)
        return self._plain[column]

    def comparable(self, column: str) -> NDArray[np.float64]:
        """As `numbers`, but with <0.001 just below 0.001, so that it meets the filter p<0.001."""
        import pyarrow.compute as pc

        numbers = self.numbers(column, ANY_BOUNDS)
        if column in self._numbers:  # So it has no bounds.
            return numbers
        text = decoded(self.table.column(column))
        for sign, side in (("<", -np.inf), (">", np.inf)):
            beyond = to_mask(pc.match_substring_regex(text, f"{sign}[^=]"))
            numbers = np.where(beyond, np.nextafter(numbers, side), numbers)
        return numbers

    def _numeric(self, values: pa.Array, column: str, rows: NDArray[np.intp] | None) -> pa.Array:
        """The `values` are those of some `rows`, or of all."""
        if is_text(values.type):
            decimal = self.decimal or "."
            try:
                return parse_numbers(values, decimal)
            except pa.ArrowInvalid:
                index = first_non_number(values, decimal)
            index = index if rows is None else int(rows[index])
            value = self.table.column(column)[index].as_py()
            found = f"{self.where(index)} is {value[:60]!r}{_hint(value, column, decimal)}"
            raise InputError(f"column {column!r} must be numbers, but {found}")
        if pa.types.is_decimal(values.type) or pa.types.is_null(values.type):
            return values.cast(pa.string()).cast(pa.float64())  # A direct cast rounds twice.
        if not is_number(values.type):
            raise InputError(f"column {column!r} of {self.path} must be numbers, not {values.type}")
        return values

    def labels(self, column: str) -> tuple[NDArray[np.int32], list[Any]]:
        """A code for each row, and the distinct label that each code stands for (None: missing)."""
        field = self.table.schema.field(column)
        return label_column(self.table.column(column), field, self.decimal or ".")


def _hint(value: str, column: str, decimal: str) -> str:
    """Why something that is nearly a number is none."""
    value = value.strip().lstrip("\ufeff")
    if loosely(value) == loosely(column):
        return " (a second header; give each table as a file of its own)"
    if NUMBER.fullmatch(value):
        return f" (the decimal mark here is {decimal!r})"
    if is_number_or_bound(value):
        return " (a bound is read only where it is cautious, as <0.001 is with the null 'pvalue')"
    return ""


@dataclass(frozen=True, kw_only=True)
class Part(ABC):
    """Rows that one task reads: a text file, or a run of a Parquet file's row groups."""

    format: ClassVar[str] = "Parquet"  # Files of different formats do not make one table.

    path: str
    size: int  # Its weight in the progress bar.
    start: int = 0
    decimal: str | None = None
    sheet: str | None = None
    folders: Mapping[str, pa.Scalar] = field(default_factory=dict)  # From `key=value` folders.
    ids: tuple[str, range] | None = None  # A column that numbers the rows of the whole file.
    stem: str = "part"  # Its path in a folder of parts, without an extension.
    share: float = 1  # Of its weight, that one reading counts for.

    @abstractmethod
    def _read(self, columns: list[str] | None, threads: int) -> Iterator[pa.RecordBatch]:
        """Yield stored columns, and `report` amounts that add up to `size`."""

    @property
    def is_long(self) -> bool:
        """Whether it has enough batches to be worth starting threads for."""
        return self.size > 2 * BATCH_ROWS

    @property
    def is_tall(self) -> bool:
        """Whether it is stored by column, and has enough rows to read these one at a time."""
        return False

    def count_rows(self) -> int:
        """Parts whose size is their number of rows know this without reading."""
        return sum(map(len, self._read([], 1)))

    def accounting(self, skipped: Counter[str], filtered: Sequence[str]) -> "Part":
        """The same rows; reading them adds the lines that are not rows to `skipped`, by kind.

        A row of totals is then an error, unless its label is among the values that are `filtered`.
        """
        return self

    def with_lines(self, names: Sequence[str], separator: str) -> "Part | None":
        """The same rows, if they are lines of text with just these columns.

        A batch then has either every column, or beside those that are asked for WHOLE_LINE: each
        row's cells with this separator between them, and a line feed. No cell needs quotes.
        """
        return None

    def sweeps(
        self, needs: Sequence[Sequence[str]], threads: int = 1
    ) -> Generator[tuple[int, Batch], None, None]:
        """Stream each set of columns in turn, with its index; in Parquet, for each row group.

        This is for readers that pass no column on, so text may come as categories.
        """
        part = replace(self, share=1 / len(needs))
        for index, columns in enumerate(needs):
            with closing(part.batches(columns, threads)) as batches:
                yield from ((index, batch) for batch in batches)

    def batches(
        self, columns: Sequence[str] | None = None, threads: int = 1
    ) -> Generator[Batch, None, None]:
        """Stream the named columns, or all of them, in bounded memory.

        With `threads` to spare, text is decompressed on one while it is parsed on this one.
        """
        wanted = None if columns is None else list(dict.fromkeys(columns))
        made = {*self.folders, *(self.ids or ())[:1]}
        stored = None if wanted is None else [name for name in wanted if name not in made]
        start = self.start
        for table in self._read(stored, threads):
            if self.ids and (wanted is None or self.ids[0] in wanted):
                ids = self.ids[1][start : start + len(table)]
                numbers = ids.start + ids.step * np.arange(len(ids), dtype=np.int64)
                table = table.append_column(self.ids[0], from_numpy(numbers))
            for name, value in self.folders.items():
                if wanted is None or name in wanted:
                    table = table.append_column(name, pa.repeat(value, len(table)))
            for piece in [table] if self.decimal else _pieces(table):
                if len(piece):
                    yield Batch(piece, self.path, start, self.decimal)
                start += len(piece)


def _pieces(table: pa.RecordBatch) -> list[pa.RecordBatch]:
    """Cut rows that will be large once their categories are spelled out."""
    coded = (i for i, kind in enumerate(table.schema.types) if isinstance(kind, pa.DictionaryType))
    size = sum(map(spelled_size, map(table.column, coded)))
    if size <= 2 * BATCH_BYTES or len(table) == 1:
        return [table]
    return [*_pieces(table[: len(table) // 2]), *_pieces(table[len(table) // 2 :])]


def batch_rows(rows: int, size: int) -> int:
    """How many rows make a batch, given the size in bytes of some."""
    return max(1, min(BATCH_ROWS, BATCH_BYTES * rows // max(size, 1)))
