"""How well each method estimates pi1, and classifies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..base.errors import InputError
from ..base.resampling import Interval, Seed, check_level, check_resamples, percentile_interval
from ..base.workers import Workers
from ..models.estimators import METHODS
from ..models.problem import Estimate
from ..models.tilt.estimate import TiltEstimate
from ..results import intervals
from .methods import Answer, Method, Methods
from .models import MODELS
from .runner import BrokenMethodError, Outcome, mean
from .table import Table
from .trials import Design, Models, Sizes, Trial

if TYPE_CHECKING:
    from distributed import Client

NO_INTERVAL = np.nan, np.nan
INTERVALS = ("wald", "profile", "bootstrap")


def estimation_study(
    *,
    models: Models = tuple(MODELS),
    pi1: float | Sequence[float] = (0.05, 0.2, 0.5, 0.8, 0.95),
    sizes: Sizes = (30, 100),
    methods: Methods = tuple(METHODS),
    literal: bool = False,
    repetitions: int = 1000,
    interval: Literal["wald", "profile", "bootstrap"] = "wald",
    confidence_level: float = 0.95,
    n_resamples: int = 200,
    rng: Seed = None,
    threads: int | None = None,
    client: "Client | None" = None,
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
    methods : str, function, a list of them, or a mapping from names to them
        As in `fastmix.fit`, or "storey". Options follow a colon: "multinomial:cells=10".
        A function gets the sample's p-values or, if it needs two arguments, the statistics and the
        controls. It returns pi1, or an object or mapping with `pi1` (or `pi0`) and optionally
        `lfdr` and `confidence_interval`.
    literal : bool
        Use the methods as published.
    repetitions : int
    interval : {"wald", "profile", "bootstrap"}
        Whose coverage to measure. Only the bootstrap applies to every method. A function that
        returns an interval is judged by that.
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
    >>> def mean_p(p):
    ...     return max(1 - 2 * p.mean(), 0)
    >>> estimation_study(models="M2", pi1=0.5, sizes=100, methods=["storey", mean_p])["method"]
    array(['storey', 'mean_p'], dtype='<U6')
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
    interval: str, level: float, n_resamples: int, method: Method, trial: Trial
) -> Sequence[float]:
    found = trial.fit(method)
    if isinstance(found, Answer):
        lfdr, ends = found.lfdr, found.interval
        if ends is None and interval == "bootstrap":
            ends = _plain_bootstrap(level, n_resamples, method, trial)
    else:
        lfdr = (1 - found.pi1) * np.minimum(found.null_ratio(trial.test), 1e300)
        ends = _interval(interval, level, n_resamples, found, trial)
    wrong = np.nan if lfdr is None else mean((lfdr < 0.5) != trial.is_signal)
    return found.pi1, wrong, *(ends or NO_INTERVAL)


def _interval(
    interval: str, level: float, n_resamples: int, estimate: Estimate, trial: Trial
) -> Interval | None:
    if interval == "bootstrap":
        return intervals.bootstrap(
            trial.problem, estimate, (), n_resamples, level, trial.seed, Workers()
        ).confidence_interval
    if not isinstance(estimate, TiltEstimate):
        return None
    if interval == "wald":
        return estimate.wald_interval(level)
    return None if estimate.model.hellinger else estimate.profile_interval(level)


def _plain_bootstrap(
    level: float, n_resamples: int, method: Method, trial: Trial
) -> Interval | None:
    """Percentiles from resampling the values themselves, as a function takes no counts."""
    rng, shares = np.random.default_rng(trial.seed), []
    for _ in range(n_resamples):
        test, control = (rng.choice(x, len(x)) for x in (trial.test, trial.control))
        try:
            shares.append(replace(trial, test=test, control=control).fit(method).pi1)
        except BrokenMethodError:
            raise
        except InputError:
            continue
    return percentile_interval(np.array(shares), level) if shares else None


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
