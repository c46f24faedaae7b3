"""What `strict` refuses."""

from collections.abc import Mapping
from typing import Any

from ..base.errors import ContradictedError, Contradiction
from ..io import group_name


def check_strictly(fitted: Any) -> None:
    """Raise if a note of the fit, or of any group's, says that the model is contradicted."""
    for group, fit in (fitted if isinstance(fitted, Mapping) else {None: fitted}).items():
        for note in fit.notes:
            if isinstance(note, Contradiction):
                place = "" if fit is fitted else f" in the group {group_name(group)!r}"
                raise ContradictedError(f"strict: the model is contradicted{place}. {note}")
    for note in getattr(fitted, "notes", ()):  # Of the groups taken together.
        if isinstance(note, Contradiction):
            raise ContradictedError(f"strict: the model is contradicted. {note}")
