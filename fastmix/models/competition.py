"""The options that go with target-decoy competition."""

from collections.abc import Mapping
from typing import Any

from ..base.errors import InputError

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
