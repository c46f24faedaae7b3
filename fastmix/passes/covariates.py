"""Covariates as numbers, whatever holds them.

Each value is a number, a name or missing, by itself and not by its column's type. So a table gives
the same covariate as text, as Parquet and as a frame, and in any batch.
"""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..base.errors import InputError
from ..io import Batch, label_array
from ..io.labels import spelling
from ..io.spelling import MISSING, NUMBER
from ..kernels.jit import Floats
from ..tally.covariates import NAMED

MOST_COVARIATES = 2
Names = dict[float, str]

_DATE, _EPOCH = re.compile(r"\d{4}-\d\d-\d\d"), datetime(1970, 1, 1)


def read_covariates(batch: Batch, columns: Sequence[str]) -> tuple[tuple[Floats, ...], Names]:
    """The columns' numbers, and the names that some of those stand for."""
    names: Names = {}
    return tuple(_read(batch, column, names) for column in columns), names


def _read(batch: Batch, column: str, names: Names) -> Floats:
    with suppress(InputError):
        return batch.numbers(column)
    codes, labels = batch.labels(column)
    return np.array([_number(label, batch.decimal or ".", names) for label in labels]).take(codes)


def _number(label: Any, decimal: str, names: Names) -> float:
    text = spelling(label, decimal)
    if text is None or text in MISSING:  # As among numbers; missing is a level too.
        return np.nan
    with suppress(ValueError, OverflowError):
        if _DATE.match(text):
            return (datetime.fromisoformat(text).replace(tzinfo=None) - _EPOCH) / timedelta(days=1)
        if NUMBER.fullmatch(number := text.removesuffix("%").rstrip()):
            return float(number.replace(decimal, ".").replace("\u2212", "-"))
    digest = hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest()
    code = NAMED * (1 + (int.from_bytes(digest) >> 12) / 2**52)
    names[code] = text
    return code


def covariate_arrays(covariate: Any, rows: int) -> tuple[list[NDArray[Any]], Names]:
    """One array, a list of them, or a table or matrix of them; each has a value for each row."""
    if covariate is None:
        return [], {}
    if isinstance(covariate, str) or (
        isinstance(covariate, list | tuple)
        and len(covariate) < min(rows, 3)
        and isinstance(covariate[0], str)
    ):
        raise InputError(
            f"covariate={covariate!r} needs a file or a data frame, but the data are an array"
        )
    if hasattr(covariate, "columns"):
        arrays = [covariate[name] for name in getattr(covariate, "column_names", covariate.columns)]
    elif isinstance(covariate, np.ndarray) and covariate.ndim == 2:
        arrays = list(covariate.T if len(covariate) == rows else covariate)
    elif isinstance(covariate, list | tuple) and covariate and np.ndim(covariate[0]):
        arrays = list(covariate)
    else:
        arrays = [covariate if np.ndim(covariate) else [covariate] * rows]
    check_count(len(arrays))
    names: Names = {}
    for array in arrays:
        if (shape := np.shape(array)) != (rows,):
            size = np.prod(shape, dtype=int)
            raise InputError(f"there are {rows:,} statistics, but a covariate has {size:,} values")
    return [_from_array(array, names) for array in arrays], names


def _from_array(array: Any, names: Names) -> NDArray[Any]:
    if type(array) is np.ndarray and array.dtype.kind in "fiu":
        return array
    column = label_array(array)
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return _read(Batch(pa.record_batch([column], ["covariate"]), "the array"), "covariate", names)


def check_count(covariates: int) -> None:
    if covariates > MOST_COVARIATES:
        raise InputError(f"give at most {MOST_COVARIATES} covariates, not {covariates:,}")
