"""`fastmix.kde` at its own data points, beside KDEpy's FFT on a grid with interpolation."""

import numpy as np
import pytest
from KDEpy import FFTKDE

import fastmix
from tests import naive_density


def with_kdepy(x):
    grid, density = FFTKDE(bw="silverman").fit(x).evaluate()
    return np.interp(x, grid, density)


TOOLS = {
    "fastmix": lambda x: fastmix.kde(x).pdf(x),
    "fastmix, 1 thread": lambda x: fastmix.kde(x, threads=1).pdf(x),
    "fastmix, truncated": lambda x: fastmix.kde(x, kernel="truncated").pdf(x),
    "KDEpy": with_kdepy,
}


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("n", [10**4, 10**7])
@pytest.mark.parametrize("shape", ["normal", "cauchy"])
def test_kde_at_the_data(benchmark, shape, n, tool):
    """The worst relative error at 20 data points is kept with the time."""
    x = getattr(np.random.default_rng(0), f"standard_{shape}")(n)
    benchmark.group = f"kde, {n:.0e} {shape} values"
    density = benchmark.pedantic(TOOLS[tool], (x,), rounds=3, warmup_rounds=1)

    own = FFTKDE(bw="silverman").fit(x).bw if tool == "KDEpy" else fastmix.kde(x).bandwidth
    kernel = "truncated" if "truncated" in tool else "gaussian"
    exact = naive_density.pdf(x, x[:20], own, kernel)
    benchmark.extra_info["relative_error"] = np.abs(density[:20] / exact - 1).max()
