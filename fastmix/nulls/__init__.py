"""Null distributions, and the names by which users ask for them."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_args

from ..base.errors import InputError
from .base import Alternative, Null
from .control import Control
from .known import ChiSquare, FisherF, Frozen, NegLog10P, Normal, PValue, StudentT

__all__ = ["Alternative", "Control", "Null", "choose_alternative", "parse_null"]

NULLS: dict[str, Callable[..., Null]] = {
    "normal": Normal,
    "t:DF": StudentT,
    "chi2:DF": ChiSquare,
    "f:DF1,DF2": FisherF,
    "pvalue": PValue,
    "neglog10p": NegLog10P,
}


def parse_null(null: Any) -> Null:
    """Interpret a name such as "t:36", or a frozen SciPy distribution."""
    if isinstance(null, str):
        return _named_null(null)
    if not hasattr(null, "dist") or not hasattr(null, "cdf"):
        raise InputError(
            f"null must be a name or a frozen SciPy distribution such as scipy.stats.norm(0, 2), "
            f"not {type(null).__name__}; pass a sample of null statistics as control"
        )
    median = null.median()
    if getattr(median, "size", 1) != 1 or not math.isfinite(median):
        raise InputError(f"the null distribution {Frozen(null)} has invalid parameters")
    return Frozen(null)


@lru_cache(maxsize=64)
def _named_null(text: str) -> Null:
    name, _, arguments = text.strip().lower().partition(":")
    form = next((form for form in NULLS if form.partition(":")[0] == name), None)
    if form is None:
        raise InputError(f"unknown null {text!r}; choose from {', '.join(NULLS)}, empirical")
    try:
        dfs = [float(df) for df in arguments.split(",")] if arguments else []
    except ValueError:
        dfs = [math.nan]
    if len(dfs) != form.count("DF") or not all(0 < df < math.inf for df in dfs):
        rule = ", with positive degrees of freedom" if "DF" in form else ""
        by_row = ", or give a column of them as df" if name == "t" else ""
        raise InputError(f"write the null {text!r} as {form}{rule}{by_row}")
    return NULLS[form](*dfs)


def choose_alternative(alternative: Any, default: Alternative | None) -> Alternative:
    """Validate the user's alternative, or fall back on the null's own."""
    choices: tuple[Alternative, ...] = get_args(Alternative)
    if alternative is None and default is not None:
        return default
    if alternative is None:
        raise InputError(
            "with controls or a SciPy distribution, say where the signal lies: "
            f"alternative must be one of {', '.join(choices)}"
        )
    for choice in choices:
        if choice == str(alternative).lower().replace(".", "-").replace("_", "-"):
            return choice
    raise InputError(f"alternative must be one of {', '.join(choices)}, not {alternative!r}")
