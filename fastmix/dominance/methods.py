"""The table of estimators."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from ..errors import InputError
from .problem import Estimate, Problem

# Each is `fit_<name>` in the module of that name, imported when it is first used.
METHODS = ("cdf", "multinomial", "mle", "mhde")


def estimator(method: str, **options: Any) -> Callable[[Problem], Estimate]:
    """Look up a method, and bind those of its options that are not None."""
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    function = getattr(import_module(f".{method}", __package__), f"fit_{method}")
    given = {name: value for name, value in options.items() if value is not None}
    if unknown := given.keys() - (function.__kwdefaults__ or {}).keys():
        raise InputError(f"method {method!r} has no option {min(unknown)}")
    return partial(function, **given)
