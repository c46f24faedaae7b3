"""Local paths and URIs behind one type, and what goes wrong with them in one line."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote

import pyarrow as pa
from pyarrow import fs

from ...base.errors import InputError

PathLike = str | os.PathLike[str]

# `pathlib` turns "://" into ":/".
_URI = re.compile(r"(?P<scheme>\w[\w+]+(?=://)|(?i:s3|gs|gcs)):/+(?P<rest>.*)", re.S)
# No bucket's name has a colon, so one before the first slash starts a secret of any signs.
_PARTS = re.compile(
    r"(?P<keys>[^/:]*:.*@|[^/]*@)?(?P<bucket>[^/?]*)(?P<path>[^?]*)(?P<options>.*)", re.S
)


@contextmanager
def failing_as(action: str, name: str) -> Iterator[None]:
    """Report a fault of the disk, the network or a file's bytes as "cannot <action> <name>"."""
    try:
        yield
    except (OSError, UnicodeError, pa.ArrowException) as error:
        code = getattr(error, "errno", None)
        cause = os.strerror(code) if code else " ".join(str(error).split())[:300]
        if "NO_SUCH_BUCKET" in cause:
            cause = f"the bucket {name.partition('://')[2].partition('/')[0]} does not exist"
        raise InputError(f"cannot {action} {name}: {cause}") from error


@cache
def _filesystem(store: str) -> fs.FileSystem:
    if not store:
        return fs.LocalFileSystem()
    try:
        return fs.FileSystem.from_uri(store)[0]
    except (OSError, ValueError, pa.ArrowException) as error:
        cause = str(error)
    # Raised out here, so that no traceback shows pyarrow's error, which may quote the whole URI.
    raise OSError("its bucket or options are not a valid URI" if "://" in cause else cause)


def _in_store(scheme: str, rest: str) -> "Location":
    parts = _PARTS.fullmatch(rest)
    assert parts is not None
    keys, bucket, path, options = parts.groups("")
    if scheme not in ("s3", "gs", "gcs"):
        raise InputError(f"cannot open {scheme}://...: only s3:// and gs:// URIs are supported")
    if ":" in bucket or re.search(r"@.*[/?].*@", keys, re.S):
        raise InputError(
            f"cannot tell the keys from the bucket in an {scheme}:// URI; "
            "give the keys in the environment instead"
        )
    if keys:
        keys = ":".join(quote(unquote(key), safe="") for key in keys[:-1].split(":", 1)) + "@"
    store = f"{scheme}://{keys}{bucket}{options}"
    return Location(store, (bucket + path).rstrip("/"), f"{scheme}://{bucket}{path}")


@dataclass(frozen=True)
class Location:
    """A file or a folder. It is plain text, so a worker reaches it by the same endpoint."""

    store: str  # The URI of the bucket, with its options; empty for the local disk.
    path: str  # Absolute, since a worker has its own working folder.
    name: str  # For messages: as the user wrote it, without keys or options.

    @classmethod
    def of(cls, path: PathLike) -> "Location":
        text = os.fspath(path).removeprefix("file://")
        if not text:  # Usually an unset variable, which must not stand for the working folder.
            raise InputError("a path is empty")
        if not (uri := _URI.fullmatch(text)):
            # After a link, ".." leads to the parent of its target.
            above, up, below = os.path.expanduser(text).rpartition("/../")
            absolute = os.path.abspath(f"{os.path.realpath(above + up)}/{below}" if up else below)
            return cls("", absolute.replace(os.sep, "/"), text.replace(os.sep, "/"))
        return _in_store(uri["scheme"].lower(), uri["rest"])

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
        try:
            return self.filesystem.get_file_info(self.path).type
        except OSError:
            # Keys that are limited to "team/" may list that, but not ask about "team".
            if self.store and self.listing():
                return fs.FileType.Directory
            if self.store and self.name.endswith("/"):
                return fs.FileType.NotFound
            raise

    def modified(self) -> float | None:
        """When a file was written, in seconds by the storage's clock; None if it is absent."""
        nanoseconds = self.filesystem.get_file_info(self.path).mtime_ns
        return None if nanoseconds is None else nanoseconds / 1e9

    def lies_in(self, other: "Location") -> bool:
        return any(other.holding([self]))

    def holding(self, places: Iterable["Location"]) -> Iterator["Location"]:
        """The places that are this one or inside it, by any link or mount, existing or not."""
        anchors, real = cache(_anchors), cache(os.path.realpath)  # Many files share a folder.
        start, steps = (None, ()) if self.store else anchors(real(self.path))[0]
        for place in places:
            if self.store or place.store:
                if self.store and place.store and f"{place.path}/".startswith(f"{self.path}/"):
                    yield place
                continue
            folder, name = os.path.split(place.path)
            last = os.path.normcase(name)
            found = [(anchor, (*below, last)) for anchor, below in anchors(real(folder))]
            found += [(anchor, ()) for anchor in _identity(place.path)]
            if os.path.islink(place.path):  # It lies both where it is and where it leads.
                found += anchors(real(place.path))
            if any(anchor == start and below[: len(steps)] == steps for anchor, below in found):
                yield place

    def names(self) -> list[str]:
        """What this folder holds, without the cost of asking what each thing is."""
        return list(self.listing()) if self.store else os.listdir(self.path)

    def listing(self, recursive: bool = False) -> dict[str, fs.FileType]:
        """What this folder holds, by relative path; nothing if it is absent."""
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        start = len(self.path.rstrip("/")) + 1
        return {info.path[start:]: info.type for info in self.filesystem.get_file_info(selector)}

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    @property
    def local_folder(self) -> str | None:
        """Where temporary files may lie beside this one. None stands for TMPDIR."""
        return None if self.store else self.parent.path

    def create(self) -> pa.NativeFile:
        return self.filesystem.open_output_stream(self.path, compression=None)

    def touch(self) -> None:
        """Write an empty file."""
        self.create().close()

    def remove_file(self) -> None:
        self.filesystem.delete_file(self.path)

    def make_folder(self) -> None:
        if not self.store:  # In object storage, a folder is only a prefix of its files' names.
            self.filesystem.create_dir(self.path)

    def remove_folder(self) -> None:
        if self.kind() == fs.FileType.Directory:
            self.filesystem.delete_dir(self.path)

    def move_to(self, target: "Location") -> None:
        """Replace the target in one step: a rename, or in object storage a copy and a delete."""
        self.filesystem.move(self.path, target.path)


def _identity(path: str) -> list[tuple[int, int]]:
    """What tells a file from every other, if it exists."""
    try:
        status = os.stat(path)
    except OSError:
        return []
    # Some network drives give every file the number 0.
    return [(status.st_dev, status.st_ino or hash(os.path.normcase(os.path.realpath(path))))]


def _anchors(path: str) -> list[tuple[tuple[int, int], tuple[str, ...]]]:
    """The places on a path that exist, deepest first: each one's id, and the steps below it."""
    anchors = []
    steps: tuple[str, ...] = ()
    for place in (Path(path), *Path(path).parents):
        anchors += [(anchor, steps) for anchor in _identity(str(place))]
        steps = (os.path.normcase(place.name), *steps)
    return anchors or [((0, 0), steps)]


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
