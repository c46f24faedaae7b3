import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from fastmix.kernels.cdf import isotonic
from fastmix.kernels.nonnegative import least_squares

seeds = st.integers(0, 2**32)


@given(seeds, st.integers(1, 30), st.floats(0, 1))
def test_isotonic_matches_scipy_on_each_side(seed, cells, position):
    rng, centre = np.random.default_rng(seed), round(position * cells)
    curves, weights = rng.random((2, 1, cells))
    down = (
        optimize.isotonic_regression(
            curves[0, :centre], weights=weights[0, :centre], increasing=False
        ).x
        if centre
        else []
    )
    up = (
        optimize.isotonic_regression(curves[0, centre:], weights=weights[0, centre:]).x
        if centre < cells
        else []
    )
    isotonic(curves, weights, centre, np.empty((3, cells)))
    assert curves[0] == pytest.approx([*down, *up])


@given(seeds, st.integers(1, 12), st.sampled_from([0.0, 1e4]))
def test_least_squares_matches_scipy(seed, count, price):
    rng, rows, cells = np.random.default_rng(seed), 3, 25
    shapes, cost = rng.random((count, cells)) ** 4, rng.random(count)
    target, precision = rng.random((rows, cells)), rng.uniform(1e5, 1e6, (rows, cells))
    curves, (floors, parameters) = np.zeros((rows, 1, cells)), np.zeros((2, rows, 1))
    scratch = np.empty(count, np.int64), np.empty((2 * count + 5, cells))
    problem = shapes, cost, np.array([0, count]), target, precision, np.full(rows, price)
    least_squares(*problem, 0.02, True, *scratch, curves, floors, parameters)

    for row in range(rows):
        factor = np.linalg.cholesky(shapes * precision[row] @ shapes.T)
        score = shapes @ (precision * target)[row] - price * cost
        weights, _ = optimize.nnls(factor.T, np.linalg.solve(factor, score))
        assert curves[row, 0] == pytest.approx(weights @ shapes, abs=1e-4)
        assert floors[row, 0] == pytest.approx(weights[0], abs=1e-4)
        assert parameters[row, 0] == np.count_nonzero(weights[1:])
