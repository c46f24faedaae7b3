import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmix import InputError, location_objective
from fastmix.datasets import published as datasets
from fastmix.models.location.curve import Polyline
from fastmix.models.location.objective import objective
from fastmix.models.location.search import Search
from fastmix.tally.bins import Tally
from tests import naive_location as naive

values = st.floats(-20, 20) | st.integers(-3, 3).map(float)


@given(
    st.lists(values, min_size=1, max_size=25),
    st.lists(st.tuples(values, st.floats(0.01, 1)), min_size=1, max_size=8),
)
def test_equals_the_literal_sum(x, components):
    locations, weights = np.array(components).T
    weights /= weights.sum()
    expected = naive.objective(np.array(x), locations, weights)
    assert location_objective(x, locations, weights) == pytest.approx(expected, abs=1e-12)


def test_old_faithful_in_exact_arithmetic():
    weight = 148664 / 422535
    value = location_objective(datasets.faithful(), [54, 80], [weight, 1 - weight])
    assert value == pytest.approx(22655983 / 7815207360, rel=1e-13)


@pytest.mark.parametrize(
    ("offset", "extra", "gap"), [(1e9, [], 2), (0, [1e15], 2), (0, [-1e15, 1e15], 2), (0, [], 1e12)]
)
def test_accuracy_survives_offsets_outliers_and_distance(offset, extra, gap):
    x = np.random.default_rng(0).laplace(size=24) + np.repeat([0, gap], [6, 18])
    x, locations = [*(x + offset), *extra], [offset + 0.125, offset + gap]
    expected = float(naive.rational_objective(x, locations, [0.25, 0.75]))
    value = location_objective(x, locations, [0.25, 0.75])
    assert value == pytest.approx(expected, rel=1e-13, abs=np.spacing(gap) / 100)


def test_counts_and_missing_values():
    expected = naive.objective(np.array([1, 1, 1, 4, 9, 9]), [1, 8], [0.6, 0.4])
    value = location_objective([9, np.nan, 1, 4, 7], [1, 8], [0.6, 0.4], counts=[2, 5, 3, 1, 0])
    assert value == pytest.approx(expected)


def test_ramps_are_the_limit_of_finely_spread_points():
    x = np.array([0.0, 1, 1, 2, 5, 6, 6, 6, 7])
    spread = (x[:, None] + (np.arange(2000) + 0.5) / 2000 - 0.5).ravel()
    locations, weights = np.array([0.8, 6.1]), np.array([0.4, 0.6])
    value = objective(Polyline.of(Tally.of(x), resolution=1), locations, weights)
    assert value == pytest.approx(location_objective(spread, locations, weights), rel=1e-5)


@pytest.mark.parametrize("k", [1, 2, 3, 5])
@pytest.mark.parametrize("resolution", [0, 0.05])
def test_the_search_profiles_the_same_objective(k, resolution):
    x = (np.random.default_rng(k).uniform(-1, 1, 60) ** 3 * 20).round() / 20
    curve = Polyline.of(Tally.of(x), resolution)
    found = Search(curve, capped=False).at(np.linspace(-0.6, 0.5, k))
    assert found.value == pytest.approx(objective(curve, found.theta, found.weights), abs=1e-14)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, np.inf], [0], [1]), "infinite"),
        (([np.nan], [0], [1]), "no values"),
        (([1, 2], [0, 1], [1]), "2 locations but 1 weights"),
        (([1, 2], [0, np.nan], [0.5, 0.5]), "locations must be finite"),
        (([1, 2], [0, 1], [0.5, 0.6]), "add up to 1"),
        (([1, 2], [0, 1], [1.5, -0.5]), "from 0 up"),
        (([1, 2], [], []), "add up to 1"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        location_objective(*arguments)
