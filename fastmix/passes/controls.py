"""Tally controls that are given apart from the statistics."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..base.arrays import as_numbers
from ..base.errors import InputError
from ..base.scratch import Scratch
from ..base.workers import Workers
from ..io import GroupFinder, Source, is_table, open_source
from ..nulls.control import CONTROL_BINNING
from ..tally.bins import Tally
from ..tally.keyed import Tallies
from .counting import Plan, read_table, refuse_table_options, tally_array
from .origin import Origin
from .selection import ARRAY, Selection


@dataclass(frozen=True, eq=False)
class Controls:
    """One tally for all the groups, or else tallies for the part `keys` of their labels."""

    tallies: Tally | Tallies
    keys: slice | None = None
    origin: Origin | None = None

    @cached_property
    def _find(self) -> GroupFinder:
        assert isinstance(self.tallies, Tallies)
        return GroupFinder(self.tallies.labels)

    def part(self, group: Hashable, are_own: bool = False) -> Hashable:
        """What the tallies go by, of a group's label or of the controls' own."""
        if isinstance(self.tallies, Tally):
            return ()
        if self.keys is None or not isinstance(group, tuple):
            return group
        part = group[: self.keys.stop - self.keys.start] if are_own else group[self.keys]
        return part[0] if len(part) == 1 else part

    def of(self, group: Hashable) -> Tally | None:
        if isinstance(self.tallies, Tally):
            return self.tallies
        numbers, group = self.tallies.numbers, self.part(group)
        try:
            return self.tallies[numbers[group if group in numbers else self._find(group)]]
        except KeyError:
            return None


def read_controls(
    control: Any,
    options: Mapping[str, Any],
    like: Selection,
    exclude: Any,
    workers: Workers,
    scratch: Scratch | None,
) -> Controls:
    """Tally the controls: by group, as far as they have the groups' columns."""
    column, counts = options.get("control_column"), options.get("control_counts")
    if not is_table(control):
        refuse_table_options(control_column=column)
        values = as_numbers(control, "the controls").reshape(-1)
        return Controls(tally_array(values, counts, CONTROL_BINNING, workers, "control_counts"))

    source, own = open_controls(control, options, like, exclude)
    with in_the_controls():
        reading = read_table(source, own, Plan(CONTROL_BINNING, scratch), workers)
    tallies, first = reading.tests.rows, int(bool(like.several) and not own.several)
    if own.n_keys:
        assert scratch is not None
        tallies = Tallies.of(tallies, CONTROL_BINNING, scratch, workers.threads)
    origin = replace(reading.origin(source, own), competition=None)
    return Controls(tallies, slice(first, first + own.n_keys), origin)


def open_controls(
    control: Any, options: Mapping[str, Any], like: Selection, exclude: Any
) -> tuple[Source, Selection]:
    """Without a `control_column`, a table is read `like` the statistics' if it has their column.

    Decoys also share the targets' key, filters and groups, and leave out their own losers.
    """
    column, own = options.get("control_column"), Selection(encoding=like.encoding)
    if column is None and _has_columns(control, like.several or [like.column], like.encoding):
        own = replace(own, column=like.column, several=like.several, se=like.se)
    if like.by and _has_columns(control, like.by, like.encoding):
        own = replace(own, by=like.by)
    if like.compete:
        if None in like.compete + like.by:
            raise InputError(
                "the decoys are in other files than their targets, so with compete 'file' cannot "
                "pair them; use a column that names the run, or folders such as run=1"
            )
        own = replace(own, compete=like.compete, where=like.where, by=like.by)
        losers = like.losers and like.losers.among_controls
        own = replace(own, lowest_wins=like.lowest_wins, losers=losers)
    with in_the_controls():
        own = own.given({"column": column, "counts": options.get("control_counts")})
        return own.open(control, exclude, matrix=True)


@contextmanager
def in_the_controls() -> Iterator[None]:
    """Say which table an error is about."""
    try:
        yield
    except InputError as error:
        unchosen = "give `column`" in str(error)
        hint = " (control_column chooses a column, or '*' for all)" if unchosen else ""
        raise InputError(f"in the controls: {error}{hint}") from None


def _has_columns(table: Any, names: Sequence[str | None], encoding: str) -> bool:
    if not (given := [name for name in names if name and name != ARRAY]) or len(given) < len(names):
        return False
    try:
        return all(map(open_source(table, given[:1], encoding=encoding).resolve, given))
    except InputError:
        return False
