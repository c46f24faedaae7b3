"""The peaks of the data, and the fits that symmetry alone cannot place."""

import numpy as np
import pytest

from fastmix import fit_location
from fastmix.datasets import published as datasets
from fastmix.models.location.peaks import CLEAR, find_valleys
from fastmix.tally.bins import Tally
from tests import naive_location as naive

ONE_PEAK = {
    "normal": lambda rng, n: rng.normal(size=n),
    "flat": lambda rng, n: rng.uniform(-3, 5, n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "skewed": lambda rng, n: rng.lognormal(size=n),
    "rounded": lambda rng, n: rng.normal(0, 3, n).round(),
    "heaped": lambda rng, n: (rng.normal(0, 10, n) / (s := rng.choice([1, 1, 5], n))).round() * s,
    "with a pile": lambda rng, n: rng.normal(1, 1, n) * (rng.random(n) < 0.8),
}


@pytest.mark.parametrize("shape", ONE_PEAK)
def test_one_peak_seldom_shows_a_valley(shape):
    rng, sizes = np.random.default_rng(0), [30, 100, 1000] * 30 + [50_000, 200_000] * 3
    found = [len(find_valleys(Tally.of(ONE_PEAK[shape](rng, n)), 0.05, CLEAR)) for n in sizes]
    assert np.mean(found) <= 0.05 and not any(found[-6:])


@pytest.mark.parametrize(
    ("n", "shape", "step", "error"),
    [
        (60, "normal", 0, 0.7),
        (200, "normal", 0, 0.4),
        (2000, "normal", 0, 0.12),
        (2000, "normal", 1, 0.12),
        (2000, "laplace", 0, 0.12),
        (2000, "standard_cauchy", 0, 0.35),
        (100_000, "normal", 0, 0.02),
    ],
)
def test_equal_clusters_are_two(n, shape, step, error):
    rng = np.random.default_rng(0)
    for _ in range(3):
        x = naive.mixture(rng, n, shape, (-3, 3), (0.5, 0.5))
        fit = fit_location(x.round() if step else x, "auto")
        assert fit.locations == pytest.approx([-3, 3], abs=error)
        assert fit.weights[0] == pytest.approx((x < 0).mean(), abs=0.02)
        assert shape != "normal" or fit.variance == pytest.approx(1, abs=2 * error + step / 12)
        assert fit.notes == ()


@pytest.mark.parametrize("k", [3, 4])
def test_evenly_spaced_equal_clusters(k):
    locations = 6.0 * np.arange(k)
    fit = fit_location(np.random.default_rng(0).normal(locations.repeat(300)), "auto")
    assert fit.locations == pytest.approx(locations, abs=0.25)
    assert fit.weights == pytest.approx(1 / k, abs=0.01)


def test_a_tiny_sample_is_split_at_its_gap_if_k_asks_for_it():
    for x in np.random.default_rng(0).normal(np.repeat([-4, 4], 10), size=(20, 20)):
        medians = np.median(x.reshape(2, 10), axis=1)
        assert fit_location(x).locations == pytest.approx(medians, abs=0.5)


@pytest.mark.parametrize("code", [0, -999])
def test_a_heavy_pile_on_its_own_is_a_cluster(code):
    x = np.append(np.random.default_rng(0).normal(10, 1, 500), [code] * 500)
    assert fit_location(x, "auto").locations == pytest.approx([code, 10], abs=0.2)


def test_intervals_for_equal_clusters_are_those_of_their_medians():
    x = np.random.default_rng(0).normal(np.repeat([-3, 3], 1000))
    result = fit_location(x).bootstrap(300, rng=0)
    assert result["location1"].standard_error == pytest.approx(np.sqrt(np.pi / 2000), rel=0.3)
    assert result.notes == ()


def test_a_shape_with_two_humps_is_still_fitted():
    rng = np.random.default_rng(0)
    x = naive.mixture(rng, 20_000, "normal", (0, 3)) + rng.choice([-4, 4], 20_000)
    assert fit_location(x).locations == pytest.approx([0, 3], abs=0.1)


def test_a_cluster_too_narrow_to_resolve_beside_an_outlier():
    x = np.append(np.repeat([-17.0, -16, -15, -6, -5, -4], 7), 1e290)
    assert np.isfinite(fit_location(x, min_weight=0).locations).all()


def test_the_certificate_says_what_it_covers():
    x = datasets.faithful()
    fit = fit_location(x)
    assert (
        fit.searched == "locations from 46 to 90, each near a cluster's median, with capped weights"
    )
    assert "certified for locations from 46 to 90" in repr(fit)
    assert fit_location(x, literal=True).to_dict()["searched"] == "locations from 43 to 96"
    equal = fit_location(np.random.default_rng(0).normal(np.repeat([-3, 3], 100)))
    assert not equal.certified and "medians" in repr(equal)
