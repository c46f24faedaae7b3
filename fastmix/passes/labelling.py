"""Number the groups of a table as its batches are read."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..io import Batch
from ..io.columns import decoded, from_numpy, is_text, take_rows, to_numpy
from ..io.extensions import is_coded
from ..io.labels import label_column
from ..tally.runs import Keys, check_group_count

FEW = 64  # So many labels cost nothing to make in Python.
SHORTEST_RUN = 8  # On average, for runs to be worth finding.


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
        self._categories: pa.Array | None = None
        self._category_keys = np.zeros(0, np.int32)  # -1 until one occurs.

    def __call__(self, batch: Batch) -> Keys:
        if self._name is None:
            return self.number([batch.path]).repeat(len(batch))
        field, column = batch.table.schema.field(self._name), batch.table.column(self._name)
        if is_coded(field) or not _is_simple(column.type):
            codes, labels = batch.labels(self._name)
            return self.number(labels).take(codes)
        label = partial(self._distinct, field, batch.decimal or ".")
        if not pa.types.is_dictionary(column.type) or column.null_count:
            column = decoded(column).dictionary_encode(null_encoding="encode")
            return label(column.dictionary).take(to_numpy(column.indices, 0))
        if self._categories is None or not self._categories.equals(column.dictionary):
            self._categories = column.dictionary
            self._category_keys = np.full(len(column.dictionary), -1, np.int32)
        return _by_runs(partial(self._of_codes, label), to_numpy(column.indices, 0))

    def _of_codes(self, label: Callable[[pa.Array], Keys], codes: NDArray[Any]) -> Keys:
        """Only the categories that occur get labels."""
        codes = codes.astype(np.intp)
        if (keys := self._category_keys.take(codes)).min() >= 0:
            return keys
        is_new = np.zeros(len(self._category_keys), bool)
        is_new[codes[keys < 0]] = True
        new = np.flatnonzero(is_new)
        self._category_keys[new] = label(decoded(take_rows(self._categories, new)))
        return self._category_keys.take(codes)

    def _distinct(self, field: pa.Field, decimal: str, values: pa.Array) -> Keys:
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
            codes, labels = label_column(values, field, decimal)
            keys[new] = self.number(labels).take(codes)
            if is_looked_up:
                self._stored = pa.concat_arrays([self._stored, values])
                self._stored_keys = np.append(self._stored_keys, keys[new])
        return keys


def _is_simple(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(is_text(kind) or pa.types.is_integer(kind))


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
        known = len(self.labels) // len(self._statistics)
        self.labels += self.beginning_with(self._statistics, known)
        check_group_count(len(self.labels))
        return keys * np.int32(len(self._statistics))

    def beginning_with(self, statistics: Sequence[Hashable], known: int = 0) -> list[Hashable]:
        """The labels but for the first few, each with every one of the statistics, if any."""
        new: Any = self._own[known:]
        if not statistics:
            return list(new)
        rests = zip(new) if len(self._columns) == 1 else new
        return [(name, *rest) if rest else name for rest in rests for name in statistics]

    def _keys(self, batch: Batch) -> Keys:
        if not self._columns:
            return self._combined.number([()]).repeat(len(batch))
        each = [column(batch) for column in self._columns]
        return each[0] if len(each) == 1 else _by_runs(self._combinations, *each)

    def _combinations(self, *each: Keys) -> Keys:
        codes = each[0]
        for keys, column in zip(each[1:], self._columns[1:], strict=True):
            combined = from_numpy(codes.astype(np.int64) * len(column.labels) + keys)
            codes = to_numpy(combined.dictionary_encode().indices, 0)
        rows = np.empty(codes.max() + 1, np.intp)
        rows[codes] = np.arange(len(codes))
        parts = (
            map(column.labels.__getitem__, keys[rows].tolist())
            for keys, column in zip(each, self._columns, strict=True)
        )
        return self._combined.number(list(zip(*parts, strict=True))).take(codes)


def _by_runs(find: Callable[..., Keys], *columns: NDArray[Any]) -> Keys:
    """`find(*columns)`. Where equal rows come in runs, it sees only the first of each."""
    is_first = np.ones(len(columns[0]), bool)
    is_first[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    if np.count_nonzero(is_first) > len(is_first) // SHORTEST_RUN:
        return find(*columns)
    firsts = np.flatnonzero(is_first)
    keys = find(*(column[firsts] for column in columns))
    return keys.repeat(np.diff(firsts, append=len(is_first)))
