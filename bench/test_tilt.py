"""A global tilt fit of a small sample, beside one local run of a general optimiser."""

import numpy as np
import pytest
from scipy import optimize

import fastmix

SAMPLES = 50


def negative_likelihood(theta, y, pooled):
    pi1, alpha, beta = theta
    test = np.log(1 - pi1 + pi1 * np.exp(alpha + beta * y)).sum()
    return np.log1p(pi1 / 2 * np.expm1(alpha + beta * pooled)).sum() - test


def with_gradient(theta, y, pooled):
    pi1, alpha, beta = theta
    e = np.exp(alpha + beta * pooled)
    w2, w1 = 1 + pi1 / 2 * (e - 1), 1 - pi1 + pi1 * e[: len(y)]
    weight = 0.5 / w2
    weight[: len(y)] -= 1 / w1
    gradient = weight @ (e - 1), pi1 * (weight @ e), pi1 * (weight @ (e * pooled))
    return np.log(w2).sum() - np.log(w1).sum(), np.array(gradient)


def minimize(function, x, y, **options):
    bounds = [(0, 1), (None, None), (0, None)]
    with np.errstate(all="ignore"):
        optimize.minimize(function, (0.5, -0.5, 1), (y, np.r_[y, x]), bounds=bounds, **options)


TOOLS = {
    "fastmix mle": lambda x, y: fastmix.fit(y, control=x, alternative="greater", method="mle"),
    "fastmix mhde": lambda x, y: fastmix.fit(y, control=x, alternative="greater", method="mhde"),
    "scipy minimize, one start at the truth": lambda x, y: minimize(negative_likelihood, x, y),
    "scipy minimize, with a gradient": lambda x, y: minimize(with_gradient, x, y, jac=True),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_small_fit(benchmark, tool):
    benchmark.group = "A tilt fit at m = n = 100"
    benchmark.extra_info["calls"] = SAMPLES
    rng = np.random.default_rng(0)
    controls, tests = rng.normal(size=(2, SAMPLES, 100))
    tests += rng.random(tests.shape) < 0.5
    benchmark.pedantic(lambda: list(map(TOOLS[tool], controls, tests)), rounds=15, warmup_rounds=1)
