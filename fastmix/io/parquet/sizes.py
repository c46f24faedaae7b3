"""Sizes that a Parquet footer does not tell.

A string that a dictionary holds once may stand in every row, and a file may have more rows than
its footer knows of.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SMALL_CHUNK = 256  # Bytes. No value in it is long enough to matter.
CODED_BYTES = 8 << 20  # Of a chunk that is read as codes, which bounds its dictionary.
MAX_INDEX_BYTES = 16 << 20  # Of page indexes and Bloom filters, which lie before the footer.

# A dictionary page's header in Thrift's compact form: two sizes, a checksum, and its own fields.
_NUMBER = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
_HEADER = re.compile(
    rb"\x15\x04\x15(?P<size>%b)\x15(?P<stored>%b)(\x15%b\x3c|\x4c)\x15%b\x15%b[\x11\x12]?\x00\x00"
    % ((_NUMBER,) * 5)
)
_CODECS = {"LZ4": "lz4_raw"}
_SEAM = b"\x00PAR1PAR1\x15"  # The end of one file, and the first page of the next.


def is_joined(metadata: pq.FileMetaData, stream: pa.NativeFile) -> bool:
    """Whether another file comes first, whose bytes the footer's offsets would then point into.

    The bytes that the footer does not account for are as many as that file has, plus the indexes.
    """
    end = len(b"PAR1")
    if metadata.num_row_groups and metadata.num_columns:
        last = metadata.row_group(metadata.num_row_groups - 1).column(metadata.num_columns - 1)
        end = (last.dictionary_page_offset or last.data_page_offset) + last.total_compressed_size
    spare = min(stream.size() - 8 - metadata.serialized_size - end, stream.size())
    start = max(spare - MAX_INDEX_BYTES, 0)
    return spare > 0 and _SEAM in stream.read_at(spare - start + len(_SEAM), start)


def varying(file: pq.ParquetFile, leaves: Sequence[int]) -> dict[int, pq.ColumnSchema]:
    """The leaves that may take more than a number's bytes in a row."""
    # `file.schema` makes a cycle, which would keep each part's copy of the footer in memory.
    schema = pq.ParquetSchema(file.metadata)
    kinds = ((leaf, schema.column(leaf)) for leaf in leaves)
    return {leaf: k for leaf, k in kinds if "BYTE" in k.physical_type or k.max_repetition_level}


def largest_row(
    file: pq.ParquetFile, stream: pa.NativeFile, groups: range, leaves: Sequence[int]
) -> int:
    """The bytes of a row that has the longest value of every dictionary, in the worst group."""
    sized = varying(file, leaves)
    largest = 1
    for group in map(file.metadata.row_group, groups):
        size = group.total_byte_size * len(leaves) // group.num_columns
        for leaf, kind in sized.items():
            chunk = group.column(leaf)
            varies = chunk.physical_type == "BYTE_ARRAY"
            longest = _longest(stream, chunk) if varies else max(kind.length, 8)
            size += chunk.num_values * longest
        largest = max(largest, size // max(group.num_rows, 1))
    return largest


def is_stored_as_codes(file: pq.ParquetFile, groups: range, leaf: int) -> bool:
    """A writer may give up on codes midway. Spelled out, a value of text takes over four bytes."""
    chunks = (file.metadata.row_group(group).column(leaf) for group in groups)
    return all(c.total_uncompressed_size <= min(3 * c.num_values, CODED_BYTES) for c in chunks)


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
    from ...kernels.jit import read_only
    from ...kernels.pages import longest_value

    return int(longest_value(read_only(np.frombuffer(page, np.uint8))))


def _unsigned(varint: bytes) -> int:
    return sum((byte & 127) << 7 * place for place, byte in enumerate(varint)) >> 1
