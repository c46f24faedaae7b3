"""Number the groups of a table as its batches are read."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..io import Batch
from ..io.columns import decoded, from_numpy, to_numpy
from ..io.extensions import is_coded
from ..io.labels import label_column
from ..tally.runs import Keys, check_group_count

FEW = 64  # So many labels cost nothing to make in Python.


class _Numbers:
    """Gives each new label the next number."""

    def __init__(self) -> None:
        self.labels: list[Hashable] = []
        self._numbers: dict[Hashable, int] = {}

    def number(self, labels: Sequence[Hashable]) -> Keys:
        numbers, known = self._numbers, len(self.labels)
        keys = np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int32)
        self.labels += dict.fromkeys(labels[i] for i in np.flatnonzero(keys >= known).tolist())
        check_group_count(len(self.labels))
        return keys


class _Column(_Numbers):
    """The labels of one column, or with None those of the files.

    It remembers the stored values too, so interleaved groups are not made into Python objects
    again in every batch.
    """

    def __init__(self, name: str | None) -> None:
        super().__init__()
        self._name = name
        self._stored: pa.Array | None = None
        self._stored_keys = np.zeros(0, np.int32)

    def __call__(self, batch: Batch) -> Keys:
        if self._name is None:
            return self.number([batch.path]).repeat(len(batch))
        field, column = batch.table.schema.field(self._name), batch.table.column(self._name)
        if is_coded(field) or not _is_simple((column := decoded(column)).type):
            codes, labels = batch.labels(self._name)
            return self.number(labels).take(codes)
        encoded = column.dictionary_encode(null_encoding="encode")
        values = encoded.dictionary
        keys, is_looked_up = np.full(len(values), -1, np.int32), False
        if self._stored is None or self._stored.type != values.type:
            self._stored, self._stored_keys = values[:0], keys[:0]
        # A look-up costs about a twentieth of a Python label for each value that is remembered.
        if len(values) > FEW and 20 * len(values) > len(self._stored):
            import pyarrow.compute as pc

            found = to_numpy(pc.index_in(values, self._stored), -1)
            keys, is_looked_up = np.append(self._stored_keys, np.int32(-1)).take(found), True
        if len(new := np.flatnonzero(keys < 0)):
            values = values if len(new) == len(values) else values.take(from_numpy(new))
            codes, labels = label_column(values, field, batch.decimal or ".")
            keys[new] = self.number(labels).take(codes)
            if is_looked_up:
                self._stored = pa.concat_arrays([self._stored, values])
                self._stored_keys = np.append(self._stored_keys, keys[new])
        return keys.take(to_numpy(encoded.indices, 0))


def _is_simple(kind: pa.DataType) -> bool:
    return bool(kind == pa.string() or pa.types.is_integer(kind))


class Labeller:
    """Numbers the combinations of some columns. With several, a label is a tuple.

    With `statistics`, a label begins with one of them: the key that is returned is the first's, and
    those of the others follow it.
    """

    def __init__(self, columns: Sequence[str | None], statistics: Sequence[Hashable] = ()) -> None:
        self._columns, self._combined = list(map(_Column, columns)), _Numbers()
        self._statistics = statistics
        self._own = self._columns[0].labels if len(columns) == 1 else self._combined.labels
        self.labels: list[Hashable] = [] if statistics else self._own

    def __call__(self, batch: Batch) -> Keys:
        keys = self._keys(batch)
        if not self._statistics:
            return keys
        new: Any = self._own[len(self.labels) // len(self._statistics) :]
        for label in new:
            rest = (label,) if len(self._columns) == 1 else label
            self.labels += [(name, *rest) if rest else name for name in self._statistics]
        check_group_count(len(self.labels))
        return keys * np.int32(len(self._statistics))

    def _keys(self, batch: Batch) -> Keys:
        if not self._columns:
            return self._combined.number([()]).repeat(len(batch))
        each = [column(batch) for column in self._columns]
        if len(each) == 1:
            return each[0]
        codes = np.zeros(len(batch), np.int64)
        for keys, column in zip(each, self._columns, strict=True):
            combined = codes * len(column.labels) + keys
            _, first, codes = np.unique(combined, return_index=True, return_inverse=True)
        parts = (
            map(column.labels.__getitem__, keys[first].tolist())
            for keys, column in zip(each, self._columns, strict=True)
        )
        return self._combined.number(list(zip(*parts, strict=True))).take(codes)
