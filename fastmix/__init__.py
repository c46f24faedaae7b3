"""Two-component mixtures at genome scale."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

from .base.version import VERSION as __version__  # noqa: F401

# Names are imported on first use, so that `import fastmix` and `fastmix --help` skip Numba. They
# are listed once, in the stub that editors and type checkers read.
_STUB = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_HOMES = {name: home for home, name in re.findall(r"^from (\.\S*) import \(?\s*(\w+)", _STUB, re.M)}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fastmix' has no attribute {name!r}")
    if _HOMES[name] == ".":
        return import_module(f".{name}", __name__)
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
