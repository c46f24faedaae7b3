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
AT_ONCE = 1 << 16  # Scores, since a line may have thousands.
_TRUTHS = np.array([np.nan, 0, 1])


class Endings:
    """The spellings that one thread has made so far."""

    def __init__(self, separator: str, kinds: Sequence[pa.DataType]) -> None:
        self._separator = separator
        self._wholes = np.flatnonzero([kind == pa.int8() for kind in kinds])
        self._truths = np.flatnonzero([kind == pa.bool_() for kind in kinds])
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
        text, offsets = read_only(np.frombuffer(lines.buffers()[2], np.uint8)), text_offsets(lines)
        values = np.array(scores, np.float64)
        out, size = np.empty(text_bytes(lines).size + SPELLING * values.size, np.uint8), 0
        step = max(AT_ONCE // len(values), 1)
        for start in range(0, len(lines), step):
            codes = self._codes(values[:, start : start + step])
            ends, spellings = read_only(offsets[start:][: step + 1]), self._spellings.reshape(-1)
            size += extend_lines(text, ends, codes, spellings, out[size:])
        return pa.py_buffer(out[:size])

    def _codes(self, values: NDArray[np.float64]) -> NDArray[np.uint32]:
        if self._book.count + values.size > self._book.capacity:
            self._start(CAPACITY + 2 * values.size)
        book, known = self._book, self._book.count
        values[self._wholes] += 0.0  # No -0.
        codes = book.codes(values.reshape(-1))
        assert codes is not None
        codes, truths = codes.reshape(values.shape), values[self._truths]
        codes[self._truths] = book.capacity + np.where(np.isnan(truths), 0, 1 + (truths != 0))
        if book.count > known:
            self._store(known, from_numpy(book.values[known:]))
        return codes
