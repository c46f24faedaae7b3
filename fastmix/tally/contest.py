"""Each key's best row, among more rows and keys than memory holds.

Rows are entered a million at a time. The best of each key among those are put aside as a *heat*,
in the order of the keys' hashes. So the final for any range of hashes needs bounded memory, even
if all rows have one key.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..base.scratch import Kept, Scratch, discard
from ..base.workers import Workers, report
from ..kernels import competition as kernels
from ..kernels.competition import Entries
from ..kernels.jit import Ints

Mask = NDArray[np.bool_]

HEAT = 1 << 20  # The rows in a heat, and about the entries in a final.
BUCKETS = 1 << kernels.BUCKET_BITS
TARGET, DECOY = 1, 2  # The bits of `kinds`: those of all the rows that an entry has met.
# `key` and `check` are 96 bits of hash: among 1e10 keys, two share them once in 1e9 tables.
# The last bit of `tie` marks a decoy.
ENTRY = np.dtype(
    [
        ("key", np.uint64),
        ("score", np.float64),
        ("check", np.uint32),
        ("tie", np.uint32),
        ("row", np.uint32),
        ("kinds", np.uint32),
    ]
)


class Stretch(NamedTuple):
    """Consecutive rows of a file, and where they begin among a heat's."""

    path: str
    row: int
    length: int
    offset: int


@dataclass(frozen=True, eq=False)
class Heat:
    """`at_stake` has a bit for each row of the `stretches`, set if it loses unless it wins."""

    entries: Kept
    starts: NDArray[np.int32]  # Of each bucket, and then the total.
    stretches: Sequence[Stretch]
    at_stake: Kept


def _best(entries: Entries) -> tuple[Entries, Ints]:
    """The best entry of each key, by bucket, and where each bucket starts."""
    starts, dealt = np.zeros(BUCKETS + 1, np.int64), np.empty_like(entries)
    kernels.deal_entries(entries, starts, dealt)
    kernels.keep_best(dealt, starts, np.empty(4 * np.diff(starts).max() + 1, np.int32))
    return dealt[: starts[-1]], starts


@dataclass(eq=False)
class Heats:
    """Makes the heats of one task."""

    scratch: Scratch
    _heats: list[Heat] = field(default_factory=list)
    _entries: Entries = field(default_factory=lambda: np.empty(HEAT, ENTRY))
    _count: int = 0
    _at_stake: list[Mask] = field(default_factory=list)
    _stretches: list[Stretch] = field(default_factory=list)
    _rows: int = 0

    def add(
        self, path: str, row: int, at_stake: Mask, entered: Mask, fields: Mapping[str, NDArray[Any]]
    ) -> None:
        """Add consecutive rows. Those `at_stake` lose unless they are `entered`, and win."""
        if self._rows + len(entered) > len(self._entries):
            self._run_heat()
            if len(entered) > len(self._entries):
                self._entries = np.empty(len(entered), ENTRY)
        chosen = np.flatnonzero(entered)
        entries = self._entries[self._count : self._count + len(chosen)]
        for name, values in fields.items():
            entries[name] = values if len(chosen) == len(values) else values[chosen]
        entries["row"] = self._rows + chosen
        self._stretches.append(Stretch(path, row, len(entered), self._rows))
        self._at_stake.append(at_stake)
        self._count, self._rows = self._count + len(chosen), self._rows + len(entered)

    def finish(self) -> list[Heat]:
        self._run_heat()
        return self._heats

    def _run_heat(self) -> None:
        if not self._rows:
            return
        best, starts = _best(self._entries[: self._count])
        kept = self.scratch.keep(best)
        kept = best.copy() if kept is best else kept  # A view would hold on to the beaten ones.
        at_stake = self.scratch.keep(np.packbits(np.concatenate(self._at_stake)))
        self._heats.append(Heat(kept, starts.astype(np.int32), self._stretches, at_stake))
        self._at_stake, self._stretches, self._count, self._rows = [], [], 0, 0


class Standings(NamedTuple):
    """For each heat, a bit for each row that is set if it lost; and the counts of the keys."""

    lost: list[Kept]
    n_targets: int  # Keys that a target won,
    n_decoys: int  # that a decoy won,
    n_contested: int  # and that had both.


def run_finals(heats: Sequence[Heat], scratch: Scratch, threads: int) -> Standings:
    """Find the winners range by range of the hashes, and then mark the losers heat by heat."""
    before = np.zeros(BUCKETS + 1, np.int64)
    for heat in heats:
        before += heat.starts
    edges = [*np.unique(before[:-1] // HEAT, return_index=True)[1].tolist(), BUCKETS]

    def final(buckets: tuple[int, int]) -> tuple[Kept, Ints, Ints]:
        first, last = buckets
        ends = np.cumsum([0, *(heat.starts[last] - heat.starts[first] for heat in heats)])
        entries = np.empty(ends[-1], ENTRY)
        for heat, (start, stop) in zip(heats, pairwise(ends), strict=True):
            if start < stop:
                entries[start:stop] = heat.entries[heat.starts[first] : heat.starts[last]]
        rows = entries["row"].copy()
        entries["row"] = np.arange(len(entries))
        best, has_won = _best(entries)[0], np.zeros(len(entries), bool)
        has_won[best["row"]] = True
        won, decoys = np.flatnonzero(has_won), np.count_nonzero(best["tie"] & 1)
        counts = len(best) - decoys, decoys, np.count_nonzero(best["kinds"] == TARGET | DECOY)
        report(1)
        return scratch.keep(rows[won]), won.searchsorted(ends), np.array(counts)

    workers, ranges = Workers(threads), list(pairwise(edges))
    finals = list(workers.map(final, ranges, "competing", [1] * len(ranges)))
    discard(*(heat.entries for heat in heats))

    def losers(number: int) -> Kept:
        lost = np.unpackbits(heats[number].at_stake[:])
        for rows, starts, _ in finals:
            lost[rows[starts[number] : starts[number + 1]]] = 0
        return scratch.keep(np.packbits(lost))

    lost = list(workers.map(losers, range(len(heats))))
    discard(*(rows for rows, _, _ in finals), *(heat.at_stake for heat in heats))
    return Standings(lost, *np.sum([counts for _, _, counts in finals], axis=0).tolist())
