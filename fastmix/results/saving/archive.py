"""The container of a saved fit: an uncompressed .npz whose first array is a header in JSON."""

import io
import json
import struct
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyarrow.fs import FileType

from ...base.errors import InputError
from ...io import atomic_output
from ...io.inputs import is_piped
from ...io.paths.storage import Location, PathLike, failing_as

Arrays = Mapping[str, NDArray[Any]]

FORMAT = 1
HEADER = "fastmix_fit"
FIRST_NAME_AT = 30  # In any zip file.


class Damage(Exception):
    """A file's content breaks the format. The message says how."""


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise Damage(fault)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report whatever is wrong with a file's content in one line."""
    try:
        yield
    except Damage as fault:
        raise InputError(f"{name} is damaged: {fault}") from None
    except InputError as error:
        raise InputError(f"cannot load {name}: {error}") from None
    except (zipfile.BadZipFile, EOFError, struct.error, NotImplementedError) as error:
        raise InputError(f"{name} is damaged or cut short") from error
    except MemoryError:
        raise
    except Exception as error:  # JSON may hold anything, and each parser has errors of its own.
        raise InputError(f"{name} is damaged: a part of it is missing or malformed") from error


def _location(path: PathLike) -> Location:
    if is_piped(path):
        raise InputError("a saved fit must be a file, not a pipe or standard input or output")
    return Location.of(path)


def _starts_as_fit(stream: Any) -> bool:
    """True of a file that was cut short too, and so of an empty one."""
    first = f"{HEADER}.npy".encode()
    start = stream.read(FIRST_NAME_AT + len(first))
    return b"PK\x03\x04".startswith(start[:4]) and first.startswith(start[FIRST_NAME_AT:])


def check_replaceable(path: PathLike) -> None:
    """A fit replaces only another. It cannot know all its inputs: an array came from any file."""
    location = _location(path)
    with failing_as("write", location.name):
        if location.kind() == FileType.Directory or location.name.endswith("/"):
            raise InputError(f"a fit is saved in one file, but {location.name} is a folder")
        if location.kind() == FileType.File:
            with location.open() as stream:
                if not _starts_as_fit(stream):
                    raise InputError(f"{location.name} is not a saved fit, so it is not replaced")


def write_archive(path: PathLike, header: Mapping[str, Any], arrays: Arrays) -> None:
    text = json.dumps({"format": FORMAT, **header}, allow_nan=False, separators=(",", ":"))
    members: dict[str, Any] = {HEADER: np.frombuffer(text.encode(), np.uint8), **arrays}
    check_replaceable(path)
    with atomic_output(path) as stream:
        np.savez(stream, **members)


def read_archive(path: PathLike) -> tuple[str, dict[str, Any], Arrays]:
    """The file's name for messages, its header and its arrays."""
    location = _location(path)
    with failing_as("read", location.name), location.open() as stream:
        if not _starts_as_fit(stream):
            raise InputError(f"{location.name} is not a fit that fastmix saved")
        stream.seek(0)
        content = stream.read()
    with reading(location.name), zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        # So the arrays are never larger than the file.
        is_plain = all(member.compress_type == zipfile.ZIP_STORED for member in members)
        require(is_plain, "it is compressed, which a saved fit never is")
        sizes = (max(member.file_size, member.compress_size) for member in members)
        require(sum(sizes) <= len(content), "its arrays claim to be larger than the file")
        header = json.loads(_array(archive.read(f"{HEADER}.npy")).tobytes())
        version = header["format"]
        require(type(version) is int and version >= 1, "it has no format number")
        if version > FORMAT:
            raise InputError(
                f"it has format {version}, but this fastmix reads up to {FORMAT}; upgrade fastmix"
            )
        arrays = {m.filename.removesuffix(".npy"): _array(archive.read(m)) for m in members}
    return location.name, header, arrays


def _array(content: bytes) -> NDArray[Any]:
    """Not `numpy.load`, which allocates whatever size a file claims."""
    stream = io.BytesIO(content)
    require(np.lib.format.read_magic(stream) == (1, 0), "an array is not in NumPy's format 1.0")
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    require(dtype.kind in "fiub", "an array holds something other than numbers")
    array = np.frombuffer(content, dtype, offset=stream.tell())
    require(shape == array.shape, "an array has the wrong shape")
    return array
