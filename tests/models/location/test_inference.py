"""The bootstrap, the choice of K, and the notes on identifiability."""

import numpy as np
import pytest

from bench.location_notes import SOUND, UNSOUND
from fastmix import InputError, fit_location
from fastmix.datasets import published as datasets
from fastmix.models.location.checks import identifiability_notes
from fastmix.models.location.estimate import LocationEstimate
from fastmix.models.location.search import THOROUGH, Search
from tests import naive_location as naive


def has_note(fit, words):
    return any(words in note for note in fit.notes)


def test_old_faithful_errors_are_near_the_published_ones():
    result = fit_location(datasets.faithful()).bootstrap(1000, rng=0)
    published = {"location1": 0.76, "location2": 0.50, "weight1": 0.032, "variance": 7.9}
    for name, error in published.items():
        assert result[name].standard_error == pytest.approx(error, rel=0.15)
    assert result.n_failed == 0 and result.notes == ()


@pytest.mark.parametrize("polish", [False, True])
def test_replicates_do_not_depend_on_threads(polish):
    fit = fit_location(datasets.faithful(), polish=polish)
    one, three = (fit.bootstrap(20, rng=1, threads=threads) for threads in (1, 3))
    assert one.distribution.tolist() == three.distribution.tolist()
    assert 0.3 < one.standard_error < 1.5


def test_errors_match_the_spread_over_samples():
    rng = np.random.default_rng(0)
    fits = [fit_location(naive.mixture(rng, 20_000)) for _ in range(180)]
    spread = np.std([[*fit.locations, fit.weights[0], fit.variance] for fit in fits], axis=0)
    result = fits[0].bootstrap(200, rng=0)
    names = ["location1", "location2", "weight1", "variance"]
    assert [result[name].standard_error for name in names] == pytest.approx(spread, rel=0.2)
    for name in names:
        bias = result[name].distribution.mean() - result[name].estimate
        assert abs(bias) < 0.3 * result[name].standard_error


def test_the_bootstrap_of_a_tiny_sample():
    result = fit_location([0, 1, 5]).bootstrap(50, rng=0)
    assert np.isfinite(result["variance"].distribution).all()
    assert has_note(result, "the other component is the heavier")
    with pytest.raises(InputError, match="confidence_level"):
        fit_location([0, 1, 5]).bootstrap(50, 95)


def test_symmetric_data_are_called_symmetric():
    rng = np.random.default_rng(0)
    fits = [fit_location(rng.standard_t(3, 150)) for _ in range(40)]
    assert sum(has_note(fit, "One symmetric component explains") for fit in fits) >= 35


def test_the_choice_of_k():
    fit = fit_location(datasets.faithful(), "auto")
    assert fit.locations.tolist() == [54, 80]
    assert fit.k_pvalues[1] == 1 / 200 and 0.65 < fit.k_pvalues[2] < 0.9
    assert fit_location(datasets.faithful(), "auto", threads=3).k_pvalues == fit.k_pvalues
    rng = np.random.default_rng(1)
    assert fit_location(rng.laplace(size=50_000), "auto").k == 1
    assert fit_location((3 * naive.mixture(rng, 200_000)).round(), "auto").k == 2
    three = naive.mixture(rng, 600, "normal", (-5, 0, 7), (0.2, 0.5, 0.3))
    assert fit_location(three, "auto").k == 3


@pytest.mark.parametrize(
    ("k", "locations", "weights", "words"),
    [
        (2, (-0.8, 0.8), (0.5, 0.5), "One symmetric component"),
        (1, (-1, 1), (0.3, 0.7), "skewed"),
        (1, (-2, 2), (0.3, 0.7), "2 clear peaks"),
        (1, (-3, 3), (0.5, 0.5), "2 clear peaks"),
        (2, (-5, 0, 7), (0.2, 0.5, 0.3), "3 clear peaks"),
        (2, (-2.2, 0, 7), (0.2, 0.5, 0.3), "differ in shape"),
        (4, (-1.5, 0, 7, 15), (0.1, 0.4, 0.3, 0.2), "Not all 4 components show"),
    ],
)
def test_notes(k, locations, weights, words):
    x = naive.mixture(np.random.default_rng(0), 50_000, "normal", locations, weights)
    assert has_note(fit_location(x, k), words)


@pytest.mark.parametrize(
    ("locations", "weights", "words"),
    [((-1, 1), (0.5, 0.5), "close to 1/2"), ((0, 1, 3), (0.2, 0.5, 0.3), "not known to be")],
)
def test_without_peaks_the_theorems_decide_what_is_identified(locations, weights, words):
    problem = fit_location(np.random.default_rng(0).normal(size=1000), 1).problem
    estimate = LocationEstimate(np.array(locations, float), np.array(weights))
    assert any(words in note for note in identifiability_notes(problem, estimate))


@pytest.mark.parametrize("n", [200, 20_000])
def test_sound_data_rarely_get_a_note(n):
    designs = [design for design in SOUND if len(design.weights) < 4]
    noted = [bool(fit.notes) for design in designs for fit in design.fits(n, 4)]
    assert np.mean(noted) <= 0.05


@pytest.mark.parametrize("design", UNSOUND, ids=str)
def test_components_that_are_not_one_symmetric_shape_get_a_note(design):
    assert all(has_note(fit, "skewed") for fit in design.fits(5000, 2))


@pytest.mark.parametrize("shape", ["lognormal", "exponential", "pareto"])
def test_one_skewed_peak_is_not_cut_into_ever_more_components(shape):
    draw = getattr(np.random.default_rng(0), shape)
    fit = fit_location(draw(2, size=1000), "auto")
    assert fit.k == 1 and list(fit.k_pvalues) == [1, 2, 3]
    assert has_note(fit, "it is skewed")


def test_stopping_a_search_at_a_target_gives_the_same_verdict():
    rng = np.random.default_rng(0)
    for k in 2, 2, 2, 3:
        problem = fit_location(naive.mixture(rng, 100, "t2"), 1).problem
        search, start = Search(problem.unit_curve, True), np.linspace(-0.9, 0.9, k)
        least = search.minimise(k, THOROUGH).value
        assert search.is_below(1.01 * least, start, THOROUGH)
        assert not search.is_below(0.99 * least, start, THOROUGH)


def test_noise_in_far_tails_does_not_hide_the_components():
    rng = np.random.default_rng(0)
    x = np.append(naive.mixture(rng, 50_000), rng.uniform(-1e12, 1e12, 1000))
    assert not has_note(fit_location(x), "One symmetric component")


def test_coarse_rounding_is_not_taken_for_a_component():
    x = np.random.default_rng(0).normal(0.23, 1.5, 10**6).round()
    assert fit_location(x, "auto").k == 1


def test_a_sound_fit_has_no_notes():
    x = naive.mixture(np.random.default_rng(0), 50_000, "normal", (-5, 0, 7), (0.2, 0.5, 0.3))
    assert fit_location(x, 3).notes == ()
