import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fastmix.datasets import published as datasets
from tests import naive_tilt as naive
from tests.models.tilt.tilt_samples import fit, fit_table, poisson, shifted

BOUNDS = [(0, 1), (None, None), (0, None)]


@pytest.mark.parametrize("literal", [False, True])
def test_grain_data(literal):
    estimate = fit_table(datasets.grain(), literal=literal).estimate
    found = estimate.pi1, estimate.alpha, estimate.beta, estimate.likelihood_ratio / 2
    assert found == pytest.approx((0.74739, -6.13987, 0.576403, 53.60587), abs=1e-5)
    assert estimate.status == "interior"
    assert estimate.notes == ()


@pytest.mark.parametrize(
    ("season", "transform", "pi1"),
    [
        ("wet", None, 1.0),
        ("dry", None, 1.0),
        ("wet", "log1p", 0.4940),
        ("dry", "log1p", 0.4936),
        ("wet", "sqrt", 0.5888),
        ("dry", "sqrt", 0.5468),
    ],
)
def test_malaria_data(season, transform, pi1):
    estimate = fit_table(datasets.malaria(season), transform=transform).estimate
    assert estimate.pi1 == pytest.approx(pi1, abs=1e-4)
    assert estimate.status == ("pi1 = 1" if pi1 == 1 else "interior")


def test_equals_a_general_optimiser():
    x, y = shifted(0.4, 2, 150, 250)
    theta, value = naive.maximise(
        lambda *theta: naive.log_likelihood(x, y, *theta), [(0.4, -2, 2)], BOUNDS
    )
    estimate = fit(x, y).estimate
    assert list(estimate.parameters.values()) == pytest.approx(theta, abs=1e-4)
    assert estimate.likelihood_ratio / 2 == pytest.approx(value, abs=1e-7)


def test_quadratic_equals_a_general_optimiser():
    rng = np.random.default_rng(1)
    x, y = rng.normal(3, 2, 600), np.r_[rng.normal(3, 2, 300), rng.normal(6, 1, 300)]
    theta, _ = naive.maximise(
        lambda *theta: naive.log_likelihood(x, y, *theta), [(0.5, -16, 5.25, -0.375)]
    )
    result = fit(x, y, tilt="quadratic")
    assert (result.pi1, result.alpha, result.beta, result.gamma) == pytest.approx(theta, abs=1e-3)
    assert "not monotone" in result.estimate.notes[0]


@pytest.mark.parametrize("literal", [False, True])
def test_known_null_equals_the_parametric_mle(literal):
    _, y = shifted(0.2, 2, 0, 5000)
    (pi1, beta), value = naive.maximise(
        lambda pi1, beta: np.log(naive.ratio(y, pi1, -(beta**2) / 2, beta)).sum(), [(0.2, 2)]
    )
    estimate = fit([], y, literal=literal).estimate
    assert estimate.pi1 == pytest.approx(pi1, abs=3e-4)
    assert (estimate.alpha, estimate.beta) == pytest.approx((-(beta**2) / 2, beta), abs=5e-3)
    assert estimate.likelihood_ratio / 2 == pytest.approx(value, rel=2e-3)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.05, 0.3, 0.9]), st.sampled_from([1, 5]))
def test_the_maximum_is_global_and_meets_the_constraints(seed, pi1, shift):
    sample = (
        poisson(pi1, 2 + shift, 30, 40, seed) if seed % 3 else shifted(pi1, shift, 30, 40, seed)
    )
    estimate = fit(*sample, literal=True).estimate
    assert estimate.likelihood_ratio / 2 >= naive.best_on_grid(*sample) - 1e-5
    if estimate.pi1 > 0:
        w = 1 / estimate.null_ratio(np.concatenate(sample))
        masses = 1 / (30 + 40 * w)
        assert (masses.sum(), masses @ w) == pytest.approx((1, 1), abs=1e-5)


def test_separation_is_a_result():
    x = np.linspace(-2, 2, 50)
    y = np.r_[np.linspace(-2.1, 1.5, 35), 6 + np.arange(15) / 10]
    result = fit(x, y)
    assert result.estimate.status == "separated"
    assert (result.pi1, result.alpha, result.beta) == (pytest.approx(0.3), -np.inf, np.inf)
    assert result.score([1.9, 2.0, 2.1]).posterior == pytest.approx([0, 0, 1])
    assert result.to_dict()["beta"] is None


def test_a_tie_at_the_last_control_is_shared():
    levels = np.arange(4.0)
    result = fit(levels, levels, counts=[20, 20, 30, 30], control_counts=[45, 45, 10, 0])
    assert result.estimate.status == "separated"
    assert result.pi1 == pytest.approx(1 - 0.4 / 0.9)
    assert result.score(levels).posterior == pytest.approx([0, 0, 1 - (0.4 / 0.9) / 3, 1])


def test_pooling_into_cells_costs_little_of_a_standard_error():
    x, y = shifted(0.3, 2, 6000, 6000)
    result = fit(x, y)
    found = list(result.estimate.parameters.values())
    theta, _ = naive.maximise(lambda *theta: naive.log_likelihood(x, y, *theta), [found], BOUNDS)
    assert (np.abs(found - theta) < 0.03 * np.sqrt(np.diag(result.covariance))).all()


def test_posterior_is_that_of_the_true_model():
    _, y = shifted(0.2, 2.5, 0, 200_000)
    z = np.linspace(-4, 7, 23)
    signal = 0.2 * stats.norm.pdf(z - 2.5)
    expected = signal / (signal + 0.8 * stats.norm.pdf(z))
    assert fit([], y).score(z).posterior == pytest.approx(expected, abs=0.01)
