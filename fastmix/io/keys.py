"""A column's values as pairs of words, for keys that are too many to be made into labels.

As with labels, one value has the same words whichever format or type holds it.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..base.errors import InputError
from ..kernels import competition as kernels
from ..kernels.competition import FRACTIONAL, MISSING, MOST_DIGITS, WHOLE, Words
from ..kernels.jit import Floats, read_only
from .as_text import as_text
from .batch import Batch
from .columns import (
    Mask,
    decoded,
    from_numpy,
    from_strings,
    is_text,
    text_offsets,
    to_mask,
    to_numpy,
)
from .extensions import is_coded
from .labels import PRINTED
from .spelling import NO_LABEL

LARGEST_WHOLE = 10**MOST_DIGITS - 1
EXACT_LENGTH = 15  # A float tells apart all numerals that are no longer.
# A longer run of digits is an identifier, which a float would round.
_NUMERAL = rf"^[-+]?(\d{{1,{MOST_DIGITS}}}(\.\d*)?|\.\d+)([eE][-+]?\d{{1,3}})?$"


class KeyWords(NamedTuple):
    """The two differ for text such as 007 or 1.10, which may be a name or a number."""

    as_names: Words
    as_numbers: Words

    @classmethod
    def of(cls, batch: Batch, name: str) -> "KeyWords":
        field, column = batch.table.schema.field(name), batch.table.column(name)
        if is_coded(field):
            return cls.of_text(as_text(column, field))
        if (column := decoded(column)).type.num_fields:
            raise InputError(f"column {name!r} must hold single values, not {field.type}")
        if (words := _typed_words(column)) is not None:
            return cls(words, words)
        if "binary" in str(column.type):
            words = _text_words(column.cast(pa.binary()))[0]
            return cls(words, words)
        if column.type == pa.float16():
            column = column.cast(pa.float32())
        return cls.of_text(as_text(column, field), batch.decimal or ".")

    @classmethod
    def of_text(cls, text: pa.Array, decimal: str = ".") -> "KeyWords":
        words, may_be_number = _text_words(text)
        if not len(rows := np.flatnonzero(may_be_number)):
            return cls(words, words)
        import pyarrow.compute as pc

        cells = pc.ascii_trim_whitespace(text.take(from_numpy(rows)))
        cells = cells if decimal == "." else pc.replace_substring(cells, decimal, ".")
        found = np.flatnonzero(to_mask(pc.match_substring_regex(cells, _NUMERAL)))
        rows, cells, valued = rows[found], cells.take(from_numpy(found)), words.copy()
        valued[:, rows] = _float_words(to_numpy(cells.cast(pa.float64()), np.nan))
        is_printed = to_mask(pc.match_substring_regex(cells, f"^({PRINTED.pattern})$"))
        printed = rows[is_printed & (np.diff(text_offsets(cells)) <= EXACT_LENGTH)]
        words[:, printed] = valued[:, printed]
        return cls(words, valued)

    @property
    def is_missing(self) -> Mask:
        is_missing: Mask = self.as_names[1] == MISSING
        return is_missing


def first_grouped(batch: Batch, name: str) -> str | None:
    """Describe the first cell like 12,345, which no plain 12345 would match."""
    import pyarrow.compute as pc

    if not is_text((column := decoded(batch.table.column(name))).type):
        return None
    marks = ".,' \u00a0\u202f".replace(batch.decimal or ".", "")
    pattern = rf"^\s*-?[1-9]\d{{0,2}}([{marks}]\d{{3}})+([.,]\d+)?\s*$"
    rows = np.flatnonzero(to_mask(pc.match_substring_regex(column, pattern)))[:1].tolist()
    return next((f"{name!r} in {batch.where(r)} is {column[r].as_py()!r}" for r in rows), None)


def _typed_words(column: pa.Array) -> Words | None:
    """None for types that go by their text, as float32 does so that its 0.1 is 0.1."""
    if column.type == pa.float64():
        return _float_words(to_numpy(column, np.nan))
    if not pa.types.is_integer(column.type):
        return None
    values = to_numpy(column, 0)
    if max(int(values.max()), -int(values.min())) > LARGEST_WHOLE:
        return None
    words = np.full((2, len(column)), WHOLE, np.uint64)
    words[0] = values.astype(np.int64, copy=False).view(np.uint64)
    return _with_gaps(words, column)


def _float_words(values: Floats) -> Words:
    is_whole = (np.abs(values) < LARGEST_WHOLE) & (values == np.floor(values))
    whole = np.where(is_whole, values, 0).astype(np.int64)
    first = np.where(is_whole, whole, values.view(np.int64))
    words = np.stack([first, np.where(is_whole, WHOLE, FRACTIONAL)]).astype(np.uint64)
    words[:, np.isnan(values)] = [[0], [MISSING]]
    return words


def _text_words(text: pa.Array) -> tuple[Words, Mask]:
    words, may_be_number = _hashed(text)
    for first, second in _words_of_missing().T:
        if len(rows := np.flatnonzero(words[0] == first)):
            words[:, rows[words[1, rows] == second]] = [[0], [MISSING]]
    words = _with_gaps(words, text)
    return words, may_be_number & (words[1] != MISSING)


def _hashed(text: pa.Array) -> tuple[Words, Mask]:
    content: NDArray[np.uint8] = np.frombuffer(text.buffers()[2] or b"", np.uint8)
    words, may_be_number = np.empty((2, len(text)), np.uint64), np.empty(len(text), bool)
    kernels.text_words(read_only(content), read_only(text_offsets(text)), words, may_be_number)
    return words, may_be_number


@cache
def _words_of_missing() -> Words:
    return _hashed(from_strings(list(NO_LABEL)))[0]


def _with_gaps(words: Words, column: pa.Array) -> Words:
    if column.null_count:
        words[:, to_mask(column.is_null())] = [[0], [MISSING]]
    return words
