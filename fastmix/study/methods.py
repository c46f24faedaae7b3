"""The methods that a study compares: ours by name, Storey's, and the user's own functions."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from numbers import Real
from typing import Any

import numpy as np

from ..base.arrays import as_floats
from ..base.errors import InputError
from ..base.resampling import Interval
from ..kernels.jit import Floats
from ..models.estimators import METHODS, Estimator, estimator
from ..results.fit import Fit
from .runner import BrokenMethodError, listed

Function = Callable[..., object]
Methods = str | Function | Sequence[str | Function] | Mapping[str, str | Function]

NAMES = (*METHODS, "storey")
# What numerical code raises for a sample that it cannot fit. Anything else is a fault in the code.
REFUSALS = (ValueError, ArithmeticError, RuntimeError)


@dataclass(frozen=True, eq=False)
class Answer:
    """What a function made of a sample."""

    pi1: float
    lfdr: Floats | None
    interval: Interval | None


@dataclass(frozen=True, eq=False)
class PlainMethod:
    """A function of the p-values, or of the statistics and the controls."""

    name: str
    function: Function
    takes_pvalues: bool

    @classmethod
    def of(cls, name: str, function: Function) -> "PlainMethod":
        """It gets the p-values if one argument will do, so that it may have options."""
        try:
            signature = inspect.signature(function)
        except ValueError:  # Compiled functions may have none.
            return cls(name, function, True)
        for n_arguments in 1, 2:
            with suppress(TypeError):
                signature.bind(*range(n_arguments))
                return cls(name, function, n_arguments == 1)
        raise InputError(
            f"the method {name} must take the p-values, or the statistics and the controls, "
            f"but takes {signature}"
        )

    def __call__(self, *arguments: Floats) -> Answer:
        try:
            # Every method sees the same sample, even if this one sorts its own.
            result = self.function(*map(np.copy, arguments))
        except REFUSALS as error:
            raise InputError(f"{type(error).__name__}: {error}") from error
        except Exception as error:
            raised = f"{type(error).__name__}: {error}"
            raise BrokenMethodError(f"the method {self.name} raised {raised}") from error
        if isinstance(result, Fit):
            return Answer(result.pi1, _fitted_lfdr(result, arguments[0]), None)
        try:
            answer = _read_answer(result, len(arguments[0]))
        except InputError as error:
            raise BrokenMethodError(f"the method {self.name} gave no answer: {error}") from None
        if np.isnan(answer.pi1):
            raise InputError("its estimate is NaN")
        return answer


def _fitted_lfdr(fit: Fit, values: Floats) -> Floats | None:
    """None unless the fit is of these very values: the function may have transformed them."""
    fitted = fit.n, fit.tally.low[0], fit.tally.high[-1]
    is_divided = fit.selection.se or fit.selection.df
    if fit.refusal or is_divided or fitted != (len(values), values.min(), values.max()):
        return None
    return fit.score(values, threads=1).lfdr


def _read_answer(result: Any, n: int) -> Answer:
    def part(name: str) -> Any:
        return result.get(name) if isinstance(result, Mapping) else getattr(result, name, None)

    name = "pi0" if part("pi1") is None and part("pi0") is not None else "pi1"
    share = result if part(name) is None else part(name)
    if isinstance(share, np.ndarray) and share.size == 1:
        share = share.item()
    if isinstance(share, bool) or not isinstance(share, Real):
        raise InputError(
            f"it must return pi1, or a result with `pi1` or `pi0`, not a {type(share).__name__}"
        )
    if (value := float(share)) < 0 or value > 1:
        raise InputError(f"{name} must be from 0 to 1, not {value:g}; clip it if it can stray")
    pi1, lfdr, ends = value if name == "pi1" else 1 - value, None, None
    if part("lfdr") is not None:
        lfdr = as_floats(part("lfdr"), "lfdr")
        if not np.isnan(pi1) and (len(lfdr) != n or not (lfdr >= 0).all()):
            raise InputError(f"lfdr must be a number from 0 up for each of the {n:,} statistics")
    if part("confidence_interval") is not None:
        limits = as_floats(part("confidence_interval"), "confidence_interval")
        if len(limits) != 2 or limits[0] > limits[1]:
            raise InputError("confidence_interval must be the low and the high limit of pi1")
        ends = float(limits[0]), float(limits[1])
    return Answer(pi1, lfdr, ends)


def storey(pvalues: Floats, cut: float) -> float:
    """Storey (2002): take the p-values above a cut, his lambda, to be null."""
    return max(1 - np.count_nonzero(pvalues > cut) / (len(pvalues) * (1 - cut)), 0.0)


Method = Estimator | PlainMethod


def parse_methods(methods: Methods, literal: bool) -> dict[str, Method]:
    """Each method under its name in the table."""
    if isinstance(methods, Mapping):
        named = {str(name): method for name, method in listed(methods.items(), "methods")}
    else:
        named = {}
        for method in listed(methods, "methods"):
            stem = _name(method)
            names = (f"{stem}_{i}" if i > 1 else stem for i in count(1))
            named[next(name for name in names if named.get(name, method) == method)] = method
    return {
        name: PlainMethod.of(name, method) if callable(method) else _built_in(str(method), literal)
        for name, method in named.items()
    }


def _name(method: object) -> str:
    if not callable(method):
        return str(method)
    function = method.func if isinstance(method, partial) else method
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def _built_in(text: str, literal: bool) -> Method:
    """Interpret a method with its options, as in "multinomial:cells=10,literal=true"."""
    name, _, rest = text.partition(":")
    if name not in NAMES:
        raise InputError(f"a method must be one of {', '.join(NAMES)} or a function, not {name!r}")
    options: dict[str, Any] = {}
    for option in filter(None, rest.split(",")):
        key, equals, value = option.partition("=")
        if not equals:
            raise InputError(f"write a method's options as in 'multinomial:cells=10', not {text!r}")
        options[key] = {"true": True, "false": False}.get(value.lower(), value)
        with suppress(ValueError):
            options[key] = int(value) if value.isdigit() else float(value)
    if name != "storey":
        return estimator(name, {"literal": literal} | options)
    cut = options.pop("lambda", 0.5)
    if options or isinstance(cut, str) or not 0 <= cut < 1:
        raise InputError(f"storey's one option is lambda, from 0 to below 1, not {rest!r}")
    return PlainMethod.of(text, partial(storey, cut=cut))
