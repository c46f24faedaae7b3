"""Inputs on which other tools stop, or are silently wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastmix
from fastmix import InputError
from tests import naive


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def calls(fit, x, fdr=0.05):
    return int((fit.score(x).qvalue <= fdr).sum())


def has_note(fit, words):
    return any(words in note for note in fit.notes)


def test_twenty_pvalues_get_a_cautious_answer(rng):
    p = rng.uniform(0, 0.95, 20)
    fit = fastmix.fit(p, null="pvalue")
    low, high = fit.bootstrap(300, rng=0).confidence_interval
    assert (fit.score(p).qvalue >= 0.6 * naive.benjamini_hochberg(p)).all()
    assert high - low > 0.2


def test_only_tiny_pvalues(rng):
    assert fastmix.fit(10 ** -rng.uniform(4, 80, 500), null="pvalue").pi1 > 0.95


def test_filtered_input_needs_n_tests(rng):
    p = rng.random(10_000)
    p = p[p < 0.01]
    with pytest.raises(InputError, match=r"looks filtered.*n_tests"):
        fastmix.fit(p, null="pvalue").score(p)
    fit = fastmix.fit(p, null="pvalue", n_tests=10_000)
    assert calls(fit, p) == 0
    assert fit.pi1 < 0.01
    assert calls(fastmix.fit(p, null="pvalue", n_tests=len(p)), p) == len(p)


@pytest.mark.parametrize("null", ["normal", "pvalue", "neglog10p", "chi2:1"])
def test_n_tests_recovers_the_complete_analysis(null):
    z = naive.mixture(300_000, 0.02, 5.0)
    p = 2 * stats.norm.sf(abs(z))
    x = {"normal": z, "pvalue": p, "neglog10p": -np.log10(p), "chi2:1": z**2}[null]
    kept = p < 0.001
    fit = fastmix.fit(x[kept], null=null, n_tests=len(z))
    scores, whole = fit.score(x[kept]), fastmix.fit(x, null=null).score(x[kept])
    assert fit.pi1 == pytest.approx(0.02, abs=0.003)
    assert_allclose(scores.qvalue, whole.qvalue, rtol=0.01)
    assert np.abs(scores.lfdr - whole.lfdr).mean() < 0.03


def test_n_tests_with_controls_pads_like_benjamini_hochberg():
    y, x = naive.mixture(5000, 0.1, 4), naive.mixture(9000, 0, seed=1)
    kept = y[y > 2]
    fit = fastmix.fit(kept, control=x, alternative="greater", n_tests=5000, pi0=1)
    exact = naive.benjamini_hochberg(naive.control_pvalues(kept, x, "greater"), 5000)
    assert_allclose(fit.score(kept).qvalue, exact)


@pytest.mark.parametrize(
    ("null", "extremes"),
    [
        ("pvalue", [1e-20, 1e-50, 1e-300, 0]),
        ("neglog10p", [20, 50, 300, 500, np.inf]),
        ("normal", [9, -15, 30, -40, np.inf, -np.inf]),
    ],
)
def test_extreme_statistics_are_valid_and_in_order(null, extremes, rng):
    p = rng.random(1000)
    bulk = {"pvalue": p, "neglog10p": -np.log10(p), "normal": stats.norm.ppf(p)}[null]
    x = np.append(bulk, extremes)
    scores = fastmix.fit(x, null=null).score(x)
    for column in (scores.qvalue, scores.lfdr):
        assert column[1000] < column[:1000].min()
        assert column[1000] > column[1001] > column[1002] >= column[1003] >= column[-1] >= 0


@pytest.mark.parametrize(("n", "bad"), [(10, 1.2), (10, -0.1)])
def test_impossible_pvalues_are_named(n, bad):
    with pytest.raises(InputError, match=f"index {n} is {bad}"):
        fastmix.fit([*np.linspace(0, 1, n), bad], null="pvalue")


@pytest.mark.parametrize("null", ["normal", "t:10", "chi2:1", "neglog10p", "empirical"])
def test_pvalues_under_another_null_are_refused(null, rng):
    with pytest.raises(InputError, match="probably p-values"):
        fastmix.fit(rng.random(300), null=null)


def test_three_tied_values_make_no_calls(rng):
    y, x = rng.integers(0, 3, (2, 2000))
    fit = fastmix.fit(y, control=x, alternative="greater")
    assert fit.pi1 < 0.1
    assert calls(fit, y, 0.1) == 0


def test_few_controls_give_no_false_certainty(rng):
    y = np.append(rng.standard_normal(4990), np.full(10, 50.0))
    fit = fastmix.fit(y, control=rng.standard_normal(50), alternative="greater")
    assert calls(fit, y) == 0
    assert fit.score(y).posterior.max() < 0.9
    assert has_note(fit, f"smallest reachable q-value is {fit.score(y).qvalue.min():.2g}")


def test_one_wild_decoy_changes_little(rng):
    y, decoys = naive.mixture(1000, 0.3, 4, rng), rng.standard_normal(1000)
    clean, wild = (
        fastmix.fit(y, control=x, alternative="greater") for x in (decoys, np.append(decoys, 30))
    )
    assert wild.pi1 == pytest.approx(clean.pi1, abs=0.01)
    assert calls(wild, y) == pytest.approx(calls(clean, y), rel=0.03)
    assert np.abs(wild.score(y).lfdr - clean.score(y).lfdr).mean() < 0.01


def test_one_huge_statistic_barely_changes_the_others(rng):
    z = naive.mixture(5000, seed=rng)
    before, after = (fastmix.fit(x, null="normal").score(z) for x in (z, np.append(z, 200)))
    assert_allclose(after.lfdr, before.lfdr, atol=0.01)
    assert_allclose(after.qvalue, before.qvalue, atol=0.01)


def test_a_spike_at_one_is_conservative_and_named(rng):
    p = stats.norm.sf(naive.mixture(2000, 0.3, seed=rng))
    clean, spiked = (fastmix.fit(x, null="pvalue") for x in (p, np.append(p, np.ones(500))))
    assert has_note(spiked, "spike at p = 1: 500 rows")
    assert not has_note(clean, "spike")
    assert calls(spiked, p) <= calls(clean, p)
    assert spiked.pi1 <= clean.pi1


@pytest.mark.parametrize("decimals", [2, 3, 4])
def test_pvalues_rounded_to_zero_are_not_discoveries(decimals, rng):
    p = rng.random(100_000).round(decimals)
    fit = fastmix.fit(p, null="pvalue")
    assert calls(fit, p, 0.1) == 0
    assert fit.score(p).posterior.max() < 0.9
    assert has_note(fit, f"rounded, and {(p == 0).sum()} of them to 0")
    assert has_note(fastmix.fit(p, null="pvalue", pi0=1), "taken as exact")
    p[:5000] = 0
    assert calls(fastmix.fit(p, null="pvalue"), p, 0.1) >= 5000


def test_an_overdispersed_null(rng):
    z = rng.normal(0, 1.2, 5000)
    assert fastmix.fit(z, null="empirical").pi1 < 0.025
    theoretical = fastmix.fit(z, null="normal")
    assert theoretical.inflation == pytest.approx(np.median(z**2) / stats.chi2.median(1))
    assert has_note(theoretical, "inflation factor is 1.")


def test_an_underdispersed_null(rng):
    z = 0.7 * naive.mixture(5000, 0.05, 2.5 / 0.7, rng)
    assert fastmix.fit(z, null="empirical").pi1 == pytest.approx(0.05, abs=0.025)
    assert has_note(fastmix.fit(z, null="normal"), "inflation factor is 0.")


def test_two_peaks_have_no_central_null(rng):
    with pytest.raises(InputError, match="no central null"):
        fastmix.fit(rng.normal(np.repeat([-1.3, 1.3], 500), 0.7), null="empirical")


@pytest.mark.parametrize("null", [{"null": "normal"}, {"control": naive.mixture(3000, 0, seed=9)}])
def test_signal_in_the_other_tail_is_named(null, rng):
    z = naive.mixture(3000, 0.2, -3, rng)
    fit = fastmix.fit(z, alternative="greater", **null)
    assert fit.pi1 < 0.02
    assert calls(fit, z) == 0
    assert has_note(fit, "alternative 'less'")


def test_absolute_values_get_the_scores_of_their_pvalues(rng):
    t = np.abs(naive.mixture(4000, seed=rng))
    p = 2 * stats.t.sf(t, 50)
    fit, reference = fastmix.fit(t, null="t:50"), fastmix.fit(p, null="pvalue")
    assert has_note(fit, "absolute values")
    assert_allclose(fit.score(t).qvalue, reference.score(p).qvalue, rtol=1e-6)
    assert_allclose(fit.score(t).lfdr, reference.score(p).lfdr, atol=0.01)


@pytest.mark.parametrize("null", ["normal", "empirical", "control"])
def test_well_behaved_data_get_no_notes(null, rng):
    options = {"control": rng.standard_normal(50_000)} if null == "control" else {"null": null}
    z = naive.mixture(20_000, 0.02, 4, rng)
    assert fastmix.fit(z, alternative="two-sided", **options).notes == ()


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ([2.0] * 50, {"null": "normal"}, "constant"),
        ([], {"null": "normal"}, "empty"),
        ([np.nan] * 5, {"null": "normal"}, "all 5 are missing"),
        (np.array(["1", "2"]), {"null": "normal"}, "not text"),
        ([True, False], {"null": "normal"}, "not bool"),
        (np.ones((3, 3, 3)), {"null": "normal"}, "one column"),
        ([-1, 2], {}, "exactly one of"),
        ([-1, 2], {"null": "normal", "control": [1, 2]}, "exactly one of"),
        ([-1, 2], {"null": "gamma"}, "unknown null"),
        ([-1, 2], {"null": "t"}, "t:DF"),
        ([-1, 2], {"null": "f:3,-1"}, "positive degrees"),
        ([-1, 2], {"null": "chi2:1"}, "cannot be negative"),
        ([-1, 2], {"null": stats.norm}, "frozen"),
        ([-1, 2], {"null": stats.norm(0, -1)}, "invalid parameters"),
        ([-1, 2], {"null": stats.norm()}, "alternative must be"),
        ([-1, 2], {"control": [1, 2]}, "alternative must be"),
        ([-1, 2], {"control": [np.nan], "alternative": "less"}, "no controls"),
        ([-1, 2], {"null": "normal", "pi0": 0}, "pi0 must be"),
        ([-1, 2], {"null": "normal", "method": "em"}, "method must be"),
        ([-1, 2], {"null": "normal", "transform": "log"}, "no option transform"),
        ([-1, 2], {"null": "normal", "counts": [1, 0.5]}, "whole numbers"),
        ([-1, 2], {"null": "normal", "counts": [1]}, "2 values but 1 counts"),
        ([-1, 2], {"null": "normal", "se": [1, -1]}, "cannot be negative"),
        ([-1, 2], {"null": "normal", "n_tests": 1}, "holds 2 statistics"),
        ([-1, 2], {"null": "normal", "threads": 0}, "threads must be"),
        ([-1, 2], {"null": "normal", "column": "z"}, "needs a file or a data frame"),
    ],
)
def test_bad_input_names_its_cause(data, options, cause):
    with pytest.raises(InputError, match=cause):
        fastmix.fit(data, **options)
