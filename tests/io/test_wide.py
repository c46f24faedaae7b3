"""However a wide table is read, each column gets the scores that it would get alone."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import fastmix
from fastmix import InputError
from fastmix.io import frames
from fastmix.io.parquet import reader
from fastmix.io.sinks import splice
from fastmix.io.text import reader as text_reader
from fastmix.passes import stacks
from fastmix.passes.labelling import Labeller

ROWS, NAMES = 900, ["z_a", "z_b", "z_c", "z_d"]
SCORES = ["qvalue", "lfdr", "posterior", "pvalue", "call"]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(stacks, "NARROW", 2)
    monkeypatch.setattr(reader, "TALL_ROWS", 300)
    monkeypatch.setattr(reader, "PART_ROWS", 500)
    monkeypatch.setattr(frames, "TALL_ROWS", 500)
    monkeypatch.setattr(frames, "PART_ROWS", 700)
    monkeypatch.setattr(splice, "PAGE_ROWS", 200)
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", 9000)


def wide():
    rng = np.random.default_rng(0)
    z = fastmix.simulate(ROWS * len(NAMES), rng=0).z.reshape(-1, ROWS).round(5)
    columns = {n: pa.array(x, mask=rng.random(ROWS) < 0.05) for n, x in zip(NAMES, z, strict=True)}
    others = {"id": np.arange(ROWS), "se": rng.uniform(0.9, 1.1, ROWS).round(3)}
    others |= {"side": rng.choice(["l", "r"], ROWS), "depth": rng.integers(9, size=ROWS)}
    return pa.table(others | columns)


WRITERS = {
    "whole.parquet": pq.write_table,
    "tall.parquet": lambda table, path: pq.write_table(table, path, row_group_size=350),
    "short.parquet": lambda table, path: pq.write_table(table, path, row_group_size=70),
    "in.csv": pa.csv.write_csv,
    "plain.csv": lambda table, path: pl.from_arrow(table).write_csv(path),
    "in.feather": pa.feather.write_feather,
}
OPTIONS = [{}, {"se": "se", "where": "depth>0", "by": "side"}]


def alone(table, options):
    """Each column's scores, from a fit of its own."""
    fits = {name: fastmix.fit(table, column=name, null="normal", **options) for name in NAMES}
    scored = {name: fit.annotate(table, add=SCORES[3:]) for name, fit in fits.items()}
    return {f"{name}_{score}": scored[name][score] for name in NAMES for score in SCORES}


def assert_same(found, expected):
    assert [name for name in found.column_names if name in expected] == list(expected)
    for name, column in expected.items():
        assert found[name].to_pylist() == column.to_pylist(), name


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("output", ["out.parquet", "out.csv", "out/"])
@pytest.mark.parametrize("source", WRITERS)
def test_files(tmp_path, source, output, options):
    WRITERS[source](table := wide(), tmp_path / source)
    path, asked = f"{tmp_path}/{output}", {"column": "z_*", "null": "normal", "add": SCORES[3:]}
    fits = fastmix.score(tmp_path / source, path, threads=2, **asked, **options)
    read = pa.csv.read_csv if output.endswith("csv") else pq.read_table
    assert_same(read(path), expected := alone(table, options))
    assert sum(fit.n for fit in fits.values()) == sum(
        ROWS - expected[f"{name}_lfdr"].null_count for name in NAMES
    )


@pytest.mark.parametrize("source", ["whole.parquet", "tall.parquet", "plain.csv", "frame"])
def test_rows_are_kept_by_the_scores_of_several_columns(tmp_path, source):
    table, keep = wide(), ["z_b_pvalue<0.5", "z_d_pvalue<0.6", "depth>1"]
    fits = fastmix.fit(table, column="z_*", null="normal")
    if source == "frame":
        found = fits.annotate(table, keep=keep, add=SCORES[3:])
    else:
        WRITERS[source](table, tmp_path / source)
        fits.annotate(tmp_path / source, tmp_path / "out.parquet", keep=keep, add=SCORES[3:])
        found = pq.read_table(tmp_path / "out.parquet")
    expected = alone(table, {})
    b, d = (expected[f"{name}_pvalue"].to_numpy() for name in ("z_b", "z_d"))
    kept = (b < 0.5) & (d < 0.6) & (table["depth"].to_numpy() > 1)
    assert_same(found, {name: column.filter(kept) for name, column in expected.items()})


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("convert", [pa.table, pa.Table.to_pandas, pl.from_arrow])
def test_frames_with_columns_of_several_types(convert, options):
    table = wide()
    table = table.set_column(5, "z_b", table["z_b"].cast(pa.float32()))
    fits = fastmix.fit(frame := convert(table), column="z_*", null="normal", **options)
    assert_same(pa.table(fits.annotate(frame, add=SCORES[3:])), alone(table, options))


def test_pandas_takes_hundreds_of_scores_without_a_warning():
    frame = pd.DataFrame(fastmix.simulate(12_000, rng=0).z.reshape(-1, 40), index=[7] * 300)
    frame.attrs["study"], frame.columns = "kept", pd.Index(map(str, range(40)), name="contrast")
    with warnings.catch_warnings(action="error"):
        scored = fastmix.fit(frame, column=list(frame), null="normal").annotate(frame)
    assert scored.shape == (300, 160) and scored.index.equals(frame.index)
    assert (scored.attrs, scored.columns.name) == (frame.attrs, "contrast")


@pytest.mark.parametrize(("cell", "fault"), [("x", "must be numbers"), ("2", "p-values")])
def test_a_bad_cell_is_named(tmp_path, cell, fault):
    rows = [["0.5"] * 4 for _ in range(2000)]
    rows[1500][2] = cell
    (tmp_path / "in.csv").write_text("\n".join(map(",".join, [NAMES, *rows])))
    with pytest.raises(InputError, match=fault) as error:
        fastmix.fit(tmp_path / "in.csv", column="z_*", null="pvalue")
    assert "'z_c'" in str(error.value) and "row 1,501 " in str(error.value)


@pytest.mark.parametrize("seed", range(6))
def test_labels_are_the_same_from_codes_and_in_runs(tmp_path, seed):
    rng = np.random.default_rng(seed)
    spellings = np.array(["a", " a", "1", "1.0", "NA", "b", *[None] * (seed % 2)])
    meanings = {" a": "a", "1.0": "1", "NA": None}
    columns = [rng.choice(spellings, 6000 // run).repeat(run) for run in rng.choice([1, 40], 2)]
    table = pa.table([pa.array(column, pa.string()) for column in columns], ["x", "y"])
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=250 if seed > 3 else 2500)
    labeller, found = Labeller(["x", "y"]), []
    for part in fastmix.io.open_source(tmp_path / "in.parquet").parts:
        for _, batch in part.sweeps([["x", "y"]]):
            assert pa.types.is_dictionary(batch.table["x"].type)
            keys = labeller(batch)
            found += [labeller.labels[key] for key in keys]
    assert found == [tuple(meanings.get(x, x) for x in row) for row in zip(*columns, strict=True)]
    assert sorted(map(str, labeller.labels)) == sorted(map(str, set(found)))
