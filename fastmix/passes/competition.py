"""Target-decoy competition: a pass before all others, which finds each key's best row.

Its result is a selection whose `roles` leave out the losers, so later passes see only winners.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..base.errors import InputError
from ..base.scratch import Scratch
from ..base.workers import Workers
from ..io import Batch, Part, Source, held, is_table
from ..io.columns import from_strings, is_number
from ..io.keys import KeyWords, first_grouped
from ..kernels.competition import Words, absorb
from ..tally.contest import DECOY, TARGET, Heat, Heats, run_finals
from .controls import in_the_controls, open_controls
from .counting import over_parts, scratch_for
from .losers import Losers, Outcome, Rivals
from .origin import Origin
from .selection import BY_FILE, Mask, Selection

KEY_SEED, CHECK_SEED, COIN_SEED = 0x243F6A8885A308D3, 0x13198A2E03707344, 0xA4093822299F31D0  # Pi.
NO_DECOYS = "give the decoys with control or control_where, or score every row with compete=[]"


class _Table(NamedTuple):
    source: Source
    selection: Selection
    is_decoys: bool = False


@dataclass(frozen=True, eq=False)
class _Entered:
    """What was read of a table. Its rows are those that the filters keep, and that have a score."""

    heats: Sequence[Heat] = ()
    n_targets: int = 0
    n_decoys: int = 0
    n_without_key: int = 0
    digest: int = 0
    grouped: Mapping[int, str] = field(default_factory=dict)  # A cell like 12,345, by key column.

    def __add__(self, other: "_Entered") -> "_Entered":
        return _Entered(
            [*self.heats, *other.heats],
            self.n_targets + other.n_targets,
            self.n_decoys + other.n_decoys,
            self.n_without_key + other.n_without_key,
            (self.digest + other.digest) % 2**64,
            {**other.grouped, **self.grouped},
        )


def compete(
    source: Source, selection: Selection, options: Mapping[str, Any], exclude: Any, workers: Workers
) -> Selection:
    """The selection with its `losers`. The `options` may have a `control` that is already held."""
    tables, control = [_Table(source, selection)], options.get("control")
    if control is not None:
        if not is_table(control):
            raise InputError("compete needs the decoys' keys, so control must be a file or a frame")
        tables.append(_Table(*open_controls(control, options, selection, exclude), is_decoys=True))
    if any(table.selection.several or table.selection.matrix for table in tables):
        raise InputError("compete picks each key's best row by one column of scores, not several")
    if any(table.selection.column in table.selection.compete for table in tables):
        raise InputError("the column of scores cannot be part of the key")
    on_disk = next((table.source for table in tables if table.source.files), source)
    scratch = scratch_for(on_disk, replace(selection, by=selection.compete), workers)
    assert scratch is not None

    numbers = _numeric_columns(tables)
    each = [_enter_table(tables[0], numbers, scratch, workers)]
    if control is not None:
        with in_the_controls():
            each.append(_enter_table(tables[1], numbers, scratch, workers))
        _check_spelling(*each)
    total = sum(each, _Entered())
    key = tuple(name or BY_FILE for name in selection.compete)
    _check_entries(total)
    lost, *won, n_contested = run_finals(total.heats, scratch, workers.threads)
    n_lost = total.n_targets + total.n_decoys - sum(won)
    counts = won[0], won[1], n_lost, total.n_without_key, n_contested
    outcome, own = Outcome(key, *counts, total.digest, Rivals(control)), len(each[0].heats)
    apart = None if control is None else Losers.of(outcome, each[1].heats, lost[own:], scratch)
    return replace(selection, losers=Losers.of(outcome, each[0].heats, lost[:own], scratch, apart))


def compete_to_fit(
    source: Source, selection: Selection, options: Mapping[str, Any], exclude: Any, workers: Workers
) -> Selection:
    """As `compete`, but enough targets must win."""
    selection = replace(selection, lowest_wins=options["alternative"] == "less")
    selection = compete(source, selection, options, exclude, workers)
    assert selection.losers is not None
    if (outcome := selection.losers.outcome).n_targets < 2:
        is_one = outcome.n_targets + outcome.n_decoys == 1
        cause = "all rows have the same key" if is_one else "check the key and the alternative"
        raise InputError(f"too few targets won the competition ({outcome}); {cause}")
    return selection


class Fitted(Protocol):
    @property
    def selection(self) -> Selection: ...
    @property
    def origin(self) -> Origin: ...


def compete_again(
    source: Source, selection: Selection, fit: Fitted, options: Mapping[str, Any], exclude: Any
) -> Selection:
    """For a table that is to be annotated. The fit's own decoys serve only its own targets."""
    control = held(options.get("control"), options.get("control_sheet"))
    if not (selection.compete and fit.selection.compete):
        if selection.compete or control is not None:
            raise InputError("annotate takes compete and control only for a competition's fit")
        return selection
    if control is not None and selection.control_where:
        raise InputError("give either control or control_where, not both")
    before, needs_rivals = fit.origin.competition, control is None and not selection.control_where
    if needs_rivals and (control := before and before.rivals.table) is None:
        raise InputError(f"the fit is of a competition's winners, so {NO_DECOYS}")
    chosen = {**fit.origin.run.get("options", {}), **options, "control": control}
    workers = Workers.of(options.get("threads"), options.get("client"))
    selection = compete(source, selection, chosen, exclude, workers)
    assert selection.losers is not None
    if needs_rivals and before and selection.losers.outcome.digest != before.digest:
        raise InputError(f"these are not the rows that competed in the fit, so {NO_DECOYS}")
    return selection


