"""The numbers that the Parquet format gives to the fields of its structs."""


class File:
    VERSION, SCHEMA, ROWS, GROUPS, NOTES, WRITER, ORDERS = range(1, 8)
    KNOWN = frozenset(range(1, 8))  # The next are for encryption.


class Element:
    TYPE, NAME, CHILDREN = 1, 4, 5


class Note:
    KEY, VALUE = 1, 2


class Group:
    CHUNKS, BYTES, ROWS, SORTING, OFFSET, STORED_BYTES, ORDINAL = range(1, 8)
    KNOWN = frozenset(range(1, 8))


class Chunk:
    OFFSET, COLUMN, PLACES, PLACES_BYTES, BOUNDS, BOUNDS_BYTES = range(2, 8)
    KNOWN = frozenset(range(2, 8))  # 1 names another file, and the next are for encryption.


class Column:
    TYPE, ENCODINGS, PATH, CODEC, VALUES, BYTES, STORED_BYTES = range(1, 8)
    DATA, INDEX, DICTIONARY, STATISTICS = range(9, 13)
    BLOOM, BLOOM_BYTES = 14, 15
    KNOWN = frozenset(range(1, 18))


class Statistics:
    NULLS, MAX, MIN = 3, 5, 6


class Page:
    TYPE, BYTES, STORED_BYTES, CHECKSUM, DATA, INDEX, DICTIONARY, DATA_V2 = range(1, 9)
    VALUES, ENCODING, DEFINITIONS, REPETITIONS = range(1, 5)  # Within the header for its type.


class Places:
    """The offset index of a column chunk, and each page's entry in it."""

    PAGES = 1
    OFFSET, STORED_BYTES, FIRST_ROW = range(1, 4)


class Bloom:
    BYTES = 1
