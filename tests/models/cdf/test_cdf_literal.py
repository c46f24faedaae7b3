import pickle

import numpy as np
import pytest
from scipy import stats

import fastmix
from fastmix.base.errors import InputError
from tests import naive_cdf


def samples(seed, n=100):
    rng = np.random.default_rng(seed)
    return rng.normal(size=n), rng.normal(size=n) + 2.5 * (rng.random(n) < 0.4)


def literal(test, alternative="greater", **options):
    return fastmix.fit(test, alternative=alternative, literal=True, **options)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("alpha_min", [0.01, 0.05, 0.3])
def test_matches_the_printed_formulas(seed, alpha_min):
    control, test = samples(seed)
    fit = literal(test, control=control, alpha_min=alpha_min)
    assert fit.pi1 == pytest.approx(naive_cdf.literal_pi1(control, test, alpha_min), abs=0.005)
    ratio = naive_cdf.kernel_pdf(control, test) / naive_cdf.kernel_pdf(test, test)
    assert fit.score(test).lfdr == pytest.approx(np.minimum(fit.pi0 * ratio, 1), abs=1e-4)


def test_less_mirrors_greater():
    control, test = samples(0, 101)
    mirrored = literal(-test, "less", control=-control)
    assert mirrored.pi1 == pytest.approx(literal(test, control=control).pi1, abs=1e-6)


def test_a_known_null_is_not_smoothed():
    _, test = samples(0)
    fit, at = literal(test, null="normal"), np.array([-1.0, 2, 6])
    alpha = np.linspace(0.05, 0.999, 500)
    ratio = naive_cdf.kernel_cdf(test, stats.norm.ppf(alpha)) / alpha
    assert fit.pi1 == pytest.approx(1 - ratio.min(), abs=0.002)
    expected = stats.norm.pdf(at) / naive_cdf.kernel_pdf(test, at)
    assert fit.estimate.null_ratio(at) == pytest.approx(expected, rel=1e-3)


def test_two_sided_and_discrete_nulls():
    rng = np.random.default_rng(0)
    z = rng.normal(size=50_000) + rng.choice([-5, 0, 5], 50_000, p=[0.1, 0.7, 0.2])
    assert literal(z, "two-sided", null="normal").pi1 == pytest.approx(0.3, abs=0.03)
    counts = rng.poisson(rng.choice([4, 20], 50_000, p=[0.7, 0.3]))
    assert literal(counts, null=stats.poisson(4)).pi1 == pytest.approx(0.3, abs=0.03)


def test_infinite_values_are_non_null_only_on_the_tested_side():
    fit = literal(np.append(samples(0)[1], np.inf), null="normal")
    assert fit.score([-np.inf, np.inf]).lfdr.tolist() == [1, 0]


@pytest.mark.parametrize("n", [100, 5_000])
def test_refitting_the_data_gives_the_estimate(n):
    control, test = samples(1, n)
    fit, points = literal(test, control=control), np.array([2.0, -1, 3])
    refitter = pickle.loads(pickle.dumps(fit.estimate.refitter(points)))
    tallies = fit.problem.test, fit.problem.control
    (row,) = refitter.refit(*(tally.count_cells(refitter.edges)[None] for tally in tallies))
    assert row == pytest.approx([fit.pi1, *fit.score(points).posterior], abs=0.01)


def test_qvalues_keep_the_cautious_pi0():
    control, test = samples(0)
    default = fastmix.fit(test, control=control, alternative="greater")
    assert (literal(test, control=control).score(test).qvalue == default.score(test).qvalue).all()


@pytest.mark.parametrize("alpha_min", [0, 1, -0.1, np.nan, "small"])
def test_bad_alpha_min(alpha_min):
    with pytest.raises(InputError, match="alpha_min"):
        literal(samples(0)[1], null="normal", alpha_min=alpha_min)
