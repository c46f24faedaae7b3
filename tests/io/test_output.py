import csv
import datetime
import gzip
import os
import resource
import subprocess
import sys
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastmix.base.errors import InputError
from fastmix.base.workers import Workers
from fastmix.io import atomic_output, check_side_output, open_sink, open_source, write_table
from fastmix.io.sinks import parquet as parquet_writer
from fastmix.io.text import reader as text_reader
from tests.io.helpers import ADDED, copy, everything_in, numbers, save, table, twice

EVERY_TYPE = pa.table(
    {
        "z": pa.array([1.5, None, np.nan], pa.float32()),
        "id": pa.array(["007", None, "NA"], pa.large_string()),
        "view": pa.array(["a", "b", None], pa.string_view()),
        "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
        "n": pa.array([1, None, 2**63 + 1], pa.uint64()),
        "when": pa.array([1, 2, None], pa.timestamp("ns", "UTC")),
        "day": [datetime.date(2020, 1, 1)] * 3,
        "price": [Decimal("1.10")] * 3,
        "nothing": pa.nulls(3),
        "list": [[1], [], None],
        "struct": [{"a": 1.0}, None, {"a": None}],
        "bytes": [b"\xff", b"", None],
    }
)


def check_output(source, output, added):
    with open_sink(source, output) as sink:
        sink.check(added)


@pytest.mark.parametrize("keep", [None, [True, False, True], [False] * 3])
def test_rows_and_types_pass_through(tmp_path, keep):
    pq.write_table(EVERY_TYPE, tmp_path / "in.parquet")

    def annotate(batch):
        return [batch.numbers("z")] * 3, None if keep is None else np.array(keep)

    added = {"f": pa.float64(), "i": pa.int32(), "b": pa.bool_()}
    rows = copy(tmp_path / "in.parquet", tmp_path / "out.parquet", annotate, added)
    before, after = (pq.read_table(tmp_path / name) for name in ("in.parquet", "out.parquet"))
    assert after.schema == pa.schema([*before.schema, *added.items()])
    scores = [{"f": 1.5, "i": 1, "b": True}, dict.fromkeys("fib"), dict.fromkeys("fib")]
    expected = [row | score for row, score in zip(before.to_pylist(), scores, strict=True)]
    expected = [row for row, kept in zip(expected, keep or [True] * 3, strict=True) if kept]
    assert repr(after.to_pylist()) == repr(expected) and rows == len(expected)


@pytest.mark.parametrize("extension", ["parquet", "csv", "tsv.gz"])
def test_order_and_every_digit_on_any_number_of_threads(tmp_path, monkeypatch, extension):
    monkeypatch.setattr(parquet_writer, "MAX_ROW_GROUP_BYTES", 30_000)
    z = np.random.default_rng(0).standard_cauchy(12_000) ** 5
    z[:3000] = z[:3000].round()
    for index, piece in enumerate(np.split(z, 24)):
        save(tmp_path / "in" / f"{index}.parquet", z=piece)
    outputs = [tmp_path / f"{threads}.{extension}" for threads in (1, 4)]
    for threads, output in zip((1, 4), outputs, strict=True):
        assert copy(tmp_path / "in", output, workers=Workers(threads)) == len(z)
    assert outputs[0].read_bytes() == outputs[1].read_bytes()
    assert (numbers(outputs[1], "twice") == 2 * z).all()


def test_one_thread_means_the_callers(tmp_path):
    seen = set()
    copy(
        pa.table({"z": [1]}),
        tmp_path / "a.csv",
        lambda b: seen.add(threading.get_ident()) or twice(b),
    )
    assert seen == {threading.get_ident()}


def test_files_may_differ_in_order_and_storage(tmp_path):
    save(tmp_path / "in" / "1", z=[1.0], id=pa.array(["a"]), note=pa.nulls(1))
    save(tmp_path / "in" / "2", note=[5], id=pa.array(["b"], pa.large_string()), z=[2.0])
    copy(tmp_path / "in", tmp_path / "out.parquet")
    expected = {"z": [1, 2], "id": ["a", "b"], "note": [None, 5], "twice": [2, 4]}
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == expected


