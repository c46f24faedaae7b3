"""An output that is a folder of parts: written in parallel, resumable, and complete or absent.

Tasks write to a hidden folder beside the output. Each attempt has a file of its own, and then
leaves a receipt, so a task that is killed or run twice does no harm. Only the caller publishes.
"""

import hashlib
import os
import re
from contextlib import suppress
from functools import partial

from pyarrow.fs import FileType

from ...base.errors import InputError
from ...base.workers import Workers
from ..batch import Part
from ..paths.access import check_access, inherit_access
from ..paths.atomic import check_parent, unique_name
from ..paths.claims import claim_prefix, claimed
from ..paths.listing import is_hidden, partition_values
from ..paths.markers import COMPLETE, MANIFEST, RECORDS, foreign_files, record_of
from ..paths.storage import Location, failing_as
from ..source import REMOTE_REQUESTS, Source
from .writer import Writer

_STAGING = ".fastmix-partial"
_RECEIPT = re.compile(r"(?P<draft>(?P<run>\w+)-(?P<index>\d+)-\w+)\.(?P<rows>\d+)\.done")

Draft = tuple[str, int]  # Its name in the hidden folder, and its number of rows.


def folder_columns(source: Source) -> set[str]:
    """The columns that the output's own `key=value` folders will hold."""
    part = source.parts[0]
    return set(partition_values(part.stem)) & set(part.folders)


def check_folder(output: Location) -> None:
    """Refuse a folder that is not ours to write, or that another run is writing."""
    check_parent(output)
    if "/" not in output.path if output.store else os.path.ismount(output.resolved().path):
        raise InputError(
            f"cannot replace {output.name}, a whole disk or bucket; name a folder in it"
        )
    with claimed(output.resolved()):
        _check_replaceable(output)


def _check_replaceable(output: Location) -> None:
    """Refuse to replace anything but an empty folder, or one with only our own files in it."""
    kind = output.kind()
    if kind not in (FileType.Directory, FileType.NotFound):
        raise InputError(f"cannot write the folder {output.name}: a file has that name")
    closed = not output.store and not os.access(output.path, os.R_OK | os.W_OK | os.X_OK)
    if kind == FileType.Directory and closed:
        raise InputError(f"cannot replace the folder {output.name}: it is not writable")
    check_access(output)
    entries = output.listing(recursive=True)
    files = {p for p, kind in entries.items() if kind != FileType.Directory}
    if foreign := foreign_files(output, {p for p in files if not _is_scratch(output, p)}):
        raise InputError(
            f"will not replace the folder {output.name}: fastmix did not write {min(foreign)} in it"
        )


def _is_scratch(output: Location, path: str) -> bool:
    """Whether a path inside an output is a run's working space, as it may be in object storage."""
    return bool(output.store) and path.startswith((claim_prefix(output), _STAGING))


def _staging(output: Location) -> Location:
    beside = output.parent / f".{output.basename}{_STAGING}"
    if output.store:
        try:
            (beside / "trial").touch()
        except OSError:  # The keys reach no further than the output.
            return output / _STAGING
    return beside


