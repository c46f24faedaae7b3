"""Which files a path, a folder or a glob stands for, and what their folders say of them."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from urllib.parse import unquote

from pyarrow.fs import FileType

from ...base.errors import InputError
from .markers import unfinished
from .storage import Location, failing_as

MAX_FILES = 1_000_000

_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class Listing:
    """The input files in row order, and the patterns that found them."""

    files: list[Location]
    patterns: list[tuple[Location, list[str]]]  # A start, and the glob's steps below it.

    @classmethod
    def of(cls, inputs: Sequence[Location]) -> "Listing":
        files: list[Location] = []
        patterns = []
        for location in inputs:
            with failing_as("read", location.name):
                start, steps = _split_glob(location)
                found = sorted(_expand(start, steps), key=lambda file: natural_key(file.path))
            if not found:
                cause = "no files match" if steps else "there are no files in"
                raise InputError(f"{cause} {location.name}")
            files += found
            patterns.append((start, steps))
        if len(files) > MAX_FILES:
            raise InputError(f"{len(files):,} input files are more than the limit of {MAX_FILES:,}")
        return cls(files, patterns)

    @cached_property
    def _targets(self) -> list[Location]:
        return [file.resolved() for file in self.files]

    def check_distinct(self) -> None:
        seen = set()
        for file in self._targets:
            if file.path in seen:
                raise InputError(f"{file.name} is given twice, so its rows would count double")
            seen.add(file.path)

    def relative_paths(self) -> list[str]:
        """Each file's path below the deepest folder that holds all that the user named."""
        named = {file.path for file in self.files}
        starts = [start.parent if start.path in named else start for start, _ in self.patterns]
        depth = len(posixpath.commonprefix([start.path.rstrip("/").split("/") for start in starts]))
        return ["/".join(file.path.split("/")[depth:]) for file in self.files]

    def check_apart_from(self, output: Location) -> None:
        """Refuse an output that is an input, holds one, or would be read as one by a rerun."""
        target = output.resolved()
        if output.store or os.path.exists(output.path):
            for file in output.holding(self.files):
                raise InputError(f"the output {output.name} would overwrite the input {file.name}")
        for start, steps in self.patterns:
            below = _steps_below(start.resolved(), target)
            if below and _matches(below, steps):
                raise InputError(
                    f"the output {output.name} lies among the inputs "
                    f"({posixpath.join(start.name, *steps)}), where a rerun would read it; "
                    "write it elsewhere"
                )


def partition_values(path: str) -> dict[str, str | None]:
    """Read the `key=value` folders of a file's path."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def _kind(location: Location) -> FileType:
    try:
        return location.kind()
    except OSError:  # Windows refuses to look for a name with a wildcard.
        if location.store or not _WILDCARD.search(location.name):
            raise
        return FileType.NotFound


def _split_glob(location: Location) -> tuple[Location, list[str]]:
    steps: list[str] = []
    while (kind := _kind(location)) == FileType.NotFound and _WILDCARD.search(location.name):
        steps.insert(0, location.basename)
        location = location.parent
    if kind == FileType.NotFound and not steps:
        raise InputError(f"{location.name} does not exist")
    if kind == FileType.Unknown:
        raise InputError(f"{location.name} is a pipe or a device; save it to a file first")
    return location, steps


def _expand(start: Location, steps: list[str], kind: FileType | None = None) -> Iterator[Location]:
    if (kind or start.kind()) != FileType.Directory:
        if not steps:
            yield start
    elif steps and steps[0] != "**":
        entries = start.listing()
        taken = [name for name in entries if _step_matches(name, steps[0])]
        _check_finished(start, entries, taken)
        for name in taken:
            yield from _expand(start / name, steps[1:], entries[name])
    else:
        entries = start.listing(recursive=True)
        files = (path for path, inner in entries.items() if inner != FileType.Directory)
        taken = [path for path in files if _matches(path.split("/"), steps)]
        _check_finished(start, entries, taken)
        yield from (start / path for path in taken)


def _check_finished(start: Location, entries: Collection[str], taken: list[str]) -> None:
    for prefix in unfinished(entries):
        if not prefix or any(path.startswith(prefix) for path in taken):
            name = (start / prefix).name if prefix else start.name
            raise InputError(f"{name} is incomplete: the run that wrote it did not finish")


def is_hidden(name: str) -> bool:
    """Excel keeps a ~$ file beside each workbook that it has open."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _step_matches(name: str, step: str) -> bool:
    return name == step or (fnmatchcase(name, step) and (name[0] == step[0] or not is_hidden(name)))


def _matches(names: list[str], steps: list[str]) -> bool:
    """Whether a glob takes a path. One that ends at a folder takes all that is visible in it."""
    if not steps:
        return not any(map(is_hidden, names))
    if not names:
        return False
    if steps[0] == "**":
        deeper = not is_hidden(names[0]) and _matches(names[1:], steps)
        return deeper or _matches(names, steps[1:])
    return _step_matches(names[0], steps[0]) and _matches(names[1:], steps[1:])


def _steps_below(folder: Location, inner: Location) -> list[str] | None:
    outer, steps = folder.path.rstrip("/").split("/"), inner.path.split("/")
    return steps[len(outer) :] if steps[: len(outer)] == outer else None


def natural_key(text: str) -> tuple[list[str | int], str]:
    """A sort key that puts chr2 before chr10."""
    pieces = re.split(r"([0-9]+)", text)
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], text
