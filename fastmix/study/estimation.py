"""How well each method estimates pi1, and classifies."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..base.errors import InputError
from ..base.resampling import Interval, Seed, check_level, check_resamples
from ..base.workers import Workers
from ..models.estimators import METHODS
from ..models.problem import Estimate
from ..models.tilt.estimate import TiltEstimate
from ..results import intervals
from .models import MODELS
from .table import Table
from .trials import Design, Draw, Estimator, Models, Outcome, Sizes, mean

INTERVALS = ("wald", "profile", "bootstrap")


def estimation_study(
    *,
    models: Models = tuple(MODELS),
    pi1: float | Sequence[float] = (0.05, 0.2, 0.5, 0.8, 0.95),
    sizes: Sizes = (30, 100),
    methods: str | Sequence[str] = tuple(METHODS),
    literal: bool = False,
    repetitions: int = 1000,
    interval: str = "wald",
    confidence_level: float = 0.95,
    n_resamples: int = 200,
    rng: Seed = None,
    threads: int | None = None,
    client: Any = None,
) -> Table:
    """Simulate the bias, MSE, coverage and misclassification rate of the dominance estimators.

    The defaults are the settings of Tables 2, 3, 5 and 6 of Wu, Abedin and Nettleton (2018).
    All methods see the same samples, and a seed gives the same table on any workers.

    Parameters
    ----------
    models : str, Model or a list of them
        "M1" to "M5", or the null and the signal as SciPy distributions: "t(5)+t(5,3)".
    pi1 : float or a list of them
    sizes : int or list
        Each is n, for n controls and n statistics, or a pair (m, n). With m = 0 the null is known.
    methods : str or a list of them
        As in `fastmix.fit`. Options follow a colon: "multinomial:cells=10".
    literal : bool
        Use the methods as published.
    repetitions : int
    interval : {"wald", "profile", "bootstrap"}
        Whose coverage to measure. Only the bootstrap applies to every method.
    confidence_level, n_resamples
        Of the interval.
    rng, threads, client
        A seed, and where to run.

    Returns
    -------
    Table
        A row for each setting and method. `misclassified` is the share of the sample that a
        posterior above 0.5 gets wrong, and `optimal` is the least that any rule can expect.
        `coverage` is among the share `with_interval` of the fits that have one.

    Examples
    --------
    >>> table = estimation_study(models="M2", pi1=0.5, sizes=100, repetitions=20, rng=0)
    >>> bool((table["mse"] < 0.05).all()), table["optimal"][0].round(4).item()
    (True, 0.0062)
    """
    design = Design.of(models, pi1, sizes, methods, literal, repetitions)
    if interval not in INTERVALS:
        raise InputError(f"interval must be one of {', '.join(INTERVALS)}, not {interval!r}")
    check_level(confidence_level)
    check_resamples(n_resamples)
    measure = partial(_measure, interval, confidence_level, n_resamples)
    outcomes, notes = design.run(measure, 4, rng, Workers.of(threads, client))
    title = (
        f"Estimates of pi1 by the {'literal' if literal else 'default'} methods, with "
        f"{100 * confidence_level:g}% {interval} intervals; {repetitions:,} repetitions"
    )
    return Table.of(title, list(map(_row, outcomes)), notes)


def _measure(
    interval: str, level: float, n_resamples: int, fit: Estimator, sample: Draw
) -> Sequence[float]:
    estimate = fit(sample.problem)
    lfdr = (1 - estimate.pi1) * np.minimum(estimate.null_ratio(sample.test), 1e300)
    wrong = np.count_nonzero((lfdr < 0.5) != sample.is_signal) / len(lfdr)
    return estimate.pi1, wrong, *_interval(interval, level, n_resamples, estimate, sample)


def _interval(
    interval: str, level: float, n_resamples: int, estimate: Estimate, sample: Draw
) -> Interval:
    if interval == "bootstrap":
        return intervals.bootstrap(
            sample.problem, estimate, (), n_resamples, level, sample.seed, Workers()
        ).confidence_interval
    if not isinstance(estimate, TiltEstimate):
        return np.nan, np.nan
    try:
        wald = interval == "wald"
        return estimate.wald_interval(level) if wald else estimate.profile_interval(level)
    except InputError:  # The MHDE has no likelihood to profile.
        return np.nan, np.nan


def _row(outcome: Outcome) -> dict[str, Any]:
    truth, (pi1, wrong, low, high) = outcome.setting.pi1, outcome.values.T
    has_interval = ~np.isnan(low + high)
    return outcome.row(
        bias=mean(pi1 - truth),
        mse=mean((pi1 - truth) ** 2),
        coverage=mean(((low <= truth) & (truth <= high))[has_interval]),
        with_interval=mean(has_interval),
        misclassified=mean(wrong),
        optimal=outcome.setting.model.optimal_rate(truth),
    )
