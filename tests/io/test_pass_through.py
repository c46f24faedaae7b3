"""What is written back has the values, types and index that were read, or is refused by name."""

import csv
import datetime
import json
import os

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmix
from fastmix import InputError
from fastmix.api import job as api
from fastmix.io import open_source, write_table
from fastmix.io.parquet import reader as parquet_reader
from tests import naive
from tests.io.helpers import batches, save

N = 300
Z = naive.mixture(N, 0.3)
OPTIONS = {"column": "z", "null": "normal", "pi0": 1}
FAR = datetime.datetime(9999, 12, 31, 1, 2, 3, 456)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def refused(monkeypatch):
    """Check that scoring stops before pass 1, with this message, and leaves nothing."""

    def check(data, output, message, **options):
        before = os.listdir()
        with monkeypatch.context() as patch, pytest.raises(InputError, match=message):
            patch.setattr(api, "read_table", None)
            fastmix.score(data, output, **OPTIONS, **options)
        assert os.listdir() == before

    return check


def from_duckdb(expression, settings=""):
    query = f"select z, {expression} as x from rows"
    with duckdb.connect() as connection:
        connection.register("rows", pa.table({"z": Z}))
        connection.execute(f"copy ({query}) to 'in.parquet' (format parquet{settings})")


def in_duckdb(path):
    with duckdb.connect() as connection:
        return connection.execute(f"select typeof(x), x::varchar from '{path}'").fetchall()


@pytest.mark.parametrize("output", ["out.parquet", "out/", "out.csv"])
@pytest.mark.parametrize("keep", [None, "z>1"])
@pytest.mark.parametrize("form", ["frame", "file", "feather", "files", "large file"])
@pytest.mark.parametrize(
    "index",
    [pd.RangeIndex(N, name="gene"), pd.RangeIndex(2 * N, 0, -2)],
    ids=["named", "stepped"],
)
def test_every_row_keeps_its_id(monkeypatch, index, form, keep, output):
    data = frame = pd.DataFrame({"z": Z}, index)
    if form == "files":  # The second has its ids as a column, and the others as ranges.
        data = [f"{number}.parquet" for number in range(3)]
        for number, path in enumerate(data):
            frame.iloc[100 * number :][:100].to_parquet(path, index=number == 1 or None)
    elif form == "feather":
        with pa.ipc.new_file(data := "in.arrow", (table := pa.table(frame)).schema) as file:
            file.write_table(table, max_chunksize=70)
    elif form != "frame":
        monkeypatch.setattr(parquet_reader, "PART_ROWS", N if form == "file" else 100)
        frame.to_parquet(data := "in.parquet", row_group_size=50)
    fastmix.score(data, output, keep=keep, **OPTIONS)
    if output.endswith(".csv"):
        found = pd.read_csv(output, index_col=1)
        found.index.name = index.name
    else:
        found = pd.read_parquet(output)
    pd.testing.assert_frame_equal(found[["z"]], frame[frame.z > 1] if keep else frame)
    assert list(found.columns) == ["z", "qvalue", "lfdr", "posterior"]


def test_a_whole_file_keeps_its_range_as_a_range():
    pd.DataFrame({"z": Z}, pd.RangeIndex(501, 801, name="z")).to_parquet("in.parquet")
    fastmix.score("in.parquet", "out.parquet", **OPTIONS)
    assert pq.read_schema("out.parquet").names == ["z", "qvalue", "lfdr", "posterior"]
    index = pd.read_parquet("out.parquet").index
    pd.testing.assert_index_equal(index, pd.RangeIndex(501, 801, name="z"), exact=True)


def test_slices_of_a_frame_keep_their_row_numbers_and_a_stale_range_gives_none():
    frame = pd.DataFrame({"z": Z})
    frame[:100].to_parquet("a.parquet")
    frame[100:].to_parquet("b.parquet")
    fastmix.score(["b.parquet", "a.parquet"], "out.parquet", **OPTIONS)
    assert pd.read_parquet("out.parquet").index.tolist() == [*range(100, N), *range(100)]
    assert open_source(pa.table(frame[100:]).slice(50)).names == ["z"]


