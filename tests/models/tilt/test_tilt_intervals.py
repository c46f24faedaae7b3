import numpy as np
import pytest
from scipy import stats

from fastmix import InputError
from fastmix.datasets import published as datasets
from fastmix.models.tilt.profile import profile
from tests import naive_tilt as naive
from tests.models.tilt.tilt_samples import (
    GRID,
    fit,
    fit_huge,
    fit_table,
    grid_masses,
    poisson,
    shifted,
)


def test_intervals_of_the_grain_data():
    result = fit_table(datasets.grain())
    assert result.wald_interval() == pytest.approx((0.612, 0.883), abs=1e-3)
    assert result.profile_interval() == pytest.approx((0.614, 0.880), abs=1e-3)
    assert result.bootstrap(2000, rng=0).confidence_interval == pytest.approx((0.6, 0.89), abs=0.03)


@pytest.mark.parametrize(
    ("season", "transform", "interval"),
    [
        ("wet", None, (0.47, 1)),
        ("dry", None, (0.32, 1)),
        ("wet", "log1p", (0.38, 0.62)),
        ("dry", "log1p", (0.26, 0.66)),
    ],
)
def test_profile_intervals_of_the_malaria_data(season, transform, interval):
    result = fit_table(datasets.malaria(season), transform=transform)
    assert result.profile_interval() == pytest.approx(interval, abs=0.006)


def test_mle_covariance_is_theorem_4_2():
    x, y = (5 + 3 * values for values in shifted(0.4, 2, 300, 500))
    result = fit(x, y)
    expected = naive.mle_covariance(x, y, result.pi1, result.alpha, result.beta)
    assert result.covariance == pytest.approx(expected, rel=1e-4)


def test_literal_mhde_covariance_is_theorem_5_2_centred():
    result = fit_huge(0.5, 1, 10**9, known=False, method="mhde", literal=True)
    expected = naive.mhde_covariance(GRID, grid_masses(0), 1e9, 1e9, 0.5, -0.5, 1)
    assert result.covariance == pytest.approx(expected, rel=0.02, abs=0)


@pytest.mark.parametrize("method", ["mle", "mhde"])
@pytest.mark.parametrize(
    ("m", "alternative", "tilt"),
    [(0, "two-sided", "linear"), (0, "greater", "quadratic"), (200_000, "two-sided", "linear")],
)
def test_covariance_matches_the_bootstrap(method, m, alternative, tilt):
    result = fit(*shifted(0.3, 2.5, m, 100_000), method, alternative, tilt=tilt)
    bootstrap = result.bootstrap(150, rng=0)
    errors = [spread.standard_error for spread in bootstrap.parameters.values()]
    assert errors == pytest.approx(np.sqrt(np.diag(result.covariance)), rel=0.2)


def test_profile_ends_where_the_empirical_likelihood_says():
    x, y = shifted(0.4, 2, 200, 300)
    result = fit(x, y)
    for end in result.profile_interval(0.9):
        drop = result.estimate.likelihood_ratio / 2 - naive.profile(
            x, y, end, (result.alpha, result.beta)
        )
        assert 2 * drop == pytest.approx(stats.chi2.ppf(0.9, 1), abs=0.005)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("draw", "arguments", "options"),
    [
        (shifted, (0.3, 5, 60, 60), {}),
        (shifted, (0.9, 1, 60, 60), {"tilt": "quadratic"}),
        (shifted, (0.3, 2, 0, 200), {"alternative": "two-sided"}),
        (shifted, (0.3, 3, 0, 200), {"literal": True}),
        (poisson, (0.5, 6, 40, 40), {}),
    ],
)
def test_profile_reaches_the_maximum(draw, arguments, options, seed):
    estimate = fit(*draw(*arguments, seed), **options).estimate
    model = estimate.model
    objective = model.objective(model.cells.null, model.cells.test)
    value = profile(model, objective, estimate.solution.raw, estimate.raw_pi1)
    assert value == pytest.approx(estimate.likelihood_ratio / 2, abs=1e-3)


@pytest.mark.parametrize("known", [False, True])
def test_profile_and_wald_agree_on_a_huge_sample(known):
    result = fit_huge(0.3, 1, 10**10, known)
    low, high = result.wald_interval()
    assert result.profile_interval() == pytest.approx((low, high), abs=0.02 * (high - low))


def test_a_separated_fit_has_a_profile_interval_but_no_wald_interval():
    result = fit(*shifted(0.3, 30, 500, 500))
    assert np.isnan([*result.wald_interval(), *result.covariance.ravel()]).all()
    margin = 1.96 * np.sqrt(result.pi1 * result.pi0 / 500)
    assert result.profile_interval()[0] == pytest.approx(result.pi1 - margin, abs=0.005)


def test_beta_has_a_finite_lower_limit_after_separation():
    fits = [fit(*shifted(0.1, 6, 300, 300, seed)) for seed in range(20)]
    separated = [result for result in fits if result.status == "separated"]
    limits = np.array([f.bootstrap(20, rng=0)["beta"].confidence_interval for f in separated])
    assert len(limits) > 15
    assert (
        (limits[:, 0] > 0.5).all() and (limits[:, 0] < 6).all() and (limits[:, 1] == np.inf).all()
    )


@pytest.mark.parametrize("method", ["mle", "mhde"])
def test_bootstrap_covers(method):
    fits = [fit(*poisson(0.3, 6, 1000, 1000, seed), method) for seed in range(100)]
    limits = np.array([f.bootstrap(120, rng=0, threads=1).confidence_interval for f in fits])
    assert ((limits[:, 0] <= 0.3) & (limits[:, 1] >= 0.3)).mean() >= 0.92
    assert np.diff(limits).mean() < 5 * np.std([result.pi1 for result in fits])


@pytest.mark.parametrize("method", ["mle", "mhde"])
def test_refitting_the_data_gives_the_estimate(method):
    x, y = shifted(0.3, -2, 40_000, 50_000)
    result, points = fit(np.r_[x, -50], y, method, "less"), np.array([-3.0, 0.0])
    refitter = result.estimate.refitter(points)
    counts = [t.count_cells(refitter.edges)[None] for t in (result.tally, result.problem.control)]
    posterior = 1 - result.pi0 * result.estimate.null_ratio(points)
    assert refitter.refit(*counts)[0] == pytest.approx(
        [*result.estimate.parameters.values(), fit(x, y, "mle", "less").pi1, *posterior], abs=1e-4
    )


def test_bad_requests():
    sample = shifted(0.5, 2, 100, 100)
    with pytest.raises(InputError, match="one of pi1, alpha, beta, not 'gamma'"):
        fit(*sample).wald_interval(parameter="gamma")
    with pytest.raises(InputError, match="needs the method 'mle'"):
        fit(*sample, "mhde").profile_interval()
