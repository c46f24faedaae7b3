"""The one home of the JIT options."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.core.runtime import rtsys
from numba.core.sigutils import normalize_signature
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _source_hash(module: str) -> str:
    """Hash a kernel file together with every kernel file that it imports."""
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from \.(\w+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_source_hash, imported)]).encode()).hexdigest()[:10]


@cache
def _processor() -> str:
    """Hash what decides which instructions the compiled code may use."""
    name = numba.config.CPU_NAME or binding.get_host_cpu_name()  # type: ignore[attr-defined]
    features = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    features = get_host_cpu_features() if features is None else features
    return hashlib.sha256(f"{name} {features}".encode()).hexdigest()[:8]


class _OptionalCache(FunctionCache):
    """A cache only saves time, so one that is full or damaged is no reason to stop."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import all that compiling needs, which takes a fifth of a second.
        # Compiled code needs only its runtime.
        rtsys.initialize(target_context)
        try:
            found = self._load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None
        # Processes that compile for different types at once can pick the same file.
        wanted = normalize_signature(sig)[0]
        return found if found and tuple(found.signature.args) == tuple(wanted) else None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def _compile(function: Function, **options: Any) -> Function:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        # Compiled code wraps integers around and divides by zero without a word.
        return cast(Function, np.errstate(all="ignore")(function))
    # Numba's cache misses edits to callees in other files, confuses a file that is imported under
    # two names, and can hand one processor's code to another that starts at the same time. The
    # cache's file name comes from __qualname__, so all three go into that.
    module = function.__module__
    source = _source_hash(module.split(".")[-1])
    function.__qualname__ += f"_{module.replace('.', '_')}_{source}_{_processor()}"
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    with suppress(RuntimeError, OSError):  # No folder is writable: compile in every process.
        compiled._cache = _OptionalCache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL; callers run it from a thread pool."""
    return _compile(function)


def summing_kernel(function: Function) -> Function:
    """Compile a kernel whose sums may be reordered, so that they vectorise. NaN stays NaN."""
    return _compile(function, fastmath={"reassoc", "contract"})


def inline(function: Function) -> Function:
    """Compile a small step of a hot loop into its callers."""
    return _compile(function, inline="always")


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """View an array as read-only, so that NumPy's and Arrow's share one compiled version."""
    view = array.view()
    view.flags.writeable = False
    return view
