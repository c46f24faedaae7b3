"""Stream Arrow IPC, as a file (Feather) or in its streaming format."""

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


def is_arrow(head: bytes) -> bool:
    return head.startswith((_FILE, _MESSAGE))


def _open(
    stream: pa.NativeFile, fields: list[int] | None = None
) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
    is_file = stream.read_at(len(_FILE), 0) == _FILE
    stream.seek(0)
    if is_file:
        file = pa.ipc.open_file(stream, options=options)
        return file.schema, map(file.get_batch, range(file.num_record_batches))
    reader = pa.ipc.open_stream(stream, options=options)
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


def split_arrow(file: InputFile, stream: pa.NativeFile) -> tuple[pa.Schema, list[Part]]:
    ending = stream.read_at(8, max(file.size - 8, 0))
    if not ending.endswith((_FILE.rstrip(b"\0"), _END_OF_STREAM)):
        raise InputError(f"{file.name} is cut short: the end of its Arrow data is missing")
    schema = _open(stream)[0]
    part = ArrowPart(path=file.name, size=file.size, file=file, names=tuple(schema.names))
    has_rows = schema.names and any(map(len, _open(stream, [0])[1]))
    return schema, [part] if has_rows else []
