"""p-values as real tests make them, and inputs that are not a whole set of p-values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import fastmix
from bench import real_tests
from bench.imperfect_nulls import measure
from fastmix import InputError
from fastmix.models.estimators import METHODS
from tests import naive


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def calls(x, **options):
    return int((fastmix.fit(x, **options).score(x).qvalue <= 0.05).sum())


@pytest.mark.parametrize("name", real_tests.TESTS)
@pytest.mark.parametrize("pi1", [0, 0.1])
def test_real_tests_are_as_safe_as_benjamini_hochberg(name, pi1):
    found = measure(name, 5_000, pi1, repetitions=8)
    assert found.refused == 0 or real_tests.TESTS[name].is_cut
    assert found.fdr <= max(0.05, found.bh_fdr) + 3 * found.fdr_error
    # Such coarse rounding leaves Benjamini and Hochberg's own rate at 0.05 or more.
    if name not in ("p to 2 decimals", "permutation, b / 100", "z as whole numbers"):
        assert found.hits >= 0.95 * found.bh_hits
    assert found.confident_nulls < 0.01
    assert found.pi1_excess < 0.1
    assert found.bound_above <= 2 / 8  # At the promised 5%, more is rarer than 1 in 100.


@pytest.mark.parametrize("method", list(METHODS)[1:])
@pytest.mark.parametrize(
    "name",
    ["rank sum 5 v 5", "Kruskal-Wallis, as chi-square", "Bonferroni over 5", "SD 0.4, one-sided"],
)
@pytest.mark.parametrize("pi1", [0, 0.1])
def test_every_method_is_protected(method, name, pi1):
    found = measure(name, 30_000, pi1, repetitions=2, method=method)
    assert found.refused == found.bound_above == 0
    assert found.confident_nulls < 0.01
    assert found.pi1_excess < 0.1


def test_a_tilt_on_a_discrete_test_is_capped_and_says_so(rng):
    values, _ = real_tests.TESTS["Kruskal-Wallis, as chi-square"].sample(rng, 200_000, 0)
    fit, default = (fastmix.fit(values, null="chi2:2", method=m) for m in ("mle", "cdf"))
    assert (fit.status, fit.pi1) == ("capped", default.pi1)
    assert fit.raw_pi1 > 0.5
    assert any("null is not exact" in note for note in fit.notes)
    assert fit.wald_interval() == fit.bootstrap(20, rng=0).confidence_interval == (0, 1)


def test_each_group_is_protected(rng):
    names = ["rank sum 5 v 5", "sign test, mid-p", "averaged"]
    p = np.concatenate([real_tests.TESTS[name].sample(rng, 2_000, 0)[0] for name in names])
    fits = fastmix.fit(p, by=np.repeat(names, 2_000), null="pvalue")
    assert [fit.discoveries().count for fit in fits.values()] == [0, 0, 0]
    assert max(fit.pi1 for fit in fits.values()) < 0.05


def test_a_table_filtered_by_fold_change_is_refused(rng):
    error = np.exp(rng.normal(-1, 0.6, 20_000)).clip(max=2)
    change = error * naive.mixture(20_000, 0.1, 3, rng)
    p = 2 * stats.norm.sf(np.abs(change / error))[np.abs(change) > 1]
    with pytest.raises(InputError, match="filtered by effect size"):
        fastmix.fit(p, null="pvalue").score(p)
    adjusted = stats.false_discovery_control(p)
    assert_allclose(fastmix.fit(p, null="pvalue", pi0=1).score(p).qvalue, adjusted)
    # The advice is safe.
    assert 0 < calls(p, null="pvalue", n_tests=20_000) < (adjusted <= 0.05).sum()


def test_one_tail_of_a_two_sided_test_is_named(rng):
    with pytest.raises(InputError, match="double them"):
        calls(rng.random(3_000) / 2, null="pvalue")


@pytest.mark.parametrize("pi1", [0, 0.05, 0.3])
def test_adjusted_pvalues_get_no_more_calls_than_they_state(rng, pi1):
    q = stats.false_discovery_control(stats.norm.sf(naive.mixture(3_000, pi1, 3, rng)))
    assert calls(q, null="pvalue") <= (q <= 0.05).sum()


def test_odds_ratios_are_named(rng):
    se = rng.uniform(0.05, 0.2, 2_000)
    with pytest.raises(InputError, match="odds or hazard ratios"):
        fastmix.fit(np.exp(se * rng.normal(size=2_000)), se=se, null="normal")


def test_mismatched_controls_are_named(rng):
    with pytest.raises(InputError, match="controls do not match") as refusal:
        calls(rng.normal(6, 1, 2_000), control=rng.normal(size=2_000), alternative="greater")
    assert "n_tests" not in str(refusal.value)


@given(st.lists(st.sampled_from(np.arange(1, 41) / 40) | st.floats(1e-9, 1), min_size=3))
def test_no_qvalue_is_below_its_pvalue_or_below_all_of_benjamini_hochbergs(p):
    p = np.array([*p, 0.99, 0.7])
    fit = fastmix.fit(p, null="pvalue", n_tests=len(p))
    least = np.maximum(p, stats.false_discovery_control(p).min())
    assert (fit.score(p).qvalue >= least * (1 - 1e-12)).all()
    assert fit.pi1_lower <= fit.pi1


@pytest.mark.parametrize("name", ["rank sum 9 v 9", "p to 2 decimals", "cut at 0.6"])
def test_a_fixed_pi0_has_no_safeguards(rng, name):
    p, _ = real_tests.TESTS[name].sample(rng, 2_000, 0.1)
    scores = fastmix.fit(p, null="pvalue", pi0=0.4).score(p)
    assert_allclose(scores.qvalue, 0.4 * stats.false_discovery_control(p))


def test_few_controls_give_a_cautious_local_fdr(rng):
    nulls = claimed = 0
    for pi1 in [0.01, 0.1] * 15:
        non_null = rng.random(20_000) < pi1
        z = rng.normal(size=20_000) + 3 * non_null
        lfdr = fastmix.fit(z, control=rng.normal(size=1_000), alternative="greater").score(z).lfdr
        assert pi1 == 0.1 or lfdr.min() > 0.2
        nulls, claimed = nulls + (~non_null)[lfdr < 0.2].sum(), claimed + lfdr[lfdr < 0.2].sum()
    assert 0 < nulls < claimed


def test_a_fit_scores_by_its_own_definition(rng):
    table = pd.DataFrame({"se": rng.uniform(0.1, 0.5, 2_000)})
    z = naive.mixture(2_000, 0.2, 3, rng)
    table["beta"] = z * table.se
    fit = fastmix.fit(table, column="beta", se="se", null="normal")
    expected = fastmix.fit(z, null="normal").score(z).qvalue
    assert_allclose(fit.score(table.beta, se=table.se).qvalue, expected)
    assert_allclose(fit.score(z, se=1).qvalue, expected)
    assert fit.classify(table.beta, se=table.se).sum() > 200
    with pytest.raises(InputError, match="give se too"):
        fit.score(table.beta)
    with pytest.raises(InputError, match="not a whole table"):
        fit.score(table)


def test_twenty_one_tiny_pvalues_get_a_wide_interval():
    fit = fastmix.fit(np.arange(1, 22) * 1e-4, null="pvalue")
    low, high = fit.bootstrap(200, rng=0).confidence_interval
    assert low < stats.binomtest(21, 21).proportion_ci().low < fit.pi1 <= high


def test_two_sided_intervals_and_bands_cover_the_detectable_share(rng):
    share, covered, in_band = 0.2 * (1 - np.exp(-2)), [], []
    for _ in range(20):
        z = rng.normal(rng.choice([-2, 0, 2], 200_000, p=[0.1, 0.8, 0.1]))
        result = fastmix.fit(z, null="normal").bootstrap(128, rng=rng)
        (low, high), band = result.confidence_interval, result.posterior_band
        truth = 1 - (1 - share) / (0.8 + 0.2 * np.exp(-2) * np.cosh(2 * band.x))
        covered.append(low <= share <= high < 0.2)
        in_band.append(np.mean((band.low <= truth) & (truth <= band.high)))
    assert np.mean(covered) >= 0.9
    assert np.mean(in_band) >= 0.9
    assert "share that can be detected" in repr(result)


@pytest.mark.parametrize("pi1", [0, 0.05, 0.1, 0.3])
@pytest.mark.parametrize(("m", "decimals"), [(0, 15), (0, 1), (5_000, 15)])
def test_sound_data_seldom_get_a_note(rng, pi1, m, decimals):
    noted = 0
    for _ in range(40):
        z = naive.mixture(5_000, pi1, 2.5, rng).round(decimals)
        null = {"control": rng.normal(size=m)} if m else {"null": "normal"}
        noted += bool(fastmix.fit(z, alternative="two-sided", **null).notes)
    assert noted <= 2


@pytest.mark.parametrize(("scale", "pi1"), [(1.2, 0), (1.25, 0.1), (1.5, 0.1), (2, 0), (3, 0.1)])
def test_a_narrow_null_is_noted_with_or_without_signal(scale, pi1):
    z = scale * fastmix.simulate(20_000, pi1=pi1).z
    assert "inflation factor" in fastmix.fit(z, null="normal").notes[0]


def test_the_demo_gets_no_note():
    assert fastmix.fit(fastmix.simulate(1_000_000, rng=0).z, null="normal").notes == ()


def test_lattices_and_underflow_are_not_misnamed(rng):
    for name in "permutation, (b + 1) / 1,000", "p to 3 decimals", "sign test":
        notes = fastmix.fit(real_tests.TESTS[name].sample(rng, 20_000, 0)[0], null="pvalue").notes
        assert not any("dominance" in note or "spike" in note for note in notes)
    p = np.append(rng.random(5_000), np.zeros(50))
    assert fastmix.fit(p, null="pvalue").notes == ()


def test_a_note_is_given_once_for_all_its_groups(rng):
    z = rng.normal(0, 0.6, 50_000)
    text = repr(fastmix.fit(z, by=np.arange(50_000) % 50, null="normal"))
    assert text.count("Note:") == 1
    assert "and likewise 49 more" in text


def test_a_tilt_far_above_the_default_is_noted(rng):
    for _ in range(10):
        y, x = np.exp(naive.mixture(1_000, 0.2, 2, rng)), np.exp(rng.normal(size=1_000))
        fit, default = (
            fastmix.fit(y, control=x, alternative="greater", method=m) for m in ("mle", "cdf")
        )
        assert fit.pi1 < default.pi1 + 0.25 or fit.estimate.notes