@pytest.mark.parametrize("output", ["out.parquet", "out/"])
def test_each_file_may_have_its_own_categories(output):
    os.mkdir("in")
    genes = [f"chr{i // 100}_{i}" for i in range(N)]
    for start in range(0, N, 100):
        rows = slice(start, start + 100)
        pd.DataFrame({"gene": pd.Categorical(genes[rows]), "z": Z[rows]}).to_parquet(f"in/{start}")
    fastmix.score("in", output, **OPTIONS)
    found = pd.read_parquet(output).gene
    assert found.dtype == "category" and found.tolist() == genes
    assert pl.read_parquet(output)["gene"].to_list() == genes


def test_each_row_group_may_have_its_own_categories():
    kind = pa.dictionary(pa.int8(), pa.string())
    chunks = [pa.array([f"{i}_{j}" for j in range(100)], kind) for i in range(3)]
    fastmix.score(pa.table({"z": Z, "g": pa.chunked_array(chunks)}), "out.parquet", **OPTIONS)
    assert pq.read_table("out.parquet")["g"].to_pylist() == pa.chunked_array(chunks).to_pylist()


def test_bins_keep_their_values():
    frame = pd.DataFrame({"z": Z, "bin": pd.cut(np.arange(N), 2)})
    assert len(fastmix.score(frame, "out.parquet", by="bin", **OPTIONS)) == 2
    assert pd.read_parquet("out.parquet").bin.tolist() == frame.bin.tolist()


@pytest.mark.parametrize("gap", [" ", " NA", "-nan", "NAN", "NA"])
@pytest.mark.parametrize("number", [7, 2**62 + 1])
def test_whole_numbers_with_a_gap_stay_whole(gap, number):
    with open("in.csv", "w") as file:
        file.write("z,count\n" + "".join(f"{z},{number}\n" for z in Z) + f"0.5,{gap}\n")
    fastmix.score("in.csv", "out.parquet", **OPTIONS)
    counts = pq.read_table("out.parquet")["count"]
    assert (counts.type, counts.to_pylist()) == (pa.int64(), [number] * N + [None])


def test_enums_that_differ_stay_readable():
    for name in "ab":
        pl.DataFrame({"z": Z, "g": pl.Series([name] * N, dtype=pl.Enum([name]))}).write_parquet(
            name
        )
    fastmix.score(["a", "b"], "out.parquet", **OPTIONS)
    assert pl.read_parquet("out.parquet")["g"].to_list() == ["a"] * N + ["b"] * N


def test_one_files_extent_is_not_claimed_for_all():
    for name, crs in [("a", None), ("b", None), ("c", "other")]:
        geo = {"columns": {"shape": {"encoding": "WKB", "crs": crs, "bbox": [ord(name)] * 4}}}
        table = pa.table(
            {"z": Z, "shape": [b""] * N}, metadata={"geo": json.dumps(geo), "of": name}
        )
        pq.write_table(table, name)
    fastmix.score(["a", "b"], "out.parquet", **OPTIONS)
    metadata = pq.read_schema("out.parquet").metadata
    assert metadata.keys() == {b"geo", b"fastmix"}
    assert b"WKB" in metadata[b"geo"] and b"bbox" not in metadata[b"geo"]
    with pytest.raises(InputError, match="'shape' has two coordinate systems"):
        fastmix.score(["a", "c"], "out.parquet", **OPTIONS)


