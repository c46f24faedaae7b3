"""The record of a run, which the JSON, the report and a Parquet output keep."""

import os
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from ..base.terminal import public_name
from ..base.version import VERSION
from ..nulls.known import Frozen

INPUTS_LISTED = 100
UNRECORDED = ("threads", "client")  # They change no result.


def record_run(data: Any, options: Mapping[str, Any], seed: Any = None) -> dict[str, Any]:
    """Plain JSON values, with no credentials and none of the data."""
    given = {
        name: _inputs(value) if name == "control" else _plain(value)
        for name, value in options.items()
        if value is not None and name not in UNRECORDED
    }
    return {"version": VERSION, "inputs": _inputs(data), "options": given, "seed": _plain(seed)}


def _inputs(data: Any) -> list[str]:
    paths = data if isinstance(data, list | tuple) else [data]
    if not (paths and isinstance(paths[0], str | os.PathLike)):
        return [_described(data)]
    more = [f"and {len(paths) - INPUTS_LISTED:,} more"] * (len(paths) > INPUTS_LISTED)
    return [public_name(os.fspath(path)) for path in paths[:INPUTS_LISTED]] + more


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, Mapping) and len(value) <= INPUTS_LISTED:
        return {str(key): _plain(item) for key, item in value.items()}
    is_short = isinstance(value, list | tuple) and len(value) <= INPUTS_LISTED
    if is_short and all(isinstance(item, str) for item in value):
        return list(value)
    return str(Frozen(value)) if hasattr(value, "dist") else _described(value)


def _described(data: Any) -> str:
    kind = getattr(data, "__name__", None) if callable(data) else None
    return f"({kind or type(data).__name__})"
