"""`fit_location` and `fastmix location` on every kind of input."""

import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmix import ContradictedError, InputError, fit_location
from fastmix.cli.main import run
from fastmix.datasets import published as datasets
from tests import naive_location as naive


@pytest.fixture
def geyser(tmp_path):
    waiting = [*datasets.faithful(), np.nan, 1000]
    pd.DataFrame({"id": range(274), "waiting": waiting}).to_csv(tmp_path / "in.csv", index=False)
    return [str(tmp_path / "in.csv"), "--column", "waiting", "--where", "id<273"]


def test_the_same_fit_every_time():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(0, 1, 150), rng.normal(0, 2.5, 150), rng.normal(5, 1, 30)])
    assert fit_location(x).to_dict() == fit_location(rng.permutation(x)).to_dict()


def test_order_threads_and_partitions_do_not_matter(tmp_path):
    x = naive.mixture(np.random.default_rng(0), 150_000, "standard_cauchy", (0, 1e6))
    for index, part in enumerate(np.array_split(np.sort(x), 5)):
        pd.DataFrame({"x": part}).to_parquet(tmp_path / f"{index}.parquet")
    expected = fit_location(x).to_dict() | {"column": "x"}
    assert fit_location(tmp_path, column="x", threads=3).to_dict() == expected


def test_frequency_tables():
    values, counts = np.unique(datasets.faithful(), return_counts=True)
    expected = fit_location(datasets.faithful()).to_dict()
    assert fit_location(values, counts=counts).to_dict() == expected
    frame = pd.DataFrame({"x": values, "n": counts})
    assert fit_location(frame, column="x", counts="n").to_dict() == expected | {"column": "x"}
    assert fit_location(values, counts=counts * 10**12).locations == pytest.approx(
        [54, 80], abs=0.5
    )


def test_the_result_is_frozen_and_pickles():
    fit = fit_location([*datasets.faithful(), np.nan])
    assert (fit.n, fit.n_missing) == (272, 1)
    assert repr(pickle.loads(pickle.dumps(fit))) == repr(fit)
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.locations = None
    with pytest.raises(ValueError, match="read-only"):
        fit.locations[0] = 0


@given(
    st.lists(st.floats(-1e100, 1e100) | st.integers(0, 4).map(float), min_size=3, max_size=12),
    st.integers(1, 2),
    st.booleans(),
)
def test_any_sample_gives_a_valid_fit(x, k, polish):
    if len(set(x)) > k and np.ptp(x) > 1e-300:
        fit = fit_location(x, k, polish=polish)
        assert np.isfinite(fit.locations).all() and (np.diff(fit.locations) >= 0).all()
        assert fit.posterior(x).sum(axis=1) == pytest.approx(1)
        assert fit.weights.sum() == pytest.approx(1) and fit.variance >= 0
        assert "Component 1" in repr(fit)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 2, 3, np.inf], {}, "infinite"),
        ([1, 2, 3, -1e308], {}, "beyond the limit"),
        ([0, 1e-310, 3e-310], {}, "span less than"),
        ([], {}, "no values"),
        ([np.nan] * 5, {}, "no values"),
        ([4] * 9, {"k": "auto"}, "at least 2 distinct"),
        ([1, 2, 2, 1], {}, "k=2 needs at least 3 distinct values, but the data have 2"),
        ([1, 2, 3], {"k": 7}, "from 1 to 6"),
        ([1, 2, 3], {"k": 1.5}, "whole number"),
        ([1, 2, 3], {"min_weight": 0.5}, "min_weight"),
        ([1, 2, 3], {"resolution": -1}, "resolution"),
        ([1, 2, 3], {"counts": [1, 2]}, "counts"),
        ([1, 2, 3], {"output": "out.csv"}, "posterior"),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(InputError, match=message):
        fit_location(x, **options)


