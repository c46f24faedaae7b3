"""What a competition leaves behind: which rows lost, and how many."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..base.scratch import Kept, Scratch
from ..io import Batch

if TYPE_CHECKING:
    from ..tally.contest import Heat

COUNTS = ("n_targets", "n_decoys", "n_lost", "n_without_key", "n_contested")


@dataclass(frozen=True)
class Rivals:
    """A table of decoys, which a fit refers to so that it can annotate its own targets."""

    table: Any = None

    def __reduce__(self) -> Any:
        return Rivals, ()  # A copy of a fit takes no data with it.


@dataclass(frozen=True)
class Outcome:
    """The winners of each kind, the rows that are out, and the keys that had both kinds."""

    key: tuple[str, ...]
    n_targets: int
    n_decoys: int
    n_lost: int
    n_without_key: int
    n_contested: int
    digest: int = 0  # Of all the keys and scores, in any order.
    rivals: Rivals = field(default=Rivals(), repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {"key": list(self.key), **{name: getattr(self, name) for name in COUNTS}}

    def facts(self) -> Iterator[tuple[str, str, str]]:
        """For a report: names, values and what they mean."""
        yield "Key", ", ".join(self.key), "Only the best row of each key counts."
        yield "Targets that won", f"{self.n_targets:,}", "These are the rows with scores."
        yield "Decoys that won", f"{self.n_decoys:,}", "Each stands for one wrong target."
        yield "Keys with a target and a decoy", f"{self.n_contested:,}", ""
        yield "Rows that lost", f"{self.n_lost:,}", "Not counted."
        if self.n_without_key:
            yield "Rows without a key", f"{self.n_without_key:,}", "Not counted."

    def __str__(self) -> str:
        won = f"{_counted(self.n_targets, 'target')} and {_counted(self.n_decoys, 'decoy')} won"
        parts = [
            f"by {', '.join(map(repr, self.key))}",
            won,
            f"{_counted(self.n_lost, 'row')} lost",
        ]
        parts += [f"{self.n_without_key:,} had no key"] * bool(self.n_without_key)
        parts += ["no target met a decoy"] * (not self.n_contested)
        return "; ".join(parts)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass(frozen=True, eq=False)
class Losers:
    """The rows of one table that lost or have no key, by their place.

    A file's `stretches` each have a first row, a length, a heat, and an offset in that heat's
    `bits`. Only the outcome is in the `repr`, which tells a rerun whether the same rows lose.
    """

    outcome: Outcome
    count: int = field(repr=False)
    stretches: Mapping[str, Sequence[tuple[int, int, int, int]]] = field(repr=False)
    bits: Sequence[Kept] = field(repr=False)
    scratch: Scratch = field(repr=False)  # The bits last as long as this does.
    among_controls: "Losers | None" = field(repr=False)  # If those have a table of their own.

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        heats: Sequence["Heat"],
        bits: Sequence[Kept],
        scratch: Scratch,
        among_controls: "Losers | None" = None,
    ) -> "Losers":
        stretches: dict[str, list[Any]] = defaultdict(list)
        for number, heat in enumerate(heats):
            for path, row, length, offset in heat.stretches:
                stretches[path].append((row, length, number, offset))
        count = sum(int(np.count_nonzero(np.unpackbits(each[:]))) for each in bits)
        by_file = {path: sorted(found) for path, found in stretches.items()}
        return cls(outcome, count, by_file, bits, scratch, among_controls)

    def mask(self, batch: Batch) -> NDArray[np.bool_]:
        """Any batch will do, however another pass cuts the rows."""
        first, end, found = batch.start, batch.start + len(batch), self.stretches[batch.path]
        lost = np.ones(len(batch), bool)
        for index in range(bisect_right(found, (first, np.inf)) - 1, len(found)):
            row, length, heat, offset = found[index]
            if row >= end:
                break
            start, stop = max(row, first), min(row + length, end)
            low, high = offset + start - row, offset + stop - row
            bits = np.unpackbits(self.bits[heat][low // 8 : (high + 7) // 8])
            lost[start - first : stop - first] = bits[low % 8 :][: high - low]
        return lost
