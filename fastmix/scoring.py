"""Per-row scores. Slow functions are evaluated once a bin; rows only look up the result."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .binning import PVALUE_RATIO, bit_length, ranks, sectors
from .dominance.problem import Estimate, Problem
from .kernels import scoring as kernels
from .kernels.jit import Floats, Ints, read_only
from .kernels.tally import SECTORS
from .nulls.known import PValue
from .qvalues import Ranking
from .tally import Tally
from .workers import Workers

Codes = NDArray[np.int32]

CHUNK = 1 << 18
END_ROW = (np.nan, np.inf, np.nan, np.nan)  # Ends every search, and holds no value.
NO_GROUPS: Codes = np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class Scores:
    """One value for each statistic; NaN where the statistic is missing.

    Attributes
    ----------
    pvalue : the chance of a null statistic at least as extreme.
    qvalue : the lowest false discovery rate at which the row is called.
    lfdr : the local false discovery rate, the probability that the row is null.
    posterior : the probability that it is not, 1 - lfdr.
    """

    pvalue: Floats
    qvalue: Floats
    lfdr: Floats
    posterior: Floats


@dataclass(frozen=True, eq=False)
class Scorer:
    """The definition of a fit's scores, at any value."""

    problem: Problem
    estimate: Estimate
    tally: Tally  # The rows that were seen; `problem.test` also stands in for unseen tests.
    ranking: Ranking
    pi0: float
    cautious_pi0: float

    @cached_property
    def ranked_qvalues(self) -> Floats:
        return self.cautious_pi0 * self.ranking.adjusted(self.problem.test.n)

    @property
    def bin_qvalues(self) -> Floats:
        qvalues = np.empty(len(self.tally.low))
        qvalues[self.ranking.order] = self.ranked_qvalues
        return qvalues

    @cached_property
    def bin_lfdr(self) -> Floats:
        return self.lfdr(self.tally.points)

    def pvalue(self, x: Floats) -> Floats:
        return self.problem.null.pvalue(x, self.problem.alternative)

    def lfdr(self, x: Floats) -> Floats:
        if self.pi0 == 0:
            return np.zeros_like(x)
        return np.minimum(self.pi0 * self.estimate.null_ratio(x), 1)

    def evaluate(self, x: Floats) -> Scores:
        """Score values that no row of the table holds."""
        pvalue, lfdr = self.pvalue(x), self.lfdr(x)
        qvalue = self.cautious_pi0 * self.ranking.adjusted_at(pvalue, self.problem.test.n)
        index = self.tally.high[:-1].searchsorted(x)
        in_bin = (self.tally.low[index] <= x) & (x <= self.tally.high[index])
        qvalue[in_bin] = self.bin_qvalues[index[in_bin]]
        return Scores(pvalue, qvalue, lfdr, 1 - lfdr)

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats, Any, Floats, Floats]:
        """Stretches over which the p-value is a parabola: their ends, bins and end p-values."""
        low, high = self.tally.low, self.tally.high
        at_low, at_high = self.ranking.at_low, self.ranking.at_high
        if self.tally.exact:
            return low, high, slice(None), at_low, at_high
        null, bins = self.problem.null, np.arange(len(low))
        if len(jumps := null.jumps()):
            low = np.sort(np.concatenate([low, jumps[jumps > low[0]]]), kind="stable")
            bins = self.tally.low.searchsorted(low, "right") - 1
            high = np.minimum(high[bins], np.append(np.nextafter(low[1:], -np.inf), np.inf))
            at_low = at_high = self.pvalue(low)
            smooth = low <= high
        else:
            ratio = 1 if null.discrete else PVALUE_RATIO
            smooth = np.maximum(at_low, at_high) <= ratio * np.minimum(at_low, at_high)
            if self.problem.alternative == "two-sided":
                smooth &= (high <= null.median) | (null.median <= low)
        return low[smooth], high[smooth], bins[smooth], at_low[smooth], at_high[smooth]

    def fill_rows(self, rows: Floats) -> int:
        """Write the table, closed by `END_ROW`, at the top of `rows`; return its length."""
        low, high, bins, _, _ = self._pieces
        end = len(low)
        rows[:end, kernels.LOW], rows[:end, kernels.HIGH] = low, high
        rows[:end, kernels.QVALUE] = self.bin_qvalues[bins]
        rows[:end, kernels.LFDR] = self.bin_lfdr[bins]
        rows[end] = END_ROW
        return end + 1

    def parabolas(self) -> Floats:
        """For each row, p = a + b t + c t**2 as t runs from 0 to 1; good to about 1e-10."""
        low, high, _, first, last = self._pieces
        result = np.zeros((len(low) + 1, 3))
        result[:-1, 0] = first
        wide = np.flatnonzero(first != last)
        low, high, rise = low[wide], high[wide], last[wide] - first[wide]
        middle = low / 2 + high / 2
        t = (middle - low) / (high - low)  # Not quite 1/2 in a bin of a few floats.
        bulge = self.pvalue(middle) - first[wide] - t * rise
        bend = np.divide(bulge, t * (t - 1), out=np.zeros_like(t), where=(0 < t) & (t < 1))
        result[wide, 1], result[wide, 2] = rise - bend, bend
        return result


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """The scores of one fit, or of one for each group, laid out for the look-up kernel."""

    scorers: Sequence[Scorer] = field(repr=False)
    rows: Floats
    layout: Ints
    starts: Codes

    @classmethod
    def of(cls, scorers: Sequence[Scorer]) -> "ScoreTable":
        rows = np.empty((sum(len(scorer._pieces[0]) + 1 for scorer in scorers), 4))
        starts = np.zeros(len(scorers) + 1, np.int32)
        for group, scorer in enumerate(scorers):
            starts[group + 1] = starts[group] + scorer.fill_rows(rows[starts[group] :])
        if len(scorers) > 1:
            return cls(scorers, rows, np.zeros((2, 0), np.int64), starts)
        return cls(scorers, rows, *_index(rows[:-1, kernels.LOW], rows[:-1, kernels.HIGH]))

    @cached_property
    def _parabolas(self) -> Floats:
        return np.concatenate([scorer.parabolas() for scorer in self.scorers])

    def score(
        self, values: NDArray[Any], groups: Codes, workers: Workers, with_pvalue: bool = True
    ) -> Scores:
        """Score a vector. With several fits, `groups` says which one each value belongs to."""
        problem = self.scorers[0].problem
        are_pvalues = isinstance(problem.null, PValue) and problem.alternative == "less"
        interpolate = with_pvalue and not are_pvalues
        parabolas = self._parabolas if interpolate else np.empty((0, 3))
        groups = groups if len(self.scorers) > 1 else NO_GROUPS
        columns = [np.empty(len(values) * wanted) for wanted in (interpolate, 1, 1, 1)]

        def score_chunk(start: int) -> None:
            part = slice(start, start + CHUNK)
            x, out = np.ascontiguousarray(values[part], np.float64), [c[part] for c in columns]
            tables = map(
                read_only, (x, groups[part], self.layout, self.starts, self.rows, parabolas)
            )
            if kernels.look_up(*tables, *out):
                self._evaluate_misses(x, groups[part], Scores(*out))

        with closing(workers.map(score_chunk, range(0, len(values), CHUNK))) as chunks:
            list(chunks)
        if with_pvalue and are_pvalues:
            columns[0] = values.astype(np.float64)
        return Scores(*columns)

    def _evaluate_misses(self, x: Floats, groups: Codes, out: Scores) -> None:
        missed = np.flatnonzero(np.isnan(out.qvalue) & ~np.isnan(x))
        owners = groups[missed] if len(groups) else np.zeros(len(missed), int)
        for group in np.unique(owners):
            where = missed[owners == group]
            for name, scores in vars(self.scorers[group].evaluate(x[where])).items():
                if len(column := getattr(out, name)):
                    column[where] = scores


def _index(low: Floats, high: Floats) -> tuple[Ints, Codes]:
    """Cut each sector into about as many cells as it has rows, and list each cell's first row."""
    layout = np.zeros((2, SECTORS), np.int64)
    if len(low) == 0:
        return layout, np.zeros(2, np.int32)
    ends = ranks(np.column_stack([low, high]).ravel())
    sector = sectors(ends)
    bounds = np.flatnonzero(np.diff(sector, prepend=-1, append=-1))
    first, last = ends[bounds[:-1]], ends[bounds[1:] - 1]
    shift = np.maximum(bit_length(last - first) - bit_length((np.diff(bounds) - 1) // 2), 0)
    width = (last >> shift) - (first >> shift) + 1
    layout[:, sector[bounds[:-1]]] = shift, np.cumsum(width) - width - (first >> shift)
    shift, offset = layout.take(sector[1::2], axis=1)
    rows_ending = np.bincount((ends[1::2] >> shift) + offset + 1, minlength=width.sum() + 1)
    return layout, rows_ending.cumsum(dtype=np.int32)
