"""Turn the user's in-memory values into NumPy arrays, or say why they are not numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.jit import Floats, Ints
from .errors import InputError

MAX_TOTAL = 2**53  # Counts are exact in a float64 up to here.


def as_numbers(data: Any, name: str = "the statistics") -> NDArray[Any]:
    """View a list, or a NumPy, pandas, polars or Arrow array, as real numbers of the same shape.

    Missing values become NaN. A numeric array keeps its type, and is not copied.
    """
    if isinstance(data, np.ma.MaskedArray) and data.dtype.kind in "fiu":
        return np.ma.filled(data.astype(np.float64), np.nan)
    try:
        array = np.asarray(data)
        if array.dtype == object:
            array = _from_objects(array)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {str(error).splitlines()[0]}") from None
    if array.dtype.kind not in "fiu":
        kind = "text" if array.dtype.kind in "SUT" else array.dtype.name
        raise InputError(f"{name} must be numbers, not {kind}")
    return array


def _from_objects(array: NDArray[Any]) -> Floats:
    import pyarrow as pa

    column = pa.array(array.ravel(), from_pandas=True)  # Knows None, NaN and pandas.NA.
    if pa.types.is_string(column.type) or pa.types.is_boolean(column.type):
        raise TypeError(f"found {column.drop_null()[0].as_py()!r}")
    return np.asarray(column.cast(pa.float64(), safe=False)).reshape(array.shape)


def as_vector(data: Any, name: str = "the statistics") -> NDArray[Any]:
    """As `as_numbers`, for one column."""
    array = as_numbers(data, name)
    if array.ndim > 1 and array.size != max(array.shape):
        raise InputError(f"{name} must be one column, not an array of shape {array.shape}")
    return array.reshape(-1)


def as_floats(data: Any, name: str = "the statistics") -> Floats:
    """As `as_vector`, in contiguous float64."""
    return np.ascontiguousarray(as_vector(data, name), np.float64)


def as_counts(data: Any, name: str = "counts") -> Ints:
    """Check that frequencies are whole numbers from 0 up."""
    counts = as_vector(data, name)
    valid = (counts >= 0) & (counts <= MAX_TOTAL) & (counts == np.floor(counts))
    if not valid.all():
        raise InputError(f"{name} must be whole numbers from 0 up, not {counts[valid.argmin()]}")
    if counts.sum(dtype=np.float64) > MAX_TOTAL:
        raise InputError(f"{name} add up to more than the limit of 2**53")
    return counts.astype(np.int64, copy=False)
