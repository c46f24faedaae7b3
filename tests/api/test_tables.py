"""`score` and `fit` on files: filters, controls, groups. Each is checked against plain arrays."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import fastmix
from fastmix import InputError
from fastmix.tally import runs
from tests import naive

SCORES = ["qvalue", "lfdr", "posterior"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make_frame(n=6000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": [f"g{i}" for i in range(n)],
            "z": rng.permutation(naive.mixture(n, 0.2)),
            "depth": rng.integers(0, 20, n),
            "tissue": rng.choice(["liver", "lung", "skin"], n),
            "sex": rng.integers(0, 2, n),
        }
    )
    frame.loc[::97, "z"] = np.nan
    return frame


def score(frame, **options):
    frame.to_parquet("in.parquet", row_group_size=len(frame) // 5)
    fitted = fastmix.score("in.parquet", "out.parquet", **({"column": "z"} | options))
    return fitted, pd.read_parquet("out.parquet")


def assert_scored_as(out, z, fit=None, **options):
    """A small group borrows its local FDR, which must then be that of its `fit`."""
    expected = fastmix.fit(z, **options).score(z)
    if fit is not None and len(z) < 10_000:
        expected |= {name: fit.score(z)[name] for name in ("lfdr", "posterior")}
    for name in SCORES:
        assert_array_equal(out[name], getattr(expected, name))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("n", [6000, 400_000])
def test_a_file_gets_the_scores_of_its_column(n, threads):
    frame = make_frame(n)
    fit, out = score(frame, null="normal", threads=threads)
    pd.testing.assert_frame_equal(out[frame.columns], frame)
    assert list(out.columns) == [*frame.columns, *SCORES]
    assert_scored_as(out, frame.z, null="normal")
    assert (
        pq.read_table("out.parquet")["qvalue"].null_count == fit.n_missing == frame.z.isna().sum()
    )


def test_extra_columns_and_a_prefix():
    frame = make_frame().assign(qvalue=1.0)
    with pytest.raises(InputError, match="prefix"):
        score(frame, null="normal")
    fit, out = score(frame, null="normal", add="pvalue,call", prefix="fm_", threshold=0.9)
    assert_array_equal(out.fm_pvalue, fit.score(frame.z).pvalue)
    assert_array_equal(out.fm_call.isna(), frame.z.isna())
    assert_array_equal(out.fm_call.dropna(), out.fm_posterior.dropna() > 0.9)


def test_rows_that_where_excludes_stay_without_scores():
    frame = make_frame()
    fit, out = score(frame, null="normal", where=["depth>5", "tissue!=skin"])
    kept = (frame.depth > 5) & (frame.tissue != "skin")
    assert_scored_as(out[kept], frame.z[kept], null="normal")
    assert out[~kept][SCORES].isna().all(axis=None)
    assert fit.n_excluded == (~kept).sum()


def test_excluded_rows_may_hold_anything_numeric():
    frame = pd.DataFrame({"p": [*np.linspace(0.01, 1, 50), -9], "ok": [1] * 50 + [0]})
    assert score(frame, column="p", null="pvalue", where="ok=1")[0].n == 50
    with pytest.raises(InputError, match=r"'p' in row 51 of .*in.parquet is -9"):
        score(frame, column="p", null="pvalue")


def test_keep_writes_only_the_hits():
    frame = make_frame()
    _, everything = score(frame, null="normal")
    _, hits = score(frame, null="normal", keep=["qvalue<0.05", "sex=1"])
    expected = everything.query("qvalue < 0.05 and sex == 1").reset_index(drop=True)
    pd.testing.assert_frame_equal(hits, expected)


def test_effects_are_divided_by_their_errors():
    frame = make_frame()
    _, out = score(frame, null="normal", se="depth")
    assert_scored_as(out, frame.z / frame.depth.replace(0, np.nan), null="normal")


def test_marked_controls_stay_without_scores():
    frame = make_frame()
    is_control = frame.tissue == "skin"
    _, out = score(frame, control_where="tissue=skin", alternative="greater")
    options = {"control": frame.z[is_control], "alternative": "greater"}
    assert_scored_as(out[~is_control], frame.z[~is_control], **options)
    assert out[is_control][SCORES].isna().all(axis=None)
    with pytest.raises(InputError, match="no row matches control_where"):
        score(frame, control_where="tissue=bone", alternative="greater")


def test_controls_from_a_file_or_a_matrix():
    frame, matrix = make_frame(), naive.mixture(3000, 0, seed=1).reshape(-1, 3)
    pd.DataFrame(matrix, columns=["a", "z", "c"]).to_parquet("null.parquet")
    for column, control in [(None, matrix[:, 1]), ("c", matrix[:, 2]), ("*", matrix)]:
        _, out = score(frame, control="null.parquet", control_column=column, alternative="less")
        assert_scored_as(out, frame.z, control=control, alternative="less")
    with pytest.raises(InputError, match="controls"):
        fastmix.score(
            "in.parquet", "null.parquet", column="z", control="null.parquet", alternative="less"
        )


def test_a_frequency_table_in_a_file():
    frame = make_frame()
    fit, _ = score(frame, null="normal", counts="depth")
    assert fit.pi1 == fastmix.fit(frame.z.repeat(frame.depth), null="normal").pi1


@pytest.mark.parametrize("by", ["tissue", ["tissue", "sex"]])
@pytest.mark.parametrize("n", [6000, 300_000])
def test_each_group_is_scored_as_if_alone(by, n, monkeypatch):
    monkeypatch.setattr(runs, "BUFFER", 20_000)
    fits, out = score(make_frame(n), null="t:20", by=by, add="pvalue")
    assert list(fits) == [group for group, _ in out.groupby(by)]
    for group, rows in out.groupby(by):
        assert_scored_as(rows, rows.z, fits[group], null="t:20")
        assert_array_equal(rows.pvalue, fits[group].score(rows.z).pvalue)


def test_groups_have_their_own_controls():
    fits, out = score(make_frame(), control_where="sex=0", by="tissue", alternative="greater")
    for group, rows in out.groupby("tissue"):
        tested, control = rows[rows.sex == 1], rows.z[rows.sex == 0]
        assert_scored_as(tested, tested.z, fits[group], control=control, alternative="greater")


def test_a_group_that_fails_does_not_stop_the_rest():
    frame = make_frame()
    frame.loc[frame.tissue == "lung", "z"] = 2.0
    frame.loc[frame.tissue == "skin", "z"] += 40
    frame.loc[:99, "tissue"], frame.loc[:99, "z"] = None, naive.mixture(100)
    fits, out = score(frame, null="normal", by="tissue")
    assert list(fits) == ["liver", None]
    assert "constant" in fits.failures["lung"]
    assert "filtered" in fits.failures["skin"]
    assert_array_equal(out.qvalue.isna(), frame.z.isna() | frame.tissue.isin(["lung", "skin"]))
    assert "Not fitted: lung" in str(fits)


def test_groups_by_partition_and_by_file(tmp_path):
    frame = make_frame()
    frame.to_parquet("eqtl", partition_cols=["tissue"])
    expected = [fastmix.fit(rows.z, null="normal").pi1 for _, rows in frame.groupby("tissue")]
    for by in ("tissue", "file"):
        fits = fastmix.fit("eqtl", column="z", null="normal", by=by)
        assert [fit.pi1 for fit in fits.values()] == expected
    in_memory = fastmix.fit(frame.z, null="normal", by=frame.tissue)
    assert [fit.pi1 for fit in in_memory.values()] == expected


def test_too_many_groups_are_refused(monkeypatch):
    monkeypatch.setattr(runs, "MAX_GROUPS", 100)
    with pytest.raises(InputError, match="limit of 100 groups"):
        score(make_frame(), null="normal", by="id")


def test_blocks_are_resampled_alike_in_any_row_order():
    frame = make_frame()
    options = {"column": "z", "control_where": "sex=0", "alternative": "greater", "block": "depth"}
    first, second = (fastmix.fit(rows, **options) for rows in (frame, frame[::-1]))
    assert_array_equal(*(fit.bootstrap(100, rng=0).distribution for fit in (first, second)))
