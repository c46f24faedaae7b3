"""Random types, writers, settings and damage: the same rows come back, or one line says why not."""

import os
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import fastmix
from fastmix import InputError
from tests import naive
from tests.io.helpers import decoding

N = 60
Z = np.random.default_rng(0).permutation(naive.mixture(N, 0.3))
OPTIONS = {"column": "z", "null": "normal", "pi0": 1, "threads": 1}
EXAMPLES = int(os.environ.get("FASTMIX_EXAMPLES", 80))

WORDS = ["", "NA", " a ", "007", "1E1", 'a,"b"', "two\nlines", "\u00e9\u4e2d", "x" * 300, "TRUE"]
LEAVES = {
    pa.bool_(): [True, False],
    pa.int8(): [-128, 0, 127],
    pa.uint16(): [0, 65535],
    pa.int64(): [-(2**63), 2**53 + 1, 2**63 - 1],
    pa.uint64(): [0, 2**64 - 1],
    pa.float32(): [0.1, -0.0, float("inf"), float("nan")],
    pa.float64(): [0.1, 5e-324, -1e308, float("nan")],
    pa.decimal128(9, 2): [Decimal("1.10"), Decimal("-9999999.99")],
    pa.decimal128(38, 0): [Decimal(10**37 + 1)],
    pa.string(): WORDS,
    pa.large_string(): WORDS,
    pa.string_view(): WORDS,
    pa.binary(): [b"", b"\xff\x00"],
    pa.binary(2): [b"ab", b"\x00\x01"],
    pa.date32(): [0, -25567, 2932896],
    pa.timestamp("us"): [0, 253402214400000001],
    pa.timestamp("ns", "UTC"): [1, 1_700_000_000_123_456_789],
    pa.timestamp("ms", "Europe/Paris"): [0, 1_700_000_000_123],
    pa.time64("us"): [0, 86_399_999_999],
    pa.duration("ms"): [-1, 1500],
    pa.dictionary(pa.int8(), pa.string()): WORDS,
    pa.null(): [None],
}
TYPES = st.recursive(
    st.sampled_from(list(LEAVES)),
    lambda inner: st.one_of(
        inner.map(pa.list_),
        inner.map(pa.large_list),
        inner.map(lambda kind: pa.map_(pa.string(), kind)),
        st.tuples(inner, inner).map(lambda kinds: pa.struct(zip("ab", kinds, strict=True))),
    ),
    max_leaves=3,
)


def random_value(kind, rng):
    if rng.random() < 0.15:
        return None
    if pa.types.is_struct(kind):
        return {field.name: random_value(field.type, rng) for field in kind}
    if pa.types.is_map(kind):
        return [(key, random_value(kind.item_type, rng)) for key in "ab"[: rng.integers(3)]]
    if kind.num_fields:
        return [random_value(kind.value_type, rng) for _ in range(rng.integers(3))]
    return LEAVES[kind][rng.integers(len(LEAVES[kind]))]


@st.composite
def tables(draw, types=TYPES):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    columns = {"z": pa.array(Z)}
    for name in ["x", "P.Value", "a b"][: draw(st.integers(1, 3))]:
        kind = draw(types)
        columns[name] = pa.array([random_value(kind, rng) for _ in Z], kind)
    return pa.table(columns)


def with_duckdb(table, path, rng):
    codec = rng.choice(["snappy", "zstd", "uncompressed"])
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("rows", table)
        connection.execute(f"copy rows to '{path}' (format parquet, compression {codec})")


def with_pyarrow(table, path, rng, **fixed):
    choices = {
        "compression": ["none", "snappy", "gzip", "zstd", "lz4", "brotli"],
        "row_group_size": [7, 25, N],
        "data_page_size": [64, 1 << 20],
        "data_page_version": ["1.0", "2.0"],
        "use_dictionary": [True, False],
        "store_schema": [True, True, False],
        "use_compliant_nested_type": [True, False],
        "store_decimal_as_integer": [True, False],
        "write_page_index": [True, False],
    }
    chosen = {name: options[rng.integers(len(options))] for name, options in choices.items()}
    pq.write_table(table, path, **chosen, **fixed)


