"""Read many columns of statistics, of which a batch of whole rows has only a few values each.

A part that is stored by column is read one of them at a time. In any other they are stacked, and
read as one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..base.errors import InputError
from ..base.observations import Observations
from ..io import Batch
from ..io.columns import is_number
from ..kernels.jit import Floats
from ..tally.runs import Keys
from .selection import Mask, Selection

NARROW = (
    32  # So few columns are long enough to read singly, which keeps each group's rows together.
)
STACK = "\0stack"  # In place of a column's name.


@dataclass(frozen=True)
class Stack:
    """Columns whose cells are taken row by row, so a cell's place does not depend on the batch."""

    columns: Sequence[str | None]
    first: int  # The number of its first column among all.

    def spread(self, by_row: Any) -> Any:
        """From a value for each row, if there are any, to one for each cell."""
        width = len(self.columns)
        return by_row if by_row is None or width == 1 else by_row.repeat(width)

    def keys(self, firsts: Keys) -> Keys:
        """The key of each cell, from that of its row's first statistic."""
        if len(self.columns) == 1:
            return firsts + np.int32(self.first) if self.first else firsts
        return np.add.outer(firsts, np.arange(len(self.columns), dtype=np.int32)).reshape(-1)

    def unstacked(self, by_cell: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        """Each column's share of each array, a column after another."""
        if (width := len(self.columns)) == 1:
            return by_cell
        shares = np.empty((width, len(by_cell), len(by_cell[0]) // width))
        for index, values in enumerate(by_cell):
            shares[:, index] = values.reshape(-1, width).T
        return list(shares.reshape(-1, shares.shape[-1]))

    def read(self, selection: Selection, batch: Batch, mask: Mask | None) -> Observations:
        """As `Selection.read`."""
        if len(self.columns) == 1:
            return selection.read(batch, mask, self.columns[0])
        try:
            return selection.read(_Cells(batch, self), self.spread(mask), STACK)
        except InputError:
            for column in self.columns:  # This names the cell that is at fault.
                selection.read(batch, mask, column)
            raise


class Stacks(NamedTuple):
    """Those that one reading of the rows takes, and the columns that it needs."""

    each: Sequence[Stack]
    needs: Sequence[str]

    @classmethod
    def together(cls, selection: Selection) -> "Stacks":
        columns = selection.several or selection.matrix or (None,)
        singly = [Stack([column], number) for number, column in enumerate(columns)]
        return cls([Stack(columns, 0)] if len(columns) > NARROW else singly, selection.columns)

    @classmethod
    def apart(cls, selection: Selection) -> list["Stacks"]:
        """None unless there are many statistics, and each is fitted on its own."""
        if len(selection.several) <= NARROW:
            return []
        others = replace(selection, column=None, several=()).columns
        numbered = enumerate(selection.several)
        return [cls([Stack([name], number)], [name, *others]) for number, name in numbered]


class _Cells(Batch):
    """A row for each cell of a stack, with the other columns repeated."""

    def __init__(self, rows: Batch, stack: Stack) -> None:
        super().__init__(rows.table, rows.path, rows.start * len(stack.columns), rows.decimal)
        self._rows, self._stack = rows, stack

    def __len__(self) -> int:
        return len(self._rows) * len(self._stack.columns)

    def numbers(self, column: str, bounds: str | None = None) -> Floats:
        rows, names = self._rows, list(map(str, self._stack.columns))
        if column != STACK:
            return np.asarray(self._stack.spread(rows.numbers(column, bounds)))
        table = rows.table.select(names)
        kind, *others = set(table.schema.types)
        if others or not (is_number(kind) or kind == pa.string()):
            return np.column_stack([rows.numbers(name, bounds) for name in names]).reshape(-1)
        joined = pa.record_batch([pa.concat_arrays(table.columns)], [STACK])
        numbers = Batch(joined, rows.path, 0, rows.decimal).numbers(STACK, bounds)
        return numbers.reshape(len(names), -1).T.reshape(-1)

    def labels(self, column: str) -> tuple[NDArray[np.int32], list[Any]]:
        codes, labels = self._rows.labels(column)
        return self._stack.spread(codes), labels
