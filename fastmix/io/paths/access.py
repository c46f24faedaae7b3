"""A file or folder that replaces another is open to the same people."""

import os
import stat
import tempfile
from contextlib import suppress

from ...base.errors import InputError
from .storage import Location

_ACLS = ("system.posix_acl_access", "system.posix_acl_default")


def _status(location: Location) -> os.stat_result | None:
    return None if location.store or not os.path.exists(location.path) else os.stat(location.path)


def check_access(old: Location) -> None:
    """Under another group, the same mode would let in other people."""
    if (status := _status(old)) is None or not hasattr(os, "chown"):
        return
    if status.st_gid not in (os.getegid(), *os.getgroups()):
        with tempfile.NamedTemporaryFile(prefix=".", dir=old.resolved().parent.path) as trial:
            try:
                _give_group(trial.name, status)
            except OSError:
                raise InputError(
                    f"cannot replace {old.name} and keep its group ({status.st_gid}), which you "
                    "are not in; delete it first, or write elsewhere"
                ) from None


def inherit_access(new: Location, old: Location, also: int = 0) -> None:
    """Give `new` the group, mode and access lists of `old`, if that exists, and the bits `also`."""
    if (status := _status(old)) is None:
        return
    if hasattr(os, "chown"):
        _give_group(new.path, status)
        if os.geteuid() == 0:  # Or the owner of a private file would be shut out.
            with suppress(OSError):
                os.chown(new.path, status.st_uid, -1)
    if hasattr(os, "getxattr"):
        for name in _ACLS:
            with suppress(OSError):  # There is none, or the file system has no such lists.
                os.removexattr(new.path, name)
            with suppress(OSError):
                os.setxattr(new.path, name, os.getxattr(old.path, name))
    mode = stat.S_IMODE(status.st_mode) | also
    if stat.S_IMODE(os.stat(new.path).st_mode) != mode:
        os.chmod(new.path, mode)


def _give_group(path: str, status: os.stat_result) -> None:
    if os.stat(path).st_gid != status.st_gid:
        os.chown(path, -1, status.st_gid)
