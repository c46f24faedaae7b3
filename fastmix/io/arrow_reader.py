"""Stream Arrow IPC, as a file (Feather) or in its streaming format."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from ..base.errors import InputError
from ..base.workers import report
from .batch import Part, batch_rows
from .columns import growing_bytes
from .paths.storage import InputFile

_FILE, _MESSAGE = b"ARROW1\0\0", b"\xff\xff\xff\xff"
_END_OF_STREAM = _MESSAGE + bytes(4)
_BLOCK = struct.Struct("<qi4xq")  # A message's offset, and the sizes of its header and its body.
_PADDING = 128  # More than markers and alignment take, and less than any message with its schema.


def is_arrow(head: bytes) -> bool:
    return head.startswith((_FILE, _MESSAGE))


def _open(
    stream: pa.NativeFile, fields: list[int] | None = None
) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
    is_file = stream.read_at(len(_FILE), 0) == _FILE
    stream.seek(0)
    try:
        reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(stream, options=options)
    except TypeError as error:  # From the library that owns the type; pandas fails alike.
        raise pa.ArrowInvalid(
            "a column's type cannot be restored, as with the bins of pandas.cut; save it as text"
        ) from error
    if is_file:
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    return reader.schema, iter(reader)


@dataclass(frozen=True, kw_only=True)
class ArrowPart(Part):
    format = "Feather"

    file: InputFile
    names: tuple[str, ...]

    def _read(self, columns: list[str] | None, threads: int) -> Iterator[pa.RecordBatch]:
        fields = None if columns is None else sorted(map(self.names.index, columns)) or [0]
        with self.file.open() as stream:
            for stored in _open(stream, fields)[1]:
                stored.validate(full=True)  # The format has no checksums, and its offsets are used.
                rows = batch_rows(len(stored), growing_bytes(stored))
                for start in range(0, len(stored), rows):
                    report(0)  # A run that was abandoned stops here.
                    yield stored.slice(start, rows)
            if stream.tell() < self.size and stream.read_at(len(_FILE), 0) != _FILE:
                raise InputError(f"{self.path} is corrupt: more follows the end of its Arrow data")
        report(self.size)


def _has_unlisted_data(stream: pa.NativeFile, size: int) -> bool:
    """Whether a file holds more than its footer lists, as when two are joined.

    pyarrow reads what the last footer points to, and does not show those places.
    """
    [length] = struct.unpack("<i", stream.read_at(4, size - 10))
    footer = stream.read_at(length, size - 10 - length)

    def number(at: int, code: str = "<i") -> int:
        return int(struct.unpack_from(code, footer, at)[0])

    table = number(0)  # A FlatBuffer, whose structure pyarrow has checked.
    slots = table - number(table)
    ends: list[int] = []
    for slot in (8, 10):  # The lists of dictionaries and of batches.
        if slot < number(slots, "<H") and (place := number(slots + slot, "<H")):
            start = table + place + number(table + place) + 4
            blocks = footer[start : start + number(start - 4) * _BLOCK.size]
            ends += map(sum, _BLOCK.iter_unpack(blocks))
    # Without any, only the schema comes first, and the footer holds a copy of it.
    return bool(size - length - max(ends, default=length) > _PADDING)


def split_arrow(file: InputFile, stream: pa.NativeFile) -> tuple[pa.Schema, list[Part]]:
    ending = stream.read_at(8, max(file.size - 8, 0))
    if not ending.endswith((_FILE.rstrip(b"\0"), _END_OF_STREAM)):
        raise InputError(f"{file.name} is cut short: the end of its Arrow data is missing")
    schema = _open(stream)[0]
    if stream.read_at(len(_FILE), 0) == _FILE and _has_unlisted_data(stream, file.size):
        raise InputError(
            f"{file.name} is corrupt: it holds more than its footer lists; if files were joined, "
            "give each on its own"
        )
    part = ArrowPart(path=file.name, size=file.size, file=file, names=tuple(schema.names))
    has_rows = schema.names and any(map(len, _open(stream, [0])[1]))
    return schema, [part] if has_rows else []
