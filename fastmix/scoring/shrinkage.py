"""The score columns of shrinkage: from a table of posteriors, or directly where there is none."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..base.observations import Observations
from ..kernels import shrinkage as kernels
from ..kernels.effect_cells import POSITION_BITS, Z_OFFSET, position
from ..kernels.jit import Floats, read_only
from ..models.shrinkage.estimate import has_noisy_errors
from ..models.shrinkage.prior import Prior
from ..tally.effects import CHUNK, EffectTally, from_positions, standardised
from .scorer import ScoreColumns

NAMES = ("posterior_mean", "posterior_sd", "lfsr", "svalue", "lfdr")
SHRINKAGE_COLUMNS = ScoreColumns(dict.fromkeys(NAMES, "float64"), {})
TABLE_ERROR = 5e-4  # In units of se, or of probability.
TRIED_EVERY = 4
UNTABLED_SHARE = 5e-3  # Of the rows, at each end of the range of se.
MOST_NODES = 1 << 20
POINTS_PER_CELL = 8
DIRECT_CHUNK = 1 << 13
FLOOR_SIZES = np.arange(0, 38, 0.02)


class ShrunkenEffects(dict[str, Floats]):
    """One value for each effect; NaN where it or its standard error cannot be used.

    It is also a dictionary of columns, so `pandas.DataFrame(scores)` works.
    """

    @property
    def posterior_mean(self) -> Floats:
        """The shrunken effect."""
        return self["posterior_mean"]

    @property
    def posterior_sd(self) -> Floats:
        """Its uncertainty, in the same units."""
        return self["posterior_sd"]

    @property
    def lfsr(self) -> Floats:
        """The local false sign rate: the chance that the effect is zero, or has the rarer sign."""
        return self["lfsr"]

    @property
    def svalue(self) -> Floats:
        """The mean lfsr of the fitted rows whose lfsr is no greater."""
        return self["svalue"]

    @property
    def lfdr(self) -> Floats:
        """The local false discovery rate: the chance that the effect is zero."""
        return self["lfdr"]


def _nodes(low: float, high: float, bits: int) -> tuple[int, Floats]:
    """The numbers with `bits` bits of mantissa from `low` to past `high`, and the first's index."""
    shift = POSITION_BITS - bits
    first, last = position(low) >> shift, position(high) >> shift
    return int(first), from_positions(np.arange(first, last + 2) << shift)


