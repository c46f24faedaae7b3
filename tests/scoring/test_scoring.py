import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastmix
from tests import naive

NULLS = [
    ("normal", stats.norm(), "two-sided"),
    ("normal", stats.norm(), "greater"),
    ("normal", stats.norm(), "less"),
    ("t:4", stats.t(4), "two-sided"),
    ("t:500", stats.t(500), "greater"),
    ("chi2:1", stats.chi2(1), "greater"),
    ("chi2:7", stats.chi2(7), "two-sided"),
    ("f:3,40", stats.f(3, 40), "greater"),
    ("pvalue", stats.uniform(), "less"),
    ("pvalue", stats.uniform(), "greater"),
    ("neglog10p", stats.expon(scale=1 / np.log(10)), "greater"),
    (None, stats.norm(1e9, 2), "two-sided"),
    (None, stats.gamma(3, loc=-5), "less"),
    (None, stats.poisson(4), "greater"),
]


def assert_within_bound(qvalue, exact):
    """Between the exact q-values and 1.002 times them, up to rounding."""
    assert (qvalue >= exact * (1 - 1e-9)).all()
    assert (qvalue <= exact * 1.002 + 1e-300).all()


@pytest.mark.parametrize("n", [500, 150_000])
@pytest.mark.parametrize(("null", "distribution", "alternative"), NULLS)
def test_pvalues_and_qvalues_match_scipy(null, distribution, alternative, n):
    tail = stats.norm.sf(naive.mixture(n, 0.2, 3.0))
    x = distribution.ppf(tail) if alternative == "less" else distribution.isf(tail)
    fit = fastmix.fit(x, null=null or distribution, alternative=alternative, pi0=0.8)
    scores, p = fit.score(x), naive.pvalues(x, distribution, alternative)
    assert_allclose(scores.pvalue, p, rtol=1e-8)
    assert_within_bound(scores.qvalue, 0.8 * naive.benjamini_hochberg(p))
    assert_allclose(scores.posterior, 1 - scores.lfdr)
    assert ((scores.lfdr >= 0) & (scores.lfdr <= 1)).all()


def test_qvalues_hold_their_bound_and_order_far_into_both_tails():
    rng = np.random.default_rng(1)
    z = rng.standard_normal(400_000) * rng.choice([1, 4, 15], 400_000)
    scores = fastmix.fit(z, null="normal", pi0=1).score(z)
    assert_within_bound(scores.qvalue, naive.benjamini_hochberg(2 * stats.norm.sf(abs(z))))
    assert (np.diff(scores.qvalue[np.argsort(-abs(z))]) >= 0).all()


@pytest.mark.parametrize("alternative", ["greater", "less", "two-sided"])
@pytest.mark.parametrize(("n", "m", "digits"), [(300, 40, 1), (300, 5000, 9), (300_000, 999, 9)])
def test_scores_against_controls_count_ties(alternative, n, m, digits):
    sign = -1 if alternative == "less" else 1
    y, x = (sign * naive.mixture(*size).round(digits) for size in [(n, 0.3, 3, 1), (m, 0, 0, 2)])
    scores = fastmix.fit(y, control=x, alternative=alternative, pi0=1).score(y)
    p = naive.control_pvalues(y, x, alternative)
    assert_allclose(scores.pvalue, p, rtol=1e-12)
    assert_within_bound(scores.qvalue, naive.benjamini_hochberg(p))


def test_binned_controls_are_slightly_conservative():
    y, x = naive.mixture(5000), naive.mixture(400_000, 0, seed=1)
    pvalue = fastmix.fit(y, control=x, alternative="greater").score(y).pvalue
    ratio = pvalue / naive.control_pvalues(y, x, "greater")
    assert 1 <= ratio.min() <= ratio.max() < 1.002


