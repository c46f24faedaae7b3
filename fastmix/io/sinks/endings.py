"""Add scores to the ends of lines. Each distinct score is spelled once, and then only copied."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...kernels.jit import read_only
from ...kernels.lines import SPELLING, extend_lines, store_spellings
from ..as_text import as_text
from ..codebook import Codebook
from ..columns import from_numpy, text_bytes, text_offsets

KINDS = (pa.float64(), pa.int8(), pa.bool_())  # A small whole number is spelled as its float is.
CAPACITY = 1 << 17  # Spellings that are kept. When there are more, all are forgotten.
_TRUTHS = np.array([np.nan, 0, 1])


class Endings:
    """The spellings that one thread has made so far."""

    def __init__(self, separator: str, kinds: Sequence[pa.DataType]) -> None:
        self._separator = separator
        self._columns = {own: [i for i, k in enumerate(kinds) if k == own] for own in set(kinds)}
        self._start(1)

    def _start(self, capacity: int) -> None:
        self._book = Codebook(capacity)
        self._spellings = np.empty((capacity + len(_TRUTHS), SPELLING), np.uint8)
        self._store(capacity, from_numpy(_TRUTHS, pa.bool_()))

    def _store(self, first: int, values: pa.Array) -> None:
        text = as_text(values, pa.field("", values.type))
        offsets, content = text_offsets(text), np.frombuffer(text.buffers()[2] or b"", np.uint8)
        rows = self._spellings[first : first + len(values)].reshape(-1)
        store_spellings(read_only(content), read_only(offsets), ord(self._separator), rows)

    def extended(self, lines: pa.Array, scores: Sequence[NDArray[Any]]) -> pa.Buffer:
        """The lines, each of which ends in a line feed, with their scores before that."""
        codes = np.empty((len(scores), len(lines)), np.uint32)
        if self._book.count + codes.size > self._book.capacity:
            self._start(CAPACITY + 2 * codes.size)
        book, known = self._book, self._book.count
        for kind, columns in self._columns.items():
            values = np.array([scores[column] for column in columns], np.float64)
            if kind == pa.bool_():
                codes[columns] = book.capacity + np.where(np.isnan(values), 0, 1 + (values != 0))
            else:
                values = values if kind == pa.float64() else values + 0.0  # No -0.
                numbered = book.codes(values.reshape(-1))
                assert numbered is not None
                codes[columns] = numbered.reshape(values.shape)
        if book.count > known:
            self._store(known, from_numpy(book.values[known:]))
        text = np.frombuffer(lines.buffers()[2], np.uint8)
        out = np.empty(text_bytes(lines).size + SPELLING * codes.size, np.uint8)
        offsets, spellings = read_only(text_offsets(lines)), self._spellings.reshape(-1)
        return pa.py_buffer(out[: extend_lines(read_only(text), offsets, codes, spellings, out)])
