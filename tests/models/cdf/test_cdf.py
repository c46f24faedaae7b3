import pickle
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fastmix
from fastmix.base.errors import InputError
from fastmix.models.cdf import steps as cdf_steps
from fastmix.models.cdf.estimate import ratio_curve
from fastmix.models.estimators import Cdf
from fastmix.models.problem import Problem
from fastmix.nulls import Control, parse_null
from fastmix.tally.bins import Tally
from tests import naive_cdf

ALTERNATIVES = ["greater", "less", "two-sided"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def problem(values, null="normal", alternative="greater", counts=None):
    sampled = isinstance(null, np.ndarray)
    null = Control(Tally.of(null.astype(float))) if sampled else parse_null(null)
    return Problem(Tally.of(np.asarray(values, float), counts), null, alternative)


def fit_cdf(posed, **options):
    return Cdf(**options)(posed)


def lfdr(estimate, x):
    return np.minimum((1 - estimate.pi1) * estimate.null_ratio(np.asarray(x, float)), 1)


def mixture(rng, n, pi1, shift=3.0, sd=1.0):
    k = round(n * pi1)
    return np.concatenate([rng.normal(size=n - k), rng.normal(shift, sd, k)])


def true_lfdr(z, pi1, shift=3.0):
    return 1 / (1 + pi1 / (1 - pi1) * np.exp(shift * z - shift**2 / 2))


@pytest.mark.parametrize("m", [0, 5_000, 1_000_000])
@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_recovers_a_known_mixture(rng, alternative, m):
    z, sign = mixture(rng, 20_000, 0.2), -1 if alternative == "less" else 1
    estimate = fit_cdf(problem(sign * z, rng.normal(size=m) if m else "normal", alternative))
    assert estimate.pi1 == pytest.approx(0.2, abs=0.02)
    assert np.abs(lfdr(estimate, sign * z) - true_lfdr(z, 0.2)).mean() < 0.015


@given(
    seed=st.integers(0, 10**6),
    n=st.sampled_from([20, 300, 20_000]),
    m=st.sampled_from([0, 0, 101, 3_001]),
    pi1=st.sampled_from([0, 0.02, 0.2, 0.7]),
    shift=st.floats(1, 5),
    sd=st.floats(0.3, 1.5),
    alternative=st.sampled_from(ALTERNATIVES),
)
def test_it_equals_the_plain_formulas(seed, n, m, pi1, shift, sd, alternative):
    rng = np.random.default_rng(seed)
    z = mixture(rng, n, pi1, shift, sd) * (-1 if alternative == "less" else 1)
    control = rng.normal(size=m) if m else None
    posed = problem(z, control if m else "normal", alternative)
    expected, edges, null_ratios = naive_cdf.default_fit(z, alternative, control)
    assert fit_cdf(posed).pi1 == pytest.approx(
        expected, abs=0.1 * np.sqrt(1 / n + bool(m) / (m + 1))
    )
    with mock.patch.object(cdf_steps, "TOLERANCE", 1e-7):
        estimate = fit_cdf(posed)
    assert estimate.cells.edges == pytest.approx(edges)
    assert estimate.pi1 == pytest.approx(expected, abs=1e-5)
    assert estimate.null_ratios == pytest.approx(null_ratios, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "null"),
    [("t:5", stats.t(5)), ("chi2:3", stats.chi2(3)), ("f:3,12", stats.f(3, 12))],
)
@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_only_the_pvalues_matter(rng, name, null, alternative):
    z = mixture(rng, 3_000, 0.1, -3 if alternative == "less" else 3)
    x = null.isf(stats.norm.sf(z))
    on_z, on_x = fit_cdf(problem(z, "normal", alternative)), fit_cdf(problem(x, name, alternative))
    assert on_x.pi1 == pytest.approx(on_z.pi1, abs=1e-4)
    assert lfdr(on_x, x) == pytest.approx(lfdr(on_z, z), abs=0.01)


def test_signed_statistics_and_their_pvalues_share_pi1(rng):
    z = mixture(rng, 3_000, 0.1)
    folded = fit_cdf(problem(2 * stats.norm.sf(np.abs(z)), "pvalue", "less"))
    assert fit_cdf(problem(z, "normal", "two-sided")).pi1 == pytest.approx(folded.pi1, abs=1e-4)


