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
from .covariates import Names, covariate_arrays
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


def check_covariates(
    selection: Selection, covariate: Any, rows: int
) -> tuple[list[NDArray[Any]], Names]:
    """New rows' covariates, as many as were fitted."""
    arrays, names = covariate_arrays(covariate, rows)
    if len(arrays) != (fitted := len(selection.covariate)):
        had = [
            "no covariate, so give none",
            "a covariate, so give it",
            "two covariates, so give both",
        ]
        raise InputError(f"this fit was made with {had[fitted]}")
    return arrays, names


def array_source(
    values: NDArray[Any], beside: Mapping[str, Any], numbers: Sequence[NDArray[Any]] = ()
) -> tuple[Source, Selection]:
    """Put arrays side by side, so that groups and blocks take the same path as in a file.

    `beside` may have counts, by and block, for each row. A matrix becomes its columns end to end,
    grouped by their numbers. Of the `numbers`, which a model reads beside the values, each has one
    for each row or for each value; the selection names them as covariates.
    """
    rows, width = len(values), values.size // len(values)
    columns = {"values": pa.chunked_array([as_floats(values.T.reshape(-1))])}
    if values.ndim == 2:
        columns["column"] = pa.chunked_array([np.arange(width, dtype=np.int32).repeat(rows)])
    for name in "counts", "by", "block":
        if (array := beside.get(name)) is None:
            continue
        if (shape := np.shape(array)) != (rows,):
            what = "rows of statistics" if values.ndim == 2 else "statistics"
            raise InputError(
                f"there are {rows:,} {what}, but {name} has {np.prod(shape, dtype=int):,} values"
            )
        column = pa.array(as_floats(array, name)) if name == "counts" else label_array(array)
        columns[name] = pa.chunked_array(getattr(column, "chunks", [column]) * width, column.type)
    by, block = (
        tuple(name for name in names if name in columns) for names in (("column", "by"), ("block",))
    )
    covariate = tuple(f"beside {number}" for number in range(len(numbers)))
    for name, array in zip(covariate, numbers, strict=True):
        flat = as_floats(array.reshape(rows, -1).T.reshape(-1))
        columns[name] = pa.chunked_array([flat] * (values.size // len(flat)))
    counts = "counts" if "counts" in columns else None
    selection = Selection("values", counts=counts, by=by, block=block, covariate=covariate)
    return open_source(pa.table(columns)), selection