def test_the_command_prints_json(geyser, tmp_path, capsys):
    replicates = str(tmp_path / "replicates.parquet")
    assert (
        run(["location", *geyser, "--bootstrap", "20", "--replicates", replicates, "--json"]) == 0
    )
    summary = json.loads(capsys.readouterr().out)
    assert (summary["locations"], summary["n"], summary["n_missing"]) == ([54, 80], 272, 1)
    assert list(pd.read_parquet(replicates)) == list(summary["bootstrap"]["parameters"])


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_the_command_writes_memberships(geyser, tmp_path, capsys, name):
    assert run(["location", *geyser, "-k", "auto", "-o", str(tmp_path / name)]) == 0
    assert "location 54, weight 0.3518" in capsys.readouterr().out
    table = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(tmp_path / name)
    assert list(table) == ["id", "waiting", "posterior1", "posterior2", "component"]
    expected = fit_location(datasets.faithful()).posterior(datasets.faithful())
    assert table.iloc[:272, 2:4].to_numpy() == pytest.approx(expected)
    assert table.component[:272].tolist() == (expected.argmax(axis=1) + 1).tolist()
    assert table.iloc[272:, 2:].isna().all(axis=None)


def test_the_command_refuses_in_one_line(geyser, tmp_path, capsys):
    first, second = str(tmp_path / "first.csv"), str(tmp_path / "second.csv")
    assert run(["location", *geyser, "-o", first]) == 0
    again = [first, "--column", "waiting", "-o", second]
    for flags in ([*geyser, "-o", geyser[0]], [*geyser, "-k", "two"], again):
        assert run(["location", *flags]) == 2
        assert capsys.readouterr().err.count("\n") == 1
    assert run(["location", *again, "--prefix", "new_"]) == 0


def test_annotate_keeps_the_frame_and_agrees_with_output(tmp_path):
    waiting = datasets.faithful()
    table = pd.DataFrame({"waiting": waiting, "id": range(272)}, index=np.arange(272)[::-1])
    fit = fit_location(table, column="waiting", where="id>1", output=tmp_path / "fitted.csv")
    scored = fit.annotate(table)
    assert scored.index.equals(table.index) and scored.iloc[:2, 2:].isna().all(axis=None)
    assert scored.iloc[2:, 2:4].to_numpy(float).tolist() == fit.posterior(waiting[2:]).tolist()
    fit.annotate(table, tmp_path / "later.csv")
    assert (tmp_path / "later.csv").read_bytes() == (tmp_path / "fitted.csv").read_bytes()

    new = pd.DataFrame({"minutes": [50.0, 85.0]})
    kept = fit_location(waiting).annotate(new, column="minutes", prefix="g_", keep="component=2")
    assert (kept.minutes.tolist(), kept.g_component.tolist()) == ([85], [2])
    for options in ({"se": "id"}, {"threshold": 0.9}, {"by": "id"}, {"add": "pvalue"}):
        with pytest.raises(InputError, match=next(iter(options))):
            fit.annotate(table, **options)


def test_the_run_is_recorded_everywhere(geyser, tmp_path, capsys):
    out, page = tmp_path / "out.parquet", tmp_path / "page.html"
    flags = ["-o", str(out), "--report", str(page), "--seed", "4321", "--strict", "--json"]
    assert run(["location", *geyser, *flags]) == 0
    record = json.loads(capsys.readouterr().out)["run"]
    assert (record["inputs"], record["seed"]) == ([geyser[0]], 4321)
    assert record["options"].items() >= {"k": 2, "column": "waiting", "where": ["id<273"]}.items()
    assert json.loads(pq.read_metadata(out).metadata[b"fastmix"]) == record
    assert "<td>Seed</td><td>4321</td>" in page.read_text(encoding="utf-8")


def test_strict_refuses_a_contradicted_model_and_writes_nothing(tmp_path, capsys):
    rng, path = np.random.default_rng(0), tmp_path / "in.csv"
    pd.DataFrame({"x": rng.normal(rng.choice([0, 10, 25], 900))}).to_csv(path, index=False)
    line = ["location", str(path), "--column", "x", "-o", str(tmp_path / "out.csv"), "--strict"]
    assert run(line) == 3
    assert "3 clear peaks" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [path]
    assert run([*line, "-k", "3"]) == 0
    with pytest.raises(ContradictedError, match="skewed"):
        fit_location(rng.exponential(size=2000), 1, strict=True)
