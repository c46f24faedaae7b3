"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyarrow as pa
from pyarrow.fs import FileType

from ...base.errors import InputError
from .access import check_access, inherit_access
from .storage import Location, PathLike, failing_as


def unique_name() -> str:
    return secrets.token_hex(6)


def check_parent(output: Location) -> None:
    """Refuse a local output whose folder is absent or closed to us."""
    if output.store:
        return
    folder = output.resolved().parent
    if folder.kind() != FileType.Directory:
        raise InputError(f"cannot write {output.name}: the folder {folder.name} does not exist")
    if not os.access(folder.path, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {output.name}: its folder is not writable")


def check_file(output: Location) -> None:
    check_parent(output)
    kind = output.kind()
    if kind == FileType.Directory:
        raise InputError(f"{output.name} is a folder; end it with / to write a folder of parts")
    if kind == FileType.Unknown:
        raise InputError(f"cannot write {output.name}: it is a pipe or a device")
    check_access(output)


def check_writable(output: Location) -> None:
    """Only writing shows what keys allow; some may not even ask whether the bucket exists."""
    with failing_as("write", output.name):
        check_file(output)
    if output.store:
        with drafts_for(output) as drafts:
            (drafts / "trial").touch()


@contextmanager
def drafts_for(output: Location) -> Iterator[Location]:
    """A hidden folder beside the output, removed with all that failed attempts left in it.

    Object storage needs it too: pyarrow cannot abort an upload, only finish it.
    """
    folder = output.resolved().parent / f".fastmix-{unique_name()}.tmp"
    with failing_as("write", output.name):
        check_file(output)
        try:
            folder.make_folder()
            if not output.store and os.path.exists(output.path):
                with suppress(OSError):  # Some file systems have no modes.
                    os.chmod(folder.path, 0o700)  # The file that it replaces may be private.
            yield folder
        finally:
            with suppress(OSError):  # It must not hide why the work failed.
                folder.remove_folder()


def publish(draft: Location, output: Location) -> None:
    """Put a finished file in place, as private as the one that it replaces."""
    inherit_access(draft, output)
    draft.move_to(output.resolved())


@contextmanager
def atomic_output(path: PathLike) -> Iterator[pa.NativeFile]:
    """Open a binary stream whose content replaces `path` only if the block ends normally."""
    output = Location.of(path)
    with drafts_for(output) as drafts:
        draft = drafts / "draft"
        with draft.create() as stream:
            yield stream
        publish(draft, output)
