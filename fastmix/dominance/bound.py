"""A lower confidence bound for pi1 that holds at every sample size."""

import numpy as np
from scipy import special

from ..resampling import check_level
from .cells import Cells
from .problem import Problem

ALPHAS = special.ndtr(np.arange(-2, 3.6, 0.25))


def lower_bound(problem: Problem, confidence_level: float = 0.95) -> float:
    """pi0 <= H(A) / F(A) for any region A, whatever G is.

    The regions are the least extreme statistics, with null masses of `ALPHAS` or just above.
    Exact binomial limits on H, and on F if it is sampled, share the error rate equally.
    """
    check_level(confidence_level)
    cells, n, control = Cells.of(problem), problem.test.n, problem.control
    error = (1 - confidence_level) / len(ALPHAS) / (1 if control is None else 2)
    mass = cells.fold(cells.mass).cumsum()
    level = mass[:-1].searchsorted(ALPHAS - 1e-9)
    found = cells.fold(problem.test.count_cells(cells.edges)).cumsum()[level]
    most = np.where(found < n, special.betainccinv(found + 1, np.maximum(n - found, 1), error), 1)
    least = mass[level]
    if control is not None:
        # A region holds so many gaps between controls at least, and their mass is beta.
        within = cells.fold(control.count_cells(cells.edges)).cumsum()[level]
        gaps = np.minimum(within, np.ceil(ALPHAS * control.n)) - (
            problem.alternative == "two-sided"
        )
        least = special.betaincinv(gaps.clip(1), control.n + 1 - gaps, error) * (gaps >= 1)
    return float(np.max(1 - most / np.maximum(least, most)))
