"""What the data say against the model, and what can be discovered in them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from .dominance.problem import Problem
from .nulls import Alternative
from .nulls.empirical import Empirical
from .nulls.known import Folded, NegLog10P, PValue
from .qvalues import Ranking
from .rounding import rounded_zero
from .scoring import Scorer

LEVELS = (0.01, 0.05, 0.1)
TAIL_SCORES = np.array([1.0, 2.0, 3.0, 4.0, 5.0])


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


def discoveries(scorer: Scorer, fdr: float) -> Discoveries:
    ranking, tally, problem = scorer.ranking, scorer.tally, scorer.problem
    called = ranking.order[: scorer.ranked_qvalues.searchsorted(fdr, "right")]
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


def notes(scorer: Scorer, inflation_factor: float | None) -> Iterator[str]:
    problem, ranking = scorer.problem, scorer.ranking
    null, n = problem.null, problem.test.n
    # The variance of a difference between the two c.d.f.s, per unit of t (1 - t).
    noise = 1 / n + (1 / problem.control.n if problem.control else 0)

    if isinstance(null, Folded):
        yield "No statistic is negative, so they were taken to be absolute values."
    if zero := rounded_zero(scorer.tally, null):
        treatment = (
            f"Their q-values are those of p = {zero:.2g}."
            if ranking.floor
            else "With pi0 fixed they are taken as exact, so their q-values of 0 are too low."
        )
        yield f"The p-values are rounded, and {scorer.tally.counts[0]:,} of them to 0. {treatment}"
    spike = 0 if null.discrete else _count_at_one(ranking)
    if spike > max(0.01 * n, 4):
        yield (
            f"There is a spike at p = 1: {spike:,} rows ({spike / n:.1%}). They make the estimate "
            "conservative; if they were not really tested, leave them out with where."
        )
    elif other := _other_direction(problem, noise):
        yield other
    elif (shortfall := _shortfall(problem, ranking)) > 1.9 * np.sqrt(noise) + 0.002:
        yield (
            f"The data contradict stochastic dominance: small p-values are rarer than under the "
            f"null, by up to {shortfall:.1%} of the rows. The null may be too wide or off centre."
        )

    # The factor's logarithm has a standard error of 2.33 / sqrt(n) under the null.
    tolerance = max(np.log(1.1), 7 * np.sqrt(noise))
    if inflation_factor is not None and not (null.discrete or isinstance(null, Empirical)):
        if inflation_factor > np.exp(tolerance):
            yield (
                f"The genomic inflation factor is {inflation_factor:.3g}: either many rows carry "
                "signal, or the null is too narrow. For z-values, compare the null 'empirical'."
            )
        elif inflation_factor < np.exp(-tolerance):
            yield (
                f"The genomic inflation factor is {inflation_factor:.3g}: the tests are "
                "conservative or the null is too wide. For z-values, compare the null 'empirical'."
            )

    if problem.control is not None:
        floor = (2 if problem.alternative == "two-sided" else 1) / (problem.control.n + 1)
        if ranking.pvalues[0] <= floor * (1 + 1e-9) and scorer.ranked_qvalues[0] > LEVELS[1]:
            yield (
                f"There are too few controls for any discovery at a 5% FDR: with {null}, no "
                f"p-value can be below {floor:.2g}, and the smallest reachable q-value is "
                f"{scorer.ranked_qvalues[0]:.2g}."
            )


def _count_at_one(ranking: Ranking) -> int:
    before = ranking.pvalues.searchsorted(1 - 1e-9)
    return int(ranking.ranks[-1] - (ranking.ranks[before - 1] if before else 0))


def _shortfall(problem: Problem, ranking: Ranking) -> float:
    """The most by which the share of p-values up to t falls short of the null's."""
    expected = ranking.pvalues
    if problem.control is not None:
        own = Ranking.of(problem.control, problem.null, problem.alternative)
        expected = np.append(0, own.ranks / own.ranks[-1])[
            own.pvalues.searchsorted(expected, "right")
        ]
    elif problem.null.discrete and problem.alternative == "two-sided":
        return 0.0  # Doubling a discrete tail is conservative by itself.
    last_of_ties = np.append(ranking.pvalues[1:] > ranking.pvalues[:-1], True)
    return float((expected - ranking.ranks / problem.test.n)[last_of_ties].max())


def _other_direction(problem: Problem, noise: float) -> str | None:
    if problem.alternative == "two-sided" or isinstance(problem.null, Folded):
        return None
    test, null = problem.test, problem.null
    other: Alternative = "less" if problem.alternative == "greater" else "greater"
    if other == "less":
        cuts = null.from_z(-TAIL_SCORES)
        found = test.below[test.high.searchsorted(cuts, "right")] / test.n
    else:
        cuts = null.from_z(TAIL_SCORES)
        found = 1 - test.below[test.low.searchsorted(cuts)] / test.n
    expected = null.pvalue(cuts, other)
    if not (found > 1.3 * expected + 4.5 * np.sqrt(expected * noise) + 3 / test.n).any():
        return None
    if isinstance(null, PValue | NegLog10P):
        return (
            "The data contradict stochastic dominance: there are too many p-values near 1. "
            "If the tests are one-sided, the signal may lie in the other direction."
        )
    return (
        "The data contradict stochastic dominance: the untested tail is too heavy. The signal may "
        f"lie in the other direction; try the alternative '{other}' or 'two-sided'."
    )
