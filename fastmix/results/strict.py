"""What `strict` refuses."""

from ..base.errors import ContradictedError, Contradiction
from ..io import group_name
from ..results.fit import Fit
from ..results.groups import GroupFits


def check_strictly(fitted: Fit | GroupFits) -> None:
    fits = {None: fitted} if isinstance(fitted, Fit) else fitted
    for group, fit in fits.items():
        for note in fit.notes:
            if isinstance(note, Contradiction):
                place = "" if fit is fitted else f" in the group {group_name(group)!r}"
                raise ContradictedError(f"strict: the model is contradicted{place}. {note}")
