"""The table of estimators."""

from collections.abc import Iterable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

from ..errors import InputError
from ..workers import thread_pool
from . import cdf
from .problem import Estimate, Problem

# Each is `fit_<name>` in the module of that name, imported when it is first used.
METHODS = ("cdf", "multinomial", "mle", "mhde")


def estimator(method: str, **options: Any) -> "partial[Estimate]":
    """Look up a method, and bind those of its options that are not None."""
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    function = getattr(import_module(f".{method}", __package__), f"fit_{method}")
    given = {name: value for name, value in options.items() if value is not None}
    if unknown := given.keys() - (function.__kwdefaults__ or {}).keys():
        raise InputError(f"method {method!r} has no option {min(unknown)}")
    return partial(function, **given)


def estimate_each(
    estimate: "partial[Estimate]", problems: Iterable[Problem], threads: int
) -> Sequence[Estimate | InputError]:
    """Apply an `estimator` to many problems, with the error in place of each that fails."""
    options = {name: value for name, value in estimate.keywords.items() if name != "monotone"}
    if estimate.func is cdf.fit_cdf and not any(options.values()):
        with thread_pool(1) as pool:
            monotone = estimate.keywords.get("monotone", True)
            return cdf.fit_together(problems, monotone, pool.map if threads > 1 else map)
    estimates: list[Estimate | InputError] = []
    for problem in problems:
        try:
            estimates.append(estimate(problem))
        except InputError as error:
            estimates.append(error.with_traceback(None))
    return estimates
