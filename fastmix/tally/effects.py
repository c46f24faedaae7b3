"""A tally in two dimensions: z = effect / se, and se."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..base.observations import Observations, normal_scores
from ..kernels.effect_cells import (
    LARGEST_Z,
    POSITION_BITS,
    SE_KEY_BITS,
    Z_OFFSET,
    count_effects,
    position,
    standardise,
)
from ..kernels.jit import Floats, Ints, read_only

# The bits of the mantissas of |z| + 4 and of se that a cell's rows share, from fine to coarse.
# At the first, each row of a small table has a cell to itself.
LEVELS = (
    *((7, 12), (7, 4), (6, 4), (5, 4), (5, 3), (5, 2), (4, 2)),
    *((4, bits) for bits in range(1, -12, -1)),
)
MOST_CELLS = 1 << 15
MOST_SLOTS = 4 * MOST_CELLS
CHUNK = 1 << 16
REPRESENTATIVES = 200
DF_UNIT = 2.0**-20  # Sums of 1 / df are in these, so that they are exact.


class EffectCells(NamedTuple):
    """The mean z and se of each cell's rows, and their number."""

    z: Floats
    se: Floats
    counts: Floats

    def se_quantiles(self, levels: Floats) -> Floats:
        return self.quantiles(self.se, levels)

    def quantiles(self, values: Floats, levels: Floats) -> Floats:
        """Over the rows, of a value for each cell."""
        order = values.argsort()
        ranks = self.counts[order].cumsum()
        return values[order][ranks.searchsorted(levels * ranks[-1])]

    @property
    def effects(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.z * self.se

    @property
    def representative_se(self) -> Floats:
        """Errors that each stand for an equal share of the rows."""
        return self.se_quantiles((np.arange(REPRESENTATIVES) + 0.5) / REPRESENTATIVES)


def from_positions(positions: Floats | Ints) -> Floats:
    """The numbers whose `position` these are."""
    largest = 2047 * 2.0**POSITION_BITS - 1
    bits = np.minimum(positions, largest) * 2.0 ** (52 - POSITION_BITS)
    return np.maximum(bits.astype(np.int64), 1).view(np.float64)


def standardised(
    effects: Floats, se: Floats, df: Floats | float | None = None
) -> tuple[Floats, Floats]:
    """Each row's z and standard error; z is NaN if the row cannot be used.

    A t statistic becomes the z with the same tails, and its error widens to effect / z.
    """
    effects, se = (read_only(np.ascontiguousarray(x, np.float64)) for x in (effects, se))
    z = np.empty(len(effects))
    standardise(effects, se, z)
    if df is None:
        return read_only(z), se
    df = np.broadcast_to(np.where(np.greater(df, 0), df, np.nan), z.shape)
    t = np.copysign(np.clip(np.abs(z), 1e-4, 1e150), z)  # t / z tends to a limit at zero.
    with np.errstate(all="ignore"):
        scores = normal_scores(t, df)
        # Past the smallest float, the logarithm of the tail is enough.
        far = np.flatnonzero(np.isinf(scores))
        squares = df[far] * np.log1p(t[far] ** 2 / df[far])
        scores[far] = np.copysign(np.sqrt(np.fmin(squares, t[far] ** 2)), t[far])
        widening = np.where(np.isinf(df), 1, t / scores)
        se = se * widening
        return read_only(np.where(np.isfinite(se), z / widening, np.nan)), read_only(se)


@dataclass(frozen=True, eq=False)
class EffectTally:
    """Cells in order of key, each with a count and the sums of its rows' positions within it.

    Its `bits` are the finest of `LEVELS` with at most `MOST_CELLS` cells. That depends only on
    the rows as a whole, and the sums are whole numbers, so tallies add alike in any order.
    """

    keys: Ints
    sums: Floats  # Three rows: the counts, and the sums for z and for se.
    bits: tuple[int, int] = LEVELS[0]
    missing: int = 0  # Rows without a finite effect.
    unusable: int = 0  # Rows with one, but no positive, finite se or df.
    inverse_df: float = 0.0  # The sum over the rows of 1 / df.

    @cached_property
    def n(self) -> int:
        return int(self.sums[0].sum())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "cells"}

    def _corners(self) -> tuple[Ints, Ints, Ints]:
        """Whether z is negative, and the first positions of |z| and se."""
        z_bits, se_bits = self.bits
        signed, across = np.divmod(self.keys, 1 << SE_KEY_BITS)
        return signed & 1, signed >> 1 << POSITION_BITS - z_bits, across << POSITION_BITS - se_bits

    @cached_property
    def cells(self) -> EffectCells:
        (is_negative, along, across), (counts, z_sums, se_sums) = self._corners(), self.sums
        size = from_positions(along + z_sums / counts) - Z_OFFSET
        se = from_positions(across + se_sums / counts)
        return EffectCells(np.where(is_negative, -size, size), se, counts)

    def is_sound(self) -> bool:
        """Whether counting could have given these cells."""
        (_, along, across), (counts, z_sums, se_sums) = self._corners(), self.sums
        z_width, se_width = (2.0 ** (POSITION_BITS - bits) for bits in self.bits)
        has_z = (position(Z_OFFSET) <= along) & (along <= position(LARGEST_Z + Z_OFFSET))
        is_inside = (z_sums <= counts * z_width) & (se_sums <= counts * se_width)
        return bool((has_z & (across <= position(np.inf)) & is_inside).all())

    @property
    def bands(self) -> Ints:
        """A number for each cell's range of se."""
        return self._corners()[2]

    def slack(self) -> Floats:
        """How far each cell's mean z is from the nearer of its edges."""
        along, width = self._corners()[1], 1 << POSITION_BITS - self.bits[0]
        size = np.abs(self.cells.z) + Z_OFFSET
        return np.minimum(size - from_positions(along), from_positions(along + width) - size)

    def at(self, z_bits: int, se_bits: int) -> "EffectTally":
        """With at most these bits, and equal keys merged."""
        bits = min(z_bits, self.bits[0]), min(se_bits, self.bits[1])
        z_shift, se_shift = POSITION_BITS - bits[0], POSITION_BITS - bits[1]
        is_negative, along, across = self._corners()
        keys = (2 * (along >> z_shift) + is_negative) << SE_KEY_BITS | across >> se_shift
        counts, z_sums, se_sums = self.sums
        z_sums = z_sums + counts * (along & (1 << z_shift) - 1)
        se_sums = se_sums + counts * (across & (1 << se_shift) - 1)
        keys, cell = np.unique(keys, return_inverse=True)
        sums = np.array([np.bincount(cell, x, len(keys)) for x in (counts, z_sums, se_sums)], float)
        return replace(self, keys=keys, sums=sums, bits=bits)

    def rescaled(self, unit: float) -> "EffectTally":
        """With se in another unit. Only at the first level is that as if the rows had been."""
        z, se, counts = self.cells
        with np.errstate(over="ignore"):
            ratios = (se / unit).clip(1e-300, 1e300)
        table = np.zeros(4 << (2 * len(z)).bit_length())
        z, ratios, whole = map(read_only, (z, ratios, counts.astype(np.int64)))
        count_effects(z, ratios, whole, *self.bits, table, len(z))
        return EffectTally.of_table(table, self.bits)

    @classmethod
    def of_table(cls, table: Floats, bits: tuple[int, int]) -> "EffectTally":
        """From the slots of `count_effects`."""
        slots = table.reshape(-1, 4)
        taken = slots[slots[:, 0] != 0].T
        return cls(taken[0].astype(np.int64), taken[1:], bits).at(*bits)

    def resampled(self, counts: Floats) -> "EffectTally":
        """With other counts at the same means."""
        kept = counts > 0
        sums = self.sums[:, kept] / self.sums[0, kept] * counts[kept]
        return replace(self, keys=self.keys[kept], sums=sums)

    def __add__(self, other: "EffectTally") -> "EffectTally":
        bits = min(self.bits, other.bits)
        a, b = (each if each.bits == bits else each.at(*bits) for each in (self, other))
        totals = a.missing + b.missing, a.unusable + b.unusable, a.inverse_df + b.inverse_df
        both = EffectTally(np.append(a.keys, b.keys), np.hstack([a.sums, b.sums]), bits, *totals)
        for level in LEVELS[LEVELS.index(bits) :]:
            if len((both := both.at(*level)).keys) <= MOST_CELLS:
                break
        return both


