import numpy as np
import pytest
from scipy import integrate, stats

from fastmix import InputError, fit_location
from fastmix.datasets import published as datasets
from tests import naive_location as naive

GRID = np.linspace(-45, 45, 9001)


@pytest.fixture(scope="module")
def faithful():
    return fit_location(datasets.faithful())


def test_the_raw_estimate_is_the_average_of_the_two_inversions(faithful):
    x, (a, b), w = datasets.faithful(), faithful.locations, faithful.weights[0]
    t = np.arange(-40, 40) + 0.25

    def of_x(t):
        return (x <= t[:, None]).mean(axis=1)

    def of_minus_x(t):
        return (-x <= t[:, None]).mean(axis=1)

    first = (w * of_x(t + a) + (w - 1) * of_minus_x(t - b)) / (2 * w - 1)
    second = ((w - 1) * of_x(t + b) + w * of_minus_x(t - a)) / (2 * w - 1)
    assert faithful.cdf(t, "raw") == pytest.approx((first + second) / 2)
    assert faithful.cdf(GRID, "raw").max() == pytest.approx(1.022, abs=5e-4)
    assert fit_location(x, literal=True).cdf(t) == pytest.approx((first + second) / 2)


@pytest.mark.parametrize("method", ["smooth", "monotone"])
@pytest.mark.parametrize("resolution", [0, 1])
def test_repaired_estimates_are_symmetric_distributions(method, resolution):
    fit = fit_location(datasets.faithful(), resolution=resolution)
    t = GRID + 0.001
    cdf = fit.cdf(t, method)
    assert (np.diff(cdf) >= 0).all()
    assert cdf + fit.cdf(-t, method) == pytest.approx(1)
    assert fit.cdf([-np.inf, np.inf], method).tolist() == [0, 1]
    assert np.isnan(fit.cdf(np.nan, method))
    assert np.abs(cdf - fit.cdf(t, "raw")).max() < 0.07


def test_the_density_integrates_to_the_cdf(faithful):
    integral = integrate.cumulative_trapezoid(faithful.pdf(GRID), GRID)
    assert integral == pytest.approx(faithful.cdf(GRID[1:]), abs=1e-5)
    assert integrate.trapezoid(faithful.mixture_pdf(2 * GRID + 70), 2 * GRID) == pytest.approx(1)
    assert faithful.pdf(np.zeros((2, 3))).shape == (2, 3)


@pytest.mark.parametrize(
    ("locations", "weights"),
    [((0,), (1,)), ((-1, 1), (0.3, 0.7)), ((-2, 2), (0.46, 0.54)), ((-3, 0, 4.3), (0.2, 0.5, 0.3))],
)
def test_recovers_the_component_and_the_memberships(locations, weights):
    x = naive.mixture(np.random.default_rng(0), 100_000, "laplace", locations, weights)
    fit = fit_location(x, len(locations))
    assert np.abs(fit.cdf(GRID) - stats.laplace.cdf(GRID)).max() < 0.006
    assert fit.variance == pytest.approx(2, abs=0.08)
    assert fit.scale == pytest.approx(np.log(2) / stats.norm.ppf(0.75), abs=0.03)
    joint = weights * stats.laplace.pdf(x[:, None] - locations)
    assert np.abs(fit.posterior(x) - joint / joint.sum(axis=1, keepdims=True)).mean() < 0.012


def test_memberships_beyond_the_data_go_to_the_nearer_component(faithful):
    short = faithful.posterior([-np.inf, 0, 45, 90, 200, 1e300])[:, 0]
    assert (short[:3] > 0.95).all() and (short[3:] < 0.05).all()
    assert faithful.posterior(60).shape == (2,)


@pytest.mark.parametrize("n", [1000, 10_000, 300_000])
@pytest.mark.parametrize("light", ["normal", "laplace", "logistic"])
@pytest.mark.parametrize("side", [1, -1])
def test_far_values_go_to_the_nearer_component_when_the_shapes_differ(n, light, side):
    rng = np.random.default_rng(0)
    x = side * np.append(rng.normal(0, 0.35, 9 * n // 10), getattr(rng, light)(size=n // 10) - 2.4)
    fit, beyond = fit_location(x), np.append(np.linspace(0, 20, 401), np.inf)
    assert fit.posterior(fit.locations[0] - beyond)[:, 0].min() > 0.9
    assert fit.posterior(fit.locations[1] + beyond)[:, 1].min() > 0.9
    assert n == 1000 or any("differ in shape" in note for note in fit.notes)


def test_a_heavy_tail_that_both_components_show_leaves_far_values_in_doubt():
    fit = fit_location(naive.mixture(np.random.default_rng(0), 100_000, "standard_cauchy", (-2, 2)))
    x = np.linspace(-60, 60, 241)
    joint = [0.3, 0.7] * stats.cauchy.pdf(x[:, None] - [-2, 2])
    error = np.abs(fit.posterior(x)[:, 0] - joint[:, 0] / joint.sum(axis=1))
    assert error.max() < 0.2 and error.mean() < 0.05


def test_inversion_needs_two_components(faithful):
    with pytest.raises(InputError, match="only for k=2"):
        fit_location(datasets.faithful(), 1).cdf(0, "raw")
    with pytest.raises(InputError, match="method must be"):
        faithful.cdf(0, "kernel")


def test_the_polish_lowers_the_error_in_large_samples():
    rng, errors = np.random.default_rng(1), []
    for _ in range(30):
        fit = fit_location(naive.mixture(rng, 10_000, "t2"), polish=True)
        errors.append([fit.minimum.locations[0] + 1, fit.locations[0] + 1])
    plain, polished = np.sqrt(np.mean(np.square(errors), axis=0))
    assert polished < 0.85 * plain
