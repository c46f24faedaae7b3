import numpy as np
import pytest

from fastmix.datasets import published as datasets
from tests import naive_tilt as naive
from tests.models.tilt.tilt_samples import fit, fit_table, poisson, shifted


def test_literal_equals_the_printed_distance():
    x, y = shifted(0.5, 2, 150, 100, seed=3)
    theta = naive.mhde(x, y, [(0.5, -2, 2)])
    found = list(fit(x, y, "mhde", literal=True).estimate.parameters.values())
    assert found == pytest.approx(theta, rel=0.02)


def test_literal_finds_the_better_of_two_optima_on_the_grain_data():
    grain = datasets.grain()
    x, y = (np.repeat(grain.levels, counts) for counts in (grain.control_counts, grain.counts))
    theta = naive.mhde(x, y, [(0.7, -8, 0.7), (0.64, -21, 1.4)])
    assert fit_table(grain, "mhde", literal=True).pi1 == pytest.approx(theta[0], abs=0.005)


def test_counts_are_not_smoothed():
    x, y = poisson(0.4, 6, 2000, 3000)
    levels = np.arange(25)
    f, h = (np.bincount(v.astype(int), minlength=25) / len(v) for v in (x, y))
    pooled = 0.4 * f + 0.6 * h

    def affinity(a, b, beta):
        w = a + np.exp(b + beta * levels)
        return np.sqrt(pooled / (0.4 + 0.6 * w)) @ (0.4 * np.sqrt(f) + 0.6 * np.sqrt(h * w))

    (a, b, beta), _ = naive.maximise(affinity, [(0.6, -5, 1.1)])
    result = fit(x, y, "mhde")
    assert result.beta == pytest.approx(beta, abs=1e-4)
    w = a + np.exp(b + beta * levels)
    assert result.pi0 == pytest.approx(a / np.average(w, weights=pooled / (0.4 + 0.6 * w)), 1e-4)


@pytest.mark.parametrize(("m", "n"), [(500, 500), (500, 10_000), (10_000, 500), (0, 500)])
def test_default_is_as_accurate_as_the_mle(m, n):
    samples = [shifted(0.3, 2, m, n, seed) for seed in range(30)]
    mle, mhde = (
        np.array([(result.pi1, result.beta) for result in (fit(*s, method) for s in samples)])
        for method in ("mle", "mhde")
    )
    assert (np.abs(mhde.mean(axis=0) - mle.mean(axis=0)) < 0.4 * mle.std(axis=0)).all()
    assert (mhde.std(axis=0) < 1.2 * mle.std(axis=0)).all()


def test_resists_a_near_outlier_that_takes_over_the_mle():
    _, y = shifted(0.5, 1, 0, 150)
    changes = [abs(fit([], np.r_[y, 8], m).pi1 - fit([], y, m).pi1) for m in ("mhde", "mle")]
    assert changes[0] < 0.02 < 0.1 < changes[1]


def test_literal_keeps_the_mass_beyond_the_controls():
    estimates = [fit(*shifted(0.5, 5, 100, 100, s), "mhde", literal=True).pi1 for s in range(40)]
    assert np.mean(estimates) == pytest.approx(0.52, abs=0.03)
