import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmix.kernels import elementary
from fastmix.kernels.tilt import Objective, differentiate, evaluate


@given(st.floats(-600, 600))
def test_exp(x):
    assert elementary.exp(x) == pytest.approx(math.exp(x), rel=5e-16 * (1 + abs(x)), abs=0)


@given(st.floats(-0.999, 1e200))
def test_log_keeps_the_precision_of_log1p(x):
    assert elementary.log(1 + x, x) == pytest.approx(math.log1p(x), rel=1e-15, abs=1e-300)


@pytest.mark.parametrize("hellinger", [False, True])
@pytest.mark.parametrize("folded", [False, True])
@pytest.mark.parametrize("rho", [0.4, 1e-100])
def test_derivatives_match_differences(hellinger, folded, rho):
    rng = np.random.default_rng(0)
    points, control, test = (
        np.linspace(0, 3, 20),
        rng.poisson(3, 20) / rho,
        rng.poisson(3, 20) * 1.0,
    )
    objective = Objective(points, control, test, rho, folded, hellinger)

    def at(theta):
        work, gradient, hessian = np.empty((4, 20)), np.empty(4), np.zeros((4, 4))
        value = evaluate(objective, theta, work)
        differentiate(points, work, gradient, hessian)
        return value, gradient, hessian + np.tril(hessian, -1).T

    theta = np.array([0.6, -1.0, 0.8, -0.1])
    _, gradient, hessian = at(theta)
    for i, step in enumerate(1e-5 * np.eye(4)):
        up, down = at(theta + step), at(theta - step)
        assert (up[0] - down[0]) / 2e-5 == pytest.approx(gradient[i], rel=1e-6)
        assert (up[1] - down[1]) / 2e-5 == pytest.approx(hessian[i], rel=1e-6)
