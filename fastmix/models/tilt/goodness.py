"""Kolmogorov-Smirnov tests of the tilt model, calibrated by resampling from the fitted model."""

import math
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from ...base.resampling import Independent, Resampler, Seed, replicate
from ...base.workers import Workers
from ...kernels.jit import Floats
from ...kernels.tilt import Objective
from .curve import TiltCurve
from .model import Solution, TiltModel

KOLMOGOROV_5_PERCENT = 1.36  # For a model with nothing fitted; fitting makes this far rarer.
SMALLEST_MISFIT = 1e-3
TIE = 1e-6


@dataclass(frozen=True, repr=False)
class GoodnessOfFit:
    """The Kolmogorov-Smirnov test of a tilt fit. A small `pvalue` speaks against the model."""

    statistic: float
    pvalue: float
    n_resamples: int
    n_failed: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        failed = f", of which {self.n_failed:,} failed" if self.n_failed else ""
        return (
            f"Goodness of fit of the tilt model: KS = {self.statistic:.4g}, p = {self.pvalue:.3g} "
            f"({self.n_resamples:,} resamples{failed})"
        )


def goodness_of_fit(
    model: TiltModel, solution: Solution, n_resamples: int, rng: Seed, workers: Workers
) -> GoodnessOfFit:
    """Draw both samples from the fitted model, refit it, and count the larger statistics."""
    cells, curve = model.cells, solution.raw
    observed = _statistic(model, curve, model.observed)
    f, h = curve.masses(model.observed)
    draws = [Independent(round(cells.test.sum()), h)]
    if not cells.known:
        draws.append(Independent(round(cells.null.sum()), f))
    resampler = Resampler(tuple(draws), partial(_refit, model, solution.far_only), ("statistic",))
    replicates = replicate(resampler, n_resamples, rng, workers, "goodness of fit")
    statistics = replicates.columns["statistic"]
    pvalue = (1 + np.count_nonzero(statistics >= observed - TIE)) / (1 + len(statistics))
    return GoodnessOfFit(observed, float(pvalue), int(n_resamples), replicates.n_failed)


def misfit(model: TiltModel, curve: TiltCurve) -> float:
    """The gap between the test sample's c.d.f. and the fitted one if it is plainly real, else 0."""
    cells = model.cells
    n, m = cells.test.sum(), math.inf if cells.known else cells.null.sum()
    gap = _distance(cells.test, curve.masses(model.observed)[1])
    # The pooled fit takes up a share rho = n / (m + n) of any difference between the samples.
    noise = math.sqrt(1 / n + 1 / m) / (1 + n / m)
    return gap if gap > max(KOLMOGOROV_5_PERCENT * noise, SMALLEST_MISFIT / (1 + n / m)) else 0.0


def _distance(counts: Floats, fitted: Floats) -> float:
    return float(np.abs((counts / counts.sum() - fitted).cumsum()).max())


def _statistic(model: TiltModel, curve: TiltCurve, objective: Objective) -> float:
    """sqrt(m + n) sup |F_m - fitted F|; with a known null, sqrt(n) sup |H_n - fitted H|."""
    (f, h), control, test = curve.masses(objective), objective.control, objective.test
    if model.cells.known:
        return math.sqrt(test.sum()) * _distance(test, h)
    return math.sqrt(control.sum() + test.sum()) * _distance(control, f)


def _refit(model: TiltModel, far: bool, tests: Floats, controls: Floats | None = None) -> Floats:
    statistics = np.empty((len(tests), 1))
    for i, test in enumerate(tests):
        objective = model.objective(model.cells.null if controls is None else controls[i], test)
        statistics[i] = _statistic(model, model.solve(objective, far).raw, objective)
    return statistics
