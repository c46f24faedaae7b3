"""The errors that a user's input can cause."""

from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


class InputError(ValueError):
    """The data or the options cannot give a result. The message names the cause, in a line."""


def attempt(function: Callable[..., Result], *arguments: Any) -> Result | InputError:
    """Return the error instead of raising it, where one failure must not stop the rest."""
    try:
        return function(*arguments)
    except InputError as error:
        return error.with_traceback(None)
