"""Thrift's compact protocol, in which Parquet stores its footer, page headers and indexes.

No schema is needed: a struct is its fields by number, so those that are not looked at stay whole.
"""

from collections.abc import Callable, Iterable
from typing import Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)
MALFORMED = (ValueError, LookupError, TypeError, RecursionError)  # What wrong bytes can raise.

Read = Callable[[bytes, int], tuple[Any, int]]  # From a position, to a value and the next one.


class Struct(dict[int, Any]):
    """Values by their fields' numbers. One that is a struct may be given already encoded."""

    __slots__ = ("kinds",)

    def __init__(self, *fields: tuple[int, int, Any]) -> None:
        self.kinds: dict[int, int] = {}
        for field in fields:
            self.put(*field)

    def put(self, number: int, kind: int, value: Any) -> None:
        self[number], self.kinds[number] = value, kind


class Items(list[Any]):
    __slots__ = ("kind",)

    def __init__(self, kind: int, values: Iterable[Any] = ()) -> None:
        super().__init__(values)
        self.kind = kind


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        at += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, at
    raise ValueError("a number is too long")


def read_struct(
    data: bytes, at: int = 0, lists: dict[int, Read] | None = None
) -> tuple[Struct, int]:
    """Return the struct and its end. `lists` may say how to read the items of some fields."""
    struct, number = Struct(), 0
    kinds = struct.kinds
    while header := data[at]:
        kind, at = header & 15, at + 1
        if header >> 4:
            number += header >> 4
        else:
            number, at = _read(data, at, I16)
        kinds[number] = kind
        if kind in (TRUE, FALSE):
            struct[number] = kind == TRUE
        elif lists and kind == LIST:
            struct[number], at = _read_list(data, at, lists.get(number))
        else:
            struct[number], at = _read(data, at, kind)
    return struct, at + 1


def _read(data: bytes, at: int, kind: int) -> tuple[Any, int]:
    if I16 <= kind <= I64:
        value, at = (data[at], at + 1) if data[at] < 128 else _read_varint(data, at)
        return (value >> 1) ^ -(value & 1), at
    if kind == STRUCT:
        return read_struct(data, at)
    if kind == LIST:
        return _read_list(data, at)
    if kind == BINARY:
        size, at = _read_varint(data, at)
    elif kind in (TRUE, FALSE, BYTE, DOUBLE):  # These stay as their bytes.
        size = 8 if kind == DOUBLE else 1
    else:
        raise ValueError(f"Parquet has no use for Thrift's type {kind}")
    if at + size > len(data):
        raise IndexError("a value is cut short")
    return data[at : at + size], at + size


def _read_list(data: bytes, at: int, read: Read | None = None) -> tuple[Items, int]:
    size, items, at = data[at] >> 4, Items(data[at] & 15), at + 1
    if size == 15:
        size, at = _read_varint(data, at)
    for _ in range(size):
        item, at = read(data, at) if read else _read(data, at, items.kind)
        items.append(item)
    return items, at


def varint(value: int) -> bytes:
    out = bytearray()
    _write_varint(out, value)
    return bytes(out)


def _write_varint(out: bytearray, value: int) -> None:
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    out.append(value)


def encoded(struct: Struct) -> bytes:
    out = bytearray()
    _write(out, STRUCT, struct)
    return bytes(out)


def _write(out: bytearray, kind: int, value: Any) -> None:
    if I16 <= kind <= I64:
        _write_varint(out, (value << 1) ^ (value >> 63))
    elif isinstance(value, bytes):
        if kind == BINARY:
            _write_varint(out, len(value))
        out += value
    elif kind == LIST:
        out.append(min(len(value), 15) << 4 | value.kind)
        if len(value) >= 15:
            _write_varint(out, len(value))
        for item in value:
            _write(out, value.kind, item)
    else:
        last = 0
        for number in sorted(value):
            own = value.kinds[number]
            if 0 < number - last < 16:
                out.append((number - last) << 4 | own)
            else:
                out.append(own)
                _write(out, I16, number)
            if own > FALSE:
                _write(out, own, value[number])
            last = number
        out.append(0)
