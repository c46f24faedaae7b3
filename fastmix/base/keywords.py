"""Keywords that are declared in a TypedDict, for functions that share them."""

import inspect
from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from typing import Any, TypeVar, cast

from .errors import KeywordError

Function = TypeVar("Function", bound=Callable[..., Any])


def checked_keywords(*declarations: type) -> Callable[[Function], Function]:
    """Limit a function's `**options` to those that are declared, and show them in its signature."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        for declaration in declarations:
            for name, kind in declaration.__annotations__.items():
                only = inspect.Parameter.KEYWORD_ONLY
                parameters.append(inspect.Parameter(name, only, default=None, annotation=kind))
        names = {parameter.name for parameter in parameters}

        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for name in sorted(keywords.keys() - names):
                near = "".join(f"; did you mean {n!r}?" for n in get_close_matches(name, names, 1))
                raise KeywordError(f"{function.__name__}() has no keyword {name!r}{near}")
            given = {
                k: v for k, v in keywords.items() if v is not None or k in signature.parameters
            }
            return function(*arguments, **given)

        checked.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return cast(Function, checked)

    return decorate
