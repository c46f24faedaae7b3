"""Arrays that are kept in memory while they are few, and then in temporary files."""

import os
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

IN_MEMORY = 48 << 20  # Bytes.


@contextmanager
def _temporary_files(doing: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot {doing} temporary files in {os.path.dirname(path)}: "
            f"{error.strerror}. Set TMPDIR to a folder with room, which all workers share"
        ) from None


@dataclass(frozen=True)
class Spilled:
    """A vector in a file. It is read in slices, since mapped pages would count as memory."""

    path: str
    dtype: np.dtype[Any]
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, part: slice) -> NDArray[Any]:
        start, stop, _ = part.indices(self.length)
        out = np.empty(stop - start, self.dtype)
        with _temporary_files("read", self.path), open(self.path, "rb") as file:
            file.seek(start * self.dtype.itemsize)
            if file.readinto(out.view(np.uint8).data) != out.nbytes:
                raise OSError(0, "one was cut short")
        return out


Kept = NDArray[Any] | Spilled


class Scratch:
    """A private folder, which is removed with the object that made it. Workers get copies."""

    def __init__(self, room: float | None = None) -> None:
        self._room = IN_MEMORY if room is None else room
        self._folder = os.path.join(tempfile.gettempdir(), f"fastmix-{uuid.uuid4().hex}")
        weakref.finalize(self, _remove, self._folder, os.getpid())

    @classmethod
    def shared_with(cls, client: Any) -> "Scratch":
        """For a cluster, whose workers can spill only if they all see the folder."""
        scratch = cls(0)
        scratch._make_folder()
        seen = client.run(os.path.isdir, scratch._folder)
        return scratch if seen and all(seen.values()) else cls(np.inf)

    def _make_folder(self) -> None:
        with _temporary_files("write", self._folder):
            os.makedirs(self._folder, 0o700, exist_ok=True)

    def claim(self, size: int) -> bool:
        """Take so many bytes of the room in memory, if they are left."""
        has_room = size <= self._room
        self._room -= size * has_room
        return has_room

    def keep(self, vector: NDArray[Any]) -> Kept:
        if self.claim(vector.nbytes):
            return vector
        self._make_folder()
        path = os.path.join(self._folder, uuid.uuid4().hex)
        with _temporary_files("write", path), open(path, "xb") as file:
            file.write(np.ascontiguousarray(vector).view(np.uint8).data)
        return Spilled(path, vector.dtype, len(vector))


def discard(*vectors: Kept | None) -> None:
    for vector in vectors:
        if isinstance(vector, Spilled):
            Path(vector.path).unlink(missing_ok=True)


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked process must leave it to its parent.
        shutil.rmtree(folder, ignore_errors=True)
