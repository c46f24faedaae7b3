"""Local paths and URIs behind one type, and what goes wrong with them in one line."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import pyarrow as pa
from pyarrow import fs

from ..errors import InputError

PathLike = str | os.PathLike[str]

_URI = re.compile(r"(?P<scheme>\w[\w+]+)://(?P<keys>[^/]*@)?(?P<path>[^?]*)(?P<options>\?.*)?")


@contextmanager
def failing_as(action: str, name: str) -> Iterator[None]:
    """Report a fault of the disk, the network or a file's bytes as "cannot <action> <name>"."""
    try:
        yield
    except (OSError, UnicodeError, pa.ArrowException) as error:
        code = getattr(error, "errno", None)
        cause = os.strerror(code) if code else " ".join(str(error).split())[:300]
        printable = "".join(filter(str.isprintable, cause))
        raise InputError(f"cannot {action} {name}: {printable}") from error


@cache
def _filesystem(store: str) -> fs.FileSystem:
    return fs.FileSystem.from_uri(store)[0] if store else fs.LocalFileSystem()


@dataclass(frozen=True)
class Location:
    """A file or a folder. It is plain text, so a worker reaches it by the same endpoint."""

    store: str  # The URI of the bucket, with its options; empty for the local disk.
    path: str  # Absolute, since a worker has its own working folder.
    name: str  # For messages: as the user wrote it, without keys or options.

    @classmethod
    def of(cls, path: PathLike) -> "Location":
        text = os.fspath(path).removeprefix("file://")
        if not (uri := _URI.fullmatch(text)):
            # After a link, ".." leads to the parent of its target.
            above, up, below = os.path.expanduser(text).rpartition("/../")
            absolute = os.path.abspath(f"{os.path.realpath(above + up)}/{below}" if up else below)
            return cls("", absolute.replace(os.sep, "/"), text.replace(os.sep, "/"))
        scheme, keys, inside, options = uri.groups("")
        name = f"{scheme}://{inside}"
        if scheme not in ("s3", "gs", "gcs"):
            raise InputError(f"cannot open {name}: only s3:// and gs:// URIs are supported")
        return cls(f"{scheme}://{keys}{inside.split('/')[0]}{options}", inside.rstrip("/"), name)

    @property
    def filesystem(self) -> fs.FileSystem:
        return _filesystem(self.store)

    @property
    def basename(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> "Location":
        name = posixpath.dirname(self.name.rstrip("/"))
        return Location(self.store, posixpath.dirname(self.path), name)

    def __truediv__(self, child: str) -> "Location":
        path, name = posixpath.join(self.path, child), posixpath.join(self.name, child)
        return Location(self.store, path, name)

    def __repr__(self) -> str:
        return f"Location({self.name!r})"

    def resolved(self) -> "Location":
        """Follow symbolic links."""
        if self.store:
            return self
        return Location("", os.path.realpath(self.path).replace(os.sep, "/"), self.name)

    def kind(self) -> fs.FileType:
        return self.filesystem.get_file_info(self.path).type

    def listing(self, recursive: bool = False) -> dict[str, fs.FileType]:
        """What this folder holds, by relative path; nothing if it is absent."""
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        start = len(self.path.rstrip("/")) + 1
        return {info.path[start:]: info.type for info in self.filesystem.get_file_info(selector)}

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    def create(self) -> pa.NativeFile:
        return self.filesystem.open_output_stream(self.path, compression=None)

    def make_folder(self) -> None:
        if not self.store:  # In object storage, a folder is only a prefix of its files' names.
            self.filesystem.create_dir(self.path)

    def remove_folder(self) -> None:
        if self.kind() == fs.FileType.Directory:
            self.filesystem.delete_dir(self.path)

    def move_to(self, target: "Location") -> None:
        """Replace the target in one step: a rename, or in object storage a copy and a delete."""
        self.filesystem.move(self.path, target.path)


@dataclass(frozen=True)
class InputFile:
    """A file as it was when the run began."""

    location: Location
    size: int
    version: str

    @classmethod
    def at(cls, location: Location) -> "InputFile":
        if location.store:  # Its time is in whole seconds, but its tag follows its content.
            with location.open() as stream:
                tags = stream.metadata()
                marks = [tags.get(key) for key in ("ETag", "Last-Modified", "generation")]
                return cls(location, stream.size(), repr(marks))
        status = os.stat(location.path)  # A copy can keep the first time, but not the second.
        return cls(location, status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns}")

    @property
    def name(self) -> str:
        return self.location.name

    def check_unchanged(self) -> None:
        with failing_as("read", self.name):
            if InputFile.at(self.location) != self:
                raise InputError(f"{self.name} changed while it was being read; run again")

    @contextmanager
    def open(self) -> Iterator[pa.NativeFile]:
        """Open for reading, and fail unless all that was read came from the same version."""
        self.check_unchanged()
        try:
            with failing_as("read", self.name), self.location.open() as stream:
                yield stream
        except InputError:
            self.check_unchanged()  # A file that is being rewritten looks corrupt.
            raise
        self.check_unchanged()
