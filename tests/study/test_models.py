import numpy as np
import pytest
from scipy import stats

from fastmix import InputError
from fastmix.study import Model
from fastmix.study.models import parse_model

SHARES = np.array([0.05, 0.2, 0.5, 0.8, 0.95])


def rates(model):
    return [parse_model(model).optimal_rate(pi1) for pi1 in SHARES]


@pytest.mark.parametrize(("model", "shift"), [("M1", 1), ("m2", 5), ("norm(3, 2)+norm(7,2)", 2)])
def test_optimal_rate_of_normals(model, shift):
    cut = shift / 2 + np.log((1 - SHARES) / SHARES) / shift
    exact = (1 - SHARES) * stats.norm.sf(cut) + SHARES * stats.norm.cdf(cut - shift)
    np.testing.assert_allclose(rates(model), exact, atol=1e-6)


@pytest.mark.parametrize(("model", "mean"), [("M3", 4), ("M4", 6)])
def test_optimal_rate_of_counts(model, mean):
    f, g = stats.poisson.pmf(np.arange(60)[:, None, None], [[2], [mean]]).transpose(1, 0, 2)
    np.testing.assert_allclose(rates(model), np.minimum((1 - SHARES) * f, SHARES * g).sum(axis=0))


def test_optimal_rate_of_uniforms_and_of_components_that_cannot_be_confused():
    np.testing.assert_allclose(rates("M5"), [0.025, 0.1, 0.25, 0.1, 0.025], atol=1e-9)
    np.testing.assert_allclose(rates("poisson(2)+norm(2,1)"), 0, atol=1e-9)


def test_names():
    assert str(Model(stats.t(5), stats.t(5, 3))) == "t(5)+t(5,3)"
    assert parse_model("norm()+norm(0,3):two-sided").alternative == "two-sided"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("M6", "one of M1"),
        ("norm(0,1)", "two SciPy distributions"),
        ("gauss(0,1)+norm(1,1)", "no distribution 'gauss'"),
        ("describe(1)+norm(1,1)", "no distribution 'describe'"),
        ("t()+norm(1,1)", "does not take"),
        ("norm(a)+norm(1,1)", "does not take"),
        ("norm(0,-1)+norm(1,1)", "invalid parameters"),
        ("norm()+norm(1):up", "alternative must be"),
    ],
)
def test_bad_models(model, message):
    with pytest.raises(InputError, match=message):
        parse_model(model)