class EffectCounter:
    """Counts rows whose `values` are effects, with se and perhaps df `beside` them."""

    def __init__(self, df: float | None = None) -> None:
        """`df` is for all the rows."""
        self._df = df
        self._tally = EffectTally(np.empty(0, np.int64), np.empty((3, 0)))
        self._table, self._room = np.empty(0), 0
        self._missing, self._unusable, self._inverse_df = 0, 0, 0.0

    def add(self, rows: Observations, counts: Ints | None = None) -> None:
        for start in range(0, len(rows.values), CHUNK):
            part = slice(start, start + CHUNK)
            own = None if counts is None else np.ascontiguousarray(counts[part])
            self._add(own, rows.values[part], *(column[part] for column in rows.beside))

    def _add(
        self, counts: Ints | None, effects: Floats, se: Floats, df: Floats | None = None
    ) -> None:
        df = df if self._df is None else np.full(len(effects), self._df)
        z, se = standardised(effects, se, df)

        def total(values: Floats) -> float:
            return float(values.sum() if counts is None else values @ counts.astype(float))

        if (is_lost := np.isnan(z)).any():
            missing = int(total(~np.isfinite(effects)))
            self._missing += missing
            self._unusable += int(total(is_lost)) - missing
        if df is not None:
            inverse = np.where(is_lost, 0.0, np.rint(1 / DF_UNIT / np.maximum(df, 1)))
            self._inverse_df += total(inverse) * DF_UNIT
        left = read_only(np.empty(0, np.int64) if counts is None else counts)
        while len(z):
            if self._room == 0:
                self._empty_table()
                slots = min(MOST_SLOTS, 1 << (4 * (len(z) + len(self._tally.keys))).bit_length())
                self._table, self._room = np.zeros(4 * slots), slots // 2
            bits = self._tally.bits
            done, self._room = count_effects(z, se, left, *bits, self._table, self._room)
            z, se, left = z[done:], se[done:], left[done:]

    def _empty_table(self) -> None:
        if len(self._table):
            self._tally += EffectTally.of_table(self._table, self._tally.bits)
        self._table, self._room = np.empty(0), 0

    def tally(self) -> EffectTally:
        self._empty_table()
        return replace(
            self._tally, missing=self._missing, unusable=self._unusable, inverse_df=self._inverse_df
        )