def test_the_two_sides_are_fitted_apart(rng):
    z = np.concatenate([mixture(rng, 19_000, 3 / 19, 2.5), rng.normal(-5, 1, 1_000)])
    at = np.array([-4, -2.5, -2, 2, 2.5, 4])
    null = 0.8 * stats.norm.pdf(at)
    truth = null / (null + 0.15 * stats.norm.pdf(at, 2.5) + 0.05 * stats.norm.pdf(at, -5))
    assert lfdr(fit_cdf(problem(z, "normal", "two-sided")), at) == pytest.approx(truth, abs=0.07)


def test_ratio_curve_and_the_chosen_point(rng):
    p = stats.norm.sf(mixture(rng, 2_000, 0.3))
    alpha, ratio = ratio_curve(problem(p, "pvalue", "less"))
    assert ratio == pytest.approx(naive_cdf.ratio(p, alpha), abs=1e-3)
    estimate = fit_cdf(problem(p, "pvalue", "less"))
    assert 1 - estimate.raw_pi1 == pytest.approx(np.interp(estimate.alpha_star, alpha, ratio))


@pytest.mark.parametrize(
    "effects", [stats.norm(1.5, 0.2), stats.norm(2, 0.5), stats.uniform(1, 3), stats.expon(1)]
)
def test_alternatives_unlike_the_smooth_ones(rng, effects):
    z = np.concatenate([rng.normal(size=140_000), effects.rvs(60_000, random_state=rng)])
    assert fit_cdf(problem(z)).pi1 == pytest.approx(0.3, abs=0.006)


def test_a_hundred_billion_statistics(rng):
    edges = np.arange(-9, 12, 0.01)
    mass = np.diff(0.9 * stats.norm.cdf(edges) + 0.1 * stats.norm.cdf(edges, 4))
    z, counts = edges[1:] - 0.005, rng.poisson(1e11 * mass)
    estimate = fit_cdf(problem(z, counts=counts))
    assert estimate.pi1 == pytest.approx(0.1, abs=2e-5)
    assert lfdr(estimate, z) == pytest.approx(true_lfdr(z, 0.1, 4), abs=0.01)


@pytest.mark.parametrize(("alternative", "mean"), [("greater", 30), ("two-sided", 2)])
def test_a_discrete_null(rng, alternative, mean):
    x, at = np.concatenate([rng.poisson(12, 40_000), rng.poisson(mean, 10_000)]), np.arange(1, 27)
    estimate = fit_cdf(problem(x, stats.poisson(12), alternative))
    null = 0.8 * stats.poisson.pmf(at, 12)
    truth = null / (null + 0.2 * stats.poisson.pmf(at, mean))
    assert estimate.pi1 == pytest.approx(0.2, abs=0.01)
    assert lfdr(estimate, at) == pytest.approx(truth, abs=0.06)
    assert (lfdr(estimate, [29]) > 0.5) == (mean == 2)  # About one null is expected there.


@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_shifting_a_discrete_null_changes_nothing(rng, alternative):
    x = rng.poisson(rng.choice([1, 6, 15], 10_000, p=[0.1, 0.8, 0.1]))
    plain, moved = (fit_cdf(problem(x + k, stats.poisson(6, loc=k), alternative)) for k in (0, -5))
    assert moved.pi1 == pytest.approx(plain.pi1)


def test_without_monotone_the_local_fdr_may_rise_again(rng):
    bump = problem(mixture(rng, 20_000, 0.1, 1.5, 0.2))
    free, monotone = fit_cdf(bump, monotone=False), fit_cdf(bump)
    assert free.pi1 == monotone.pi1
    assert lfdr(free, [0, 1.5, 2.5]) == pytest.approx([1, 0.37, 1], abs=0.1)
    assert lfdr(monotone, [2.5]) < lfdr(monotone, [1.5])


@pytest.mark.parametrize(
    ("null", "alternative", "x"),
    [
        ("normal", "greater", np.linspace(3, 37, 999)),
        ("normal", "two-sided", -np.linspace(3, 37, 999)),
        ("pvalue", "less", np.geomspace(1e-3, 1e-305, 999)),
        ("neglog10p", "greater", np.linspace(3, 305, 999)),
        ("t:10", "two-sided", np.geomspace(4, 1e25, 999)),
        ("f:3,12", "greater", np.geomspace(10, 1e45, 999)),
    ],
)
@pytest.mark.parametrize("pi1", [0, 0.1, 1])
def test_the_local_fdr_falls_strictly_until_it_underflows(rng, null, alternative, x, pi1):
    z = mixture(rng, 1_000, pi1, -6 if alternative == "less" else 6)
    estimate = fit_cdf(problem(parse_null(null).from_z(z), null, alternative))
    ratio = estimate.null_ratio(np.append(x, 0 if null == "pvalue" else x[0] * np.inf))
    assert (np.diff((1 - estimate.pi1) * ratio) < 0).all()
    assert ratio[-1] == 0


