"""What the ways of writing one output file share."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ...base.errors import InputError
from ..batch import Part
from ..paths.storage import Location, failing_as
from .sweeps import Sweep

MAX_S3_BYTES = 5 << 30  # The most that S3 copies in one request, which is how a draft is moved.

Piece = tuple[int, Any]  # A number of rows, and what to write for them.


@dataclass(frozen=True)
class Writer(ABC):
    """Writes parts to a file, with columns added. A thread or a cluster's worker runs it."""

    output: str  # For messages.
    passed: pa.Schema
    sweep: Sweep

    @property
    def added(self) -> Mapping[str, pa.DataType]:
        return self.sweep.added

    @abstractmethod
    def _pieces(
        self, parts: Sequence[Part], file: Location, threads: int
    ) -> Generator[Piece, None, None]: ...

    def _store(self, stream: pa.NativeFile, pieces: Iterable[Any]) -> None:
        for piece in pieces:
            stream.write(piece)

    def write(self, parts: Sequence[Part], file: Location, threads: int = 1) -> int:
        """Return the number of rows written."""
        rows = 0

        def counted(pieces: Iterable[Piece]) -> Generator[Any, None, None]:
            nonlocal rows
            for count, piece in pieces:
                rows += count
                if file.store.startswith("s3") and stream.tell() > MAX_S3_BYTES:
                    raise InputError(
                        f"{self.output} would pass the limit of {MAX_S3_BYTES >> 30} GiB for one "
                        "file in S3; end it with / to write a folder of parts"
                    )
                yield piece

        with (
            failing_as("write", self.output),
            file.create() as stream,
            closing(self._pieces(parts, file, threads)) as pieces,
        ):
            self._store(stream, counted(pieces))
        return rows
