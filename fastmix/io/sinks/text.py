"""Write delimited text. Batches are formatted and compressed apart, so threads share the work."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...base.errors import InputError
from ..as_text import as_text
from ..columns import (
    chosen_text,
    distinct_share,
    from_numpy,
    from_strings,
    is_number,
    text_bytes,
    text_offsets,
    text_scalar,
    to_mask,
)
from ..parquet.stored_types import CLOCKS, MIXED, TIMETZ, marks

GZIP_LEVEL = 1
# A spreadsheet runs a cell that starts with one of these signs, in either width.
_SIGNS = "-+=@\uff0d\uff0b\uff1d\uff20"
_FORMULA = rf"^[\s\x00-\x1f]*[{_SIGNS}]"
# These can compute nothing, and are common enough in tables to be left as they are.
_INERT = "|".join(
    [
        r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity|nan))",  # A number.
        r"[-+?./*]*|[=@]",  # A strand, the directions of a meta-analysis, or a lone sign.
        r"[-+]/[A-Za-z]+",  # Alleles.
        r"-\.[A-Za-z\[][-+\w.:()\[\]*#]*\.[A-Z-]",  # A peptide with its neighbours: -.MK(ox).A
    ]
)
_SUSPECT = np.isin(
    np.arange(256), [*range(33), *(sign.encode()[0] for sign in _SIGNS)]
)  # As a first byte.


@dataclass(frozen=True)
class TextFormat:
    schema: pa.Schema
    separator: str
    gzipped: bool
    verbatim: frozenset[str]  # The columns that come from a text file, and must leave as they came.
    typed: bool  # An empty string is then a value, and not a missing one.

    @classmethod
    def of(
        cls, extension: str, schema: pa.Schema, verbatim: Iterable[str], typed: bool
    ) -> "TextFormat":
        for field in schema:
            for mark in marks(field) - CLOCKS - {MIXED, "ENUM"}:
                raise InputError(f"column {field.name!r} is {mark}, which text cannot hold")
        separator = "," if extension.startswith(".csv") else "\t"
        return cls(schema, separator, extension.endswith(".gz"), frozenset(verbatim), typed)

    def check(self, column: pa.Array, field: pa.Field) -> None:
        self._cells(column, field)

    def encode(self, table: pa.RecordBatch) -> bytes | pa.Buffer:
        if not len(table):
            return b""
        return self.packed(text_bytes(self.lines(table.columns)))

    def lines(self, columns: Sequence[pa.Array]) -> pa.Array:
        """Each row of the first columns, with a line feed."""
        return self._lines(list(map(self._cells, columns, self.schema)))

    def packed(self, lines: pa.Buffer) -> bytes | pa.Buffer:
        # A run of gzip members is one valid gzip file.
        return zlib.compress(lines, GZIP_LEVEL, wbits=31) if self.gzipped else lines

    def write(self, stream: pa.NativeFile, encoded: Iterable[bytes | pa.Buffer]) -> None:
        names = from_strings(self.schema.names)
        is_verbatim = from_numpy(np.array([name in self.verbatim for name in self.schema.names]))
        names = self._quoted(chosen_text(is_verbatim, names, _defused(names)))
        header = self._lines([names[i : i + 1] for i in range(len(names))])
        stream.write(self.packed(text_bytes(header)))
        for piece in encoded:
            stream.write(piece)

    def _cells(self, column: pa.Array, field: pa.Field) -> pa.Array:
        if field.name in self.verbatim:
            return self._quoted(column)
        if column.type == pa.float64() and distinct_share(column) < 0.98:
            encoded = column.dictionary_encode()  # Formatting a float costs more than finding it.
            return encoded.dictionary.cast(pa.string()).take(encoded.indices)
        try:
            text = as_text(column, field)
        except InputError as error:
            raise InputError(f"{error}; write Parquet") from None
        if TIMETZ in marks(field):
            return pc.binary_join_element_wise(text, text_scalar("Z"), text_scalar(""))
        if is_number(column.type) and not field.metadata:
            return text
        text = self._quoted(_defused(text))
        if self.typed and not (lengths := np.diff(text_offsets(text))).all():
            empty = (lengths == 0) & to_mask(text.is_valid())
            text = chosen_text(from_numpy(empty), text_scalar('""'), text) if empty.any() else text
        return text

    def _quoted(self, text: pa.Array) -> pa.Array:
        """Quote only the cells that need it (pyarrow would quote all)."""
        special, content = f'{self.separator}"\r\n', text_bytes(text).to_pybytes()
        if not any(sign in content for sign in special.encode()):
            return text
        escaped = pc.replace_substring(text, '"', '""')
        return _wrapped(text, pc.match_substring_regex(text, f"[{special}]"), '"', escaped, '"')

    def _lines(self, cells: list[pa.Array]) -> pa.Array:
        if len(self.schema) == 1:  # An empty line would be no row.
            cells = [pc.replace_substring_regex(pc.coalesce(cells[0], text_scalar("")), "^$", '""')]
        last = _joined([cells[-1], text_scalar("\n")], "")
        return _joined([*cells[:-1], last], self.separator) if cells[:-1] else last


def _defused(text: pa.Array) -> pa.Array:
    """Put a ' before each cell that a spreadsheet would run."""
    content = np.frombuffer(text_bytes(text), np.uint8)
    if not len(content):
        return text
    offsets = text_offsets(text)
    if not _SUSPECT.take(content.take(offsets[:-1] - offsets[0], mode="clip")).any():
        return text
    live = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, f"^ *({_INERT})$")
    )
    return _wrapped(text, live, "'", text, "") if live.true_count else text


def _joined(pieces: list[pa.Array], separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, text_scalar(separator), null_handling="replace")


def _wrapped(
    text: pa.Array, chosen: pa.Array, before: str, inner: pa.Array, after: str
) -> pa.Array:
    return chosen_text(chosen, _joined([text_scalar(before), inner, text_scalar(after)], ""), text)
