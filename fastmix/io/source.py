"""Files or a data frame as one table that is read in parts."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.errors import InputError
from ..base.workers import Workers
from .arrow_reader import is_arrow, split_arrow
from .batch import Batch, Part
from .columns import decoded, from_numpy, from_strings, is_number, is_text
from .frames import FRAME, is_frame, split_frame
from .inputs import STANDARD, Files, Sheet, held
from .names import listed, resolve
from .pandas_index import Table, check_metadata, with_ranges_as_columns
from .parquet.reader import is_parquet, split_parquet
from .paths.listing import Listing, partition_values
from .paths.storage import InputFile, Location, PathLike, failing_as
from .schemas import common_schema
from .spelling import FRACTION
from .text.workbook import is_workbook, split_workbook

REMOTE_REQUESTS = 16  # At once, while footers are read; each is mostly waiting.
_EXTENSIONS = re.compile(
    r"(\.(parquet|parq|pq|csv|tsv|txt|gz|bgz|bz2|xz|zst|snappy|xlsx|feather|arrows?|ipc))+$", re.I
)
_ROW_NAMES = re.compile(r"|Unnamed: 0|__index_level_\d+__")


@dataclass(frozen=True)
class Source:
    """One table. It holds no rows of a file, and no open handle."""

    name: str
    schema: pa.Schema  # Every column of delimited text is a string.
    parts: Sequence[Part]
    files: Sequence[InputFile] = ()
    listing: Listing | None = None
    sheet: str | None = None  # Of the first file, if that is a workbook.

    @property
    def names(self) -> list[str]:
        return list(self.schema.names)

    @property
    def is_text(self) -> bool:
        return self.parts[0].decimal is not None

    def resolve(self, name: str) -> str:
        """The column of this name, or else the only one that differs from it in case alone."""
        return resolve(name, self.names, self.name)

    def value_columns(self, name: str | None, among: Collection[str] | None = None) -> list[str]:
        """The columns that hold the statistic: one by name, "*" for all, None for the only one."""
        if name is not None and (name != "*" or name in self.names):
            return [self.resolve(name)]
        index = (self.schema.pandas_metadata or {}).get("index_columns", [])
        stored = [column for column in self.names if column not in self.parts[0].folders]
        names = [c for c in stored if c not in index and not _ROW_NAMES.fullmatch(c)] or stored
        if among is not None:
            names = [column for column in names if column in among]
        if len(names) <= 1:
            return names
        with closing(self.parts[0].batches(names)) as batches:
            if (sample := next(batches, None)) is None:
                raise InputError(f"{self.name} has no rows")
        if name == "*":
            names = names[1:] if _starts_with_row_names(sample, names) else names
            for column in names:
                sample.numbers(column)
            return names
        numeric = [column for column in names if _is_numeric(sample, column)]
        if len(numeric) != 1:
            raise InputError(
                f"{self.name} has {len(numeric) or 'no'} numeric columns, so give `column`, "
                f"one of {listed(numeric or names)}"
            )
        return numeric


def _fractions(sample: Batch, column: str) -> float:
    """The share of a text column that is like 0.5, <0.001 or 0.03*."""
    import pyarrow.compute as pc

    values = decoded(sample.table.column(column))
    if not is_text(values.type):
        return 0
    return float(pc.match_substring_regex(values, FRACTION).true_count / len(values))


def _is_numeric(sample: Batch, column: str) -> bool:
    """A bad value must not hide the column that was meant, and so pass the choice to another."""
    if sample.decimal is not None:
        with suppress(InputError):
            return not np.isnan(sample.numbers(column)).all()
    return is_number(sample.table.schema.field(column).type) or _fractions(sample, column) > 0


def _starts_with_row_names(sample: Batch, names: list[str]) -> bool:
    """Text, or distinct whole numbers beside a matrix of fractions, names the rows."""
    try:
        first = sample.numbers(names[0])
    except InputError:
        return _fractions(sample, names[0]) < 0.5
    whole = (first == np.floor(first)).all() and len(np.unique(first)) == len(first) > 1
    second = sample.numbers(names[1])
    return bool(whole and (second > np.floor(second)).any())


def open_source(
    data: Any,
    columns: Sequence[str] = (),
    *,
    encoding: str = "utf-8",
    exclude: PathLike | None = None,
) -> Source:
    """Find the files, read their headers or footers, and check that they form one table.

    `columns` are the names that the caller will ask for, the statistic first; they locate the
    header of a text file. `exclude` is the output, which must stay apart from the inputs.
    """
    columns = [str(column) for column in columns]
    if is_frame(data := held(data)):
        schema, [parts] = _joined([FRAME], [split_frame(data)])
        source = Source(FRAME, schema, parts)
    elif isinstance(data, Files):
        listing = Listing.of(data.locations)
        listing.check_distinct()
        if exclude is not None and exclude != STANDARD:
            listing.check_apart_from(Location.of(exclude))
        source = _open_files(listing, columns, encoding, data.sheet)
    else:
        raise InputError(f"expected a path or a data frame, not {type(data).__name__}")
    if not source.parts:
        raise InputError(f"{source.name} has no rows")
    if repeated := [name for name, count in Counter(source.names).items() if count > 1]:
        raise InputError(f"{source.name} has two columns named {repeated[0]!r}")
    return source


def _open_files(listing: Listing, columns: list[str], encoding: str, sheet: Sheet) -> Source:
    workers = Workers(REMOTE_REQUESTS if listing.files[0].store else 1)
    inspect = partial(_inspect, columns=columns, encoding=encoding, sheet=sheet)
    files, schemas, parts_of = zip(*workers.map(inspect, listing.files), strict=True)
    tables = list(zip(schemas, parts_of, strict=True))
    schema, splits = _joined([file.name for file in files], tables)
    paths = listing.relative_paths()
    folders = _folder_columns(listing.files, paths, schema.names)
    stems = [_EXTENSIONS.sub("", path) for path in paths]
    parts = []
    for index, split in enumerate(splits):
        values = {key: column[index] for key, column in folders.items()}
        for number, part in enumerate(split):
            stem = stems[index] + (f"-{number:05}" if len(split) > 1 else "")
            parts.append(replace(part, folders=values, stem=stem))
    for key, column in folders.items():
        schema = schema.append(pa.field(key, column.type))
    return Source(files[0].name, schema, parts, files, listing, parts[0].sheet if parts else None)


def _inspect(
    location: Location, columns: list[str], encoding: str, sheet: Sheet
) -> tuple[InputFile, pa.Schema, list[Part]]:
    with failing_as("read", location.name):
        file = InputFile.at(location)
    if not file.size:
        raise InputError(f"{file.name} is empty")
    with file.open() as stream:
        head = stream.read_at(8, 0)
        if is_workbook(head):
            return file, *split_workbook(file, columns, sheet)
        if sheet is not None:
            raise InputError(f"a `sheet` is given, but {file.name} is not an Excel workbook")
        if is_parquet(head):
            return file, *split_parquet(file, stream)
        if is_arrow(head):
            return file, *split_arrow(file, stream)
        from .text.reader import split_text

        return file, *split_text(file, stream, columns, encoding)


def _joined(names: Sequence[str], tables: Sequence[Table]) -> tuple[pa.Schema, list[list[Part]]]:
    """The schema that all the files share, and the parts of each."""
    for name, (schema, _) in zip(names, tables, strict=True):
        check_metadata(schema, name)
    schemas, splits = zip(*with_ranges_as_columns(tables), strict=True)
    filled = [index for index, split in enumerate(splits) if split] or [0]
    for index in filled[1:]:
        one, other = sorted(splits[i][0].format for i in (index, filled[0]))
        if one != other:
            disagree = f"{names[index]} and {names[filled[0]]} disagree"
            raise InputError(f"{disagree}: one is {one} and the other is {other}")
    return common_schema([names[i] for i in filled], [schemas[i] for i in filled]), list(splits)


def _folder_columns(
    files: Sequence[Location], paths: list[str], stored: list[str]
) -> dict[str, pa.Array]:
    """A value for each file from the `key=value` folders inside the input, or just above it."""
    root = files[0].path.removesuffix(paths[0]).split("/")[:-1]
    above = list(takewhile(lambda folder: "=" in folder, reversed(root)))[::-1]
    values = [partition_values("/".join([*above, path])) for path in paths]
    folders = {}
    for key in dict.fromkeys(key for found in values for key in found):
        if key in stored:
            continue
        for file, found in zip(files, values, strict=True):
            if key not in found:
                raise InputError(f"{file.name} is not in a {key}=... folder, as other inputs are")
        texts = [found[key] for found in values]
        if all(text is None or re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text) for text in texts):
            numbers = np.array([np.nan if text is None else float(text) for text in texts])
            folders[key] = from_numpy(numbers, pa.int64())
        else:
            folders[key] = from_strings(texts)
    return folders
