import numpy as np
import pytest
from scipy import stats

from fastmix import InputError, fit_normal_mixture
from fastmix.datasets import published as datasets
from tests import naive_location as naive


def test_old_faithful():
    x = datasets.faithful()
    fit = fit_normal_mixture(x)
    assert fit.locations == pytest.approx([54.61363, 80.09030], abs=2e-5)
    assert fit.weights[0] == pytest.approx(0.360849, abs=1e-6)
    assert fit.variance == pytest.approx(34.44623, abs=1e-4)
    joint = fit.weights * stats.norm.pdf(x[:, None], fit.locations, np.sqrt(fit.variance))
    assert fit.log_likelihood == pytest.approx(np.log(joint.sum(axis=1)).sum())
    assert fit.mixture_pdf(x) == pytest.approx(joint.sum(axis=1))
    assert fit.posterior(x).mean(axis=0) == pytest.approx(fit.weights, abs=1e-6)
    assert "54.61" in repr(fit) and fit.to_dict()["n"] == 272

    result = fit.bootstrap(300, rng=0)
    published = {"location1": 0.67, "location2": 0.45, "weight1": 0.032, "variance": 3.4}
    for name, error in published.items():
        assert result[name].standard_error == pytest.approx(error, rel=0.2)


def test_one_component_is_the_mean_and_variance():
    x = datasets.faithful()
    fit = fit_normal_mixture(x, 1)
    assert (fit.locations[0], fit.variance) == pytest.approx((x.mean(), x.var()))


@pytest.mark.parametrize("locations", [(-2, 0.5, 4), (0, 3, 1e9)])
def test_recovers_normal_components(locations):
    x = naive.mixture(np.random.default_rng(0), 100_000, "normal", locations, (0.2, 0.5, 0.3))
    fit = fit_normal_mixture(x, 3)
    assert fit.locations - locations == pytest.approx([0, 0, 0], abs=0.05)
    assert fit.variance == pytest.approx(1, abs=0.03)


def test_heavy_tails_take_a_component():
    assert fit_normal_mixture(naive.mixture(np.random.default_rng(0), 5000)).weights.min() < 0.05


def test_bad_input():
    for x, message in [([1, 2, 2], "3 distinct"), ([1, 2, np.inf], "infinite")]:
        with pytest.raises(InputError, match=message):
            fit_normal_mixture(x)