@pytest.mark.parametrize(
    ("column", "unit"),
    [
        (pa.array([FAR, None, datetime.datetime(2020, 1, 1)] * 100), "us"),
        (pa.array([[FAR], None, []] * 100), "us"),
        (pa.array(range(N), pa.timestamp("ns")), "ns"),
    ],
)
def test_sparks_timestamps_stay_as_they_are(column, unit):
    pq.write_table(pa.table({"z": Z, "x": column}), "in", use_deprecated_int96_timestamps=True)
    fastmix.score("in", "out.parquet", **OPTIONS)
    file = pq.ParquetFile("out.parquet", coerce_int96_timestamp_unit=unit)
    assert file.schema.column(1).physical_type == "INT96"
    assert file.read()["x"].to_pylist() == column.to_pylist()


def test_timestamps_that_no_unit_holds_are_refused():
    """The year 9999 and a nanosecond, which only the bytes of the file can put in one column."""
    table = pa.table({"z": Z, "x": [FAR] * N})
    pq.write_table(table, "in", use_deprecated_int96_timestamps=True, compression="none")
    nanoseconds = (3723 * 10**6 + 456) * 1000
    with open("in", "r+b") as file:
        file.seek(file.read().index(nanoseconds.to_bytes(8, "little")))
        file.write((nanoseconds + 1).to_bytes(8, "little"))
    with pytest.raises(InputError, match="column 'x' of in has INT96"):
        fastmix.score("in", "out.csv", **OPTIONS)


@pytest.mark.parametrize("expression", ["'12:00:00+02'::timetz", "uuid()", "'{}'::json"])
def test_duckdb_reads_its_own_types_back(expression):
    from_duckdb(expression)
    fastmix.score("in.parquet", "out.parquet", **OPTIONS)
    assert in_duckdb("out.parquet") == in_duckdb("in.parquet")


@pytest.mark.parametrize("output", ["out.parquet", "out/", "out.csv"])
@pytest.mark.parametrize(
    ("expression", "settings", "kind"),
    [
        ("interval 3 month", "", "INTERVAL"),
        ("[{'a': interval 1 day}]", "", "INTERVAL"),
        ("42::variant", "", "VARIANT"),
        ("'POINT(1 2)'::geometry", ", geoparquet_version 'V2'", "GEOMETRY"),
    ],
)
def test_types_that_would_change_are_copied_or_refused(refused, expression, settings, kind, output):
    try:
        from_duckdb(expression, settings)
        pq.read_schema("in.parquet")
    except (duckdb.Error, OSError):
        pytest.skip(f"these versions of DuckDB and pyarrow do not both know {kind}")
    refused("in.parquet", output, f"column 'x' is {kind}", keep="z>1")
    if output == "out.csv":
        refused("in.parquet", output, f"column 'x' is {kind}")
    else:
        fastmix.score("in.parquet", output, **OPTIONS)
        assert in_duckdb(output.replace("/", "/in.parquet")) == in_duckdb("in.parquet")
    fastmix.score("in.parquet", output, keep="z>1", select="z", **OPTIONS)
    assert fastmix.fit("in.parquet", **OPTIONS).n == N


@pytest.mark.parametrize(
    ("column", "output", "message"),
    [
        (pa.array([(1, 2, 3)] * N, pa.month_day_nano_interval()), "out.parquet", "is month_day"),
        (pa.array([{}] * N), "out.parquet", "is struct"),
        (pa.array([b"\xff"] * N), "out.csv", "holds bytes"),
        (pa.array([2**31 - 1] * N, pa.date32()), "out.csv", "has a date .* out of range"),
    ],
)
def test_columns_that_a_format_cannot_hold_are_refused(refused, column, output, message):
    refused(pa.table({"z": Z, "x": column}), output, f"column 'x' {message}")