def with_polars(table, path, rng):
    pl.from_arrow(table).write_parquet(path, row_group_size=int(rng.choice([25, N])))


def with_pandas(table, path, rng):
    table.to_pandas(types_mapper=pd.ArrowDtype).to_parquet(path)


WRITERS = [with_pyarrow, with_polars, with_pandas, with_duckdb]


def or_reject(function, *arguments, **keywords):
    """Not every library takes every type."""
    try:
        return function(*arguments, **keywords)
    except (Exception, pl.exceptions.PanicException):
        reject()


def read(path, **settings):
    """Row group by row group, as pyarrow needs for categories inside lists."""
    if os.path.isdir(path):
        return pa.concat_tables(read(file) for file in sorted(path.glob("*.parquet")))
    file = pq.ParquetFile(path, **settings)
    groups = [file.read_row_group(i, use_threads=False) for i in range(file.num_row_groups)]
    return pa.concat_tables(groups or [file.read()])


def exactly(column):
    """Values that compare exactly, NaN and nanoseconds included."""
    return list(map(repr, column.to_pylist()))


def assert_passed(found, expected, keep, widened=False):
    assert found.column_names == [*expected.column_names, "qvalue", "lfdr", "posterior"]
    kept = expected["z"].to_numpy() > (0.5 if keep else -np.inf)
    for name in expected.column_names:
        if not (widened and "dictionary" in str(expected[name].type)):
            assert found[name].type == expected[name].type
        assert exactly(found[name]) == np.array(exactly(expected[name]), object)[kept].tolist()
    scores = fastmix.fit(expected["z"], null="normal", pi0=1).score(expected["z"]).qvalue
    assert found["qvalue"].to_pylist() == scores[kept].tolist()


def score(data, folder, parts, keep):
    output = folder / ("out" if parts else "out.parquet")
    fastmix.score(data, f"{output}{'/' * parts}", keep="z>0.5" if keep else None, **OPTIONS)
    return read(output)


