import numpy as np
import pytest

from fastmix.datasets import published as datasets
from tests import naive_tilt as naive
from tests.models.tilt.tilt_samples import fit, fit_table, poisson, shifted


def test_grain_data():
    test = fit_table(datasets.grain()).goodness_of_fit(999, rng=0)
    assert test.statistic == pytest.approx(0.1982, abs=1e-4)
    assert test.pvalue == pytest.approx(0.94, abs=0.04)
    assert test.to_dict() == {**vars(test), "n_resamples": 999, "n_failed": 0}
    assert "KS = 0.1982" in repr(test)


@pytest.mark.parametrize("method", ["mle", "mhde"])
def test_statistic_is_equation_6_1(method):
    x, y = shifted(0.5, 2, 120, 200)
    result, t = fit(x, y, method, literal=True), np.sort(np.r_[x, y])
    masses = 1 / (120 + 200 * naive.ratio(t, result.pi1, result.alpha, result.beta))
    gaps = (x[:, None] <= t).mean(axis=0) - masses.cumsum() / masses.sum()
    statistic = result.goodness_of_fit(2, rng=0).statistic
    assert statistic == pytest.approx(np.sqrt(320) * np.abs(gaps).max())


@pytest.mark.parametrize("method", ["mle", "mhde"])
def test_pvalues_are_about_uniform_under_the_model(method):
    fits = [fit(*poisson(0.5, 5, 1000, 1000, seed), method) for seed in range(100)]
    pvalues = np.array([f.goodness_of_fit(39, rng=i, threads=1).pvalue for i, f in enumerate(fits)])
    assert (pvalues <= 0.1).mean() <= 0.17
    assert pvalues.mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("method", ["mle", "mhde"])
@pytest.mark.parametrize("m", [0, 3000])
def test_rejects_a_linear_tilt_where_the_quadratic_holds(method, m):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(5):
        x, y = rng.normal(size=m), np.r_[rng.normal(size=1000), rng.normal(1, 0.5, 2000)]
        assert fit(x, y, method).goodness_of_fit(19, rng=0).pvalue == 0.05
        pvalues.append(fit(x, y, method, tilt="quadratic").goodness_of_fit(19, rng=0).pvalue)
    assert np.median(pvalues) > 0.1


def test_threads_do_not_change_the_result():
    result = fit(*shifted(0.3, 8, 80, 80))
    assert result.goodness_of_fit(300, rng=1, threads=1) == result.goodness_of_fit(
        300, rng=1, threads=3
    )