def test_twenty_pvalues(rng):
    fit = fastmix.fit(rng.uniform(0, 0.95, 20), null="pvalue")
    low, high = fit.bootstrap(200, rng=0).confidence_interval
    assert fit.to_dict()["qvalue_pi0"] > 0.9
    assert low == 0
    assert high > 0.4


def test_all_pvalues_tiny(rng):
    assert fit_cdf(problem(10 ** -rng.uniform(4, 80, 500), "pvalue", "less")).pi1 > 0.99


@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_three_tied_values(rng, alternative):
    estimate = fit_cdf(problem(rng.integers(0, 3, 2_000), rng.integers(0, 3, 2_000), alternative))
    assert estimate.pi1 < 0.05
    assert lfdr(estimate, [0, 1, 2]).min() > 0.85


def test_fifty_controls_give_no_certainty(rng):
    z = np.concatenate([rng.normal(size=4_990), np.full(10, 50)])
    assert lfdr(fit_cdf(problem(z, rng.normal(size=50))), [50]) > 0.3


@pytest.mark.parametrize("m", [1_000, 50_000])
@pytest.mark.parametrize("outlier", [30, -1e9])
def test_one_wild_control(rng, m, outlier):
    z, control = mixture(rng, 1_000, 0.3, 4), rng.normal(size=m)
    clean, wild = fit_cdf(problem(z, control)), fit_cdf(problem(z, np.append(control, outlier)))
    assert wild.pi1 == pytest.approx(clean.pi1, abs=0.005)
    assert np.abs(lfdr(wild, z) - lfdr(clean, z)).mean() < 0.01


def test_one_wild_statistic(rng):
    z = mixture(rng, 5_000, 0.1)
    clean, wild = (fit_cdf(problem(x, "normal", "two-sided")) for x in (z, np.append(z, 200)))
    assert lfdr(wild, z) == pytest.approx(lfdr(clean, z), abs=0.03)


def test_a_spike_at_one_is_conservative(rng):
    p = stats.norm.sf(mixture(rng, 2_000, 0.3))
    clean, spiked = (fit_cdf(problem(x, "pvalue", "less")) for x in (p, np.append(p, [1] * 500)))
    assert 0.15 < spiked.pi1 < 600 / 2_500
    assert (lfdr(spiked, p) > lfdr(clean, p) - 0.02).all()


def test_signal_in_the_wrong_tail_is_not_found(rng):
    z = mixture(rng, 5_000, 0.2, -3)
    estimate = fit_cdf(problem(z))
    assert estimate.pi1 < 0.005
    assert lfdr(estimate, z).min() > 0.3


@pytest.mark.parametrize("decimals", [1, 2])
@pytest.mark.parametrize(
    ("null", "alternative"), [("normal", "greater"), ("normal", "two-sided"), ("pvalue", "less")]
)
def test_rounding_invents_no_signal(rng, null, alternative, decimals):
    x = parse_null(null).from_z(rng.normal(size=200_000)).round(decimals)
    fit = fastmix.fit(x, null=null, alternative=alternative)
    assert fit.pi1 < 0.003
    assert fit.score(x).lfdr.min() > 0.3


def test_pvalues_of_a_discrete_test_are_conservative(rng):
    p = stats.binom.sf(rng.binomial(10, 0.5, 20_000) - 1, 10, 0.5)
    assert fit_cdf(problem(p, "pvalue", "less")).pi1 < 0.002


@pytest.mark.parametrize("cut", [0.01, 1e-5])
def test_a_filtered_file_is_conservative(rng, cut):
    z = mixture(rng, 100_000, 0.1)
    p = stats.norm.sf(z)
    fit = fastmix.fit(p[p < cut], null="pvalue", n_tests=len(p))
    excess = fit.score(p[p < cut]).lfdr - true_lfdr(z[p < cut], 0.1)
    assert np.mean(p < cut) - cut - 0.002 < fit.pi1 < 0.1
    assert excess.min() > -0.02
    assert excess.mean() < 0.03


