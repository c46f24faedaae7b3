"""Target-decoy competition: the options that go with it, and the share of wrong targets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..base.errors import InputError
from ..kernels.jit import Floats

SURPLUS_ERRORS = 4.0  # Standard errors by which decoys may outnumber targets by chance.
_COUNTED = "the decoys that win count the wrong targets"
# The options that mean nothing beside `compete`, and why.
_UNUSED = {
    "null": "the decoys are the null: give control or control_where",
    "pi0": _COUNTED,
    "n_tests": _COUNTED,
    "literal": _COUNTED,
    "counts": "each row competes on its own",
    "control_counts": "each row competes on its own",
    "shared_controls": "a decoy stands for a wrong target of its own group",
}


def has_competition(options: Mapping[str, Any]) -> bool:
    """Whether the keywords of `fastmix.fit` ask for one; if so, they must all suit it."""
    key = options.get("compete")
    if key is None or (isinstance(key, list | tuple) and not key):
        return False
    for name, reason in _UNUSED.items():
        if (value := options.get(name)) is not None and value is not False:
            raise InputError(f"compete takes no {name}, as {reason}")
    if options.get("method", "cdf") != "cdf":
        raise InputError(f"compete takes no method but 'cdf', as {_COUNTED}")
    is_apart = options.get("control") is not None
    if not (is_apart or options.get("control_where")):
        raise InputError("compete needs decoys: give control or control_where")
    if options.get("alternative") not in ("greater", "less"):
        raise InputError(
            "compete needs the alternative 'greater' or 'less', to say which score is the best"
        )
    if is_apart and options.get("block") is not None:
        raise InputError(
            "with compete, a block must hold its decoys too: put them in the targets' table, and "
            "mark them with control_where"
        )
    return True


def wrong_share(targets: Floats, decoys: Floats) -> Floats:
    """Decoys over targets, for each row of counts by level from the worst score up.

    A decoy can stand for a wrong target only where there is one. So if the worst scores have more
    decoys than targets, as when peptides of separate searches never meet, the surplus is left out.
    """
    below_t, below_d = targets.cumsum(axis=1), decoys.cumsum(axis=1)
    is_clear = below_d - below_t > SURPLUS_ERRORS * np.sqrt(below_d + below_t)
    surplus = (below_d - below_t).max(axis=1, initial=0, where=is_clear)
    return np.clip(below_d[:, -1] - surplus, 1, below_t[:, -1]) / below_t[:, -1]