@given(st.lists(st.floats(0, 1) | st.sampled_from([0.01, 0.5, 1.0]), max_size=60))
def test_small_samples_get_exactly_benjamini_hochberg(p):
    p = np.array([*p, 0.3, 0.9])
    qvalue = fastmix.fit(p, null="pvalue", pi0=1).score(p).qvalue
    assert_allclose(qvalue, naive.benjamini_hochberg(p), rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("n", [2000, 200_000])
def test_new_values_are_scored_in_line_with_their_neighbours(n):
    z = naive.mixture(n)
    fit, grid = fastmix.fit(z, null="normal", alternative="greater"), np.linspace(-9, 12, 4001)
    scores = fit.score(grid)
    assert_allclose(scores.pvalue, stats.norm.sf(grid), rtol=1e-8)
    assert (np.diff(scores.qvalue) <= 0.002 * scores.qvalue[1:]).all()
    assert (np.diff(scores.lfdr) <= 1e-12).all()
    assert scores.qvalue[-1] < 1e-20


def test_results_do_not_depend_on_order_or_threads():
    z = naive.mixture(1_500_000)
    order = np.argsort(z)
    one = fastmix.fit(z, null="normal", threads=1)
    three = fastmix.fit(z[order], null="normal", threads=3)
    assert one.pi1 == three.pi1
    for name, column in one.score(z, threads=1).items():
        assert_array_equal(column[order], getattr(three.score(z[order], threads=3), name))


@pytest.mark.parametrize(
    "container",
    [
        list,
        lambda values: pd.Series(values, dtype="Float64"),
        lambda values: pd.Series(values, dtype="float64[pyarrow]"),
        lambda values: pd.Series([pd.NA if v is None else v for v in values]),
        lambda values: pl.Series(values, dtype=pl.Float32),
        pa.array,
        lambda values: pa.chunked_array([values[:50], values[50:]]),
        lambda values: np.ma.masked_array([v or 9.0 for v in values], [v is None for v in values]),
    ],
)
def test_missing_values_stay_missing_in_every_container(container):
    z = naive.mixture(200).astype(np.float32)
    data = container([None, *z.tolist()])
    fit, reference = fastmix.fit(data, null="normal"), fastmix.fit(z, null="normal")
    assert (fit.n, fit.n_missing, fit.pi1) == (200, 1, reference.pi1)
    for name, column in fit.score(data).items():
        assert_array_equal(column, np.append(np.nan, getattr(reference.score(z), name)))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_equal_arrays(frame):
    z = naive.mixture(1000)
    assert fastmix.fit(frame({"Z": z}), column="z", null="normal").pi1 == (
        fastmix.fit(z, null="normal").pi1
    )


def test_frequency_tables_equal_their_rows():
    levels, n, m = np.arange(6), [20, 30, 20, 10, 25, 40], [50, 60, 30, 9, 1, 0]
    table = fastmix.fit(levels, counts=n, control=levels, control_counts=m, alternative="greater")
    rows = fastmix.fit(levels.repeat(n), control=levels.repeat(m), alternative="greater")
    assert table.to_dict() == rows.to_dict()


def test_classification_is_near_the_optimal_rule_and_knows_its_error():
    genes = fastmix.simulate(200_000, pi1=0.2)
    fit = fastmix.fit(genes.z, null="normal")
    actual = (fit.classify(genes.z) != genes.non_null).mean()
    assert actual == pytest.approx(((genes.lfdr < 0.5) != genes.non_null).mean(), abs=0.001)
    assert fit.misclassification_rate == pytest.approx(actual, abs=0.008)
    assert fit.classify([0.0, np.nan, 9.0]).tolist() == [False, False, True]


@pytest.mark.parametrize("n", [3000, 200_000])
def test_discoveries_are_the_rows_that_their_thresholds_pick(n):
    z = fastmix.simulate(n).z
    fit = fastmix.fit(z, null="normal")
    found, scores = fit.discoveries(0.05), fit.score(z)
    assert_array_equal((z <= found.at_most) | (z >= found.at_least), scores.qvalue <= 0.05)
    assert found.count == (scores.qvalue <= 0.05).sum()
    assert found.pvalue == pytest.approx(scores.pvalue[scores.qvalue <= 0.05].max())


def test_a_fit_pickles_small_and_is_frozen():
    z = naive.mixture(2_000_000)
    fit = fastmix.fit(z, null="t:30")
    before = fit.score(z[:100])
    assert len(pickle.dumps(fit)) < z.nbytes / 4
    assert_array_equal(pickle.loads(pickle.dumps(fit)).score(z[:100]).lfdr, before.lfdr)
    with pytest.raises(AttributeError):
        fit.method = "mle"
