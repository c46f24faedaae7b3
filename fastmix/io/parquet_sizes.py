"""How large the rows of a Parquet file can be once they are decoded.

The footer does not tell: a string that a dictionary holds once may stand in every row.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SMALL_CHUNK = 256  # Bytes. No value in it is long enough to matter.

# A dictionary page's header in Thrift's compact form: two sizes, a checksum, and its own fields.
_NUMBER = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
_HEADER = re.compile(
    rb"\x15\x04\x15(?P<size>%b)\x15(?P<stored>%b)(\x15%b\x3c|\x4c)\x15%b\x15%b[\x11\x12]?\x00\x00"
    % ((_NUMBER,) * 5)
)
_CODECS = {"LZ4": "lz4_raw"}


def largest_row(
    file: pq.ParquetFile, stream: pa.NativeFile, groups: range, leaves: Sequence[int]
) -> int:
    """The bytes of a row that has the longest value of every dictionary, in the worst group."""
    kinds = {leaf: file.schema.column(leaf) for leaf in leaves}
    sized = [
        leaf for leaf, k in kinds.items() if "BYTE" in k.physical_type or k.max_repetition_level
    ]
    largest = 1
    for group in map(file.metadata.row_group, groups):
        size = group.total_byte_size * len(leaves) // group.num_columns
        for leaf in sized:
            chunk = group.column(leaf)
            varies = chunk.physical_type == "BYTE_ARRAY"
            longest = _longest(stream, chunk) if varies else max(kinds[leaf].length, 8)
            size += chunk.num_values * longest
        largest = max(largest, size // max(group.num_rows, 1))
    return largest


def _longest(stream: pa.NativeFile, chunk: pq.ColumnChunkMetaData) -> int:
    """The longest value that a column chunk may repeat at no cost in the file."""
    if chunk.total_uncompressed_size <= SMALL_CHUNK:
        return int(chunk.total_uncompressed_size)
    if "DELTA_BYTE_ARRAY" in chunk.encodings:  # Each value may repeat the start of the last.
        return min(int(chunk.total_uncompressed_size), 1 << 14)
    start = chunk.dictionary_page_offset if chunk.has_dictionary_page else 0
    if not 0 < start < chunk.data_page_offset <= stream.size():
        return 0
    content = stream.read_at(chunk.data_page_offset - start, start)
    if not (header := _HEADER.match(content)):
        return 0
    size, stored = (_unsigned(header[name]) for name in ("size", "stored"))
    if size <= SMALL_CHUNK or size > chunk.total_uncompressed_size:
        return min(size, SMALL_CHUNK)
    page = memoryview(content)[header.end() : header.end() + stored]
    if chunk.compression != "UNCOMPRESSED":
        try:
            page = pa.decompress(page, size, _CODECS.get(chunk.compression, chunk.compression))
        except (OSError, ValueError, pa.ArrowException):  # Hadoop's LZ4. Damage shows on reading.
            return 0
    from ..kernels.jit import read_only
    from ..kernels.pages import longest_value

    return int(longest_value(read_only(np.frombuffer(page, np.uint8))))


def _unsigned(varint: bytes) -> int:
    return sum((byte & 127) << 7 * place for place, byte in enumerate(varint)) >> 1
