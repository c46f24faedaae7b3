"""Arrays in place of a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..base.arrays import as_floats, as_numbers
from ..base.errors import InputError
from ..base.observations import array_statistics
from ..io import Source, label_array, open_source
from .selection import Selection


def check_statistics(selection: Selection, statistics: Any, se: Any, df: Any) -> NDArray[Any]:
    """New statistics, on the scale of those that were fitted with this selection."""
    if len(getattr(statistics, "columns", ())) > 1:
        raise InputError(
            "score takes the column of statistics, not a whole table: use annotate, "
            "or for a matrix of statistics give a NumPy array"
        )
    if se is None and selection.se:
        raise InputError(
            "this fit is of effects divided by their standard errors, so give se too; "
            "se=1 if they are already divided"
        )
    if (df is None) != (selection.df is None):
        raise InputError("give df if the fit had degrees of freedom by row, and only then")
    return array_statistics(as_numbers(statistics), se, df, selection.valid_range)


def array_source(
    values: NDArray[Any], beside: Mapping[str, Any], several: Sequence[Any] = ()
) -> tuple[Source, Selection]:
    """Put arrays side by side, so that groups and blocks take the same path as in a file.

    The columns of a matrix are `several`. `beside` may have counts, by and block, one for each row.
    """
    if several and values.shape[1] != len(several):
        raise InputError(f"{len(several):,} columns were fitted, but these are {values.shape[1]:,}")
    names = list(map(str, several)) or ["(values)"]
    columns = dict(
        zip(names, np.ascontiguousarray(values.T, np.float64).reshape(len(names), -1), strict=True)
    )
    chosen: dict[str, Any] = {}
    for name in "counts", "by", "block":
        if (array := beside.get(name)) is None:
            continue
        if (shape := np.shape(array)) != values.shape[:1]:
            rows = f"{len(values):,} {'rows of ' * bool(several)}statistics"
            raise InputError(
                f"there are {rows}, but {name} has {np.prod(shape, dtype=int):,} values"
            )
        columns[f"({name})"] = as_floats(array, name) if name == "counts" else label_array(array)
        chosen[name] = f"({name})" if name == "counts" else (f"({name})",)
    selection = Selection(names[0], several=tuple(names) * bool(several), **chosen)
    return open_source(pa.table(columns)), selection
