"""Send an output to standard output, whole or not at all."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from ..inputs import STANDARD
from ..paths.storage import PathLike
from ..source import Source


@contextmanager
def destination(output: PathLike, source: Source) -> Iterator[PathLike]:
    """The path to write: the output's own, or for "-" one that is sent on when the block ends.

    That text has commas if the input has, and otherwise tabs.
    """
    if output != STANDARD:
        yield output
        return
    layout = getattr(source.parts[0], "layout", None)
    extension = ".csv" if layout and layout.separator == "," else ".tsv"
    with tempfile.TemporaryDirectory(prefix="fastmix-") as folder:
        yield (path := os.path.join(folder, "output" + extension))
        if os.path.exists(path):
            sys.stdout.flush()
            if not hasattr(sys.stdout, "buffer"):  # A notebook takes only text.
                with open(path, encoding="utf-8", newline="") as text:
                    shutil.copyfileobj(text, sys.stdout)
                return
            with open(path, "rb") as written:
                shutil.copyfileobj(written, sys.stdout.buffer, 1 << 20)
            sys.stdout.buffer.flush()
