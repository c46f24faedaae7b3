import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmix
from fastmix import InputError
from fastmix.kernels import density as kernels
from fastmix.models.density.estimate import Density
from fastmix.tally.bins import Tally
from tests import naive_density as naive

both_kernels = pytest.mark.parametrize("kernel", ["gaussian", "truncated"])

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "outliers": lambda rng, n: np.append(rng.normal(size=n), [1e15, 1e15 + 0.125, -1e100, 300]),
    "offset": lambda rng, n: 1e9 + rng.normal(size=n),
    "coarse floats": lambda rng, n: 1e13 + rng.normal(size=n),
    "distant cluster": lambda rng, n: rng.normal(size=n) + 1e12 * (rng.random(n) < 0.1),
    "rounded": lambda rng, n: rng.normal(size=n).round(2),
    "counts": lambda rng, n: rng.poisson(3, n).astype(float),
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.1),
    "cliff": lambda rng, n: np.where(rng.random(n) < 0.998, rng.random(n), 1 + rng.random(n) / 5),
}


def telling_points(x, rng):
    """Data points of every kind: at random, and in each sparse stretch."""
    distinct = np.unique(x)
    gaps = np.diff(distinct, append=np.inf).argsort()
    sparse = distinct[gaps[-np.geomspace(1, len(distinct), 150).astype(int)]]
    return np.concatenate([rng.choice(x, 40), sparse, distinct[:3]])


@both_kernels
@pytest.mark.parametrize("n", [200, 5_000, 150_000])
@pytest.mark.parametrize("shape", SHAPES)
def test_matches_the_exact_sum_at_the_data(shape, n, kernel):
    rng = np.random.default_rng(n)
    x = SHAPES[shape](rng, n)
    density, at = fastmix.kde(x, kernel=kernel), telling_points(x, rng)
    assert density.bandwidth == pytest.approx(naive.silverman(x), rel=1e-11)
    np.testing.assert_allclose(density.pdf(at), naive.pdf(x, at, density.bandwidth, kernel), 1e-4)


@both_kernels
def test_millions_of_cauchy_values_on_any_number_of_threads(kernel):
    rng = np.random.default_rng(0)
    x = rng.standard_cauchy(1_200_000)
    density, at = fastmix.kde(x, kernel=kernel, threads=1), telling_points(x, rng)
    np.testing.assert_allclose(density.pdf(at), naive.pdf(x, at, density.bandwidth, kernel), 1e-4)
    np.testing.assert_array_equal(fastmix.kde(x, kernel=kernel, threads=3).pdf(x), density.pdf(x))


@both_kernels
@pytest.mark.parametrize("spread", [0.001, 0.04, 0.5])
def test_lone_points_beside_a_crowd(kernel, spread):
    """The crowd's far tail, or the part of it that the cut lets in, outweighs the point itself."""
    rng = np.random.default_rng(1)
    lone = np.concatenate([np.linspace(3.9, 6.5, 14), 4 + spread * rng.uniform(-1, 1, 5)])
    x = np.concatenate([rng.uniform(-spread, spread, 150_000), lone, [-4.0]])
    density = fastmix.kde(x, 1.0, kernel)
    np.testing.assert_allclose(density.pdf(x[-25:]), naive.pdf(x, x[-25:], 1.0, kernel), 1e-4)


@both_kernels
@given(
    rows=st.lists(st.tuples(st.integers(-400, 400), st.integers(0, 12)), min_size=1, max_size=80),
    bandwidth=st.sampled_from([0.25, 1.0, 16.0, 50.0, 1000.0]),
)
def test_tables_with_wild_counts_and_values_exactly_at_the_cut(kernel, rows, bandwidth):
    x, powers = np.array(rows, float).T
    density = fastmix.kde(x, bandwidth, kernel, counts=10**powers)
    np.testing.assert_allclose(density.pdf(x), naive.pdf(x, x, bandwidth, kernel, 10**powers), 1e-4)


@both_kernels
@pytest.mark.parametrize("n", [30, 5_000])
def test_cdf(kernel, n):
    x = np.random.default_rng(2).standard_t(2, n)
    density = fastmix.kde(x, kernel=kernel)
    at = np.concatenate([x[:30], [x.min(), x.max(), -np.inf, np.inf]])
    np.testing.assert_allclose(density.cdf(at), naive.cdf(x, at, density.bandwidth, kernel), 1e-4)
    assert np.diff(density.cdf(np.linspace(-30, 30, 20_001))).min() >= -1e-15


