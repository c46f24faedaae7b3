"""Tally many groups at once, without a table or a merge for each small one."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from ..base.errors import InputError
from ..kernels.jit import Floats, Ints
from .binning import Binning
from .bins import Tally, merge

Label = tuple[Hashable, ...]

MAX_GROUPS = 200_000
BUFFER = 1 << 21


@dataclass(eq=False)
class Pile:
    """One group's tally in the making. Values stay loose while too few to repay binning."""

    binning: Binning
    tallies: list[Tally] = field(default_factory=list)
    loose: list[Floats] = field(default_factory=list)
    n_loose: int = 0

    def add(self, tallies: Sequence[Tally] = (), loose: Sequence[Floats] = ()) -> None:
        self.tallies += tallies
        self.loose += loose
        self.n_loose += sum(map(len, loose))
        if self.n_loose > self.binning.capacity or len(self.tallies) > 4:
            self.tally()

    def tally(self) -> Tally:
        if self.loose or not self.tallies:
            self.tallies.append(Tally.of(np.concatenate([[], *self.loose]), None, self.binning))
        self.tallies, self.loose, self.n_loose = [merge(self.tallies)], [], 0
        return self.tallies[0]


Piles = dict[Label, Pile]


def merge_piles(first: Piles, second: Piles) -> Piles:
    """Combine two sets of piles into a new one; a cluster may need the originals again."""
    merged: Piles = {}
    for label, pile in [*first.items(), *second.items()]:
        if label in first and label in second:
            merged.setdefault(label, Pile(pile.binning)).add(pile.tallies, pile.loose)
        else:
            merged[label] = pile
    _check_count(len(merged))
    return merged


def look_up_labels(
    numbers: Mapping[Hashable, int], labels: Sequence[Hashable]
) -> NDArray[np.int32]:
    """Each label's number, or -1."""
    return np.fromiter(map(numbers.get, labels, repeat(-1)), np.int32, len(labels))


def _check_count(groups: int) -> None:
    if groups > MAX_GROUPS:
        raise InputError(f"by and block make more than the limit of {MAX_GROUPS:,} groups")


class Sorter:
    """Buffers labelled values, and deals them out to piles a few million at a time."""

    def __init__(self, binning: Binning) -> None:
        self._binning = binning
        self._numbers: dict[Hashable, int] = {}
        self._piles: dict[int, Pile] = {}
        self._buffer: list[tuple[NDArray[np.int32], Floats, Ints | None]] = []

    def add(
        self,
        codes: NDArray[np.integer],
        labels: Sequence[Hashable],
        values: Floats,
        counts: Ints | None,
    ) -> None:
        """Add values whose labels are `labels[codes]`."""
        numbers = look_up_labels(self._numbers, labels)
        present = np.bincount(codes, minlength=len(labels)) > 0
        for code in np.flatnonzero(present & (numbers < 0)).tolist():
            numbers[code] = self._numbers[labels[code]] = len(self._numbers)
        _check_count(len(self._numbers))
        self._buffer.append((numbers.take(codes), values, counts))
        # Each deal has a cost for each group, and small groups keep their values anyway.
        if sum(len(part[1]) for part in self._buffer) >= max(BUFFER, 256 * len(self._numbers)):
            self._deal()

    def piles(self) -> Piles:
        self._deal()
        return {
            label if isinstance(label, tuple) else (label,): self._piles[number]
            for label, number in self._numbers.items()
        }

    def _deal(self) -> None:
        if not self._buffer:
            return
        numbers, values, counts = (
            None if parts[0] is None else np.concatenate(parts)
            for parts in zip(*self._buffer, strict=True)
        )
        assert numbers is not None and values is not None
        self._buffer = []
        # NumPy sorts 16-bit keys by radix.
        order = numbers.astype(np.min_scalar_type(len(self._numbers))).argsort(kind="stable")
        start = 0
        for number, end in enumerate(np.bincount(numbers).cumsum().tolist()):
            if end == start:
                continue
            if number not in self._piles:
                self._piles[number] = Pile(self._binning)
            own, start = order[start:end], end
            if counts is None:
                self._piles[number].add(loose=[values.take(own)])
            else:
                self._piles[number].add([Tally.of(values[own], counts[own], self._binning)])
