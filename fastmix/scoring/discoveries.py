"""What can be discovered in the data, and how inflated they are."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..nulls.ranking import Ranking
from .rule import ScoreRule

LEVELS = (0.01, 0.05, 0.1)


@dataclass(frozen=True)
class Discoveries:
    """The rows with q <= `fdr`: their number, largest p-value, and thresholds on the statistic.

    They are the rows at or below `at_most`, and at or above `at_least`; None if there are none.
    """

    fdr: float
    count: int
    pvalue: float | None = None
    at_most: float | None = None
    at_least: float | None = None


def discoveries(rule: ScoreRule, fdr: float) -> Discoveries:
    ranking, tally, problem = rule.ranking, rule.tally, rule.problem
    called = ranking.order[: rule.ranked_qvalues.searchsorted(fdr, "right")]
    if len(called) == 0:
        return Discoveries(fdr, 0)
    if problem.alternative == "two-sided":
        is_left = tally.low[called] < problem.null.median
        left, right = called[is_left], called[~is_left]
    else:
        left, right = (
            (called, called[:0]) if problem.alternative == "less" else (called[:0], called)
        )
    return Discoveries(
        fdr,
        int(ranking.ranks[len(called) - 1]),
        float(ranking.pvalues[len(called) - 1]),
        float(tally.high[left.max()]) if len(left) else None,
        float(tally.low[right.min()]) if len(right) else None,
    )


def inflation(ranking: Ranking, n_tests: int) -> float | None:
    """The median chi-square that the p-values imply, over the null's; None if that is unseen."""
    if ranking.ranks[-1] <= n_tests // 2:
        return None
    middle = ranking.ranks.searchsorted([(n_tests + 1) // 2, n_tests // 2 + 1])
    chi_squares = special.ndtri(np.maximum(ranking.pvalues[middle], 1e-300) / 2) ** 2
    return float(chi_squares.sum() / 2 / special.ndtri(0.25) ** 2)
