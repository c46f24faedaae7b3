"""Two-component mixtures at genome scale."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names are imported on first use, so that `import fastmix` and `fastmix --help` skip Numba.
_HOMES = {
    "fit": "api",
    "score": "api",
    "Fit": "result",
    "Scores": "scoring",
    "GroupFits": "groups",
    "Bootstrap": "resampling",
    "InputError": "errors",
    "simulate": "simulation",
    "kde": "density",
    "fit_location": "location.api",
    "location_objective": "location.objective",
    "hodges_lehmann": "location.hodges_lehmann",
    "fit_normal_mixture": "location.normal",
}
_MODULES = ("datasets", "plots", "study")
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module 'fastmix' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
