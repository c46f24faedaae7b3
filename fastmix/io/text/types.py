"""Which columns of delimited text can be stored as numbers without losing anything.

Parquet needs its types before the first row, and chromosome X may come in the last, so all rows
are surveyed first: along with a pass that the caller makes anyway, or else in one of its own.
"""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa

from ...base.errors import InputError
from ...base.workers import Workers
from ..batch import Batch, Part
from ..columns import from_numpy, text_bytes, text_offsets
from ..source import Source

TWIN_ROWS = 2000


class Fits(IntFlag):
    """What could hold all the values seen so far."""

    TEXT = 0
    FLOAT = auto()
    INTEGER = auto()
    NOTHING = auto()  # All are missing.


_ANYTHING = Fits.FLOAT | Fits.INTEGER | Fits.NOTHING


@dataclass(frozen=True)
class Survey:
    """What each column could be stored as, given the rows seen so far."""

    fits: dict[str, Fits]

    @classmethod
    def of(cls, source: Source, names: Iterable[str]) -> "Survey":
        stored = (name for name in names if name not in source.parts[0].folders)
        return cls(dict.fromkeys(stored, _ANYTHING))

    @property
    def undecided(self) -> list[str]:
        """The columns that are still worth reading."""
        return [name for name, fits in self.fits.items() if fits]

    def begun(self, source: Source) -> "Survey":
        """After the first rows, which show most columns of text to be such."""
        with closing(source.parts[0].batches(self.undecided)) as batches:
            return reduce(Survey.seeing, islice(batches, 1), self)

    def seeing(self, batch: Batch) -> "Survey":
        return Survey(
            {
                name: fits and fits & _fits(batch, name, Fits.INTEGER in fits)
                for name, fits in self.fits.items()
            }
        )

    def __add__(self, other: "Survey") -> "Survey":
        return Survey({name: fits & other.fits[name] for name, fits in self.fits.items()})

    def schema(self, source: Source) -> pa.Schema:
        """The source's, with int64 or float64 for the columns that are wholly such numbers."""
        return pa.schema(
            (field.name, _narrowest(self.fits[field.name])) if field.name in self.fits else field
            for field in source.schema
        )

    def completed(self, source: Source, workers: Workers) -> "Survey":
        """Read the whole source for this alone."""
        sizes = [part.size for part in source.parts]
        return workers.reduce(self._scan, Survey.__add__, source.parts, "checking types", sizes)

    def _scan(self, part: Part) -> "Survey":
        with closing(part.batches(self.undecided)) as batches:
            return reduce(Survey.seeing, batches, self)


NO_SURVEY = Survey({})


def _narrowest(fits: Fits) -> pa.DataType:
    if not fits or Fits.NOTHING in fits:
        return pa.string()
    return pa.int64() if Fits.INTEGER in fits else pa.float64()


def _fits(batch: Batch, name: str, whole_so_far: bool) -> Fits:
    text, fits = batch.table.column(name), _ANYTHING
    if (plain := batch.plain_numbers(name)) is None or len(plain.others) > len(batch) / 2:
        fits = _fits_each(batch, name, whole_so_far)
    else:
        if plain.has_whole:
            fits &= Fits.INTEGER | Fits.FLOAT
        if plain.has_fractional:
            fits &= Fits.FLOAT if name else Fits.TEXT
        if len(plain.others):
            others = pa.record_batch([text.take(from_numpy(plain.others))], [name])
            fits &= _fits_each(Batch(others, batch.path, 0, batch.decimal), name, whole_so_far)
    return Fits.TEXT if fits == Fits.FLOAT and not batch.start and _has_twins(batch, name) else fits


def _fits_each(batch: Batch, name: str, whole_so_far: bool) -> Fits:
    import pyarrow.compute as pc

    try:
        numbers = batch.numbers(name)
    except InputError:
        return Fits.TEXT
    if np.isnan(numbers).all():
        return _ANYTHING
    text = batch.table.column(name)
    size = np.abs(numbers)
    if whole_so_far and _are_plain_integers(text.filter(from_numpy(~np.isnan(numbers)))):
        return Fits.INTEGER if (size >= 2**53).any() else Fits.INTEGER | Fits.FLOAT
    if not name or _has_leading_zero(pc.ascii_ltrim(text, " +-")) or _has_code(text):
        return Fits.TEXT  # The column without a name holds R's row names.
    losses = [
        (size == 0, r"^[^eE]*[1-9]"),  # 1e-400 is not 0.
        (np.isinf(size), r"\d"),
        (size >= 2**53, r"^\s*[-+]?\d+\s*$"),  # A long identifier would be rounded.
    ]
    for suspects, pattern in losses:
        if pc.match_substring_regex(text.filter(from_numpy(suspects)), pattern).true_count:
            return Fits.TEXT
    return Fits.FLOAT


def _has_leading_zero(text: pa.Array) -> bool:
    """007 is a name. Two bytes of each value show it, much sooner than a pattern would."""
    offsets = text_offsets(text)
    starts = offsets[:-1][np.diff(offsets) > 1]
    content = np.frombuffer(text.buffers()[2], np.uint8)
    after_zero = content[starts[content[starts] == ord("0")] + 1]
    return bool(((after_zero >= ord("0")) & (after_zero <= ord("9"))).any())


def _has_code(text: pa.Array) -> bool:
    """1E1 is a well or a clone. Programs write 1e+01, 1e-05 or 1.0E10."""
    import pyarrow.compute as pc

    content = np.frombuffer(text_bytes(text), np.uint8)
    after_e = content[np.flatnonzero(content[:-1] | 0x20 == ord("e")) + 1]
    if not ((after_e >= ord("0")) & (after_e <= ord("9"))).any():
        return False
    return bool(pc.match_substring_regex(text, r"^\s*\d+[eE]\d").true_count)


def _has_twins(batch: Batch, name: str) -> bool:
    """1.1 beside 1.10 are versions or sections: a program spells one number in one way."""
    text, numbers = batch.table.column(name)[:TWIN_ROWS], batch.numbers(name)[:TWIN_ROWS]
    order = numbers.argsort()
    numbers, lengths = numbers[order], np.diff(text_offsets(text))[order]
    if not ((numbers[1:] == numbers[:-1]) & (lengths[1:] != lengths[:-1])).any():
        return False
    spellings = {value for value in text.to_pylist() if value and "." in value[:-1]}
    spellings = {value for value in spellings if "e" not in value.lower()}
    return len({value.rstrip("0") for value in spellings}) < len(spellings)


def _are_plain_integers(text: pa.Array) -> bool:
    try:
        return bool(text.cast(pa.int64()).cast(pa.string()).equals(text))
    except pa.ArrowInvalid:
        return False
