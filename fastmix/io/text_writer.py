"""Write delimited text. Batches are formatted and compressed apart, so threads share the work."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .columns import decoded, distinct_share, from_strings, is_text, text_bytes, text_scalar

GZIP_LEVEL = 1
# What a spreadsheet would run. Strands, alleles and peptides such as -.MK(ox).A are spared.
_FORMULA = r"^(?s)(\s*[=@].|\s*[-+]([^.].*)?[(|!])"


@dataclass(frozen=True)
class TextFormat:
    names: list[str]
    separator: str
    gzipped: bool
    verbatim: bool  # The text comes from a text file, and must leave as it came.

    @classmethod
    def of(cls, extension: str, schema: pa.Schema, verbatim: bool) -> "TextFormat":
        for field in schema:
            try:
                decoded(pa.nulls(1, field.type)).cast(pa.string())
            except pa.ArrowException:
                raise InputError(
                    f"column {field.name!r} is {field.type}, which text cannot hold; write Parquet"
                ) from None
        separator = "," if extension.startswith(".csv") else "\t"
        return cls(schema.names, separator, extension.endswith(".gz"), verbatim)

    def encode(self, table: pa.RecordBatch) -> bytes | pa.Buffer:
        if not len(table):
            return b""
        cells = [self._cells(column) for column in table.columns]
        return self._lines(cells)

    def write(self, stream: pa.NativeFile, encoded: Iterable[bytes | pa.Buffer]) -> None:
        names = self._cells(from_strings(self.names))
        stream.write(self._lines([names[i : i + 1] for i in range(len(names))]))
        for piece in encoded:
            stream.write(piece)

    def _cells(self, column: pa.Array) -> pa.Array:
        """Format a column, and quote only the cells that need it (pyarrow would quote all)."""
        column = decoded(column)
        if column.type == pa.float64() and distinct_share(column) < 0.98:
            encoded = column.dictionary_encode()  # Formatting a float costs more than finding it.
            return encoded.dictionary.cast(pa.string()).take(encoded.indices)
        text = column.cast(pa.string())
        if not (is_text(column.type) or "binary" in str(column.type)):
            return text
        content = text_bytes(text).to_pybytes()
        if not self.verbatim and any(sign in content for sign in b"=@(|!"):
            text = _wrapped(text, pc.match_substring_regex(text, _FORMULA), "'", text, "")
        special = f'{self.separator}"\r\n'
        if any(sign in content for sign in special.encode()):
            escaped = pc.replace_substring(text, '"', '""')
            text = _wrapped(text, pc.match_substring_regex(text, f"[{special}]"), '"', escaped, '"')
        return text

    def _lines(self, cells: list[pa.Array]) -> bytes | pa.Buffer:
        if len(cells) == 1:  # An empty line would be no row.
            cells = [pc.replace_substring_regex(pc.coalesce(cells[0], text_scalar("")), "^$", '""')]
        last = _joined([cells[-1], text_scalar("\n")], "")
        lines = text_bytes(_joined([*cells[:-1], last], self.separator))
        # A run of gzip members is one valid gzip file.
        return zlib.compress(lines, GZIP_LEVEL, wbits=31) if self.gzipped else lines


def _joined(pieces: list[pa.Array], separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, text_scalar(separator), null_handling="replace")


def _wrapped(
    text: pa.Array, chosen: pa.Array, before: str, inner: pa.Array, after: str
) -> pa.Array:
    return pc.if_else(chosen, _joined([text_scalar(before), inner, text_scalar(after)], ""), text)
