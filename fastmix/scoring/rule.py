"""What a fit's per-row scores are."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats
from ..models.borrowing import Borrowed
from ..models.problem import Estimate, Problem
from ..models.screening import Screening
from ..nulls.known import PValue
from ..nulls.ranking import Ranking
from ..nulls.rounding import rounding_shift, towards_null
from ..tally.bins import Tally
from ..tally.rounding import is_coarse
from .qvalues import adjust, adjust_others, guarded, storey
from .scores import Scores

SMOOTH_RATIO = 1.02  # While p changes by no more than this, a parabola follows it to 1e-7.


class Stretches(NamedTuple):
    """Ranges of the statistic with one q-value and local FDR each, and their ends' p-values."""

    low: Floats
    high: Floats
    qvalue: Floats
    lfdr: Floats
    at_low: Floats
    at_high: Floats


@dataclass(frozen=True, eq=False)
class ScoreRule:
    """The definition of a fit's scores, at any value."""

    problem: Problem
    estimate: Estimate
    screening: Screening
    fixed_pi0: float | None  # Asks for the q-values of other tools, with none of our safeguards.
    borrowed: Borrowed | None = field(default=None, kw_only=True)

    @property
    def tally(self) -> Tally:
        return self.problem.rows

    @property
    def pi0(self) -> float:
        return self.fixed_pi0 or 1 - self.estimate.pi1

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self.tally, self.problem.null, self.problem.alternative)

    @cached_property
    def rounding(self) -> float:
        """How much less extreme than it reads a statistic may be."""
        return rounding_shift(self.tally, self.problem.null)

    @cached_property
    def is_coarse(self) -> bool:
        return is_coarse(self.tally)

    @property
    def _shift(self) -> float:
        return 0.0 if self.fixed_pi0 else self.rounding

    def _unrounded(self, x: Floats) -> Floats:
        return towards_null(x, self._shift, self.problem.null, self.problem.alternative)

    @cached_property
    def _cautious(self) -> Ranking:
        """The ranking that q-values rest on."""
        if not self._shift:
            return self.ranking
        low, high = (self._unrounded(x) for x in (self.tally.low, self.tally.high))
        return Ranking.of(
            Tally(low, high, self.tally.counts), self.problem.null, self.problem.alternative
        )

    @cached_property
    def qvalue_pi0(self) -> float:
        """The factor on Benjamini and Hochberg's values. It rests on the null, not on the fit."""
        problem, screening = self.problem, self.screening
        if self.fixed_pi0:
            return self.fixed_pi0
        if problem.decoys:
            return (problem.decoys.n + 1) / problem.test.n
        if not screening.adaptive and screening.top == 1:
            return 1.0
        n, top = problem.test.n, screening.top
        cut = top * min(screening.problem.pooled, 0.5)
        pi0 = storey(self._cautious, cut, top, n, problem.noise, self.is_exact_for_ties)
        return pi0 if screening.adaptive else max(pi0, 1.0)

    @property
    def is_exact_for_ties(self) -> bool:
        return self.problem.null.discrete or (self._shift > 0 and not self.is_coarse)

    @cached_property
    def _adjusted(self) -> Floats:
        if self.problem.decoys:  # The running minimum of (decoys + 1) / targets.
            return adjust(self._by_decoys, 1)
        return adjust(self._cautious, self.problem.test.n)

    @cached_property
    def _by_decoys(self) -> Ranking:
        """With counts in place of p-values, so that 58 / 5,800 is not a hair above 0.01."""
        assert self.problem.decoys is not None
        ranking, count = self.ranking, self.problem.decoys.plus_one
        low, high, ranked = map(count, (ranking.at_low, ranking.at_high, ranking.pvalues))
        return replace(ranking, at_low=low, at_high=high, pvalues=ranked)

    @cached_property
    def _simes(self) -> float:
        """The least of Benjamini and Hochberg's values, on the statistics as they read."""
        adjusted = adjust(self.ranking, self.problem.test.n) if self._shift else self._adjusted
        return float(adjusted[0])

    @property
    def global_pvalue(self) -> float:
        """Simes' test that there is no signal at all, given where the p-values were cut off."""
        return min(float(self._adjusted[0]) / self.screening.top, 1.0)

    def _qvalues(self, adjusted: Floats, pvalues: Floats) -> Floats:
        qvalues = self.qvalue_pi0 * adjusted
        return qvalues if self.fixed_pi0 else guarded(qvalues, adjusted, pvalues, self._simes)

    @cached_property
    def ranked_qvalues(self) -> Floats:
        if self.problem.decoys:
            return self._adjusted
        return self._qvalues(self._adjusted, self._cautious.pvalues)

    @cached_property
    def bin_lfdr(self) -> Floats:
        return self.lfdr(self.tally.points)

    def pvalue(self, x: Floats) -> Floats:
        return self.problem.null.pvalue(x, self.problem.alternative)

    def lfdr(self, x: Floats) -> Floats:
        if self.rounding and isinstance(self.problem.null, PValue):
            x = np.maximum(x, self.rounding / 2)  # The middle of what a 0 stands for.
        own = np.zeros_like(x)
        if self.pi0 != 0:
            own = np.minimum(self.pi0 * self.estimate.null_ratio(x), 1)
        return own if self.borrowed is None else self.borrowed.blend(own, x)

    def qvalue(self, x: Floats, pvalue: Floats) -> Floats:
        if decoys := self.problem.decoys:
            return adjust_others(self._by_decoys, decoys.plus_one(pvalue), 1, self._adjusted)
        if self._shift:
            pvalue = self.pvalue(self._unrounded(x))
        adjusted = adjust_others(self._cautious, pvalue, self.problem.test.n, self._adjusted)
        return self._qvalues(adjusted, pvalue)

    def evaluate(self, x: Floats) -> Scores:
        """Score values that no row of the table holds."""
        pvalue, lfdr = self.pvalue(x), self.lfdr(x)
        return Scores(pvalue, self.qvalue(x, pvalue), lfdr, 1 - lfdr)

    @property
    def most_stretches(self) -> int:
        return len(self.tally.low) + (
            0 if self.tally.exact else len(self.problem.null.jumps(self.problem.alternative))
        )

    def stretches(self) -> Stretches:
        """The bins, or their pieces, over which the p-value is constant or smooth."""
        tally, null, ranking = self.tally, self.problem.null, self.ranking
        if not tally.exact and len(jumps := null.jumps(self.problem.alternative)):
            low = np.sort(np.concatenate([tally.low, jumps[jumps > tally.low[0]]]), kind="stable")
            high = tally.high[tally.low.searchsorted(low, "right") - 1]
            high[:-1] = np.minimum(high[:-1], np.nextafter(low[1:], -np.inf))
            low, high = low[low <= high], high[low <= high]
            pvalue = self.pvalue(low)
            return Stretches(low, high, self.qvalue(low, pvalue), self.lfdr(low), pvalue, pvalue)

        qvalue = np.empty(len(tally.low))
        qvalue[ranking.order] = self.ranked_qvalues
        rows = Stretches(
            tally.low, tally.high, qvalue, self.bin_lfdr, ranking.at_low, ranking.at_high
        )
        if tally.exact:
            return rows
        ratio = 1 if null.discrete else SMOOTH_RATIO
        smooth = (rows.at_low <= ratio * rows.at_high) & (rows.at_high <= ratio * rows.at_low)
        if self.problem.alternative == "two-sided":
            smooth &= (tally.high <= null.median) | (null.median <= tally.low)
        return rows if smooth.all() else Stretches(*(column[smooth] for column in rows))

    def parabolas(self, rows: Stretches) -> tuple[Floats, ...]:
        """The columns of the table that give the p-value."""
        wide = np.flatnonzero(rows.at_low != rows.at_high)
        low, high, first = rows.low[wide], rows.high[wide], rows.at_low[wide]
        middle, rise = low / 2 + high / 2, rows.at_high[wide] - first
        t = (middle - low) / (high - low)  # Not quite 1/2 in a bin of a few floats.
        bulge = self.pvalue(middle) - first - t * rise
        scale, slope, bend = np.zeros((3, len(rows.low)))
        bend[wide] = np.divide(bulge, t * (t - 1), out=np.zeros_like(t), where=(t > 0) & (t < 1))
        scale[wide], slope[wide] = 1 / np.maximum(high - low, 1e-308), rise - bend[wide]
        return rows.at_low, slope, bend, scale
