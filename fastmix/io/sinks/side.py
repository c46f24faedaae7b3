"""Outputs beside the scored table: where they may go, and small tables of our own."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np
import pyarrow as pa

from ...base.errors import InputError
from ..batch import BATCH_ROWS
from ..columns import from_numpy, from_strings
from ..paths.atomic import atomic_output, check_writable
from ..paths.listing import Listing
from ..paths.storage import Location, PathLike
from .rows import extension_of, format_for


def check_side_output(path: PathLike, inputs: Sequence[PathLike], table: bool) -> None:
    """Raise now for all that would stop `write_table`, or else `atomic_output`."""
    location = Location.of(path)
    Listing.of([Location.of(name) for name in inputs]).check_apart_from(location)
    check_writable(location)
    if table:
        extension_of(location)


def check_apart(outputs: Mapping[str, PathLike | None]) -> None:
    """Refuse outputs, given by what to call them, of which one would overwrite another."""
    places = {what: Location.of(path) for what, path in outputs.items() if path}
    for (inner, one), (outer, other) in permutations(places.items(), 2):
        if one.lies_in(other):
            relation = "is" if other.lies_in(one) else "lies in"
            raise InputError(
                f"{inner} ({one.name}) {relation} {outer} ({other.name}); they need different paths"
            )


def write_table(columns: Mapping[str, Any], path: PathLike) -> None:
    """Write arrays or lists as Parquet or text, whole or not at all. NaN and None are missing."""
    table = as_batch(columns)
    form = format_for(extension_of(Location.of(path)), table.schema)
    slices = (table.slice(start, BATCH_ROWS) for start in range(0, len(table), BATCH_ROWS))
    with atomic_output(path) as stream:
        form.write(stream, map(form.encode, slices))


def as_batch(columns: Mapping[str, Any]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(map(_column, columns.values())), list(columns))


def _column(values: Any) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    array = np.asarray(values)
    if array.dtype.kind in "fiub":
        return from_numpy(array)
    items = array.tolist() if isinstance(values, np.ndarray) else list(values)
    if all(item is None or isinstance(item, str) for item in items):
        return from_strings(items)
    return pa.array(items, from_pandas=True)