def _check_entries(total: _Entered) -> None:
    if total.n_without_key and not (total.n_targets or total.n_decoys):
        raise InputError("no row can compete, as the key is missing in every one")
    for kind, count in ("target", total.n_targets), ("decoy", total.n_decoys):
        if not count:
            raise InputError(
                f"there are no {kind}s to compete: none that the filters keep has a key and a score"
            )


def _check_spelling(targets: _Entered, decoys: _Entered) -> None:
    for column in sorted(targets.grouped.keys() ^ decoys.grouped.keys()):
        raise InputError(
            f"the key {(targets + decoys).grouped[column]}, but the other table does not group "
            "thousands, so the two would not match; write the keys alike"
        )


def _numeric_columns(tables: Sequence[_Table]) -> list[bool]:
    """Where one table has numbers, the other's 007 and 1.10 are numbers too, and not names."""

    def has_numbers(source: Source, name: str | None) -> bool:
        kind = None if name is None else source.schema.field(name).type
        return kind is not None and is_number(getattr(kind, "value_type", kind))

    found = ([has_numbers(t.source, name) for name in _key_columns(t.selection)] for t in tables)
    return list(map(any, zip(*found, strict=True)))


def _key_columns(selection: Selection) -> list[str | None]:
    """In one order, so that ties fall alike however the key is written."""
    return sorted(selection.compete, key=lambda name: (name or "").lower())


def _enter_table(
    table: _Table, numbers: Sequence[bool], scratch: Scratch, workers: Workers
) -> _Entered:
    enter = partial(_enter_parts, table.selection, table.is_decoys, numbers, scratch)
    return over_parts(table.source, workers, enter, _Entered.__add__, "reading keys")


def _enter_parts(
    selection: Selection,
    is_decoys: bool,
    numbers: Sequence[bool],
    scratch: Scratch,
    threads: int,
    parts: Sequence[Part],
) -> _Entered:
    heats, total = Heats(scratch), _Entered()
    columns = [*selection.columns, *filter(None, selection.compete)]
    for part in parts:
        with closing(part.batches(columns, threads)) as batches:
            for batch in batches:
                total += _enter(batch, selection, is_decoys, numbers, heats)
                if not selection.control_where:  # Within one table, keys are spelled one way.
                    total += _Entered(grouped=_grouped_cells(batch, selection))
    return replace(total, heats=heats.finish())


def _grouped_cells(batch: Batch, selection: Selection) -> dict[int, str]:
    cells = (name and first_grouped(batch, name) for name in _key_columns(selection))
    return {column: cell for column, cell in enumerate(cells) if cell}


def _enter(
    batch: Batch, selection: Selection, is_decoys: bool, numbers: Sequence[bool], heats: Heats
) -> _Entered:
    is_test, is_decoy = selection.roles(batch)
    kept = is_test if is_test is None or is_decoy is None else is_test | is_decoy
    is_decoy = np.full(len(batch), is_decoys) if is_decoy is None else is_decoy
    scores = selection.read(batch, kept).values
    scores = (-scores if selection.lowest_wins else scores) + 0.0

    names = _key_columns(selection)
    words = [_words(batch, name) for name in names]
    stored = [each for name, each in zip(names, words, strict=True) if name is not None]
    # A blank beside other parts, such as no modification, is a value like any other.
    has_key = ~np.logical_and.reduce([each.is_missing for each in stored or words])
    identity = [w.as_numbers if n else w.as_names for w, n in zip(words, numbers, strict=True)]
    key, check = (_hash(identity, seed, len(batch)) for seed in (KEY_SEED, CHECK_SEED))

    # The coin leaves out the files' names, so that a tie falls alike wherever they lie.
    coin = _hash([each.as_numbers for each in stored], COIN_SEED, len(batch))
    tie = _tie_ranks(batch, selection, coin, is_decoy)

    has_score = ~np.isnan(scores)
    entered, kinds = has_score & has_key, np.where(is_decoy, np.uint8(DECOY), np.uint8(TARGET))
    fields = {"key": key, "check": check, "score": scores, "tie": tie, "kinds": kinds}
    heats.add(batch.path, batch.start, has_score, entered, fields)
    n_entered, n_decoys = np.count_nonzero(entered), np.count_nonzero(entered & is_decoy)
    absorb(np.stack([scores.view(np.uint64), kinds]), key)
    n_without_key, digest = np.count_nonzero(has_score) - n_entered, key.sum(where=entered)
    return _Entered((), int(n_entered - n_decoys), int(n_decoys), int(n_without_key), int(digest))


def _tie_ranks(batch: Batch, selection: Selection, coin: Words, is_decoy: Mask) -> Words:
    """32 bits: the kind that the key's coin favours, two hashes, and whether the row is a decoy.

    The hashes choose among rows of one kind, so that their order changes no count. That of the
    block comes last, as `annotate` does not read it.
    """
    rank = (((coin >> 63) == 0) == is_decoy).astype(np.uint64)
    for names, bits in (selection.by + selection.covariate, 20), (selection.block, 10):
        for name in names:
            absorb(_words(batch, name).as_numbers, coin)
        rank = (rank << bits) | (coin >> (64 - bits))
    return (rank << 1) | is_decoy


def _words(batch: Batch, name: str | None) -> KeyWords:
    if name is not None:
        return KeyWords.of(batch, name)
    words = KeyWords.of_text(from_strings([f"/{batch.path}"])).as_names.repeat(len(batch), axis=1)
    return KeyWords(words, words)


def _hash(columns: Sequence[Words], seed: int, rows: int) -> Words:
    hashes = np.full(rows, seed, np.uint64)
    for words in columns:
        absorb(words, hashes)
    return hashes
