"""The errors that a user's input can cause."""


class InputError(ValueError):
    """The data or the options cannot give a result. The message names the cause, in a line."""