def write_folder(
    source: Source,
    output: Location,
    extension: str,
    writer: Writer,
    workers: Workers,
    identity: str,
) -> int:
    output = output.resolved()
    run = _fingerprint(source, extension, writer, identity)
    with failing_as("write", output.name), claimed(output) as check_claim:
        staging = _staging(output)
        drafts = _finished_drafts(staging, run)
        if not drafts:
            _clear(staging)
        staging.make_folder()
        inherit_access(staging, output, also=0o700)  # Parts are made as they would be in there.
        try:
            todo = [(i, part) for i, part in enumerate(source.parts) if i not in drafts]
            threads = max(workers.threads // max(len(todo), 1), 1) if workers.client is None else 1
            task = partial(_write_part, writer, staging, run, threads)
            drafts.update(workers.map(task, todo, "writing", [part.size for _, part in todo]))
            for file in source.files:  # Those whose parts were reused have not been opened.
                file.check_unchanged()
            check_claim()
            _check_replaceable(output)
        except BaseException as error:
            # Bad input and a full disk will not pass by themselves, but a network fault may.
            lasting = isinstance(error, InputError) and not output.store
            check_claim()  # Otherwise the hidden folder is another run's by now.
            with suppress(OSError):
                if lasting or not _finished_drafts(staging, run):
                    _clear(staging)
            raise
        names = [stem + extension for stem in _distinct_stems(source)]
        _publish({name: drafts[i] for i, name in enumerate(names)}, staging, output)
        _clear(staging)
    return sum(rows for _, rows in drafts.values())


def _clear(staging: Location) -> None:
    if not staging.store:  # It may hold an older output, with folders that are read-only.
        for folder, _, _ in os.walk(staging.path):
            with suppress(OSError):
                os.chmod(folder, 0o700)
    staging.remove_folder()


def _fingerprint(source: Source, extension: str, writer: Writer, identity: str) -> str:
    if not source.files:  # Nothing tells whether a data frame is the same as last time.
        return unique_name()
    paths = [file.location.path for file in source.files]
    columns = [(field.name, field.type) for field in writer.passed], writer.added
    run = repr((paths, source.parts, columns, extension, identity))
    return hashlib.sha256(run.encode()).hexdigest()[:24]


def _finished_drafts(staging: Location, run: str) -> dict[int, Draft]:
    names = staging.listing()
    return {
        int(receipt["index"]): (receipt["draft"], int(receipt["rows"]))
        for receipt in map(_RECEIPT.fullmatch, names)
        if receipt and receipt["run"] == run and receipt["draft"] in names
    }


def _write_part(
    writer: Writer, staging: Location, run: str, threads: int, task: tuple[int, Part]
) -> tuple[int, Draft]:
    index, part = task
    name = f"{run}-{index}-{unique_name()}"
    rows = writer.write([part], staging / name, threads)
    with failing_as("write", writer.output):
        (staging / f"{name}.{rows}.done").touch()
    return index, (name, rows)


def _distinct_stems(source: Source) -> list[str]:
    """Rename parts that readers would skip as hidden, or that would share a name (a.csv, a.tsv)."""
    stems = [
        "/".join(
            f"part{step}" if is_hidden(step) or not step else step for step in part.stem.split("/")
        )
        for part in source.parts
    ]
    if len(set(map(str.casefold, stems))) == len(stems):
        return stems
    return [f"{stem}-{index:05}" for index, stem in enumerate(stems)]


def _publish(drafts: dict[str, Draft], staging: Location, output: Location) -> None:
    if output.store:
        # Object storage cannot rename a folder, so the marker goes first and comes back last.
        entries = output.listing()
        for name in sorted(
            entries, key=lambda name: (name != COMPLETE, name in (RECORDS, MANIFEST))
        ):
            if not _is_scratch(output, name):
                is_folder = entries[name] == FileType.Directory
                (output / name).remove_folder() if is_folder else (output / name).remove_file()
        _assemble(drafts, staging, output, Workers(REMOTE_REQUESTS))
        return
    new, old = staging / unique_name(), staging / unique_name()
    _assemble(drafts, staging, new, Workers())
    paths = [path for path in new.listing(recursive=True) if not path.startswith(f"{RECORDS}/")]
    for path in [*sorted(paths, reverse=True), ""]:
        if os.path.isdir((new / path).path) == os.path.isdir((output / path).path):
            inherit_access(new / path, output / path)
    try:
        if output.kind() == FileType.Directory:
            output.move_to(old)
        new.move_to(output)
    except BaseException:
        if output.kind() == FileType.NotFound and old.kind() == FileType.Directory:
            old.move_to(output)
        raise


def _assemble(
    drafts: dict[str, Draft], staging: Location, folder: Location, workers: Workers
) -> None:
    def place(name: str) -> None:
        (folder / name).parent.make_folder()
        (staging / drafts[name][0]).move_to(folder / name)

    (folder / RECORDS).make_folder()
    list(workers.map(Location.touch, [folder / record_of(name) for name in drafts]))
    list(workers.map(place, list(drafts)))
    (folder / COMPLETE).touch()