@pytest.mark.parametrize(
    ("n", "m", "block"), [(30, 0, 1), (1_000, 0, 1), (1_000, 1_000, 1), (1_000, 0, 20)]
)
def test_null_data_give_no_confident_posterior(rng, n, m, block):
    confident = large = 0
    for _ in range(1_000):
        z = 0.8 * rng.normal(size=n // block).repeat(block) + 0.6 * rng.normal(size=n)
        estimate = fit_cdf(problem(z, rng.normal(size=m) if m else "normal", "two-sided"))
        confident += lfdr(estimate, [z.min(), z.max()]).min() < 0.1
        large += estimate.pi1 > 0.3
    assert confident <= 20
    assert large <= 20


@pytest.mark.parametrize(("pi1", "m"), [(0.2, 0), (0.6, 0), (0.6, 30)])
def test_false_discovery_rate_at_thirty_statistics(rng, pi1, m):
    proportions = []
    for _ in range(1_000):
        z = mixture(rng, 30, pi1)
        null = {"control": rng.normal(size=m)} if m else {"null": "normal"}
        called = fastmix.fit(z, alternative="greater", n_tests=30, **null).score(z).qvalue <= 0.1
        proportions.append(called[: round(30 * (1 - pi1))].sum() / max(called.sum(), 1))
    assert 0.02 < np.mean(proportions) <= 0.1


@pytest.mark.parametrize(("pi1", "shift"), [(0.25, 4), (0.25, 2), (0, 1)])
def test_the_interval_covers(rng, pi1, shift):
    covered = width = 0
    for _ in range(60):
        z = mixture(rng, 3_000, rng.binomial(3_000, pi1) / 3_000, shift)
        fit = fastmix.fit(z, control=rng.normal(size=2_000), alternative="greater")
        low, high = fit.bootstrap(128, rng=rng, threads=1).confidence_interval
        covered += low <= pi1 <= high
        width += (high - low) / 60
    assert covered >= 56
    assert width < (0.12 if shift == 4 else 0.3)


@pytest.mark.parametrize("m", [0, 500])
@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_refitting_the_data_gives_the_estimate(rng, alternative, m):
    posed = problem(mixture(rng, 1_000, 0.2), rng.normal(size=m) if m else "normal", alternative)
    estimate, points = fit_cdf(posed), np.array([-np.inf, -3, 0, 2.5, 9])
    refitter = pickle.loads(pickle.dumps(estimate.refitter(points)))
    samples = [posed.test, posed.control] if m else [posed.test]
    counts = [sample.count_cells(refitter.edges)[None] for sample in samples]
    ((pi1, *posterior),) = refitter.refit(*counts)
    assert pi1 == estimate.pi1
    assert posterior == pytest.approx(1 - lfdr(estimate, points))
    assert refitter.refit(*(rows[:0] for rows in counts)).shape == (0, 6)


values = st.lists(st.floats(allow_nan=False) | st.integers(-3, 3), min_size=2, max_size=40)


@given(values, st.none() | values, st.sampled_from(ALTERNATIVES))
def test_any_input_gives_an_ordered_answer(x, control, alternative):
    posed = problem(x, "normal" if control is None else np.array(control), alternative)
    estimate, at = fit_cdf(posed), posed.test.points
    assert 0 <= estimate.pi1 < 1
    scores = lfdr(estimate, at)
    assert (scores >= 0).all()
    if alternative != "two-sided":
        assert (np.diff(scores) * (1 if alternative == "less" else -1) >= -1e-12).all()


def test_alpha_min_needs_literal():
    with pytest.raises(InputError, match="only with literal"):
        fit_cdf(problem([0, 1]), alpha_min=0.1)


def test_hedenfalk(shared_data):
    table = np.genfromtxt(shared_data / "hedenfalk.csv", delimiter=",", names=True)
    permuted = np.loadtxt(shared_data / "hedenfalk_stat0.csv.gz", delimiter=",", skiprows=1)
    assert 0.3 < fit_cdf(problem(table["p"], "pvalue", "less")).pi1 < 0.35
    assert 0.3 < fit_cdf(problem(table["stat"], permuted.ravel())).pi1 < 0.35


def test_grain():
    table = fastmix.datasets.grain()
    control = table.levels.repeat(table.control_counts)
    estimate = fit_cdf(problem(table.levels, control, counts=table.counts))
    assert estimate.pi1 == pytest.approx(0.74, abs=0.015)