def test_pandas_and_polars_read_their_own_tables_back(tmp_path):
    columns = {"z": [1.0, 2.0], "k": pd.Categorical(["b", "a"], ordered=True)}
    frame = pd.DataFrame(columns, index=pd.Index(["g1", "g2"], name="gene"))
    frame["n"] = pd.array([1, None], "Int32")
    frame.to_parquet(tmp_path / "in.parquet")
    for data in (frame, tmp_path / "in.parquet"):
        copy(data, tmp_path / "out.parquet")
        found = pd.read_parquet(tmp_path / "out.parquet")
        pd.testing.assert_frame_equal(found, frame.assign(twice=[2.0, 4.0]))
    polar = pl.DataFrame({"z": [1.0], "k": pl.Series(["a"], dtype=pl.Categorical)})
    copy(polar, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(polar.with_columns(twice=2.0))


def test_metadata_that_would_hide_new_columns_is_dropped(tmp_path):
    numbered = pa.Table.from_pandas(pd.DataFrame({0: [1.0]}))
    spark = {b"org.apache.spark.sql.parquet.row.metadata": b"{}", b"study": b"kept"}
    data = numbered.replace_schema_metadata(numbered.schema.metadata | spark)
    copy(data, tmp_path / "out.parquet", lambda batch: ([batch.numbers("0")], None))
    assert pd.read_parquet(tmp_path / "out.parquet").columns.tolist() == ["0", "twice"]
    assert set(pq.read_schema(tmp_path / "out.parquet").metadata) == {b"pandas", b"study"}


def test_text_keeps_its_text(tmp_path):
    text = 'id,z,note\n007,1.50,NA\n1e5,NA,"a,""b"""\n=A1,1e-400,"two\nlines"\n'
    (tmp_path / "in.csv").write_text(text)
    copy(tmp_path / "in.csv", tmp_path / "out.csv.gz")
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()).decode() == (
        'id,z,note,twice\n007,1.50,NA,3\n1e5,NA,"a,""b""",\n=A1,1e-400,"two\nlines",0\n'
    )


def test_typed_text_does_not_become_a_formula(tmp_path):
    safe = ["-", "+", "=", "-1.5", "-.MK(ox).A", "p.(=)", "a@b"]
    risky = ["=1+1", "@SUM(A1)", "+SUM(A1)", "-2+cmd|x!A0"]
    write_table({"label": safe + risky}, tmp_path / "a.csv")
    with open(tmp_path / "a.csv", newline="") as file:
        assert [row[0] for row in csv.reader(file)][1:] == safe + [f"'{cell}" for cell in risky]


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("2", 2),
        ("NA", None),
        ("9007199254740993", 9007199254740993),
        ("2.50", 2.5),
        ("-Inf", -np.inf),
        ("0.0e-400", 0.0),
        *[(text, text) for text in ("X", "007", "00.5", "1e-400", "1e400", "9" * 20, "0x1F")],
    ],
)
def test_text_becomes_numbers_in_parquet_only_without_loss(tmp_path, monkeypatch, last, expected):
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", 1000)
    (tmp_path / "1.csv").write_text("chr,z\n" + "1,0.5\n" * 1000)
    (tmp_path / "2.csv").write_text("chr,z\n" + "1,0.5\n" * 1000 + f"{last},1\n")
    copy([tmp_path / "1.csv", tmp_path / "2.csv"], tmp_path / "out.parquet")
    found = pq.read_table(tmp_path / "out.parquet").to_pydict()
    first = 1 if expected is None else type(expected)(1)
    assert repr((found["chr"][0], found["chr"][-1], found["z"][-1])) == repr((first, expected, 1.0))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("fault", [KeyboardInterrupt, InputError])
