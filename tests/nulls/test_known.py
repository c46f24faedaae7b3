import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from fastmix.nulls import parse_null
from fastmix.nulls.known import Folded

CASES = [
    (parse_null("Normal"), stats.norm()),
    (parse_null("t:3.5"), stats.t(3.5)),
    (parse_null("chi2:1"), stats.chi2(1)),
    (parse_null("chi2:9"), stats.chi2(9)),
    (parse_null("F:2,17"), stats.f(2, 17)),
    (parse_null("pvalue"), stats.uniform()),
    (parse_null("neglog10p"), stats.expon(scale=1 / np.log(10))),
    (parse_null(stats.logistic(3)), stats.logistic(3)),
    (Folded(parse_null("normal")), stats.halfnorm()),
]


@pytest.mark.parametrize(("null", "reference"), CASES)
def test_tails_and_normal_scores_match_scipy(null, reference):
    z = np.linspace(-5, 5, 21)
    x = null.from_z(z)
    assert_allclose(reference.cdf(x), stats.norm.cdf(z), rtol=1e-6)
    assert_allclose(null.lower(x), reference.cdf(x), rtol=1e-6)
    assert_allclose(null.upper(x), reference.sf(x), rtol=1e-9)
    assert_allclose(null.z(x), z, atol=1e-6)


def test_neglog10p_keeps_its_order_where_p_underflows():
    z = parse_null("neglog10p").z(np.array([400.0, 500.0]))
    assert_allclose(stats.norm.logsf(z) / np.log(10), [-400, -500])


def test_an_atom_maps_to_the_middle_of_its_mass():
    poisson, x = stats.poisson(2), np.arange(9.0)
    middle = poisson.cdf(x) - poisson.pmf(x) / 2
    assert_allclose(parse_null(poisson).z(x), stats.norm.ppf(middle))
