import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import fastmix
from fastmix.kernels.misfit import least_deviance
from fastmix.nulls.empirical import Empirical
from fastmix.nulls.peak import NODES
from fastmix.tally.bins import Tally
from tests import naive


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("mean", "sd"), [(0, 1), (-0.3, 0.6), (1e6, 0.01)])
def test_centre_and_scale_are_recovered_beside_signal(mean, sd):
    fit = fastmix.fit(mean + sd * naive.mixture(400_000, 0.05, 5), null="empirical")
    assert fit.null.mean == pytest.approx(mean, abs=0.02 * sd)
    assert fit.null.sd == pytest.approx(sd, rel=0.02)
    assert fit.pi1 == pytest.approx(0.05, abs=0.015)


def table(rng, n, cdf, step=0.01):
    """A sample of any size, as values and their counts."""
    z = step * np.arange(-20 // step, 20 // step)
    masses = (cdf(z + step / 2) - cdf(z - step / 2)).clip(0)
    counts = rng.multinomial(n, masses / masses.sum())
    return z[counts > 0], counts[counts > 0]


def skewed(slant):
    return lambda x: special.ndtr(x) - 2 * special.owens_t(x, slant)


def with_signal(share, *means, sd=1, null=special.ndtr):
    def cdf(x):
        signal = np.mean([special.ndtr((x - mean) / sd) for mean in means], axis=0)
        return (1 - share) * null(x) + share * signal

    return cdf


@pytest.mark.parametrize("n", [100, 200, 2000])
def test_without_signal_the_false_discovery_rate_is_nominal(n, rng):
    found = []
    for z in rng.normal(0.2, 1.3, (2000, n)):
        with contextlib.suppress(fastmix.InputError):
            p = Empirical.of(Tally.of(z)).pvalue(np.sort(z), "two-sided")
            found.append(stats.false_discovery_control(p).min() <= 0.1)
    assert len(found) >= 1980
    assert 0.04 < np.mean(found) < 0.11


def test_the_allowance_for_uncertainty_fades_as_n_grows(rng):
    ratios = []
    for n in 200, 1_000_000:
        null = fastmix.fit(rng.normal(size=n), null="empirical").null
        ratios.append(null.upper(np.array([null.mean + 4 * null.sd]))[0] / stats.norm.sf(4))
    assert ratios[0] > stats.t.sf(4, 199) / stats.norm.sf(4)
    assert 1 < ratios[1] < 1.05


@settings(max_examples=50, deadline=None, derandomize=True)
@given(df=st.floats(20, 1e9), z=st.floats(-8, 8))
def test_the_predictive_null_is_students_t(df, z):
    null, z = Empirical(3.0, 2.0, scale=2.2, df=df), np.array([z])
    x = null.from_z(z)
    assert_allclose(null.z(x), z, atol=1e-9)
    assert_allclose([null.lower(x), null.upper(x)], special.ndtr([z, -z]), rtol=1e-8)
    # Far out, with few degrees of freedom, the approximation errs on the side of caution.
    assert 0.98 < null.upper(x) / stats.t.sf(x, df, 3, 2.2) < (1.25 if z > 4 else 1.02)


@pytest.mark.parametrize("step", [0.01, 0.1, 0.5])
def test_rounding_does_not_move_the_null(step, rng):
    z, counts = table(rng, 10**8, with_signal(0.05, 6), step)
    fit = fastmix.fit(z, counts=counts, null="empirical")
    assert fit.null.mean == pytest.approx(0, abs=0.003)
    assert fit.null.sd == pytest.approx(np.sqrt(1 + step**2 / 12), abs=0.003)
    assert np.mean(fit.bootstrap(20, rng=0).distribution) == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("n", [100, 1000, 30_000, 10**8])
def test_sound_data_are_accepted_at_any_size(n, rng):
    signals = [(0, 3), (0.05, -2.5, 2.5), (0.1, 3), (0.2, 2), (0.2, -2, 2), (0.2, -3, 3), (0.2, -5)]
    cdfs = [*(with_signal(*signal) for signal in signals), with_signal(0.1, 0, sd=3)]
    refused = 0
    for cdf in cdfs * 25:
        try:
            Empirical.of(Tally.of(*table(rng, n, cdf, 0.02)))
        except fastmix.InputError:
            refused += 1
    assert refused <= (4 if n < 10**8 else 0)


@pytest.mark.parametrize(
    ("n", "cdf", "cause"),
    [
        (100, stats.halfnorm.cdf, "one sign"),
        (300, stats.chi2(4).cdf, "one sign"),
        (300, lambda x: stats.halfnorm.sf(-x), "one sign"),
        (5000, skewed(4), "skewed"),
        (5000, with_signal(0.02, 4, null=skewed(-4)), "skewed"),
        (10**8, stats.gumbel_r.cdf, "skewed"),
        (10**6, with_signal(0.02, -4, 4, null=stats.t(10).cdf), "heavy tails"),
        (10**6, with_signal(0.02, 3, null=stats.t(10).cdf), "heavy tails"),
        (10**8, with_signal(0.02, -4, 4, null=stats.t(10).cdf), "heavy tails"),
        (10**8, stats.t(10).cdf, "heavy tails"),
        (10**6, stats.t(4).cdf, "heavy tails"),
        (10**6, with_signal(0.5, 0, sd=2), "scales differ"),
        (30_000, with_signal(0.15, 0, sd=4, null=with_signal(0.3, 0, sd=0.3)), "low counts"),
        (5000, with_signal(0.7, -4, 4), "holds most rows"),
    ],
)
def test_a_centre_that_is_not_normal_is_refused(n, cdf, cause, rng):
    z, counts = table(rng, n, cdf)
    with pytest.raises(fastmix.InputError, match=cause):
        fastmix.fit(z, counts=counts, null="empirical")


def test_the_least_deviance_is_that_of_a_general_optimiser(rng):
    means, edges = np.array([0, -2.5, 3]), np.linspace(-4, 4, 17)
    counts = np.histogram(0.2 + 0.9 * naive.mixture(5000, 0.1, 2.7, rng), edges)[0].astype(float)

    def deviance(x):
        cdfs = special.ndtr((edges - x[0]) / x[1] - means[:, None])
        expected, seen = 5000 * x[2:] @ np.diff(cdfs) + 0.05, counts + 0.05
        return 2 * special.kl_div(seen, expected).sum()

    bounds = [(-1, 1), (0.5, 2), *[(0, 2)] * 3]
    best = optimize.minimize(deviance, [0, 1, 0.9, 0.05, 0.05], bounds=bounds).fun
    found = least_deviance(special.ndtr(NODES - means[:, None]), edges, counts)
    assert found == pytest.approx(best, abs=0.2)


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
