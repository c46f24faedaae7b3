"""Pass 2 for a text output: the input's part of each line, and then its scores."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ..batch import WHOLE_LINE, Batch, Part
from ..columns import take_rows
from .endings import Endings
from .rows import RowWriter, typed
from .text import TextFormat
from .writer import Piece


@dataclass(frozen=True)
class LineWriter(RowWriter):
    """A line of a text input passes whole wherever spelling its cells would give the same."""

    format: TextFormat
    _idle: list[Endings] = field(default_factory=list, repr=False)  # A thread takes one at a time.

    def _batches(self, part: Part, threads: int) -> Iterable[Batch]:
        names, form = self.passed.names, self.format
        whole = form.verbatim.issuperset(names) and part.with_lines(names, form.separator)
        if not whole:
            return super()._batches(part, threads)
        return whole.batches(self.sweep.needs, threads)

    def _encode(self, batch: Batch) -> Piece:
        scores, keep = self.sweep.annotate(batch)
        is_whole = batch.decimal is not None and WHOLE_LINE in batch.table.schema.names
        columns = [batch.table[WHOLE_LINE]] if is_whole else [typed(batch, f) for f in self.passed]
        if keep is not None:
            chosen = np.flatnonzero(keep)
            columns = [take_rows(column, chosen) for column in columns]
            scores = [values[chosen] for values in scores]
        if not len(columns[0]):
            return 0, b""
        lines = columns[0] if is_whole else self.format.lines(columns)
        try:
            endings = self._idle.pop()
        except IndexError:
            endings = Endings(self.format.separator, list(self.added.values()))
        text = endings.extended(lines, scores)
        self._idle.append(endings)
        return len(lines), self.format.packed(text)
