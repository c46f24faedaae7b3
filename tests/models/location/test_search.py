"""The minimum is global, and is found on hard data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmix import fit_location, hodges_lehmann, location_objective
from fastmix.datasets import published as datasets
from tests import naive_location as naive


def whole_numbers(k, largest):
    samples = st.lists(st.integers(0, largest), min_size=k + 1, max_size=14)
    return samples.filter(lambda x: len(set(x)) > k).map(lambda x: np.array(x, float))


@pytest.mark.parametrize(("k", "largest"), [(1, 20), (2, 15), (3, 8)])
@given(data=st.data())
def test_equals_enumeration_with_ties(k, largest, data):
    x = data.draw(whole_numbers(k, largest))
    fit = fit_location(x, k, literal=True)
    assert fit.objective == pytest.approx(naive.lattice_minimum(x, k), abs=1e-10)
    assert fit.certified


@pytest.mark.parametrize("seed", range(15))
def test_equals_enumeration_without_ties(seed):
    x = naive.mixture(np.random.default_rng(seed), 8, "t2")
    fit = fit_location(x, literal=True)
    assert fit.objective == pytest.approx(naive.vertex_minimum(x), abs=1e-11)
    assert fit.certified


@pytest.mark.parametrize("seed", range(15))
def test_equals_enumeration_within_the_box_and_caps(seed):
    x = naive.mixture(np.random.default_rng(seed), 100, "t2").round()
    fit = fit_location(x, resolution=0)
    box = fit.problem.box
    assert fit.objective == pytest.approx(naive.capped_minimum(x, box.low, box.high), abs=1e-10)
    assert fit.certified


def test_old_faithful():
    x = datasets.faithful()
    one, two, three = (fit_location(x, k) for k in (1, 2, 3))
    assert one.locations.tolist() == [hodges_lehmann(x, pairs="all")] == [71]
    assert two.locations.tolist() == [54, 80]
    assert two.weights[0] == pytest.approx(148664 / 422535, abs=1e-12)
    assert two.variance == pytest.approx(30.66278769585969)
    assert two.certified and two.notes == ()
    assert three.locations.tolist() == [54, 76, 83]
    assert three.objective == pytest.approx(0.0014498506057715)


@pytest.mark.parametrize("shape", ["laplace", "standard_cauchy"])
def test_binning_costs_a_small_part_of_a_standard_error(shape):
    x = naive.mixture(np.random.default_rng(1), 10_000, shape)
    binned, exact = fit_location(x), fit_location(x, literal=True, min_weight=0.05)
    assert binned.objective == pytest.approx(
        location_objective(x, binned.locations, binned.weights)
    )
    assert binned.objective == pytest.approx(exact.objective, rel=2e-3)
    assert binned.locations == pytest.approx(exact.locations, abs=0.004)  # The SE is 0.04 to 0.1.


@pytest.mark.parametrize("outliers", [[30_000], [-1e15], [1e300], [-1e9, 1e12]])
def test_far_outliers_are_not_components(outliers):
    fit = fit_location([*datasets.faithful(), *outliers])
    assert fit.locations == pytest.approx([54, 80], abs=1)
    assert fit.certified
    assert "dominate the variance" in repr(fit)


@pytest.mark.parametrize("count", [50, 4000])
def test_a_pile_of_missing_value_codes_is_left_out(count):
    x = naive.mixture(np.random.default_rng(0), 100_000)
    fit = fit_location(np.append(x, [-999] * count))
    assert fit.locations == pytest.approx(fit_location(x).locations, abs=0.002)
    assert fit.variance == pytest.approx(2, abs=0.05)
    assert fit.n == 100_000 + count and f"{count:,} values" in fit.notes[0]


def test_rounding_to_significant_digits():
    x = naive.mixture(np.random.default_rng(0), 50_000, "normal", (7.24, 13.4))
    fit = fit_location(np.where(x < 10, x.round(1), x.round()))
    assert fit.locations == pytest.approx([7.24, 13.4], abs=0.04)


@pytest.mark.parametrize(("k", "gap"), [(2, 12), (2, 1e3), (2, 1e9), (4, 50)])
def test_separate_clusters_of_equal_size(k, gap):
    locations = gap * np.arange(k)
    for seed in range(2):
        x = np.random.default_rng(seed).normal(np.repeat(locations, 200))
        assert fit_location(x, k).locations == pytest.approx(locations, abs=0.5)


@pytest.mark.parametrize(("n", "outliers"), [(25, 1), (300, 8)])
def test_the_pull_of_outliers_does_not_grow_with_their_distance(n, outliers):
    x = naive.mixture(np.random.default_rng(0), n, "normal", (0, 10))
    near, far = (fit_location([*x, *[value] * outliers]).locations for value in (60, 1e9))
    assert far == pytest.approx(near, abs=1e-9)
    assert far == pytest.approx([0, 10], abs=1.5)


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-200, 0), (1e200, 0), (-1, 0)])
def test_equivariance(scale, offset):
    fit = fit_location(scale * datasets.faithful() + offset)
    assert sorted((fit.locations - offset) / scale) == pytest.approx([54, 80], abs=1e-9)
    assert fit.scale / abs(scale) == pytest.approx(
        fit_location(datasets.faithful()).scale, rel=1e-3
    )


@pytest.mark.parametrize("shape", ["normal", "standard_cauchy"])
@pytest.mark.parametrize("locations", [(0, 2e3), (0, 1e9), (-1e12, 0), (1e9, 1e9 + 4)])
def test_distant_components(shape, locations):
    fit = fit_location(naive.mixture(np.random.default_rng(2), 200_000, shape, locations))
    assert fit.locations - locations == pytest.approx([0, 0], abs=0.03)
    assert fit.weights[0] == pytest.approx(0.3, abs=0.005)
    assert fit.cdf(1) == pytest.approx(0.8413 if shape == "normal" else 0.75, abs=0.005)
    assert shape != "normal" or fit.variance == pytest.approx(1, abs=0.02)


def test_rounded_data_do_not_stick_to_the_lattice():
    x = (6 * naive.mixture(np.random.default_rng(3), 10**6, "normal", (9.05, 80.2 / 6))).round()
    assert fit_location(x, literal=True).locations.tolist() == [54, 80]
    for step, values in [(1, x), (0.1, np.append(x / 10, 1234.567).astype(np.float32))]:
        fit = fit_location(values)
        assert fit.resolution == pytest.approx(step, rel=1e-4)
        assert fit.locations / step == pytest.approx([54.3, 80.2], abs=0.04)
    error = fit_location(x).bootstrap(100, rng=0)["location1"].standard_error
    assert 0.007 < error < 0.016


@pytest.mark.parametrize(
    ("locations", "weights"),
    [
        ((-3, 0, 4.3), (0.2, 0.5, 0.3)),
        ((0, 4, 1e6), (0.2, 0.5, 0.3)),
        ((-4, 0, 5.5, 13), (0.15, 0.4, 0.2, 0.25)),
        ((-3, 0, 4.3, 10, 17, 30), (0.2, 0.1, 0.3, 0.15, 0.15, 0.1)),
    ],
)
def test_more_components(locations, weights):
    x = naive.mixture(np.random.default_rng(4), 50_000, "laplace", locations, weights)
    fit = fit_location(x, len(locations))
    assert fit.locations == pytest.approx(locations, abs=0.1)
    assert fit.weights == pytest.approx(weights, abs=0.015)
    assert fit.certified == (fit.k == 3)
    assert fit.certified != ("not certified" in repr(fit))


def test_a_light_component_is_pointed_out_and_found_on_request():
    x = naive.mixture(np.random.default_rng(5), 5000, "normal", (0, 4, 100), (0.3, 0.68, 0.02))
    assert any("min_weight" in note for note in fit_location(x).notes)
    assert fit_location(x, 3, min_weight=0.01).locations == pytest.approx([0, 4, 100], abs=0.3)
