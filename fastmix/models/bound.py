"""A lower confidence bound for pi1 that holds at every sample size."""

import numpy as np
from scipy import special

from ..base.resampling import check_level
from ..nulls.ranking import Ranking
from .problem import TRUSTED, Problem

# No cut is above 1/2, so the bound does not rest on the null's shape among the large p-values.
CUTS = special.ndtr(-np.arange(0, 3.6, 0.25))


def lower_bound(problem: Problem, confidence_level: float = 0.95, is_exact: bool = True) -> float:
    """pi0 <= H(p >= t) / F(p >= t) for any t, whatever G is.

    Each t is one of `CUTS`, and exact binomial limits on H, and on F if it is sampled, share the
    error rate. Only small t are used unless the null `is_exact` and small p-values are in excess.
    """
    check_level(confidence_level)
    if problem.decoys:
        return _bound_by_decoys(problem, 1 - confidence_level)
    n, control, null = problem.test.n, problem.control, problem.null
    ranking = Ranking.of(problem.test, null, problem.alternative)
    error = (1 - confidence_level) / len(CUTS) / (1 if control is None else 2)
    cuts = CUTS if is_exact and ranking.count(TRUSTED) > TRUSTED * n else CUTS.clip(max=TRUSTED)
    ranks = np.append(ranking.ranks, 0)  # The index -1 is for no row.
    last = ranking.pvalues.searchsorted(cuts, "right") - 1
    if not null.discrete:  # A tied p-value may stand for larger ones, up to the next.
        before = ranking.pvalues.searchsorted(ranking.pvalues[last]) - 1
        is_point = (ranking.at_low == ranking.at_high)[ranking.order[last]]
        last = np.where(is_point & (ranks[last] - ranks[before] > 1), before, last)
    found = n - ranks[last]
    most = np.where(found < n, special.betainccinv(found + 1, np.maximum(n - found, 1), error), 1)
    least = 1 - cuts
    if control is not None:
        # A region holds so many gaps between controls at least, and their mass is beta.
        gaps = np.floor(least * (control.n + 1))
        least = special.betaincinv(gaps.clip(1), control.n + 1 - gaps, error) * (gaps >= 1)
    return float(np.max(1 - most / np.maximum(least, most)))


def _bound_by_decoys(problem: Problem, error: float) -> float:
    """A wrong winner is a target or a decoy by a fair coin.

    So the wrong targets ahead of the k-th decoy are negative binomial, and the others are right.
    Half of the error goes to the count of all the decoys, and half to the k of the `CUTS`.
    """
    assert problem.control is not None
    ranking, size = (
        Ranking.of(problem.test, problem.null, problem.alternative),
        problem.control.n + 1,
    )
    ks = np.ceil(np.append(1, CUTS) * size)
    errors = error / 2 / np.append(1, np.full(len(CUTS), len(CUTS)))
    ahead = np.array([ranking.count((k + 0.5) / size) for k in ks])
    right = ahead - np.ceil(special.nbdtrik(1 - errors, ks, 0.5))
    return float(right.max(initial=0) / problem.test.n)
