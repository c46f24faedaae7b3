"""Scores in a data frame, and for tables that were not fitted."""

import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastmix
from fastmix import InputError
from fastmix.base.observations import normal_scores

SCORES = ["qvalue", "lfdr", "posterior"]
OPTIONS = {"column": "beta", "se": "se", "null": "normal", "where": "depth>2"}


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 3_000
    se = rng.uniform(0.1, 1, n)
    columns = {"beta": fastmix.simulate(n, pi1=0.2).z * se, "se": se, "depth": rng.poisson(5, n)}
    frame = pd.DataFrame(columns | {"tissue": rng.choice(["liver", "lung"], n)})
    frame.loc[5, "beta"] = np.nan
    return frame.set_axis(rng.integers(0, 500, n))  # Out of order, and not unique.


@pytest.mark.parametrize("by", [None, "tissue"])
def test_a_frame_gets_the_scores_of_a_file(table, by):
    before = table.assign(other=[{1}, "x", None] * 1_000)
    given = before.copy()
    fit = fastmix.score(table, "out.parquet", by=by, add="pvalue,call", **OPTIONS)
    found, expected = fit.annotate(given, add="pvalue,call"), pd.read_parquet("out.parquet")
    pd.testing.assert_frame_equal(found[before.columns], before)
    assert_array_equal(found[[*SCORES, "pvalue"]], expected[[*SCORES, "pvalue"]])
    assert_array_equal(found.qvalue.isna(), (table.depth <= 2) | table.beta.isna())
    assert found.call.isna().equals(found.qvalue.isna())
    assert len(found[found.call]) == (found.posterior > 0.5).sum()
    found.iloc[0, 0], found.iloc[0, -3] = 7.0, 0.5
    pd.testing.assert_frame_equal(given, before)


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (pl.from_pandas, pl.DataFrame),
        (lambda frame: pl.from_pandas(frame).lazy(), pl.LazyFrame),
        (pa.Table.from_pandas, pa.Table),
        (pa.RecordBatch.from_pandas, pa.RecordBatch),
        (duckdb.from_df, pa.Table),
    ],
)
@pytest.mark.parametrize("keep", [None, ["q_qvalue<0.1", "tissue=lung"]])
def test_each_kind_of_frame_comes_back(table, make, kind, keep):
    table = table.reset_index(drop=True)
    fit = fastmix.fit(table, **OPTIONS)
    expected = fit.annotate(table)
    if keep:
        expected = expected[(expected.qvalue < 0.1) & (expected.tissue == "lung")]
        assert fit.annotate(table, prefix="q_", keep=keep).index.equals(expected.index)
    found = fit.annotate(make(table), prefix="q_", keep=keep)
    assert isinstance(found, kind)
    found = (found.collect() if kind is pl.LazyFrame else found).to_pandas()
    assert list(found) == [*table, *(f"q_{name}" for name in SCORES)]
    assert_array_equal(found[["beta", "q_lfdr"]], expected[["beta", "lfdr"]])


def test_new_files_are_scored_by_the_old_fit(table):
    fits = fastmix.fit(table, by="tissue", **OPTIONS)
    new = table[:50].rename(columns=str.upper)
    new.to_csv("new.csv", index=False)
    assert fits.annotate("new.csv", "out.parquet") is None
    assert_allclose(pd.read_parquet("out.parquet").lfdr, fits.annotate(table).lfdr[:50])
    run = json.loads(pq.read_schema("out.parquet").metadata[b"fastmix"])
    assert (run["inputs"], run["fit"]["options"]["by"]) == (["new.csv"], "tissue")
    assert fits.annotate(new, where=[]).lfdr.isna().sum() == 1


def test_new_rows_need_no_column_of_controls(table):
    fit = fastmix.fit(table, column="beta", control_where="tissue=lung", alternative="greater")
    assert fit.annotate(table).lfdr[table.tissue.to_numpy() == "lung"].isna().all()
    assert_array_equal(fit.annotate(table[["beta"]]).lfdr, fit.score(table.beta).lfdr)


def test_a_fit_of_arrays_needs_the_names(table):
    fits = fastmix.fit(table.beta, se=table.se, by=table.tissue, null="normal")
    with pytest.raises(InputError, match="name the table's se with se="):
        fits.annotate(table, column="beta")
    found = fits.annotate(table, column="beta", se="se", by="tissue")
    lung = found[found.tissue == "lung"]
    assert_array_equal(lung.qvalue, fits["lung"].score(lung.beta, se=lung.se).qvalue)


def test_mistakes_are_named(table):
    fits = fastmix.fit(table, by="tissue", **OPTIONS)
    table.to_csv("in.csv")
    for data, options, cause in [
        (table.assign(tissue="skin"), {}, "no group 'skin'"),
        (table.assign(lfdr=1), {}, "already has a column 'lfdr'"),
        (table.drop(columns="se"), {}, "'se'"),
        (table, {"by": ["tissue", "depth"]}, "1 `by` columns"),
        (table, {"df": "depth"}, "only if the fit had"),
        (table, {"kep": "depth>1"}, "did you mean 'keep'"),
        (table.beta, {}, "for an array, use score"),
        ("in.csv", {}, "needs an output"),
        ("in.csv", {"output": "in.csv"}, "input"),
    ]:
        with pytest.raises(InputError, match=cause):
            fits.annotate(data, **options)


def test_scores_make_a_frame(table):
    scores = fastmix.fit(table.beta, null="normal").score(table.beta)
    for frame in pd.DataFrame(scores), pl.DataFrame(scores), pa.table(scores):
        assert_array_equal(frame["lfdr"], scores.lfdr)
    assert list(pd.DataFrame(scores)) == ["pvalue", *SCORES]


@given(st.floats(-60, 60), st.floats(0.5, 1e7) | st.floats(15, 60))
def test_normal_scores_keep_the_tail_of_t(t, df):
    z = normal_scores(np.array([t]), np.array([df]))[0]
    if (tail := stats.t.sf(abs(t), df)) > 1e-300:
        assert stats.norm.sf(abs(z)) == pytest.approx(tail, rel=1e-6, abs=0)
    assert np.signbit(z) == np.signbit(t)


def test_degrees_of_freedom_by_row(table):
    rng = np.random.default_rng(1)
    table["df"] = df = rng.choice([3, 8.5, 200, np.inf, np.nan], len(table))
    table["t"] = stats.t.ppf(stats.norm.cdf(table.beta / table.se), df)
    pvalues = 2 * stats.t.sf(np.abs(table.t), df)
    fit = fastmix.fit(table, column="t", null="t", df="df")
    assert_allclose(fit.annotate(table, add="pvalue").pvalue, pvalues, rtol=1e-6)
    assert fit.pi1 == pytest.approx(fastmix.fit(pvalues, null="pvalue").pi1, abs=1e-4)
    arrays = fastmix.fit(table.t, null="t", df=df)
    assert_array_equal(arrays.score(table.t, df=df).qvalue, fit.annotate(table).qvalue)
    assert str(fastmix.fit(table.t, null="t", df=7).null) == "t:7"
    with pytest.raises(InputError, match="give df"):
        fit.score(table.t)
    with pytest.raises(InputError, match="null 't'"):
        fastmix.fit(table.t, null="normal", df=df)
    with pytest.raises(InputError, match=r"'df' in row 1 .* cannot be negative"):
        fastmix.fit(table.assign(df=-1, t=2.0), column="t", null="t", df="df")
