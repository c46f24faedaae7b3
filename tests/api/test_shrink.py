"""`fastmix.shrink` on every kind of input, with groups, saved fits and reports."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import fastmix
from bench.effect_panels import draw
from fastmix import ContradictedError, InputError
from fastmix.plots import write_report
from fastmix.results import separate

NAMES = ["posterior_mean", "posterior_sd", "lfsr", "svalue", "lfdr"]
COLUMNS = {"column": "beta", "se": "se"}
SAVED = Path(__file__).with_name("prior.npz")  # It stands for users' files: never write it again.


@pytest.fixture(scope="module")
def frame():
    beta, se, *_ = draw("share-by-se", 3000)
    rng = np.random.default_rng(0)
    beta[:3], se[3:7] = [np.nan, np.inf, np.nan], [0, -1, np.nan, np.inf]
    others = {"df": rng.integers(30, 90, 3000), "tissue": rng.choice(["a", "b", "<c>"], 3000)}
    return pd.DataFrame({"id": range(3000), "beta": beta, "se": se, **others}).set_index("id")


def scored(rows, df=None):
    options = {"se": rows.se, "df": rows[df] if isinstance(df, str) else df}
    return pd.DataFrame(
        fastmix.shrink(rows.beta, **options).score(rows.beta, **options), rows.index
    )


def test_unusable_rows_are_counted_and_get_no_scores(frame):
    prior = fastmix.shrink(frame, **COLUMNS)
    assert (prior.n, prior.n_missing, prior.n_unusable) == (2993, 3, 4)
    assert "2,993 (not counted: 3 missing, 4 without a usable se)" in repr(prior)
    found = prior.annotate(frame)
    assert list(found) == [*frame, *NAMES] and found[NAMES][:7].isna().all(axis=None)
    assert_array_equal(found[NAMES][7:], scored(frame[7:]))


@pytest.mark.parametrize("df", [None, 12, "df"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_files_frames_and_arrays_agree(frame, tmp_path, suffix, df):
    source, output = tmp_path / f"in.{suffix}", tmp_path / "out.parquet"
    getattr(frame, f"to_{suffix}")(source)
    prior = fastmix.shrink(source, output, **COLUMNS, df=df, where="tissue!=b")
    is_kept, found = (frame.tissue != "b").to_numpy(), pd.read_parquet(output)[NAMES]
    assert_array_equal(found[is_kept], scored(frame[is_kept], df))
    assert found[~is_kept].isna().all(axis=None) and prior.n_excluded == (~is_kept).sum()
    assert_array_equal(prior.annotate(pl.from_pandas(frame))[NAMES], found)


def test_keep_select_and_prefix(frame, tmp_path):
    writing = {"keep": "svalue<0.05", "select": "beta", "prefix": "x_"}
    fastmix.shrink(frame.reset_index(), tmp_path / "out.csv", **COLUMNS, **writing)
    found = pd.read_csv(tmp_path / "out.csv")
    assert list(found) == ["beta", *(f"x_{name}" for name in NAMES)]
    assert_allclose(found.x_lfsr, scored(frame).query("svalue < 0.05").lfsr)


def test_counts_are_repeats(frame):
    rows = frame[:500].assign(times=np.arange(500) % 4)
    repeated = fastmix.shrink(rows.loc[rows.index.repeat(rows.times)], **COLUMNS)
    assert fastmix.shrink(rows, **COLUMNS, counts="times").to_dict() == repeated.to_dict()
    assert fastmix.shrink(rows.beta, se=rows.se, counts=rows.times).pi0 == repeated.pi0


def test_threads_change_nothing():
    beta, se, *_ = draw("skew", 1_200_000)
    one, two = (fastmix.shrink(beta, se=se, threads=t).score(beta, se=1, threads=t) for t in (1, 2))
    assert_array_equal(list(one.values()), list(two.values()))


@pytest.mark.parametrize("most_live", [64, 1])
def test_each_group_is_fitted_alone(frame, tmp_path, monkeypatch, most_live):
    monkeypatch.setattr(separate, "MOST_LIVE", most_live)
    rows = frame.assign(tissue=np.where(frame.index < 7, "broken", frame.tissue))
    fits = fastmix.shrink(rows, tmp_path / "out.parquet", **COLUMNS, df="df", by="tissue")
    expected = pd.concat(scored(own, "df") for _, own in rows[7:].groupby("tissue"))
    expected = expected.reindex(rows.index)
    assert_array_equal(pd.read_parquet(tmp_path / "out.parquet")[NAMES], expected)
    assert list(fits) == ["<c>", "a", "b"] and "standard error" in fits.failures["broken"]
    assert fits.summary["n"].to_pylist() == [*(fit.n for fit in fits.values()), None]
    assert "Not fitted: broken" in repr(fits)
    arrays = {"se": rows.se, "df": rows.df, "by": rows.tissue}
    scores = fastmix.shrink(rows.beta, **arrays).score(rows.beta, **arrays)
    assert_array_equal(pd.DataFrame(scores), expected)
    with pytest.raises(InputError, match="liver"):
        fits.annotate(rows.assign(tissue="liver"))


def test_each_column_is_fitted_alone(frame):
    beta, se = (frame[name].to_numpy().reshape(-1, 3) for name in ("beta", "se"))
    scores = fastmix.shrink(beta, se=se).score(beta, se=se)
    alone = fastmix.shrink(beta[:, 1], se=se[:, 1])
    assert_array_equal(scores.lfsr[:, 1], alone.score(beta[:, 1], se=se[:, 1]).lfsr)
    assert_array_equal(alone.score(beta.T, se=se.T).lfsr[1], scores.lfsr[:, 1])
    both = frame.assign(other=-frame.beta)
    found = fastmix.shrink(both, column=["beta", "other"], se="se").annotate(both)
    assert_allclose(found.beta_posterior_mean, -found.other_posterior_mean, atol=1e-4)


def test_a_cluster_gives_the_local_results(frame, tmp_path):
    (tmp_path / "in").mkdir()
    for part in range(3):
        frame[1000 * part :][:1000].to_parquet(tmp_path / "in" / f"{part}.parquet")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=2, **loopback) as client:
        for by in "tissue", None:
            output = f"{tmp_path}/{by}/"
            fitted = fastmix.shrink(tmp_path / "in", output, **COLUMNS, by=by, client=client)
            local = fastmix.shrink(frame, **COLUMNS, by=by)
            assert_array_equal(pd.read_parquet(output)[NAMES], local.annotate(frame)[NAMES])
        remote = fitted.bootstrap(8, rng=0, client=client)
    assert_array_equal(remote.distribution, local.bootstrap(8, rng=0).distribution)


@pytest.mark.parametrize("options", [{}, {"df": np.inf}, {"df": "df", "by": "tissue"}])
def test_a_saved_or_pickled_fit_is_the_same(frame, tmp_path, options):
    fitted = fastmix.shrink(frame, **COLUMNS, **options)
    fitted.save(tmp_path / "fit.npz")
    for again in fastmix.load(tmp_path / "fit.npz"), pickle.loads(pickle.dumps(fitted)):
        assert again.to_dict() == fitted.to_dict() and again.run == fitted.run
        assert again.annotate(frame).equals(fitted.annotate(frame))


def test_a_committed_file_gives_the_scores_that_it_was_saved_with():
    expected = json.loads(SAVED.with_suffix(".json").read_text())
    scores = fastmix.load(SAVED).score(expected.pop("beta"), se=expected.pop("se"))
    assert_allclose(list(scores.values()), [expected[name] for name in NAMES], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("families.weights", np.ones_like, "weights exceed 1"),
        ("families.sds", np.zeros_like, "out of range"),
        ("shrinkage.keys", lambda x: x // 2, "a cell is out of range"),
        ("shrinkage.z_sums", lambda x: x + 1e12, "a cell is out of range"),
        ("shrinkage.z_bits", np.ones_like, "cells are missing"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, name, change, cause):
    with np.load(SAVED) as arrays:
        np.savez(tmp_path / "fit.npz", **dict(arrays) | {name: change(arrays[name])})
    with pytest.raises(InputError, match=cause):
        fastmix.load(tmp_path / "fit.npz")


Z = draw("near-normal", 2000).beta


@pytest.mark.parametrize(
    ("effects", "options", "cause"),
    [
        (Z, {"se": None}, "needs se"),
        (Z, {"se": 0}, "no effect has a standard error"),
        (Z, {"se": Z[:5]}, "se has 5 values"),
        (Z, {"se": "se"}, "needs a file or a data frame"),
        (Z, {"df": 0}, "df must be above zero"),
        (Z, {"keep": "lfsr<0.1"}, "keep needs an output"),
        (Z, {"null": "normal"}, "no keyword 'null'"),
        ([], {}, "no effects"),
        (np.array(["a"]), {}, "must be numbers"),
        (np.exp(Z / 10), {"se": 0.1}, "odds or hazard ratios"),
        (abs(Z) * 10, {"se": 10}, "one sign"),
        (Z[abs(Z) > 1.96], {}, "seem to have been left out"),
        (pd.DataFrame({"b": Z}), {"column": "b", "se": "b"}, "both the effects and"),
    ],
)
def test_bad_input_is_refused(effects, options, cause):
    with pytest.raises(InputError, match=cause):
        fastmix.shrink(effects, **{"se": 1} | options)


def test_new_rows_need_the_fitted_kind_of_errors():
    with pytest.raises(InputError, match="so give df"):
        fastmix.shrink(Z, se=1, df=np.full(2000, 50)).score(Z, se=1)
    with pytest.raises(InputError, match="only if the fit had"):
        fastmix.shrink(Z, se=1).score(Z, se=1, df=5)
    prior = fastmix.shrink(Z, se=1, df=50)
    assert_array_equal(prior.score(Z, se=1).lfsr, prior.score(Z, se=1, df=50).lfsr)


@pytest.mark.parametrize("mean", [2.5, 5, 1e4])
def test_effects_that_are_truly_all_positive_are_fitted(mean):
    prior = fastmix.shrink(np.random.default_rng(0).normal(mean, 1, 20_000), se=1)
    assert prior.pi0 < 0.01 and prior.score(mean, se=1).posterior_mean == pytest.approx(mean, 0.02)


def test_overstated_errors_are_noted_and_strict_refuses_them(frame, tmp_path):
    rows = frame.assign(se=frame.se * 3)
    assert "errors may be overstated" in fastmix.shrink(rows, **COLUMNS).notes[0]
    with pytest.raises(ContradictedError):
        fastmix.shrink(rows, tmp_path / "out.csv", **COLUMNS, strict=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("effects", [Z, [1, 6], np.zeros(300), np.full(300, 1e30)])
def test_every_plot_is_drawn(effects):
    prior, figure = fastmix.shrink(effects, se=1), Figure(dpi=20)
    kinds = "prior", "cdf", "shrinkage", "histogram", "share"
    drawn = {kind: prior.plot(ax, kind) for kind, ax in zip(kinds, figure.subplots(5), strict=True)}
    figure.savefig(io.BytesIO(), format="raw")
    x, means = drawn["shrinkage"].lines[1].get_data()
    assert_allclose(means, prior.score(x, se=1).posterior_mean, rtol=1e-6, atol=2e-3)
    x, density = drawn["prior"].lines[0].get_data()
    assert_allclose(density, prior.pdf(x), atol=1e-3)


def test_reports(frame, tmp_path):
    prior, path = fastmix.shrink(frame, **COLUMNS), tmp_path / "report.html"
    write_report(prior, path, prior.bootstrap(4, rng=0))
    page = path.read_text(encoding="utf-8")
    assert page.count("<img") == 8 and f"<strong>{prior.discoveries().count:,}<" in page
    write_report(fastmix.shrink(frame.query("tissue == '<c>'"), **COLUMNS, by="tissue"), path)
    page = path.read_text(encoding="utf-8")
    assert "Group &lt;c&gt;" in page and "<c>" not in page