@settings(max_examples=EXAMPLES)
@given(
    table=tables(),
    writer=st.sampled_from(WRITERS),
    seed=st.integers(0, 1000),
    files=st.integers(1, 2),
    parts=st.booleans(),
    keep=st.booleans(),
)
def test_files_pass_through(tmp_path_factory, table, writer, seed, files, parts, keep):
    folder = tmp_path_factory.mktemp("random")
    paths = [folder / f"{number}.parquet" for number in range(files)]
    for number, path in enumerate(paths):
        rows = table.slice(number * N // files, N // files)
        or_reject(writer, rows, path, np.random.default_rng(seed))
    expected = or_reject(lambda: pa.concat_tables(map(read, paths)))
    if not keep:
        assert_passed(score(paths, folder, parts, keep), expected, keep, widened=files > 1)
    try:
        with decoding():
            found = score(paths, folder, parts, keep)
    except InputError as error:  # DuckDB stores a duration as an interval.
        assert "INTERVAL" in str(error) or "is TIME, which needs a newer" in str(error)
    else:
        assert_passed(found, expected, keep, widened=files > 1)


@settings(max_examples=EXAMPLES)
@given(
    table=tables(),
    library=st.sampled_from(["arrow", "polars", "pandas"]),
    parts=st.booleans(),
    keep=st.booleans(),
)
def test_frames_pass_through(tmp_path_factory, table, library, parts, keep):
    folder = tmp_path_factory.mktemp("random")
    frame = table = pa.concat_tables([table[:20], table[20:]])
    if library == "polars":
        frame = or_reject(pl.from_arrow, table)
        table = or_reject(frame.to_arrow)
    elif library == "pandas":
        frame = or_reject(table.to_pandas, types_mapper=pd.ArrowDtype)
        or_reject(lambda: pa.table(frame).validate())
    or_reject(pq.write_table, table, folder / "direct.parquet")
    expected = or_reject(read, folder / "direct.parquet")
    assert_passed(score(frame, folder, parts, keep), expected, keep)


SPELLED = [k for k in LEAVES if "binary" not in str(k) and not pa.types.is_duration(k)]


@settings(max_examples=EXAMPLES // 2)
@given(table=tables(st.sampled_from(SPELLED)), extension=st.sampled_from(["csv", "tsv.gz"]))
def test_text_reads_back_as_the_same_values(tmp_path_factory, table, extension):
    from pyarrow import csv

    output = tmp_path_factory.mktemp("random") / f"out.{extension}"
    fastmix.score(table, output, **OPTIONS)
    plain = {
        field.name: pa.string() if "string" in str(field.type) else field.type
        for field in table.schema
    }
    found = csv.read_csv(
        output,
        parse_options=csv.ParseOptions(
            delimiter="," if extension == "csv" else "\t", newlines_in_values=True
        ),
        convert_options=csv.ConvertOptions(
            column_types=plain,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    for name in table.column_names:
        assert exactly(found[name]) == exactly(table[name])


def outcome(path, names):
    try:
        return repr(read(path, page_checksum_verification=True).select(names).to_pylist())
    except (OSError, pa.ArrowException) as error:
        return "bad CRC" if "CRC" in str(error) else "unreadable"


@settings(max_examples=EXAMPLES)
@given(
    table=tables(),
    seed=st.integers(0, 2**32),
    damage=st.sampled_from(["cut", "headless", "flipped", "hole", "footer", "joined", "padded"]),
)
def test_a_damaged_file_is_read_exactly_or_refused(tmp_path_factory, table, seed, damage):
    """Only a checksum shows that a value was changed. Pages have one here; headers never do."""
    folder, rng = tmp_path_factory.mktemp("random"), np.random.default_rng(seed)
    path = folder / "in.parquet"
    or_reject(with_pyarrow, table, path, rng, write_page_checksum=True)
    expected, content = or_reject(read, path), bytearray(path.read_bytes())
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    at = int(rng.integers(1, footer))
    if damage == "flipped":
        content[at] ^= 1 << int(rng.integers(8))
    elif damage == "footer":
        content[footer + 3 : -8] = bytes(len(content) - footer - 11)
    else:
        content = {
            "cut": content[: rng.integers(len(content))],
            "headless": content[at:],
            "hole": content[:at] + content[at + 9 :],
            "joined": content + content,
            "padded": content + b"Total,60\n",
        }[damage]
    path.write_bytes(content)
    try:
        fastmix.score(path, copied := folder / "copied.parquet", **OPTIONS)
    except InputError as error:
        assert "\n" not in str(error) and "in.parquet" in str(error)
    else:  # Pages that are not decoded pass with their headers as they are.
        held = outcome(path, table.column_names)
        assert outcome(copied, table.column_names) == held != "bad CRC" and damage != "joined"
        assert damage == "flipped" or held == repr(expected.to_pylist())
        copied.unlink()
    try:
        with decoding():
            found = score(path, folder, parts=False, keep=False)
    except InputError as error:
        assert "\n" not in str(error) and "in.parquet" in str(error)
        assert os.listdir(folder) == ["in.parquet"]
    else:
        assert damage != "joined", "half of the rows were lost"
        if damage == "flipped" and repr(read(path).to_pylist()) != repr(expected.to_pylist()):
            read(path, page_checksum_verification=True)  # This raises unless a header was hit.
            reject()
        assert_passed(found, expected, keep=False)


def test_pandas_metadata_of_the_wrong_shape_is_refused(tmp_path):
    for described in ["{", "[1]", '{"index_columns": [{"kind": "range"}]}', '{"columns": [1]}']:
        pq.write_table(pa.table({"z": Z}, metadata={"pandas": described}), tmp_path / "in")
        with pytest.raises(InputError, match="its pandas metadata cannot be read"):
            fastmix.fit(tmp_path / "in", **OPTIONS)
