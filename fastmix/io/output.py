"""Write a source again with added columns, or a small table of our own."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import islice, permutations, product
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..workers import Workers
from .atomic import atomic_output, check_writable, drafts_for, publish, unique_name
from .batch import BATCH_ROWS, Part
from .columns import from_numpy, from_strings, is_number, is_text
from .extensions import is_coded
from .folder import check_folder, folder_columns, write_folder
from .listing import Listing
from .pandas_index import with_range_again
from .rows import Annotate, RowWriter, extension_of, format_for, typed, with_added
from .source import Source
from .storage import Location, PathLike, failing_as
from .text_types import NO_SURVEY, Survey


def _is_folder(output: Location) -> bool:
    return output.name.endswith("/")


def _extension(output: Location) -> str:
    return extension_of(output, ".parquet" if _is_folder(output) else None)


def check_output(source: Source, output: PathLike, added: Mapping[str, pa.DataType]) -> None:
    """Raise now, before any long work, for all that would stop `write_output`."""
    location = Location.of(output)
    _check_place(source, location, added)
    form = format_for(_extension(location), source.schema)
    doubtful = [field for field in source.schema if not _is_plain(field)]
    if doubtful:
        with closing(source.parts[0].batches([field.name for field in doubtful])) as batches:
            for batch, field in product(islice(batches, 1), doubtful):
                form.check(typed(batch, field), field)


def _is_plain(field: pa.Field) -> bool:
    """Whether every format holds the column, whatever its values."""
    kind = field.type
    return not is_coded(field) and (is_number(kind) or is_text(kind) or kind == pa.bool_())


def _check_place(source: Source, location: Location, added: Mapping[str, pa.DataType]) -> None:
    if source.listing is not None:
        source.listing.check_apart_from(location)
    with failing_as("write", location.name):
        (check_folder if _is_folder(location) else check_writable)(location)
    for name in added:
        if name in source.names:
            raise InputError(
                f"{source.name} already has a column {name!r}; give a `prefix` for the new columns"
            )


def survey_for(source: Source, output: PathLike) -> Survey:
    """What `write_output` must learn from all the rows. A caller's earlier pass can see to it."""
    to_parquet = _extension(Location.of(output)) == ".parquet"
    return Survey.of(source) if source.is_text and to_parquet else NO_SURVEY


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


def write_output(
    source: Source,
    output: PathLike,
    annotate: Annotate,
    *,
    added: Mapping[str, pa.DataType],
    workers: Workers,
    identity: str,
    survey: Survey | None = None,
    every_row: bool = False,
) -> int:
    """Write every row and column with the added ones, whole or not at all; return the row count.

    `annotate(batch)` gives an array for each added column, with NaN for missing, and which rows
    to keep (None for all). `identity` must differ whenever `annotate` would: a folder of parts
    reuses what an interrupted run finished only under the same one. `every_row` promises that
    `annotate` keeps them all.
    """
    location = Location.of(output)
    _check_place(source, location, added)
    extension = _extension(location)
    if survey is None and (survey := survey_for(source, output)).fits:
        survey = survey.completed(source, workers)
    passed = survey.schema(source) if survey.fits else source.schema
    if _is_folder(location):
        passed = pa.schema(
            [field for field in passed if field.name not in folder_columns(source)], passed.metadata
        )
    elif every_row and extension == ".parquet" and len(source.files) < 2 and source.parts[0].ids:
        passed = with_range_again(passed, *source.parts[0].ids)
    pa.default_memory_pool().release_unused()  # What the threads of pass 1 left behind.
    form = format_for(extension, with_added(passed, added), source)
    writer = RowWriter(location.name, passed, dict(added), annotate, form)
    if _is_folder(location):
        return write_folder(source, location, extension, writer, workers, identity)
    with drafts_for(location) as drafts:
        threads = workers.threads if workers.client is None else 1
        task = partial(_write_draft, writer, drafts, threads)
        size = sum(part.size for part in source.parts)
        [(draft, rows)] = workers.map(task, [source.parts], "writing", [size])
        publish(draft, location)
    return rows


def _write_draft(
    writer: RowWriter, drafts: Location, threads: int, parts: Sequence[Part]
) -> tuple[Location, int]:
    draft = drafts / unique_name()  # A task that is retried may still be running elsewhere.
    return draft, writer.write(parts, draft, threads)


def write_table(columns: Mapping[str, Any], path: PathLike) -> None:
    """Write arrays or lists as Parquet or text, whole or not at all. NaN and None are missing."""
    table = pa.RecordBatch.from_arrays(list(map(_column, columns.values())), list(columns))
    form = format_for(extension_of(Location.of(path)), table.schema)
    slices = (table.slice(start, BATCH_ROWS) for start in range(0, len(table), BATCH_ROWS))
    with atomic_output(path) as stream:
        form.write(stream, map(form.encode, slices))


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
