"""Let one run at a time write a folder.

File locks fail on object storage and on some cluster file systems. So a run leaves an empty file,
and then looks for others: of two that do so at once, at least one sees the other. A run renews its
claim while it lives, so the claim of one that was killed lapses.
"""

import hashlib
import os
import random
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ...base.errors import InputError
from .atomic import unique_name
from .storage import Location

LAPSE_SECONDS = 60
RENEW_SECONDS = 10
TRIES = 5  # Two runs that see each other both step back, for a random moment.


def claim_prefix(output: Location) -> str:
    return f".{output.basename}.fastmix-claim-"


@contextmanager
def claimed(output: Location) -> Iterator[Callable[[], None]]:
    """Hold the output, and give a function that raises if it has been lost since."""
    # Keys for object storage may reach no further than the output.
    folder, prefix = output if output.store else output.parent, claim_prefix(output)
    ours = folder / f"{prefix}{_machine()}-{os.getpid()}-{unique_name()}"
    done = threading.Event()

    def check() -> None:
        if ours.modified() is None:
            raise InputError(f"another run took over {output.name} while this one stood still")

    def renew() -> None:
        while not done.wait(RENEW_SECONDS):
            with suppress(OSError, InputError):
                check()
                ours.touch()

    renewer = threading.Thread(target=renew, daemon=True)
    try:
        _take(ours, prefix, output)
        renewer.start()
        yield check
    finally:
        done.set()
        if renewer.is_alive():
            renewer.join()
        with suppress(OSError):
            ours.remove_file()


def _take(ours: Location, prefix: str, output: Location) -> None:
    for _ in range(TRIES):
        ours.touch()
        names = [name for name in ours.parent.names() if name.startswith(prefix)]
        rivals = [ours.parent / name for name in names if name != ours.basename]
        if all(_lapsed(rival, ours) for rival in rivals):
            for rival in rivals:
                with suppress(FileNotFoundError):
                    rival.remove_file()
            return
        ours.remove_file()
        time.sleep(random.SystemRandom().uniform(0, 1 if ours.store else 0.1))
    raise InputError(
        f"another run is writing {output.name}; if it was killed, try again in a minute"
    )


def _lapsed(rival: Location, ours: Location) -> bool:
    then, now = rival.modified(), ours.modified()  # Both by the storage's clock.
    if then is None or (now or 0) - then > LAPSE_SECONDS:
        return True
    machine, process, _ = ["", "", *rival.basename.split("-")][-3:]
    if os.name == "posix" and machine == _machine() and process.isdecimal():
        try:
            os.kill(int(process), 0)  # Signal 0 only asks whether the process exists.
        except OSError as error:
            return isinstance(error, ProcessLookupError)
    return False


def _machine() -> str:
    """Where a process's number means what it does here. Containers may share a host's name."""
    space = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]
    return hashlib.sha256(ascii((socket.gethostname(), space)).encode()).hexdigest()[:12]
