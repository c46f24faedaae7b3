"""Open a compressed file by its first bytes, or say what it is if it cannot hold a table."""

import lzma
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from isal import igzip, isal_zlib

from ...base.errors import InputError

_BGZIP = re.compile(rb"\x1f\x8b\x08\x04.{8}BC", re.S)
_BGZIP_END = b"BC\x02\x00\x1b\x00\x03"  # An empty block, without the zeros that it ends in.
_CODECS = {
    rb"\x1f\x8b": "gzip",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",  # pzstd starts with a frame to skip.
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": "bz2",
    rb"\xfd7zXZ\0": "xz",
}
_CORRUPT: tuple[Any, ...] = (EOFError, igzip.BadGzipFile, isal_zlib.error, lzma.LZMAError)
_NOT_TEXT = {
    rb"\xd0\xcf\x11\xe0": "an old (.xls) or encrypted Excel workbook; save it as plain .xlsx",
    rb"\x89HDF": "an HDF5 file; save the table as Parquet or text",
    rb"FEA1": "in Feather's first version; save it again with a current Arrow",
    rb"RD[XAB][23]\n|X\n\0\0\0": "R's own data (.rds, .RData); save the table as Parquet or text",
    rb"\x93NUMPY": "a NumPy array; load it in Python, or save it as text",
    rb"%PDF-": "a PDF document; save the table as Parquet or text",
    rb".{257}ustar": "a tar archive; unpack it first",
    rb"PAR1|PK\x03\x04|ARROW1|\x1f\x8b": "a compressed file that holds no text; unpack it first",
}


@contextmanager
def decompressed(raw: pa.NativeFile, name: str) -> Iterator[Any]:
    """A stream of the file's content. Closing `raw` is left to the caller."""
    head = raw.read_at(16, 0)
    codec = next((codec for magic, codec in _CODECS.items() if re.match(magic, head)), None)
    if _BGZIP.match(head):
        tail = raw.read_at(1 << 16, max(raw.size() - (1 << 16), 0))
        if not tail.rstrip(b"\0").endswith(_BGZIP_END):
            raise InputError(f"{name} is cut short: bgzip's end-of-file block is missing")
    raw.seek(0)
    try:
        if codec in ("gzip", "xz"):
            with (igzip if codec == "gzip" else lzma).open(raw) as stream:
                yield stream
        else:
            yield pa.CompressedInputStream(raw, codec) if codec else raw
    except _CORRUPT as error:
        raise InputError(f"cannot read {name}: it is cut short or corrupt ({error})") from None
    # lzma stops in silence at a later stream that it cannot start.
    if codec == "xz" and raw.read().strip(b"\0"):
        raise InputError(f"cannot read {name}: it is corrupt (more follows the end of its data)")


def not_text(start: bytes, name: str, encoding: str, reason: str) -> InputError:
    """Why content that starts so cannot be decoded."""
    for magic, kind in _NOT_TEXT.items():
        if re.match(magic, start, re.S):
            return InputError(f"{name} is {kind}")
    likely = "utf-16" if start.startswith((b"\xff\xfe", b"\xfe\xff")) else "cp1252 or utf-16"
    return InputError(
        f"{name} is neither Parquet nor {encoding} text ({reason}); "
        f"if it is text, give its `encoding`, such as {likely}"
    )
