"""What a fit's per-row scores are."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .dominance.problem import Estimate, Problem
from .kernels.jit import Floats
from .qvalues import Ranking
from .tally import Tally

SMOOTH_RATIO = 1.02  # While p changes by no more than this, a parabola follows it to 1e-7.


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


class Stretches(NamedTuple):
    """Ranges of the statistic with one q-value and local FDR each, and their ends' p-values."""

    low: Floats
    high: Floats
    qvalue: Floats
    lfdr: Floats
    at_low: Floats
    at_high: Floats


@dataclass(frozen=True, eq=False)
class Scorer:
    """The definition of a fit's scores, at any value."""

    problem: Problem
    estimate: Estimate
    tally: Tally  # The rows that were seen; `problem.test` also stands in for unseen tests.
    pi0: float
    cautious_pi0: float
    floor: float  # No p-value counts as less.

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self.tally, self.problem.null, self.problem.alternative, self.floor)

    @cached_property
    def ranked_qvalues(self) -> Floats:
        return self.cautious_pi0 * self.ranking.adjusted(self.problem.test.n)

    @cached_property
    def bin_lfdr(self) -> Floats:
        return self.lfdr(self.tally.points)

    def pvalue(self, x: Floats) -> Floats:
        return self.problem.null.pvalue(x, self.problem.alternative)

    def lfdr(self, x: Floats) -> Floats:
        if self.pi0 == 0:
            return np.zeros_like(x)
        return np.minimum(self.pi0 * self.estimate.null_ratio(x), 1)

    def qvalue(self, pvalue: Floats) -> Floats:
        return self.cautious_pi0 * self.ranking.adjusted_at(pvalue, self.problem.test.n)

    def evaluate(self, x: Floats) -> Scores:
        """Score values that no row of the table holds."""
        pvalue, lfdr = self.pvalue(x), self.lfdr(x)
        return Scores(pvalue, self.qvalue(pvalue), lfdr, 1 - lfdr)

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
            return Stretches(low, high, self.qvalue(pvalue), self.lfdr(low), pvalue, pvalue)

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