@pytest.mark.parametrize("name", ["out.parquet", "out.csv.gz"])
def test_a_failure_leaves_the_older_output_and_nothing_else(tmp_path, threads, fault, name):
    data = save(tmp_path / "in.parquet", z=np.arange(2e5))
    (tmp_path / name).write_text("older")
    running = threading.active_count()

    def failing(batch):
        if batch.start:
            raise fault
        return twice(batch)

    with pytest.raises(fault):
        copy(data, tmp_path / name, failing, workers=Workers(threads))
    assert everything_in(tmp_path) == ["in.parquet", name]
    assert (tmp_path / name).read_text() == "older"
    assert threading.active_count() <= running


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out/"])
def test_a_disk_that_fills(tmp_path, name):
    data = save(tmp_path / "in.parquet", z=np.random.default_rng(0).random(300_000))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        with pytest.raises(InputError, match=f"^cannot write .*{name}: File too large$"):
            copy(data, f"{tmp_path}/{name}", workers=Workers(2))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert everything_in(tmp_path) == ["in.parquet"]


def test_outputs_are_refused_up_front(tmp_path):
    data = save(tmp_path / "in" / "a.parquet", z=[1.0], list=[[1]])
    (tmp_path / "soft.parquet").symlink_to(data)
    os.link(data, tmp_path / "hard.parquet")
    (tmp_path / "folder.csv").mkdir()
    os.mkfifo(tmp_path / "pipe.csv")
    source = open_source(tmp_path / "in" / "*.parquet")
    cases = {
        "in/a.parquet": "overwrite the input",
        "soft.parquet": "overwrite the input",
        "hard.parquet": "overwrite the input",
        "in/": "overwrite the input",
        "in/new.parquet": "a rerun would read it",
        "out.xlsx": "cannot tell the format",
        "absent/out.csv": "absent does not exist",
        "folder.csv": "is a folder",
        "pipe.csv": "pipe or a device",
        "out.csv": "column 'list' is list.*write Parquet",
    }
    for name, message in cases.items():
        with pytest.raises(InputError, match=message):
            check_output(source, f"{tmp_path}/{name}", ADDED)
    with pytest.raises(InputError, match="already has a column 'z'; give a `prefix`"):
        check_output(source, tmp_path / "out.parquet", {"z": pa.float64()})
    with pytest.raises(InputError, match="overwrite the input"):
        check_side_output(data, [data], table=False)
    with pytest.raises(InputError, match="cannot tell the format"):
        check_side_output(tmp_path / "a.html", [], table=True)


def test_replacing_keeps_a_link_and_the_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    with atomic_output(link) as stream:
        stream.write(b"new")
        assert real.read_bytes() == b""
    assert link.is_symlink() and real.read_bytes() == b"new"
    assert real.stat().st_mode & 0o777 == 0o600


def test_write_table(tmp_path):
    columns = {"f": np.array([0.5, np.nan]), "i": [1, None], "s": np.array(["a", "b"])}
    write_table(columns | {"b": [True, False]}, tmp_path / "a.parquet")
    expected = {"f": [0.5, None], "i": [1, None], "s": ["a", "b"], "b": [True, False]}
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == expected
    write_table({"f": [np.nan, 1.0]}, tmp_path / "a.csv")
    assert table(open_source(tmp_path / "a.csv")) == {"f": ["", "1"]}


def test_nothing_imports_pandas(tmp_path):
    save(tmp_path / "in" / "k=a" / "0.parquet", id=["a", "b"], z=[1.0, None])
    script = """
import sys
from fastmix.io import Filter
from tests.io.helpers import ADDED, copy, twice

def annotate(batch):
    batch.labels("id")
    return twice(batch)[0], Filter.parse("id!=1").mask(batch)

copy(sys.argv[1] + "/in", sys.argv[1] + "/a.csv", annotate)
copy(sys.argv[1] + "/a.csv", sys.argv[1] + "/b/", annotate, {"again": ADDED["twice"]})
assert not {"pandas", "pyarrow.dataset"} & set(sys.modules)
"""
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, cwd=root)
