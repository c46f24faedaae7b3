"""How a folder of parts shows that it is whole, and which of its files fastmix wrote.

Every marker is an empty file, because polars refuses a folder that has any other beside the parts.
So each part is recorded by a marker's name.
"""

import hashlib
import json
import os
import re
from collections.abc import Collection
from contextlib import suppress

from .storage import Location

COMPLETE = "_SUCCESS"
RECORDS = "_fastmix"  # A folder, with a marker for each part.
MANIFEST = "_fastmix.json"  # In its place, version 0.1.0 listed the parts here.


def record_of(part: str) -> str:
    return f"{RECORDS}/_{hashlib.sha256(os.fsencode(part)).hexdigest()[:16]}"


def foreign_files(folder: Location, files: Collection[str]) -> set[str]:
    """Those of a folder's files that fastmix did not write."""
    ours = {file for file in files if record_of(file) in files}
    records = {file for file in files if re.fullmatch(rf"{RECORDS}/_[0-9a-f]{{16}}", file)}
    if records:
        ours |= {*records, COMPLETE}
    if MANIFEST in files:
        with (folder / MANIFEST).open() as stream, suppress(ValueError, KeyError, TypeError):
            ours |= {MANIFEST, COMPLETE, *json.loads(stream.read())["parts"]}
    return set(files) - ours


def unfinished(entries: Collection[str]) -> list[str]:
    """Among the paths below a folder, the outputs that are not whole, as prefixes of the paths."""
    marked = (path for path in entries if path.rpartition("/")[2] in (RECORDS, MANIFEST))
    prefixes = (path[: path.rfind("/") + 1] for path in marked)
    return [prefix for prefix in prefixes if prefix + COMPLETE not in entries]
