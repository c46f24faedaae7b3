"""Read a sheet of an Excel workbook as the text that it would be saved as.

People lay a sheet out as they do a CSV file, with titles, empty rows and totals, so one reader
serves both.
"""

import csv
import datetime
import io
import warnings
import zipfile
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from typing import Any

import pyarrow as pa

from ...base.errors import InputError
from ..batch import Part
from ..inputs import Sheet
from ..names import listed, loosely
from ..paths.storage import InputFile

MAX_BYTES = 2 << 30  # Of a workbook once it is unzipped.
MAX_CELLS = 100_000_000


def is_workbook(head: bytes) -> bool:
    return head.startswith(b"PK\x03\x04")


def split_workbook(
    file: InputFile, columns: Sequence[str], sheet: Sheet
) -> tuple[pa.Schema, list[Part]]:
    from .reader import split_text

    title, text = _sheet_as_text(file, sheet)
    return split_text(file, pa.BufferReader(text), columns, "utf-8", (title, text))


@lru_cache(maxsize=1)  # A run opens its input several times, and this takes longer than the fit.
def _sheet_as_text(file: InputFile, sheet: Sheet) -> tuple[str, bytes]:
    """The sheet's name, and its cells as compressed text with tabs."""
    with file.open() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles and the like, which are not read.
        try:
            _check_archive(stream, file.name)
            title, rows, formulas = _read(stream, file.name, sheet, None)
            if formulas:  # openpyxl gives either them or their saved values.
                title, rows, _ = _read(stream, file.name, sheet, formulas)
        except InputError:
            raise
        except Exception as error:  # openpyxl passes on whatever its parsers raise.
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"{file.name} is a damaged Excel workbook ({cause})") from error
    width = max(map(len, rows), default=0)
    if not width:
        raise InputError(f"the sheet {title!r} of {file.name} is empty; give a `sheet`")
    _check_cells(width * len(rows), file.name)
    margin = min(next(i for i, cell in enumerate(row) if cell) for row in rows if row)
    text = io.StringIO()
    lines = (row[margin:] + [""] * (width - len(row)) if row else [] for row in rows)
    csv.writer(text, delimiter="\t").writerows(lines)
    return title, pa.compress(text.getvalue().encode(), "zstd", asbytes=True)


def _check_archive(stream: pa.NativeFile, name: str) -> None:
    with zipfile.ZipFile(stream) as archive:
        if not any(path.endswith("workbook.xml") for path in archive.namelist()):
            raise InputError(
                f"{name} is a zip archive, but no .xlsx workbook; unzip it, or save it as .xlsx"
            )
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{name} unzips to more than the limit of {MAX_BYTES >> 30} GiB")


def _check_cells(cells: int, name: str) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"the sheet of {name} spans more than the limit of {MAX_CELLS:,} cells")


def _choose(sheets: list[Any], wanted: Sheet, name: str) -> Any:
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if wanted is None:
        return (visible or sheets)[0]
    by_name = {loosely(sheet.title): sheet for sheet in sheets} | {s.title: s for s in sheets}
    by_number = {str(number): sheet for number, sheet in enumerate(visible, 1)}
    known = by_number | by_name if isinstance(wanted, str) else by_number
    for key in (str(wanted), loosely(str(wanted))):
        if key in known:
            return known[key]
    titles = listed([sheet.title for sheet in visible])
    raise InputError(f"{name} has no sheet {wanted!r}; its sheets, counted from 1, are {titles}")


def _read(
    stream: pa.NativeFile, name: str, wanted: Sheet, formulas: set[str] | None
) -> tuple[str, list[list[str]], set[str]]:
    """A sheet's title, its rows without the empty cells at their ends, and its cells with formulas.

    Given those `formulas`, read their saved values.
    """
    from openpyxl import load_workbook

    rows, found, cells = [], set(), 0
    with closing(load_workbook(stream, read_only=True, data_only=bool(formulas))) as book:
        sheet = _choose(book.worksheets, wanted, name)
        sheet.reset_dimensions()  # Some programs state too small a range, which would lose rows.
        for stored in sheet.iter_rows():
            _check_cells(cells := cells + len(stored) + 1, name)
            found |= {cell.coordinate for cell in stored if cell.data_type == "f"}
            for cell in stored if formulas else ():
                blank = cell.value is None and cell.data_type == "n"
                if blank and (at := getattr(cell, "coordinate", "")) in (formulas or ()):
                    raise InputError(
                        f"cell {at} of {name} is a formula that was never calculated; open the "
                        "workbook in a spreadsheet program, and save it"
                    )
            row = ["" if cell.value is None else _spelled(cell.value) for cell in stored]
            while row and not row[-1]:
                row.pop()
            rows.append(row)
    return sheet.title, rows, found


def _spelled(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)
