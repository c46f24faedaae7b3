"""What the MLE and the MHDE share: scales, nulls, the no-signal test, outliers and bad input."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import fastmix
from fastmix import InputError
from tests.models.tilt.tilt_samples import fit, fit_huge, poisson, shifted

pytestmark = pytest.mark.parametrize("method", ["mle", "mhde"])


def assert_recovers(result, **truth):
    errors = dict(zip(result.estimate.parameters, np.sqrt(np.diag(result.covariance)), strict=True))
    for name, value in truth.items():
        assert getattr(result, name) == pytest.approx(value, abs=3.5 * errors[name]), name
    assert errors["pi1"] < 0.03


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("n", [10**5, 10**8, 10**11])
def test_any_sample_size(method, known, n):
    result = fit_huge(0.3, 1, n, known, method)
    assert_recovers(result, pi1=0.3, beta=1)
    assert len(result.estimate.model.cells.points) <= 2048
    assert result.estimate.notes == ()


@pytest.mark.parametrize(
    ("null", "from_z", "beta"),
    [
        ("t:5", lambda z: -stats.t.ppf(special.ndtr(-z), 5), 2.5),
        ("chi2:3", lambda z: stats.chi2.isf(special.ndtr(-z), 3), 2.5),
        ("f:3,20", lambda z: stats.f.isf(special.ndtr(-z), 3, 20), 2.5),
        ("neglog10p", lambda z: -np.log10(special.ndtr(-z)), 2.5),
        ("pvalue", lambda z: special.ndtr(-z), -2.5),
        (stats.gamma(2), lambda z: stats.gamma.isf(special.ndtr(-z), 2), 2.5),
    ],
)
def test_known_nulls_are_tilted_in_their_normal_scores(method, null, from_z, beta):
    _, z = shifted(0.2, 2.5, 0, 3000)
    alternative = "less" if beta < 0 else "greater"
    result = fastmix.fit(from_z(z), null=null, alternative=alternative, method=method)
    reference = fit([], z, method)
    assert (result.pi1, result.alpha) == pytest.approx((reference.pi1, reference.alpha), abs=1e-3)
    assert_recovers(result, pi1=0.2, beta=beta)
    posterior = result.score(from_z(z[:50])).posterior
    assert posterior == pytest.approx(reference.score(z[:50]).posterior, abs=2e-3)


@pytest.mark.parametrize(
    ("null", "signal", "transform", "beta"),
    [
        (stats.poisson(2), stats.poisson(6), None, np.log(3)),
        (stats.poisson(2, loc=-3), stats.poisson(6, loc=-3), None, np.log(3)),
        (stats.poisson(10_000), stats.poisson(10_300), None, np.log(1.03)),
        (stats.binom(10, 0.3), stats.binom(10, 0.7), None, 2 * np.log(7 / 3)),
        (stats.gamma(8), stats.gamma(8, scale=2), "identity", 0.5),
    ],
)
def test_known_nulls_on_their_own_scale(method, null, signal, transform, beta):
    y = np.r_[null.rvs(7000, random_state=1), signal.rvs(3000, random_state=2)]
    result = fastmix.fit(y, null=null, alternative="greater", method=method, transform=transform)
    assert_recovers(result, pi1=0.3, beta=beta)


@pytest.mark.parametrize("m", [0, 20_000])
@pytest.mark.parametrize("share_up", [0.5, 1])
def test_two_sided_shifts(method, m, share_up):
    signs = np.where(np.random.default_rng(1).random(20_000) < share_up, 1, -1)
    x, y = shifted(0.2, 2 * signs, m, 20_000)
    result = fit(x, y, method, "two-sided")
    assert_recovers(result, pi1=0.2, alpha=-2, beta=2)
    assert result.score([-5, 0, 5]).posterior == pytest.approx([1, 0.033, 1], abs=0.02)


@pytest.mark.parametrize("m", [0, 50_000])
def test_two_sided_quadratic(method, m):
    rng = np.random.default_rng(0)
    y = np.r_[rng.normal(size=35_000), rng.normal(-1, 3, 15_000)]
    result = fit(rng.normal(size=m), y, method, "two-sided", tilt="quadratic")
    assert_recovers(result, pi1=0.3, alpha=-np.log(3) - 1 / 18, beta=-1 / 9, gamma=4 / 9)


@pytest.mark.parametrize("tilt", ["linear", "quadratic"])
@pytest.mark.parametrize(("offset", "unit"), [(0, -1), (1e6, 1), (0, 1e-100), (5, -1e4)])
def test_units_and_direction_change_only_the_coefficients(method, tilt, offset, unit):
    x, y = shifted(0.4, 2, 401, 401)
    before = fit(x, y, method, tilt=tilt)
    alternative = "greater" if unit > 0 else "less"
    after = fit(offset + unit * x, offset + unit * y, method, alternative, tilt=tilt)
    assert after.pi1 == pytest.approx(before.pi1, abs=1e-5)
    assert after.gamma * unit**2 == pytest.approx(before.gamma, abs=1e-3)
    assert (after.beta + 2 * after.gamma * offset) * unit == pytest.approx(before.beta, abs=1e-3)


@pytest.mark.parametrize(("transform", "sign"), [("log", 1), (lambda v: -np.log(v), -1)])
@pytest.mark.parametrize("n", [301, 50_001])
def test_a_transform_is_the_same_as_transformed_data(method, transform, sign, n):
    x, y = shifted(0.4, 2, n, n)
    before, after = fit(x, y, method), fit(np.exp(x), np.exp(y), method, transform=transform)
    expected = before.pi1, before.alpha, sign * before.beta
    assert (after.pi1, after.alpha, after.beta) == pytest.approx(expected, abs=2e-3)
    assert after.score([-1, 0, np.inf]).posterior == pytest.approx([0, 0, 1])
    pickle.dumps(after.estimate.refitter(np.ones(1)))


def test_controls_that_are_mostly_zero(method):
    rng = np.random.default_rng(0)
    x, y = rng.poisson(0.1, 5000), rng.poisson(np.where(rng.random(5000) < 0.3, 3, 0.1))
    assert_recovers(fit(x, y, method), pi1=0.3, beta=np.log(30))
    assert fit(x, y, method, transform="log").pi1 == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize(("m", "alternative"), [(200, "greater"), (0, "two-sided")])
def test_pure_null_data_show_no_evidence(method, m, alternative):
    fits = [fit(*shifted(0, 0, m, 200, seed), method, alternative) for seed in range(300)]
    assert np.mean([result.pi1 > 0 for result in fits]) <= 0.02
    assert np.mean([result.estimate.raw_pi1 > 0.9 for result in fits]) > 0.05
    result = next(result for result in fits if result.estimate.raw_pi1 > 0.9 > result.pi1)
    assert result.estimate.status == "no evidence of a second component"
    assert not result.score([-9, 0, 9]).posterior.any()
    assert result.wald_interval() == result.bootstrap(20, rng=0).confidence_interval == (0, 1)


@pytest.mark.parametrize(("null", "digits"), [("pvalue", 2), ("normal", 0), ("chi2:1", 1)])
def test_rounding_is_no_signal(method, null, digits):
    z = np.random.default_rng(0).normal(size=200_000)
    values = {"pvalue": special.ndtr(z), "normal": z, "chi2:1": z * z}[null].round(digits)
    assert fastmix.fit(values, null=null, method=method).pi1 == 0


@pytest.mark.parametrize("outlier", [-np.inf, 10, 1e300, np.inf])
@pytest.mark.parametrize("alternative", ["greater", "two-sided"])
def test_a_far_control_changes_nothing(method, outlier, alternative):
    x, y = shifted(0.5, 1, 50_000, 5000)
    before, after = (fit(c, y, method, alternative) for c in (x, np.r_[x, outlier]))
    assert after.pi1 == pytest.approx(before.pi1, abs=0.005)
    if outlier > 0:
        assert "1 of the controls" in after.estimate.notes[-1]
        errors = [result.bootstrap(30, rng=0).standard_error for result in (before, after)]
        assert errors[1] < 1.6 * errors[0]


@pytest.mark.parametrize("outlier", [-np.inf, 200, np.inf])
@pytest.mark.parametrize("m", [0, 5000])
def test_a_far_test_value_changes_little(method, outlier, m):
    x, y = shifted(0.1, 3, m, 5000)
    before, after = fit(x, y, method), fit(x, np.r_[y, outlier], method)
    assert (after.pi1, after.beta) == pytest.approx((before.pi1, before.beta), rel=0.005)
    assert after.score([outlier]).posterior == pytest.approx(float(outlier > 0))


@pytest.mark.parametrize("m", [0, 200])
@pytest.mark.parametrize(("tilt", "alternative"), [("linear", "less"), ("quadratic", "two-sided")])
def test_far_values_alone_are_counted(method, m, tilt, alternative):
    samples = [shifted(0, 0, m, 180, seed) for seed in range(25)]
    samples = [(x, y) for x, y in samples if fit(x, y, method, alternative, tilt=tilt).pi1 == 0]
    fits = [fit(x, np.r_[y, [-1e4] * 20], method, alternative, tilt=tilt) for x, y in samples]
    assert len(fits) > 20
    assert [result.pi1 for result in fits] == pytest.approx([0.1] * len(fits), abs=0.05)
    assert fits[0].score([0, -1e4]).posterior == pytest.approx([0, 1], abs=1e-3)


def test_a_wrong_model_is_noted_and_leaves_the_qvalues_alone(method):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 4, 20_000), rng.uniform(0, 4, 20_000) + 2 * (rng.random(20_000) < 0.9)
    result = fit(x, y, method)
    assert any("contradict the tilt" in note for note in result.notes)
    assert result.score(y).qvalue == pytest.approx(fit(x, y, "cdf").score(y).qvalue)


@pytest.mark.parametrize("x", [[np.inf], [1.5, -1.3, 1.5], [1e-290, 2e-290, 4e-290]])
def test_degenerate_controls(method, x):
    result = fit(x, shifted(0, 0, 0, 300)[1], method, "two-sided", literal=True)
    assert 0 <= result.pi1 <= 1
    assert 0 < result.goodness_of_fit(30, rng=0).pvalue <= 1


def test_results_pickle_and_serialise(method):
    result = fit(*poisson(0.4, 6, 300, 300), method)
    copy = pickle.loads(pickle.dumps(result))
    assert json.loads(json.dumps(copy.to_dict(), allow_nan=False)) == result.to_dict()
    assert "beta" in repr(copy)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([0, 1, 1], [0, 1, 0], {}, "at least 3 distinct values"),
        ([], [0.5, 1, 1], {}, "at least 3 distinct values"),
        ([0, 1, 2], [0, 1, 2], {"tilt": "quadratic"}, "at least 4 distinct values"),
        ([0, 1, 2], [0, 1, 2], {"alternative": "two-sided"}, "distances from the null's median"),
        ([0, 1, 2], [0, 1, 3], {"tilt": "cubic"}, "linear or quadratic"),
        ([0, 1, 2], [0, 1, 3], {"transform": "exp"}, "must be one of"),
        ([0, 1, 2], [-1, 1, 3], {"transform": "log"}, "not defined at -1"),
        ([], [1, 2, 3], {"transform": "sqrt"}, "not defined at -5"),
        ([0, 1, 2], [0, 1, 3], {"transform": np.sin}, "monotone"),
        ([0, 1, 2], [0, 1, 3], {"transform": np.sum}, "one number for each"),
        ([0, 1, 2], [0, 1, 3], {"transform": float}, "array"),
    ],
)
def test_bad_input(method, x, y, options, message):
    with pytest.raises(InputError, match=message):
        fit(x, y, method, **options)


VALUES = st.lists(st.floats(allow_nan=False) | st.integers(-3, 3), max_size=25)


@given(
    x=VALUES,
    y=VALUES,
    literal=st.booleans(),
    tilt=st.sampled_from(["linear", "quadratic"]),
    alternative=st.sampled_from(["greater", "less", "two-sided"]),
)
def test_any_values_give_a_result_or_a_clear_error(method, x, y, literal, tilt, alternative):
    try:
        result = fit(x, y, method, alternative, literal=literal, tilt=tilt)
    except InputError:
        return
    estimate = result.estimate
    assert 0 <= result.pi1 <= 1
    assert (estimate.null_ratio(np.array([*y, -np.inf, np.inf], float)) > 0).all()
    low, high = result.wald_interval()
    assert not (low > result.pi1 or high < result.pi1)
    assert all(isinstance(note, str) for note in estimate.notes)
    assert np.isfinite(result.goodness_of_fit(2, rng=0, threads=1).statistic)
