"""Workbooks, Arrow files, streams and pipes give what the same table gives as CSV."""

import datetime
import gzip
import io
import subprocess
import sys
import zipfile
from pathlib import Path

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmix
from fastmix.base.errors import InputError

Z = fastmix.simulate(400, pi1=0.3).z.round(4).tolist()
TABLE = pa.table({"gene": [f"{i:03}" for i in range(400)], "z": Z})
CSV = "gene,z\n" + "".join(f"{i:03},{z}\n" for i, z in enumerate(Z))
OPTIONS = "--column z --null normal"


@pytest.fixture
def expected(command):
    Path("stats.csv").write_text(CSV)
    command(f"score stats.csv -o expected.csv {OPTIONS}")
    return Path("expected.csv").read_text()


def save_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")


def rewrite_sheet(old, new):
    with zipfile.ZipFile("book.xlsx") as book:
        members = {name: book.read(name) for name in book.namelist()}
    assert old in members["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile("book.xlsx", "w") as book:
        for name, content in members.items():
            book.writestr(name, content.replace(old, new) if "sheet1" in name else content)


ROWS = [["gene", "z"], *zip(*TABLE.to_pydict().values(), strict=True)]


def test_a_sheet_is_read_like_text(command, expected):
    laid_out = [["Table S1"], [], *ROWS]
    save_workbook(First=[[None, *row] for row in laid_out], Other=ROWS[:101], Empty=[])
    summary = command(f"score book.xlsx -o out.csv {OPTIONS} --json")
    assert Path("out.csv").read_text() == expected
    assert (summary["sheet"], summary["n_skipped_lines"]) == ("First", 2)
    for sheet in ("Other", "other", 2):
        assert command(f"fit book.xlsx --sheet {sheet} {OPTIONS} --json")["n"] == 100
    assert "are 'First', 'Other'" in command(f"fit book.xlsx --sheet 4 {OPTIONS}", fails=True)
    assert "is empty" in command(f"fit book.xlsx --sheet Empty {OPTIONS}", fails=True)
    assert "not an Excel" in command(f"fit stats.csv --sheet 1 {OPTIONS}", fails=True)


def test_the_cells_of_a_sheet_keep_their_values(command):
    day, text = datetime.datetime(2020, 3, 1), 'a\t"b"\nc\\'
    save_workbook(S=[["z", "day", "ok", "note"], *([z, day, True, text] for z in Z)])
    rewrite_sheet(b'<dimension ref="A1:D401"', b'<dimension ref="A1:B2"')
    command(f"score book.xlsx -o out.parquet {OPTIONS}")
    found = pq.read_table("out.parquet").to_pydict()
    assert found["z"] == Z
    assert {*found["day"], *found["ok"], *found["note"]} == {"2020-03-01", "TRUE", text}


def test_formulas_are_read_by_their_saved_values(command):
    save_workbook(S=[*ROWS, ["last", "=1+2"]])
    assert "B402" in command(f"fit book.xlsx {OPTIONS}", fails=True)
    with zipfile.ZipFile("book.xlsx") as book:
        empty = book.read("xl/worksheets/sheet1.xml").partition(b"</f>")[2].partition(b"</c>")[0]
    rewrite_sheet(b"</f>" + empty, b"</f><v>3</v>")
    assert command(f"fit book.xlsx {OPTIONS} --json")["n"] == 401


def test_a_folder_of_workbooks_that_are_open_in_excel(command):
    save_workbook(S=ROWS)
    Path("~$book.xlsx").write_bytes(b"\x03Ann".ljust(54) + "\x03Ann".encode("utf-16-le"))
    for given in (".", "*.xlsx"):
        assert command(f"fit {given} {OPTIONS} --json")["n"] == 400


def test_bad_workbooks(command):
    save_workbook(S=ROWS)
    Path("cut.xlsx").write_bytes(Path("book.xlsx").read_bytes()[:3000])
    assert "damaged Excel workbook" in command(f"fit cut.xlsx {OPTIONS}", fails=True)
    rewrite_sheet(b"</sheetData>", b"")
    assert "damaged Excel workbook" in command(f"fit book.xlsx {OPTIONS}", fails=True)
    with zipfile.ZipFile("stats.zip", "w") as archive:
        archive.writestr("stats.csv", CSV)
    assert "unzip it" in command(f"fit stats.zip {OPTIONS}", fails=True)


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("compression", [None, "lz4"])
def test_arrow_files(command, expected, new, compression):
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with new("stats.arrow", TABLE.schema, options=options) as writer:
        writer.write_table(TABLE, max_chunksize=150)
    command(f"score stats.arrow -o out.csv {OPTIONS}")
    assert Path("out.csv").read_text() == expected
    Path("cut.arrow").write_bytes(Path("stats.arrow").read_bytes()[:-8])
    assert "cut short" in command(f"fit cut.arrow {OPTIONS}", fails=True)


def test_joined_arrow_streams_are_not_read_by_half(command):
    with pa.ipc.new_stream("stats.arrows", TABLE.schema) as writer:
        writer.write_table(TABLE)
    Path("joined.arrows").write_bytes(Path("stats.arrows").read_bytes() * 2)
    assert "more follows the end" in command(f"fit joined.arrows {OPTIONS}", fails=True)


@pytest.mark.parametrize("rows", [len(TABLE), 0])
@pytest.mark.parametrize("writer", ["pyarrow", "polars"])
def test_joined_feather_files_are_not_read_by_half(command, writer, rows):
    for name, table in (("one.arrow", TABLE), ("two.arrow", TABLE[:rows])):
        if writer == "polars":
            pl.from_arrow(table).write_ipc(name)
        else:
            with pa.ipc.new_file(name, table.schema) as file:
                file.write_table(table)
    command(f"fit one.arrow two.arrow {OPTIONS}")
    Path("both.arrow").write_bytes(Path("one.arrow").read_bytes() + Path("two.arrow").read_bytes())
    assert "if files were joined" in command(f"fit one.arrow both.arrow {OPTIONS}", fails=True)


def test_a_feather_file_that_pandas_cannot_read_back(command):
    pd.DataFrame({"z": Z, "bin": pd.cut(Z, 3)}).to_feather("bins.arrow")
    try:
        pd.read_feather("bins.arrow")
    except TypeError:
        assert "pandas.cut" in command(f"fit bins.arrow {OPTIONS}", fails=True)
    except pa.ArrowInvalid as error:  # Older versions of pyarrow fail in their own words.
        assert str(error) in command(f"fit bins.arrow {OPTIONS}", fails=True)
    else:
        assert command(f"fit bins.arrow {OPTIONS} --json")["n"] == 400


class Exporter:
    def __arrow_c_stream__(self, requested_schema=None):
        return TABLE.__arrow_c_stream__(requested_schema)


@pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result")
@pytest.mark.parametrize(
    "make",
    [
        Exporter,
        TABLE.to_reader,
        lambda: pl.from_arrow(TABLE).lazy(),
        lambda: duckdb.from_arrow(TABLE),
        lambda: duckdb.connect().register("t", TABLE).execute("select * from t"),
    ],
    ids=["any exporter", "reader", "LazyFrame", "relation", "result"],
)
def test_streams_are_read_once_for_both_passes(expected, make):
    fastmix.score(make(), "out.csv", column="z", null="normal")
    assert Path("out.csv").read_text() == expected
    as_control = fastmix.fit(Z, control=make(), control_column="z", alternative="less")
    assert as_control.score(Z).qvalue.tolist() == (
        fastmix.fit(Z, control=Z, alternative="less").score(Z).qvalue.tolist()
    )
    assert as_control.to_dict()["control_column"] == "z"


def test_streams_that_fail_or_are_used_up():
    reader = TABLE.to_reader()
    reader.read_all()
    with pytest.raises(InputError, match="read already"):
        fastmix.fit(reader, null="normal")
    with pytest.raises(InputError, match=r"cannot read the LazyFrame: .*nothing"):
        fastmix.fit(pl.from_arrow(TABLE).lazy().select("nothing"), null="normal")


def test_a_single_column_that_exports_a_stream_is_an_array():
    for column in (pl.Series(Z), pd.Series(Z), TABLE["z"]):
        assert fastmix.fit(column, null="normal").pi0 == fastmix.fit(Z, null="normal").pi0


def test_a_pipe_carries_only_the_table(expected, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    line = [sys.executable, "-m", "fastmix", "score", "-", "-o", "-", *OPTIONS.split()]
    done = subprocess.run(line, input=gzip.compress(CSV.encode()), capture_output=True, check=True)
    assert done.stdout.decode() == expected
    assert b"pi1 = " in done.stderr
    assert not list(scratch.iterdir())


def test_a_file_on_standard_input_is_not_overwritten(expected):
    line = [sys.executable, "-m", "fastmix", "score", "-", "-o", "stats.csv", *OPTIONS.split()]
    with open("stats.csv") as redirected:
        done = subprocess.run(line, stdin=redirected, capture_output=True, check=False)
    assert b"cannot be an output too" in done.stderr
    assert Path("stats.csv").read_text() == CSV


def test_a_closed_standard_output_is_an_error(command, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    assert "is closed" in command(f"score stats.csv -o - {OPTIONS}", fails=True)


@pytest.mark.parametrize(
    ("piped", "flags", "message"),
    [
        ("", "", "standard input is empty"),
        (CSV + "x,high\n", "", "row 401 of standard input"),
        (CSV, "--control -", "only once"),
        (CSV, "--report -", "go to a file"),
        (CSV, "--column gene", "takes one name, but has 'z' and 'gene'"),
    ],
    ids=lambda value: repr(value[-12:]),
)
def test_after_an_error_standard_output_is_empty(command, monkeypatch, piped, flags, message):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
    assert message in command(f"score - -o - {OPTIONS} {flags}", fails=True)
