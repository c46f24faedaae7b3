"""The c.d.f. estimator: pi1 = 1 - inf H(F^-1(alpha)) / alpha."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..kernels.jit import Floats
from .problem import Estimate, Problem, Refitter

GRID = np.arange(-6, 6.01, 0.25)


def _ratios(alternative: str, test: Floats, null: Floats) -> tuple[Floats, Floats]:
    if alternative == "less":
        test, null = test[::-1], null[::-1]
    elif alternative == "two-sided":
        order = np.abs(null.cumsum() - null / 2 - null.sum() / 2).argsort()
        test, null = test[order], null[order]
    alpha = null.cumsum() / null.sum()
    return alpha[alpha > 0], (test.cumsum() / test.sum())[alpha > 0] / alpha[alpha > 0]


def _fit(alternative: str, test: Floats, null: Floats) -> tuple[float, float, Floats]:
    n, m = test.sum(), null.sum() if null.sum() > 1.5 else np.inf
    alpha, ratio = _ratios(alternative, test, null)
    r0 = max(ratio[alpha.searchsorted(0.5)], 2 / n)
    best = (ratio + min(3, 1 + n**0.5 / 20) * np.sqrt(r0 / n + r0**2 / m) / alpha).argmin()
    null_ratio = (null / null.sum() + 1 / n) / (test / n + 1 / n)
    return float(np.clip(1 - ratio[best], 0, 1)), float(alpha[best]), null_ratio


def _refit(alternative: str, cells: Floats, null: Floats, *draws: Floats) -> Floats:
    nulls = draws[1] if len(draws) > 1 else [null] * len(draws[0])
    fits = [_fit(alternative, *pair) for pair in zip(draws[0], nulls, strict=True)]
    return np.array([[a, *(1 - np.minimum(1, (1 - a) * c[cells]))] for a, _, c in fits])


def _cells(problem: Problem) -> tuple[Floats, Floats]:
    edges = np.unique(problem.null.from_z(GRID))
    if problem.control is not None:
        return edges, problem.control.count_cells(edges)
    return edges, np.diff(problem.null.lower(edges), prepend=0, append=1)


@dataclass(frozen=True, eq=False)
class CdfEstimate(Estimate):
    problem: Problem
    pi1: float
    cautious_pi0: float
    alpha_star: float
    edges: Floats
    ratios: Floats
    notes: tuple[str, ...] = ()

    def null_ratio(self, x: Floats) -> Floats:
        return self.ratios[self.edges.searchsorted(x)]

    def refitter(self, points: Floats) -> Refitter:
        cells, null = self.edges.searchsorted(points), _cells(self.problem)[1]
        return Refitter(self.edges, partial(_refit, self.problem.alternative, cells, null))


def fit_cdf(
    problem: Problem, *, literal: bool = False, alpha_min: float = 0.05, monotone: bool = True
) -> CdfEstimate:
    edges, null = _cells(problem)
    pi1, alpha, ratios = _fit(problem.alternative, problem.test.count_cells(edges), null)
    cautious = min(1, 1 - pi1 + 2 / np.sqrt(problem.test.n))
    return CdfEstimate(problem, pi1, cautious, alpha, edges, ratios)


def ratio_curve(problem: Problem) -> tuple[Floats, Floats]:
    """The null mass alpha of the least extreme statistics, and their share over alpha."""
    edges, null = _cells(problem)
    return _ratios(problem.alternative, problem.test.count_cells(edges), null)
