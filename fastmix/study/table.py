"""The result of a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Named columns of equal length. ``pandas.DataFrame(table.columns)`` makes a data frame.

    Examples
    --------
    >>> table = Table.of("Two fits", [{"method": "cdf", "bias": 0.01}, {"method": "mle"}])
    >>> table
    Two fits
    method  bias
    cdf     0.01
    mle        -
    >>> table["bias"]
    array([0.01,  nan])
    """

    title: str
    columns: Mapping[str, NDArray[Any]]
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, title: str, rows: Sequence[Mapping[str, Any]], notes: Sequence[str] = ()
    ) -> "Table":
        """Gather rows into columns, with NaN where a row lacks a number."""
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}
        return cls(title, columns, tuple(notes))

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def to_dict(self) -> dict[str, Any]:
        values = zip(*(column.tolist() for column in self.columns.values()), strict=True)
        rows = [dict(zip(self.columns, row, strict=True)) for row in values]
        return {"title": self.title, "rows": rows, "notes": list(self.notes)}

    def __repr__(self) -> str:
        columns = [_aligned(name, column) for name, column in self.columns.items()]
        lines = ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]
        return "\n".join([self.title, *lines, *(f"Note: {note}" for note in self.notes)])


def _aligned(name: str, column: NDArray[Any]) -> list[str]:
    cells = [str(value) for value in column.tolist()]
    if column.dtype.kind == "f":
        # Settings such as 0.05 keep their own digits; measurements get four decimals.
        finite = column[np.isfinite(column)]
        digits = next((d for d in range(4) if (finite.round(d) == finite).all()), 4)
        cells = ["-" if np.isnan(value) else f"{value:.{digits}f}" for value in column]
    width = max(map(len, [name, *cells]))
    align = str.ljust if column.dtype.kind == "U" else str.rjust
    return [align(cell, width) for cell in (name, *cells)]