@both_kernels
@pytest.mark.parametrize("n", [500, 200_000])
def test_row_order_and_missing_values_change_nothing(kernel, n):
    x = np.random.default_rng(3).standard_t(2, n)
    density = fastmix.kde(x, kernel=kernel)
    other = fastmix.kde(np.insert(np.sort(x), [0, 7, 7], np.nan), kernel=kernel)
    assert (other.n, other.n_missing) == (n, 3)
    np.testing.assert_allclose(other.pdf(x), density.pdf(x), 1e-10)


def test_bandwidth_of_data_that_fool_a_strided_sample():
    x = np.random.default_rng(4).normal(size=200_000)
    x[:: len(x) // 2**14 + 1] += 50
    assert fastmix.kde(x).bandwidth == pytest.approx(naive.silverman(x), rel=1e-12)


@pytest.mark.parametrize("n", [100, 150_000])
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_any_unit_of_measurement(n, scale):
    x = np.random.default_rng(5).random(n)
    np.testing.assert_allclose(fastmix.kde(x * scale).pdf(x * scale) * scale, fastmix.kde(x).pdf(x))


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(0, 5)), min_size=1, max_size=12))
def test_counts_stand_for_repeats(rows):
    x, counts = np.array([*rows, (-3, 1), (2, 1)]).T
    density, repeated = fastmix.kde(x, counts=counts), np.repeat(x, counts).astype(float)
    assert density.bandwidth == pytest.approx(naive.silverman(repeated))
    np.testing.assert_allclose(density.pdf(x), naive.pdf(repeated, x, density.bandwidth), atol=1e-9)


def test_result_keeps_shapes_and_not_the_data():
    density = fastmix.kde(pd.Series(np.random.default_rng(6).normal(size=200_000), dtype="Float32"))
    assert np.ndim(density.pdf(0)) == 0
    assert density.cdf(np.zeros((2, 3))).shape == (2, 3)
    assert density.pdf([]).shape == (0,)
    np.testing.assert_array_equal(density.pdf([np.nan, np.inf, -np.inf, 99]), [np.nan, 0, 0, 0])
    assert density.pdf(0.3) == density.pdf(np.full(1000, 0.3))[0]
    assert len(pickle.dumps(density)) < 300_000
    assert pickle.loads(pickle.dumps(density)).cdf(1) == density.cdf(1)


def test_infinite_values_of_a_tally_hold_mass_but_no_density():
    x = np.random.default_rng(7).normal(size=3000)
    density = Density.of(Tally.of(np.concatenate([x, [-np.inf] * 500, [np.inf] * 500])))
    assert density.bandwidth == pytest.approx(naive.silverman(x))
    np.testing.assert_allclose(density.pdf(x), 0.75 * fastmix.kde(x).pdf(x), 1e-4)
    np.testing.assert_allclose(density.cdf([-50, 50]), [0.125, 0.875])


@pytest.mark.parametrize(("kernel", "reach"), [("gaussian", kernels.WHOLE), ("truncated", 4.0)])
def test_kernels_ignore_points_without_weight(kernel, reach):
    points, weights = np.arange(8.0) ** 2, np.array([0, 2, 0, 1, 3, 1, 0, 0.0])
    x, at, out = np.repeat(points, weights.astype(int)), np.linspace(-5, 40, 50), np.empty(50)
    assert kernels.silverman(points, weights) == pytest.approx(naive.silverman(x))
    kernels.smooth(points, weights, 1.5, reach, at, out)
    np.testing.assert_allclose(out, naive.pdf(x, at, 1.5, kernel), atol=1e-15)
    kernels.smooth_cdf(points, weights, 1.5, reach, at, out)
    np.testing.assert_allclose(out, naive.cdf(x, at, 1.5, kernel), atol=1e-15)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {}, "no values"),
        ([np.nan, None], {}, "no values"),
        ([1, 2], {"counts": [0, 0]}, "no values"),
        ([1, np.inf], {}, r"x\[1\] is infinite"),
        ([3], {}, "all equal"),
        (np.full(200_000, 0.1), {}, "all equal"),
        (["a"], {}, "must be numbers"),
        ([1, 2], {"counts": [1]}, "counts has 1"),
        ([1, 2], {"counts": [1, -1]}, "whole numbers"),
        ([1, 2], {"kernel": "box"}, "'gaussian' or 'truncated'"),
        *(([1, 2], {"bandwidth": bad}, "bandwidth must") for bad in (0, -1, np.nan, "scott")),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(InputError, match=message):
        fastmix.kde(x, **options)