@dataclass(frozen=True, eq=False)
class Posteriors:
    """Gives rows their posterior mean and SD, lfsr and lfdr."""

    prior: Prior
    table: NDArray[np.float32] | None = None
    first_se: int = 0
    floor: Floats | None = None  # Of the lfdr, at `FLOOR_SIZES` of z.

    @classmethod
    def of(cls, prior: Prior, tally: EffectTally) -> "Posteriors":
        floor = _tail_fdr(prior, tally) if has_noisy_errors(tally) else None
        return replace(cls._tabled(prior, tally), floor=floor)

    @classmethod
    def _tabled(cls, prior: Prior, tally: EffectTally) -> "Posteriors":
        """With a table if the fitted rows far outnumber its nodes. New rows have no say."""
        ends = tally.cells.se_quantiles(np.array([UNTABLED_SHARE, 1 - UNTABLED_SHARE]))
        ends = ends.clip(1e-300, 1e300)
        first, se = _nodes(ends[0] * 0.99, ends[1] * 1.01, kernels.SE_NODE_BITS)
        sizes = _nodes(Z_OFFSET, 8 * Z_OFFSET, kernels.Z_NODE_BITS)[1][:-1] - Z_OFFSET
        z = np.append(sizes, -sizes)
        if len(se) * len(z) > min(tally.n / 4, MOST_NODES):
            return cls(prior)
        table = np.empty((len(se), len(z), 5), np.float32)
        for rows in np.array_split(np.arange(len(se)), -(-len(se) * len(z) // DIRECT_CHUNK)):
            at = prior.posterior(np.tile(z, len(rows)), se[rows].repeat(len(z)))
            nodes = [at.mean, at.sd, *(np.log(np.maximum(chance, 1e-305)) for chance in at[2:])]
            table[rows] = np.stack(nodes, axis=1).reshape(len(rows), len(z), 5)

        # Try the middles of cells. A corner of NaN sends its rows to be worked out directly.
        middles = (sizes[1::TRIED_EVERY] + sizes[2::TRIED_EVERY]) / 2
        middles, is_rough = np.append(middles, -middles), np.zeros((len(se), 2, len(sizes)), bool)
        found = np.empty((4, len(middles)))
        for row, middle in enumerate(se[:-1] + np.diff(se) / 2):
            errors = np.full(len(middles), middle)
            cls(prior, table, first).fill(middles, errors, *found)
            at, found[:2] = prior.posterior(middles, errors), found[:2] / middle
            worst = np.abs(found - [at.mean, at.sd, at.lfsr, at.null]).max(axis=0)
            is_rough[row, :, :-1] = (worst > TABLE_ERROR).repeat(TRIED_EVERY).reshape(2, -1)
        table[is_rough.reshape(len(se), -1)] = np.nan
        return cls(prior, table, first)

    def fill(self, z: Floats, se: Floats, *out: Floats) -> None:
        """`out` is the mean, the SD, the lfsr and the lfdr."""
        mean, sd, lfsr, lfdr = out
        if self.table is None:
            mean[:] = sd[:] = lfsr[:] = lfdr[:] = np.nan
        else:
            table = read_only(self.table)
            kernels.interpolate(read_only(z), read_only(se), table, self.first_se, *out)
        left = np.flatnonzero(np.isnan(lfdr) & ~np.isnan(z))
        for start in range(0, len(left), DIRECT_CHUNK):
            rows = left[start : start + DIRECT_CHUNK]
            at = self.prior.posterior(z[rows], se[rows])
            with np.errstate(over="ignore"):
                mean[rows], sd[rows] = at.mean * se[rows], at.sd * se[rows]
            lfsr[rows], lfdr[rows] = at.lfsr, at.null
        if self.floor is not None:
            least = np.interp(np.abs(z), FLOOR_SIZES, self.floor)
            lfsr[:], lfdr[:] = np.maximum(lfsr, least), np.maximum(lfdr, least)


def _tail_fdr(prior: Prior, tally: EffectTally) -> Floats:
    """The share of nulls among the rows beyond each size of z, which no local FDR there is below.

    With few degrees of freedom, effects and nulls have t tails alike, so even the largest t may
    well be null. A prior of normals would take it for certain.
    """
    cells = tally.cells
    beyond = np.histogram(np.abs(cells.z), [*FLOOR_SIZES, np.inf], weights=cells.counts)[0]
    beyond = beyond[::-1].cumsum()[::-1]
    nulls = prior.null_share(cells) * tally.n * 2 * special.ndtr(-FLOOR_SIZES)
    return np.minimum.accumulate(np.where(beyond > 0, nulls / np.maximum(beyond, 1), 1))


@dataclass(frozen=True, eq=False)
class Ranking:
    """Points that stand for the fitted rows, in order of lfsr."""

    lfsr: Floats
    counts: Floats
    is_positive: NDArray[np.bool_]

    @classmethod
    def of(cls, posteriors: Posteriors, tally: EffectTally) -> "Ranking":
        """A cell's rows are spread evenly about their mean z; a single row is exactly there."""
        cells = tally.cells
        most = max(POINTS_PER_CELL, CHUNK // 4 // len(cells.z))
        points = np.minimum(cells.counts, most).astype(np.int64)
        cell = np.repeat(np.arange(len(points)), points)
        place = (np.arange(len(cell)) - (points.cumsum() - points)[cell] + 0.5) / points[cell]
        z = cells.z[cell] + (2 * place - 1) * tally.slack()[cell]
        mean, sd, lfsr, lfdr = np.empty((4, len(z)))
        posteriors.fill(z, cells.se[cell], mean, sd, lfsr, lfdr)
        order = lfsr.argsort()
        return cls(lfsr[order], (cells.counts / points)[cell[order]], mean[order] > 0)

    @cached_property
    def svalues(self) -> Floats:
        running = (self.lfsr * self.counts).cumsum() / self.counts.cumsum()
        return running[self.lfsr.searchsorted(self.lfsr, "right") - 1]

    def calls(self, level: float) -> tuple[int, int]:
        """About how many rows have an s-value within the level: negative ones, and positive."""
        called = self.counts * (self.svalues <= level)
        return round(called[~self.is_positive].sum()), round(called[self.is_positive].sum())

    def ratios(self) -> Floats:
        """The s-value over the lfsr, on the grid of `look_up_svalues`."""
        odds = _nodes(kernels.LEAST_ODDS, kernels.MOST_ODDS, kernels.ODDS_BITS)[1]
        grid = odds / (1 + odds)
        return np.interp(grid, self.lfsr, self.svalues) / grid


@dataclass(frozen=True, eq=False)
class ShrinkageScorer:
    posteriors: Posteriors
    ratios: Floats
    df: float | None  # For all the rows, unless they have their own.

    needs_labels = False

    @property
    def identity(self) -> object:
        return self.posteriors.prior.identity, self.ratios.tolist(), self.df

    def fill(self, scores: Floats, *columns: Floats) -> None:
        """Score effects, se and perhaps df, into a row of `scores` for each of `NAMES`."""
        for start in range(0, scores.shape[1], CHUNK):
            rows = slice(start, start + CHUNK)
            mean, sd, lfsr, svalue, lfdr = scores[:, rows]
            effects, se, *df = (column[rows] for column in columns)
            z, se = standardised(effects, se, df[0] if df else self.df)
            self.posteriors.fill(z, se, mean, sd, lfsr, lfdr)
            kernels.look_up_svalues(lfsr, read_only(self.ratios), svalue)
            if (overflowed := np.isinf(z)).any():
                mean[overflowed] = effects[overflowed]

    def __call__(self, rows: Observations) -> ShrunkenEffects:
        scores = np.empty((len(NAMES), len(rows.values)))
        self.fill(scores, rows.values, *rows.beside)
        return ShrunkenEffects(zip(NAMES, scores, strict=True))
