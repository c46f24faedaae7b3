"""Tally controls that are given apart from the statistics."""

from typing import Any

from .arrays import as_numbers
from .errors import InputError
from .io import is_table, open_source
from .nulls.control import CONTROL_BINNING
from .origin import Origin
from .piles import Label
from .reading import read_table, refuse_table_options, tally_array
from .rows import Rows, open_rows
from .tally import Tally
from .workers import Workers


def read_controls(
    control: Any,
    column: str | None,
    counts: Any,
    like: Rows | None,
    encoding: str,
    exclude: Any,
    workers: Workers,
) -> tuple[dict[Label, Tally], Origin | None]:
    """Tally the controls: by group if they have the groups' columns, and otherwise under ().

    Without a `column`, a table is read `like` the statistics' if it has their column.
    """
    if not is_table(control):
        refuse_table_options(control_column=column)
        values = as_numbers(control, "the controls").reshape(-1)
        return {(): tally_array(values, counts, CONTROL_BINNING, workers, "control_counts")}, None

    se = None
    if column is None and like is not None and _has_column(control, like.values[0], encoding):
        column, se = like.values[0], like.se
    by = like.by if like else ()
    grouped = all(name is not None and _has_column(control, name, encoding) for name in by)
    try:
        source, rows = open_rows(
            control,
            column=column,
            se=se,
            counts=counts,
            by=[name for name in by if name and grouped],
            encoding=encoding,
            exclude=exclude,
            matrix=True,
        )
        reading = read_table(source, rows, CONTROL_BINNING, workers)
    except InputError as error:
        unchosen = "give `column`" in str(error)
        hint = " (control_column chooses a column, or '*' for all)" if unchosen else ""
        raise InputError(f"in the controls: {error}{hint}") from None
    tallies = {label: pile.tally() for label, pile in reading.tests.items()}
    return tallies, reading.origin(source, rows)


def _has_column(table: Any, name: str, encoding: str) -> bool:
    try:
        open_source(table, [name], encoding=encoding).resolve(name)
    except InputError:
        return False
    return True
