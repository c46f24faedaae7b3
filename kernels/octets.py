"""Search and copy bytes many at a time, which Numba's loops do not. Nothing checks bounds."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

STRIDE = 64


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _matches(typing_context: Any, text: Any, start: Any, byte: Any) -> Any:
    """A bit for each of the STRIDE bytes from `start`, lowest first: whether it is `byte`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, lanes = ir.VectorType(ir.IntType(8), STRIDE), ir.VectorType(ir.IntType(32), STRIDE)
        address = _address(context, builder, text, *arguments[:2])
        loaded = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
        one = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        repeated = builder.shuffle_vector(one, one, lanes(None))
        return builder.bitcast(builder.icmp_unsigned("==", loaded, repeated), ir.IntType(STRIDE))

    return types.uint64(text, types.intp, types.uint8), generate


def _lowest_bit(typing_context: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set; any number if none is."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


def _count_bits(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


def _copy(typing_context: Any, target: Any, to: Any, source: Any, start: Any, size: Any) -> Any:
    """Copy `size` bytes from `source` at `start` to `target` at `to`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        into = _address(context, builder, target, *arguments[:2])
        out_of = _address(context, builder, source, *arguments[2:4])
        cgutils.raw_memcpy(builder, into, out_of, arguments[4], 1)
        return context.get_dummy_value()

    return types.void(target, types.intp, source, types.intp, types.intp), generate


def _interpreted_matches(text: Any, start: int, byte: int) -> Any:
    return np.packbits(text[start : start + STRIDE] == byte, bitorder="little").view("<u8")[0]


def _interpreted_lowest_bit(bits: Any) -> int:
    return (int(bits) & -int(bits)).bit_length() - 1


def _interpreted_copy(target: Any, to: int, source: Any, start: int, size: int) -> None:
    target[to : to + size] = source[start : start + size]


_INTERPRETED = config.DISABLE_JIT  # type: ignore[attr-defined]
matches: Any = _interpreted_matches if _INTERPRETED else intrinsic(_matches)
lowest_bit: Any = _interpreted_lowest_bit if _INTERPRETED else intrinsic(_lowest_bit)
count_bits: Any = (lambda bits: int(bits).bit_count()) if _INTERPRETED else intrinsic(_count_bits)
copy: Any = _interpreted_copy if _INTERPRETED else intrinsic(_copy)
