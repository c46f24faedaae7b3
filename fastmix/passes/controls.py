"""Tally controls that are given apart from the statistics."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..base.arrays import as_numbers
from ..base.errors import InputError
from ..base.workers import Workers
from ..io import is_table, open_source
from ..nulls.control import CONTROL_BINNING
from ..tally.bins import Tally
from ..tally.piles import Label
from .counting import read_table, refuse_table_options, tally_array
from .origin import Origin
from .selection import ARRAY, Selection


def read_controls(
    control: Any, options: Mapping[str, Any], like: Selection, exclude: Any, workers: Workers
) -> tuple[dict[Label, Tally], Origin | None]:
    """Tally the controls: by group if they have the groups' columns, and otherwise under ().

    Without a `control_column`, a table is read `like` the statistics' if it has their column.
    """
    column, counts = options.get("control_column"), options.get("control_counts")
    if not is_table(control):
        refuse_table_options(control_column=column)
        values = as_numbers(control, "the controls").reshape(-1)
        return {(): tally_array(values, counts, CONTROL_BINNING, workers, "control_counts")}, None

    own = Selection(encoding=like.encoding)
    if column is None and _has_column(control, like.column, like.encoding):
        own = replace(own, column=like.column, se=like.se)
    if all(_has_column(control, name, like.encoding) for name in like.by):
        own = replace(own, by=like.by)
    try:
        own = own.given({"column": column, "counts": counts})
        source, own = own.open(control, exclude, matrix=True)
        reading = read_table(source, own, CONTROL_BINNING, workers)
    except InputError as error:
        unchosen = "give `column`" in str(error)
        hint = " (control_column chooses a column, or '*' for all)" if unchosen else ""
        raise InputError(f"in the controls: {error}{hint}") from None
    tallies = {label: pile.tally() for label, pile in reading.tests.items()}
    return tallies, reading.origin(source, own)


def _has_column(table: Any, name: str | None, encoding: str) -> bool:
    if name is None or name == ARRAY:
        return False
    try:
        open_source(table, [name], encoding=encoding).resolve(name)
    except InputError:
        return False
    return True
