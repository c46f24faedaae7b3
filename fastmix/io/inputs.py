"""What a user may pass as a table, in a form that can be read more than once."""

import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ..base.errors import InputError
from .frames import is_frame
from .paths.storage import Location, PathLike, failing_as

Sheet = str | int | None

STANDARD = "-"  # As a path: standard input or output.
_PIPE = re.compile(r"/dev/stdin|/(dev|proc/self)/fd/\d+")  # What a shell makes of <(command).


def is_piped(path: PathLike) -> bool:
    return path == STANDARD or _PIPE.fullmatch(os.fspath(path)) is not None


class Files:
    """Paths, and their sheet. What comes through a pipe is kept in a file while this lives."""

    def __init__(self, paths: Sequence[PathLike], sheet: Sheet) -> None:
        if list(paths).count(STANDARD) > 1:
            raise InputError("standard input is given twice, but can be read only once")
        self.sheet = sheet
        self.locations = [self._saved(p) if is_piped(p) else Location.of(p) for p in paths]

    def _saved(self, pipe: PathLike) -> Location:
        name = "standard input" if pipe == STANDARD else os.fspath(pipe)
        if pipe == STANDARD and (sys.stdin is None or sys.stdin.isatty()):
            raise InputError("- stands for standard input, but nothing is piped into it")
        with failing_as("keep a temporary copy of", name), ExitStack() as stack:
            folder = tempfile.mkdtemp(prefix="fastmix-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            copy = stack.enter_context(open(os.path.join(folder, "input"), "wb"))
            stream = sys.stdin.buffer if pipe == STANDARD else stack.enter_context(open(pipe, "rb"))
            shutil.copyfileobj(stream, copy, 1 << 20)
        return replace(Location.of(copy.name), name=name)


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _are_paths(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and all(map(_is_path, data))


def is_lazy_frame(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("polars"), "LazyFrame", ()))


def _is_stream(data: Any) -> bool:
    """Whether this yields Arrow rows. A single column, such as a Series, is an array instead."""
    kind = type(data)
    exports = hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "to_arrow_reader")
    return exports and (hasattr(kind, "columns") or not hasattr(kind, "__array__"))


def is_table(data: Any) -> bool:
    """Whether `data` is a path, a list of paths, a frame or a stream, rather than bare values."""
    files = isinstance(data, Files) or _is_path(data) or _are_paths(data)
    return files or is_frame(data) or is_lazy_frame(data) or _is_stream(data)


def held(data: Any, sheet: Sheet = None) -> Any:
    """Paths as `Files`, a stream or a query as a frame in memory, and all else as it is."""
    if _is_path(data) or _are_paths(data):
        return Files([data] if _is_path(data) else data, sheet)
    if sheet is not None:
        raise InputError("a `sheet` is given, but no Excel workbook to take it from")
    if is_frame(data) or not (is_lazy_frame(data) or _is_stream(data)):
        return data
    try:
        if is_lazy_frame(data):
            return data.collect()
        # DuckDB's `execute` returns the connection, which only hands its result over.
        stream = data if hasattr(type(data), "__arrow_c_stream__") else data.to_arrow_reader()
        table = pa.RecordBatchReader.from_stream(stream).read_all()
    except Exception as error:  # The query runs now, and each library has errors of its own.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot read the {type(data).__name__}: {cause}") from error
    if not len(table):
        raise InputError(f"the {type(data).__name__} has no rows, or they were read already")
    return table
