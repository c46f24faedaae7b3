"""Covariates and direction give the same scores by every route."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import fastmix
from fastmix import InputError
from fastmix.results import separate
from fastmix.tally.strata import Locator

SCORES = ["qvalue", "lfdr", "posterior"]
NORMAL = {"column": "z", "null": "normal"}
MARKED = {"column": "z", "control_where": "control=true", "alternative": "greater"}


def make(n=6000, seed=0):
    rng = np.random.default_rng(seed)
    x, kind = rng.random(n), rng.choice(["gene", "lncRNA", "other"], n)
    control = rng.random(n) < 0.3
    is_hit = (rng.random(n) < 0.6 * x**2 * np.where(kind == "gene", 1, 0.2)) & ~control
    table = pd.DataFrame({"z": rng.normal(3.0 * is_hit), "x": x, "kind": kind, "control": control})
    table["group"], table["hit"] = rng.choice(["a", "b", "c"], n), is_hit
    table.loc[::50, "x"], table.loc[::70, "kind"], table.loc[::90, "z"] = np.nan, None, np.nan
    return table


@pytest.fixture(scope="module")
def table():
    return make()


def same(one, other, columns=SCORES):
    for name in columns:
        np.testing.assert_array_equal(np.asarray(one[name]), np.asarray(other[name]))


@pytest.mark.parametrize("directional", [False, True])
@pytest.mark.parametrize("covariate", [["x"], ["kind"], ["x", "kind"]])
def test_arrays_frames_files_and_saved_fits_agree(table, covariate, directional, tmp_path):
    options = NORMAL | {"covariate": covariate, "directional": directional}
    fit = fastmix.fit(table, **options)
    expected = fit.annotate(table, add="pvalue,call")
    assert fit.discoveries(0.1).count == (expected.qvalue <= 0.1).sum()
    assert fit.discoveries(0.1).count > 1.05 * fit.plain.discoveries(0.1).count
    assert (expected.qvalue.isna() == table.z.isna()).all()  # A missing covariate is a level.
    np.testing.assert_allclose(expected.pvalue, 2 * special.ndtr(-table.z.abs()), rtol=1e-6)
    assert (expected.call.dropna() == (expected.posterior.dropna() > 0.5)).all()

    arrays = [table[name] for name in covariate]
    of_arrays = fastmix.fit(table.z, null="normal", covariate=arrays, directional=directional)
    same(of_arrays.score(table.z, covariate=table[covariate]), expected)
    same(fit.score(table.z, covariate=arrays), expected)
    same(of_arrays.annotate(table, column="z", covariate=covariate), expected)
    assert of_arrays.strata()["stratum"] == fit.strata()["stratum"]
    frame = pl.from_pandas(table)
    same(fastmix.fit(frame, **options).annotate(frame), expected)

    shuffled = table.sample(frac=1, random_state=0)
    shuffled.to_csv(tmp_path / "in.csv", index=False, sep=";", decimal=",")
    shuffled.astype({"kind": "category"}).to_parquet(tmp_path / "in.parquet", row_group_size=500)
    for name in "in.csv", "in.parquet":
        fastmix.score(tmp_path / name, tmp_path / "out.parquet", threads=2, **options)
        same(pd.read_parquet(tmp_path / "out.parquet"), expected.loc[shuffled.index])

    fit.save(tmp_path / "fit.npz")
    for other in fastmix.load(tmp_path / "fit.npz"), pickle.loads(pickle.dumps(fit)):
        same(other.annotate(table), expected)
        assert (repr(other), other.to_dict()) == (repr(fit), fit.to_dict())


@pytest.mark.parametrize(
    ("null", "values"),
    [
        ("pvalue", lambda p: p),
        ("neglog10p", lambda p: -np.log10(p)),
        ("chi2:1", lambda p: stats.chi2.isf(p, 1)),
        ("f:2,9", lambda p: stats.f.isf(p, 2, 9)),
        (stats.gumbel_r(), lambda p: stats.gumbel_r.isf(p)),
    ],
)
def test_every_null_gives_the_scores_of_its_pvalues(table, null, values):
    p = 2 * special.ndtr(-table.z.abs().to_numpy())
    side = {} if isinstance(null, str) else {"alternative": "greater"}
    expected = fastmix.fit(table.z, null="normal", covariate=table.x).score(
        table.z, covariate=table.x
    )
    fit = fastmix.fit(values(p), null=null, covariate=table.x, **side)
    np.testing.assert_allclose(
        fit.score(values(p), covariate=table.x).qvalue, expected.qvalue, 1e-6
    )


@pytest.mark.parametrize(
    "options",
    [
        {"null": "empirical"},
        {"null": "t:40"},
        {"null": "t", "df": "df"},
        {"null": "normal", "se": "se"},
        {"null": "normal", "pi0": 1},
        {"null": "normal", "where": "control=false"},
        {"null": stats.poisson(4), "alternative": "greater", "column": "reads"},
    ],
)
def test_other_options_gain_too(table, options):
    table = table.assign(df=50, se=1.0, reads=stats.poisson.ppf(special.ndtr(table.z), 4))
    fit = fastmix.fit(table, covariate="x", **{"column": "z"} | options)
    called = fit.annotate(table).qvalue <= 0.1
    assert called.sum() == fit.discoveries(0.1).count > fit.plain.discoveries(0.1).count
    assert (~table.hit[called]).mean() < 0.14


@pytest.mark.parametrize("extra", [{"covariate": "x"}, {"directional": True}])
@pytest.mark.parametrize("by", [None, "group"])
def test_counts_stand_for_repeated_rows(table, by, extra):
    table = table.assign(times=np.arange(len(table)) % 3)
    options = NORMAL | extra | {"by": by}
    expected = fastmix.fit(table.loc[table.index.repeat(table.times)], **options).annotate(table)
    same(fastmix.fit(table, counts="times", **options).annotate(table), expected)


@pytest.mark.parametrize("by", [None, "group"])
def test_controls_may_be_marked_a_table_or_arrays(table, by, tmp_path):
    shared = {"by": by, "shared_controls": bool(by)}
    fit = fastmix.fit(table, covariate="x", **MARKED, **shared)
    tests, controls = table[~table.control], table[table.control].drop(columns="group")
    expected = fit.annotate(table)[~table.control]
    assert (~tests.hit[expected.qvalue <= 0.1]).mean() < 0.14
    given = {"column": "z", "covariate": "x", "alternative": "greater", "by": by}
    controls.rename(columns={"x": "y"}).to_csv(tmp_path / "controls.csv")
    for control in (
        {"control": controls},
        {"control": tmp_path / "controls.csv", "control_covariate": "y"},
        {"control": controls.z, "control_covariate": controls.x},
    ):
        same(fastmix.fit(tests, **given, **control).annotate(tests), expected)
    fit.save(tmp_path / "fit.npz")
    same(fastmix.load(tmp_path / "fit.npz").annotate(tests), expected)
    for control in controls[["z"]], controls.z.to_numpy():
        with pytest.raises(InputError, match="the controls need it too"):
            fastmix.fit(tests, control=control, **given)


def test_decoys_count_the_errors_in_each_stratum(tmp_path):
    rng, n = np.random.default_rng(0), 20_000
    charge, is_right = rng.integers(2, 5, n), rng.random(n) < 0.3
    rows = {
        "scan": np.tile(range(n), 2),
        "charge": np.tile(charge, 2),
        "decoy": np.arange(2 * n) >= n,
    }
    table = pd.DataFrame(rows).assign(right=np.append(is_right, np.zeros(n, bool)))
    table["score"] = rng.normal(0.5 * table.charge, 0.3) + 0.9 * table.right
    given = {"column": "score", "control_where": "decoy=true", "alternative": "greater"}
    fit = fastmix.fit(table, compete="scan", covariate="charge", **given)
    scored = fit.annotate(table)
    called = scored.qvalue <= 0.05
    assert called.sum() == fit.discoveries(0.05).count > 1.3 * fit.plain.discoveries(0.05).count
    assert (~table.right[called]).mean() == pytest.approx(0.05, abs=0.012)
    fit.save(tmp_path / "fit.npz")
    same(fastmix.load(tmp_path / "fit.npz").annotate(table), scored)


@pytest.mark.parametrize("live", [64, 1])
@pytest.mark.parametrize("options", [NORMAL, MARKED, NORMAL | {"directional": True}])
def test_each_group_has_its_own_fit(options, live, monkeypatch, tmp_path):
    monkeypatch.setattr(separate, "MOST_LIVE", live)
    table, options = make(15_000), options | {"covariate": "x"}
    table.to_parquet(tmp_path / "in.parquet", row_group_size=2000)
    fits = fastmix.score(tmp_path / "in.parquet", tmp_path / "out.parquet", by="group", **options)
    scored = pd.read_parquet(tmp_path / "out.parquet")
    for group, rows in table.groupby("group"):
        same(fastmix.fit(rows, **options).annotate(rows), scored.loc[rows.index])
        assert fits[group].discoveries().count == (scored.qvalue[rows.index] <= 0.05).sum()
    if "null" in options:
        whole = fastmix.fit(table, **options).annotate(table)
        np.testing.assert_array_equal(scored.qvalue_overall, whole.qvalue)
    overall = (scored.qvalue_overall <= 0.05).groupby(table.group).sum()
    assert fits.summary["discoveries_overall"].to_pylist() == overall.tolist()
    assert fits.totals.discoveries_overall == overall.sum()
    assert f"{fits.plain_totals.discoveries:,} without x" in repr(fits)
    columns = [*SCORES, "qvalue_overall"]
    fits.save(tmp_path / "fits.npz")
    for other in fastmix.load(tmp_path / "fits.npz"), pickle.loads(pickle.dumps(fits)):
        same(other.annotate(table), scored, columns)
        assert other.to_dict() == fits.to_dict()
    if "null" in options:
        same(fits.score(table.z, by=table.group, covariate=table.x), scored, columns)


def test_small_groups_gain_overall_and_a_dependent_covariate_is_refused():
    table = make(8000).assign(gene=np.arange(8000) // 40)
    fits = fastmix.fit(table, by="gene", covariate="x", **NORMAL)
    plain = fastmix.fit(table, by="gene", **NORMAL)
    same(fits.annotate(table), plain.annotate(table))
    assert fits.totals.discoveries_overall > 1.1 * plain.totals.discoveries_overall
    for by, null in ("gene", "normal"), ("group", "empirical"):
        with pytest.raises(InputError, match="'size' depends"):
            fastmix.fit(
                table.assign(size=table.z.abs()), column="z", null=null, by=by, covariate="size"
            )


def test_several_columns_share_a_covariate(table):
    table = table.assign(w=make(seed=0).z.round(6) + 1e-9)
    scored = fastmix.fit(table, column=["z", "w"], null="normal", covariate="x").annotate(table)
    expected = fastmix.fit(table, covariate="x", **NORMAL).annotate(table)
    np.testing.assert_array_equal(scored.z_qvalue, expected.qvalue)
    matrix = table[["z", "w"]].to_numpy()
    fits = fastmix.fit(matrix, null="normal", covariate=table.x)
    np.testing.assert_array_equal(
        fits.score(matrix, covariate=table.x).qvalue[:, 1], scored.w_qvalue
    )


def test_the_top_hits_alone_can_have_a_direction(table):
    z = table.z.dropna().to_numpy()
    whole, top = fastmix.fit(z, null="normal", directional=True), z[np.abs(z) > 1.5]
    fit = fastmix.fit(top, null="normal", directional=True, n_tests=len(z))
    assert (
        fit.plain.discoveries().count < fit.discoveries().count <= 1.02 * whole.discoveries().count
    )
    assert fit.discoveries().count == (fit.score(top).qvalue <= 0.05).sum()


def test_a_cluster_gives_the_same_scores(table, tmp_path):
    distributed = pytest.importorskip("distributed")
    table.to_parquet(tmp_path / "in.parquet", row_group_size=500)
    local = {"n_workers": 2, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(threads_per_worker=1, **local) as client:
        for by in None, "group":
            options = NORMAL | {"covariate": ["x", "kind"], "by": by}
            fastmix.score(
                tmp_path / "in.parquet", tmp_path / "out.parquet", client=client, **options
            )
            same(
                pd.read_parquet(tmp_path / "out.parquet"),
                fastmix.fit(table, **options).annotate(table),
            )


def test_only_the_order_of_a_covariate_matters(table):
    def scores(x):
        return fastmix.fit(table.z, null="normal", covariate=x).score(table.z, covariate=x)

    expected = scores(table.x)
    for x in (
        1e9 + table.x * 1e3,
        np.exp(600 * table.x),
        table.x.where(table.x < table.x.max(), np.inf).where(table.x.notna()),
    ):
        same(scores(x), expected)


def test_dates_and_percentages_are_numbers(table):
    days = (table.x * 1000).round()
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    spelled = dates, dates.dt.strftime("%Y-%m-%d"), (days / 10).map("{}%".format, "ignore")
    options = NORMAL | {"covariate": "x"}
    expected = fastmix.fit(table.assign(x=days), **options).annotate(table.assign(x=days))
    for x in spelled:
        same(fastmix.fit(table.assign(x=x), **options).annotate(table.assign(x=x)), expected)


def test_new_rows_get_scores_whatever_their_covariate(table):
    fit = fastmix.fit(table, covariate=["x", "kind"], **NORMAL)
    x, kind = [-np.inf, 5.0, np.nan, 0.5], ["gene", "unheard of", None, "gene"]
    assert (fit.score([9.0] * 4, covariate=[x, kind]).qvalue < 0.01).all()
    assert fit.classify([0.0], covariate=[[0.5], ["gene"]]).tolist() == [False]
    with pytest.raises(InputError, match="was numbers, but this one has '"):
        fit.annotate(table, covariate=["kind", "x"])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(2, 400),
    st.lists(st.floats(width=32), min_size=1, max_size=30),
    st.booleans(),
    st.integers(0, 1000),
)
def test_scores_are_ordered_and_ignore_the_order_of_rows(n, pool, directional, seed):
    rng = np.random.default_rng(seed)
    x = rng.choice(pool, n)
    z = np.append([-1.0, 0.1], rng.normal(3.0 * (rng.random(n) < 0.4 * (x > pool[0])))[2:])
    order = rng.permutation(n)
    try:
        fit, other = (
            fastmix.fit(z[rows], null="normal", covariate=x[rows], directional=directional)
            for rows in (slice(None), order)
        )
    except InputError as error:
        assert "filtered" in str(error) or "depends" in str(error)
        return
    scores = fit.score(z, covariate=x)
    same(other.score(z, covariate=x), scores)
    assert all(((scores[name] >= 0) & (scores[name] <= 1)).all() for name in SCORES)
    assert fit.discoveries(0.2).count == (scores.qvalue <= 0.2).sum()
    outward = fit.score(np.linspace(0.01, 12, 200), covariate=np.full(200, x[0]))
    assert (np.diff(outward.qvalue) <= 1e-12).all()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.floats(allow_nan=False), max_size=40),
    st.lists(st.floats(), min_size=1),
    st.booleans(),
)
def test_the_locator_agrees_with_a_search(edges, values, many):
    edges = np.sort(np.array(edges, float))
    values = np.resize(
        np.concatenate([values, edges, np.nextafter(edges / 2, 0)]), 9000 if many else 90
    )
    found = np.zeros(len(values), np.uint32)
    Locator(edges).add(values, np.arange(len(edges) + 2), found)
    assert (found == np.where(np.isnan(values), len(edges) + 1, edges.searchsorted(values))).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariate": ["x", "kind", "group"]}, "at most 2 covariates"),
        ({"covariate": ["x", "X"]}, "the same column"),
        ({"covariate": []}, "empty"),
        ({"covariate": "z"}, "both the statistic and its covariate"),
        ({"covariate": "nothing"}, "nothing"),
        ({"covariate": np.ones(6000)}, "must be the name of a column"),
        ({"covariate": "stray"}, "also the text 'n.d.'"),
        ({"covariate": "x", "method": "mle"}, "give no method"),
        ({"covariate": "x", "n_tests": 10**5}, "needs all the tests"),
        ({"covariate": "x", "control_covariate": "x"}, "needs both control and covariate"),
        ({"directional": True, "alternative": "greater"}, "two-sided"),
        ({"directional": True, "column": "size"}, "none of these is negative"),
    ],
)
def test_mistakes_are_named(table, options, message):
    table = table.assign(
        size=table.z.abs(), stray=table.x.astype(str).mask(table.index == 7, "n.d.")
    )
    with pytest.raises(InputError, match=message):
        fastmix.fit(table, **NORMAL | options)


def test_mistakes_with_arrays_are_named(table):
    fit = fastmix.fit(table.z, null="normal", covariate=table.x)
    for call, message in [
        (lambda: fit.score(table.z), "with a covariate, so give it"),
        (lambda: fit.plain.score(table.z, covariate=table.x), "no covariate"),
        (lambda: fit.score(table.z, covariate=table.x[1:]), "has 5,999 values"),
        (lambda: fit.annotate(table, column="z"), "name the table's covariate"),
        (lambda: fastmix.fit(table.z, null="normal", covariate="x"), "needs a file"),
        (
            lambda: fastmix.fit(
                np.tile(table.z, 2), null="normal", covariate=[f"g{i}" for i in range(12_000)]
            ),
            "10,000",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            call()
