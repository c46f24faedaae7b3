"""The one home of the JIT options."""

import hashlib
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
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


def _compile(function: Function, **options: Any) -> Function:
    # Numba's cache misses edits to callees in other files, and confuses a file that is imported
    # under two names. The cache's file name comes from __qualname__, so both go into that.
    module = function.__module__
    function.__qualname__ += f"_{module.replace('.', '_')}_{_source_hash(module.split('.')[-1])}"
    jit = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    try:
        return cast(Function, jit(cache=True)(function))
    except RuntimeError:  # No folder is writable: compile in every process.
        return cast(Function, jit()(function))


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
