"""The errors that a user's input can cause."""

from .terminal import printable, without_keys


class InputError(ValueError):
    """The data or the options cannot give a result. The message names the cause, in a line."""

    def __init__(self, message: str = "") -> None:
        # Messages quote names and values from files, which may hold anything.
        super().__init__(printable(without_keys(message)))


class ContradictedError(InputError):
    """Under `strict`, the data contradict the model."""


class KeywordError(InputError, TypeError):
    """A function has no keyword of that name."""


class Contradiction(str):
    """A note that says that the data contradict the model."""
