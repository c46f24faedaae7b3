"""`select` names the input's columns to write."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmix
from fastmix import InputError
from fastmix.cli.main import run
from fastmix.io import Part
from tests import naive

N = 200
FRAME = pd.DataFrame({"id": range(N), "z": naive.mixture(N, 0.3).round(6), "a,b": "x", "^k$": 2.5})
OPTIONS = {"column": "z", "null": "normal", "pi0": 1}
SCORES = ["qvalue", "lfdr", "posterior"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path):
    return pd.read_csv(path) if path.endswith(".csv") else pd.read_parquet(path)


@pytest.mark.parametrize("keep", [None, "z>1"])
@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out/"])
@pytest.mark.parametrize("data", ["in.csv", "in.parquet"])
def test_only_these_are_read_and_written(monkeypatch, data, output, keep):
    FRAME.to_csv(data, index=False) if data == "in.csv" else FRAME.to_parquet(data)
    fastmix.score(data, output, keep=keep, **OPTIONS)
    expected, asked, batches = read(output), set(), Part.batches

    def noted(part, columns, threads=1):
        asked.update(columns)
        return batches(part, columns, threads)

    monkeypatch.setattr(Part, "batches", noted)
    fastmix.score(data, output, keep=keep, select=["a,b", "ID,id"], **OPTIONS)
    pd.testing.assert_frame_equal(read(output), expected[["a,b", "id", *SCORES]])
    assert "^k$" not in asked
    fastmix.score(data, output, keep=keep, select=[], **OPTIONS)
    pd.testing.assert_frame_equal(read(output), expected[SCORES])


@pytest.mark.parametrize("select", [["^k$", "id"], []])
@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.table])
def test_frames(kind, select):
    fitted = fastmix.fit(frame := kind(FRAME), **OPTIONS)
    found, whole = (fitted.annotate(frame, select=s, keep="z>1") for s in (select, None))
    assert type(found) is type(frame)
    names = [*select, *SCORES]
    assert pa.table(found).select(range(len(names))) == pa.table(whole).select(names)


@pytest.mark.parametrize("index", [pd.RangeIndex(5, N + 5), pd.Index(np.arange(N) ** 2, name="i")])
def test_the_index_stays(index):
    (frame := FRAME.set_index(index)).to_parquet("in.parquet")
    fitted = fastmix.score("in.parquet", "out.parquet", select="z", **OPTIONS)
    for found in (pd.read_parquet("out.parquet"), fitted.annotate(frame, select="z")):
        pd.testing.assert_frame_equal(found.drop(columns=SCORES), frame[["z"]])


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_scores_may_replace_columns_that_are_left_out(output):
    FRAME.assign(qvalue=1.0).to_csv("in.csv", index=False)
    flags = ["--column=z", "--null=normal", "--pi0=1", "--keep=qvalue<0.05"]
    assert run(["score", "in.csv", "-o", output, "--select=id", "--select=z", *flags]) == 0
    expected = fastmix.fit(FRAME, **OPTIONS).annotate(FRAME[["id", "z"]], keep="qvalue<0.05")
    assert len(expected)
    pd.testing.assert_frame_equal(read(output), expected.reset_index(drop=True))
    with pytest.raises(InputError, match="already has a column 'qvalue'"):
        fastmix.score("in.csv", output, select="qvalue", **OPTIONS)
    with pytest.raises(InputError, match="has no column 'gene'"):
        fastmix.score("in.csv", output, select="gene", **OPTIONS)


def test_shapes_that_are_left_out_are_not_described():
    geo = {"primary_column": "a", "columns": {"a": {}, "b": {}}}
    table = pa.table(
        {"z": FRAME.z, "a": [b""] * N, "b": [b""] * N}, metadata={"geo": json.dumps(geo)}
    )
    pq.write_table(table, "in")
    fastmix.score("in", "out.parquet", select="b", **OPTIONS)
    described = json.loads(pq.read_schema("out.parquet").metadata[b"geo"])
    assert described == {"primary_column": "b", "columns": {"b": {}}}
    fastmix.score("in", "out.parquet", select="z", **OPTIONS)
    assert b"geo" not in pq.read_metadata("out.parquet").metadata
