"""Keep random access to large tables from waiting on memory."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

BLOCK = 1024  # Kernels find this many addresses, and only then use them.
CACHE_LINE = 64


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array.flat[index]` into the cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        int32 = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", fnty=function_type)
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # Read, keep, data.
        return context.get_dummy_value()

    return types.void(array, index), generate


_INTERPRETED = config.DISABLE_JIT  # type: ignore[attr-defined]
prefetch: Any = (lambda array, index: None) if _INTERPRETED else intrinsic(_prefetch)


def aligned_empty(size: int, dtype: type) -> NDArray[Any]:
    """An array that starts on a cache line, so that a table's short rows do not straddle two."""
    padded: NDArray[Any] = np.empty(size + CACHE_LINE, dtype)
    start = -padded.ctypes.data % CACHE_LINE // padded.itemsize
    return padded[start : start + size]
