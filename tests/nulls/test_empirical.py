import numpy as np
import pytest

import fastmix
from tests import naive


@pytest.mark.parametrize(("mean", "sd"), [(0, 1), (-0.3, 0.6), (1e6, 0.01)])
def test_centre_and_scale_are_recovered_beside_signal(mean, sd):
    fit = fastmix.fit(mean + sd * naive.mixture(400_000, 0.05, 5), null="empirical")
    assert fit.null.mean == pytest.approx(mean, abs=0.02 * sd)
    assert fit.null.sd == pytest.approx(sd, rel=0.02)
    assert fit.pi1 == pytest.approx(0.05, abs=0.015)


def test_null_data_are_fitted_and_rarely_give_calls():
    samples = np.random.default_rng(0).normal(0.2, 1.3, (150, 2000))
    found = [fastmix.fit(z, null="empirical").discoveries(0.1).count > 0 for z in samples]
    assert np.mean(found) <= 0.15


def test_the_bootstrap_carries_the_uncertainty_of_the_null():
    samples = [naive.mixture(20_000, 0.1, 4, seed) for seed in range(60)]
    fits = [fastmix.fit(z, null="empirical") for z in samples]
    empirical = [fit.bootstrap(200, rng=0) for fit in fits[:12]]
    known = [fastmix.fit(z, null="normal").bootstrap(200, rng=0) for z in samples[:12]]
    error = np.mean([result.standard_error for result in empirical])
    assert error > 1.3 * np.mean([result.standard_error for result in known])
    assert error == pytest.approx(np.std([fit.pi1 for fit in fits]), rel=0.5)

    bands = [result.posterior_band for result in empirical]
    width = np.mean([np.interp(2.5, band.x, band.high - band.low) for band in bands])
    assert width == pytest.approx(4 * np.std([fit.score(2.5).posterior for fit in fits]), rel=0.25)


@pytest.mark.parametrize(
    ("z", "cause"),
    [
        (naive.mixture(50), "100 statistics or more"),
        (np.linspace(-3, 3, 5000), "not one bell-shaped peak"),
        (np.append(naive.mixture(5000), np.zeros(500)), "500 statistics equal 0"),
        (np.append(naive.mixture(200), np.zeros(900)), "no finite spread"),
    ],
)
def test_data_without_a_central_peak_are_refused(z, cause):
    with pytest.raises(fastmix.InputError, match=cause):
        fastmix.fit(z, null="empirical")