def test_a_column_of_mixed_types_can_only_be_text(refused):
    frame = pd.DataFrame({"z": Z, "chr": [1, "X"] * (N // 2)})
    refused(frame, "out.parquet", "column 'chr' mixes types")
    assert list(fastmix.score(frame, "out.csv", by="chr", **OPTIONS)) == ["1", "X"]
    assert list(fastmix.fit(Z, by=frame.chr, null="normal", pi0=1)) == ["1", "X"]


@pytest.mark.parametrize("form", ["column", "index", "category"])
@pytest.mark.parametrize(
    "pair",
    [
        (datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 3, 4, 5)),
        (datetime.datetime(2020, 1, 2, 3), datetime.datetime(2020, 1, 2, 4, tzinfo=datetime.UTC)),
        (datetime.date(2020, 1, 2), 7),
        (0.5, True),
        ("a", b"b"),
    ],
    ids=str,
)
def test_objects_are_not_made_to_fit_the_first(refused, pair, form):
    values = pd.Series(pair * (N // 2), dtype=object)
    if form == "category":
        values = pd.Categorical.from_codes([0, 1] * (N // 2), pd.Index(pair, dtype=object))
    frame = pd.DataFrame({"z": Z, "x": values})
    frame = frame.set_index("x") if form == "index" else frame
    refused(frame, "out.parquet", "column 'x' mixes types")
    fastmix.score(frame, "out.csv", **OPTIONS)
    spelled = [value.decode() if isinstance(value, bytes) else str(value) for value in pair]
    assert pd.read_csv("out.csv", dtype=str).x.tolist() == spelled * (N // 2)


def test_missing_objects_are_no_other_kind():
    days = [datetime.date(2020, 1, 2), None, float("nan"), pd.NaT] * (N // 4)
    fastmix.score(pd.DataFrame({"z": Z, "x": days}), "out.parquet", **OPTIONS)
    assert pq.read_table("out.parquet")["x"].to_pylist() == [days[0], None, None, None] * (N // 4)


@pytest.mark.parametrize("form", ["index", "levels", "Object", "Int128"])
def test_other_values_that_arrow_lacks_can_only_be_text(refused, form):
    values = [1, 2**100 if form == "Int128" else "X"] * (N // 2)
    if form in ("index", "levels"):
        frame = pd.DataFrame({"z": Z, "x": values, "at": range(N)})
        frame = frame.set_index("x" if form == "index" else ["x", "at"])
    elif hasattr(pl, form):
        frame = pl.DataFrame({"z": Z, "x": pl.Series(values, dtype=getattr(pl, form))})
    else:
        pytest.skip(f"this polars has no {form}")
    refused(frame, "out.parquet", "column 'x' mixes types")
    fastmix.score(frame, "out.csv", **OPTIONS)
    assert pd.read_csv("out.csv", dtype=str).x.tolist() == list(map(str, values))


@pytest.mark.parametrize("output", ["out.parquet", "out/"])
@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["b", "a"])], ids=["open", "enum"])
def test_categories_in_polars_feather_files(kind, output):
    frame = pl.DataFrame({"z": Z, "x": pl.Series(["a", "b", None] * (N // 3), dtype=kind)})
    frame = frame.with_columns(listed=pl.concat_list("x"), nested=pl.struct("x"))
    frame.write_ipc("in.arrow")
    fastmix.score("in.arrow", output, keep="z>1", **OPTIONS)
    found = pl.read_parquet(output, columns=frame.columns)
    assert found.schema == frame.schema
    assert found.rows() == frame.filter(pl.col("z") > 1).rows()


def test_keep_with_views_inside_other_types():
    view = pa.string_view()
    lists = pa.array([[str(i) * 9, None] for i in range(N)], pa.list_(view))
    table = pa.table({"z": Z, "x": lists, "y": pa.array([{"a": "b"}] * N, pa.struct({"a": view}))})
    fastmix.score(table, "out.parquet", keep="z>1", **OPTIONS)
    found = pq.read_table("out.parquet", columns=table.column_names)
    assert found.schema.types == table.schema.types
    assert found.to_pylist() == [row for row in table.to_pylist() if row["z"] > 1]


def test_text_tells_what_typed_values_were():
    columns = {
        "s": pa.array(["", None]),
        "b": pa.array([True, False]),
        "d": pa.array([1500, None], pa.duration("ms")),
        "j": pa.array(['{"a":1}', "[]"], pa.json_()),
    }
    write_table(columns, "out.tsv")
    with open("out.tsv") as file:
        assert file.read() == 's\tb\td\tj\n""\tTRUE\t1500ms\t"{""a"":1}"\n\tFALSE\t\t[]\n'


LIVE = ["+A1", "-1+1", '-.1+HYPERLINK("a","b")', "\t=A1", " @x", "-A1", "\uff1dA1", "-.A1|b!c.A"]
INERT = ["-", "+-?+", "-1e-5", "+3", "-/AT", "-.M[+16]K.A", "a=b"]


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view(), pa.binary(), "category", "json"])
def test_no_cell_or_name_is_left_for_a_spreadsheet_to_run(kind):
    cells = pa.array((LIVE + INERT) * 20)
    other = {"category": cells.dictionary_encode(), "json": cells.cast(pa.json_())}
    column = other[kind] if isinstance(kind, str) else cells.cast(kind)
    fastmix.score(pa.table({"=A1": column, "z": Z}), "out.csv", prefix="@", **OPTIONS)
    with open("out.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header[:3] == ["'=A1", "z", "'@qvalue"]
    assert [row[0] for row in rows[:15]] == [f"'{cell}" for cell in LIVE] + INERT


def test_a_folders_name_and_a_workbooks_text_stay_text():
    import openpyxl

    os.mkdir("k=+A1")
    write_table({"z": Z}, "k=+A1/in.csv")
    book = openpyxl.Workbook()
    for row in [["z", "k", "empty"], *([z, "+A1"] for z in Z)]:
        book.active.append(row)
    book.save("in.xlsx")
    for data, cells in [("k=+A1/in.csv", ["'+A1"]), ("in.xlsx", ["'+A1", ""])]:
        fastmix.score(data, "out.csv", **OPTIONS)
        with open("out.csv") as file:
            assert file.readlines()[1].split(",")[1:-3] == cells


@pytest.mark.parametrize(
    "settings",
    [
        {"compression": "zstd"},
        {"compression": "lz4", "write_page_checksum": True, "row_group_size": 5000},
        {"compression": "none", "data_page_version": "2.0"},
    ],
)
@pytest.mark.parametrize("shape", ["plain", "list", "category"])
def test_batches_are_bounded_by_bytes(tmp_path, monkeypatch, shape, settings):
    """Long strings come after many short ones, so no earlier batch warns of them."""
    monkeypatch.setattr(parquet_reader, "WORST_BATCH_BYTES", 2_000_000)
    monkeypatch.setattr("fastmix.io.batch.BATCH_BYTES", 1_000_000)
    codes = pa.array(np.r_[np.arange(1, 18_001) % 6000 + 1, np.zeros(2000, int)], pa.int32())
    column = pa.DictionaryArray.from_arrays(codes, ["A" * 5000, *map(str, range(6000))])
    if shape != "category":
        column = column.cast(pa.string())
    if shape == "list":
        column = pa.ListArray.from_arrays(np.arange(20_001), column)
    pq.write_table(pa.table({"z": np.ones(20_000), "x": column}), "in", **settings)
    found = [batch.table["x"] for batch in batches(open_source("in"))]
    spelled = [part.cast(pa.string()) if shape == "category" else part for part in found]
    assert sum(map(len, found)) == 20_000 and len(found) < 100
    assert max(part.nbytes for part in spelled) < 2_100_000


def test_many_categories_do_not_shrink_the_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("fastmix.io.batch.BATCH_BYTES", 100_000)
    genes = pa.array([f"ENSG{i:011}" for i in range(20_000)]).dictionary_encode()
    assert len(batches(open_source(save(tmp_path / "in", z=np.ones(20_000), g=genes)))) < 20
