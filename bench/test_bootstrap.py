"""The cost of a bootstrap replicate, beside SciPy's bootstrap of the simplest pi0 statistic."""

import numpy as np
import pytest
from scipy import stats

import fastmix


def storey(p, axis):
    return 2 * (p > 0.5).mean(axis)


@pytest.mark.parametrize(
    "tool",
    ["fastmix cdf", "fastmix multinomial", "fastmix mle", "fastmix mhde", "scipy.stats.bootstrap"],
)
@pytest.mark.parametrize("n", [1_000_000, 100_000_000])
def test_replicate(benchmark, n, tool):
    benchmark.group = f"One bootstrap replicate at n = {n:,}"
    rng = np.random.default_rng(0)
    z = rng.standard_normal(n)
    z[: n // 10] += 2.5
    if tool.startswith("fastmix"):
        fit = fastmix.fit(z, null="normal", alternative="greater", method=tool.split()[1])
        benchmark.extra_info["calls"] = 1000
        benchmark.pedantic(fit.bootstrap, (1000,), {"rng": 0}, rounds=3, warmup_rounds=1)
    elif n > 1e6:
        pytest.skip("too slow")
    else:
        benchmark.extra_info["calls"] = 50
        options = {"n_resamples": 50, "batch": 1, "method": "percentile", "rng": rng}
        benchmark.pedantic(stats.bootstrap, ((stats.norm.sf(z),), storey), options, rounds=3)
