"""Location mixtures and the Hodges-Lehmann estimator, beside their peers."""

import shutil
import subprocess
from functools import cache

import numba
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import fastmix

COMPONENTS = {2: ((-1, 1), (0.3, 0.7)), 3: ((-3, 0, 4.3), (0.2, 0.5, 0.3))}
MIXTOOLS = (
    "suppressMessages(library(mixtools)); set.seed(0); x <- scan('stdin', quiet = TRUE);"
    "cat(system.time(spEMsymloc(x, 2))[['elapsed']])"
)


@cache
def sample(n, k=2, seed=0):
    rng, (locations, weights) = np.random.default_rng(seed), COMPONENTS[k]
    return rng.choice(locations, int(n), p=weights) + rng.laplace(size=int(n))


@numba.njit(fastmath=True)
def literal_sum(x, locations, weights):
    """The published double sum, compiled and vectorised, with each pair of components once."""
    total = 0.0
    for a in range(len(locations)):
        for b in range(a + 1):
            plus, minus, pairs = locations[a] + locations[b], locations[a] - locations[b], 0.0
            for i in range(len(x)):
                for j in range(len(x)):
                    pairs += abs(x[i] + x[j] - plus) - abs(x[i] - x[j] - minus)
            total += (1 if a == b else 2) * weights[a] * weights[b] * pairs
    return total / len(x) ** 2


def nelder_mead(x):
    def objective(p):
        return literal_sum(x, p[:2], expit(np.array([p[2], -p[2]])))

    start = np.append(np.quantile(x, [0.25, 0.75]), 0)
    simplex = start + np.vstack([np.zeros(3), np.eye(3) / 2])
    return minimize(objective, start, method="Nelder-Mead", options={"initial_simplex": simplex})


def checked_fit(x, k=2):
    """The checks behind `notes` run on first use, so they are asked for."""
    fit = fastmix.fit_location(x, k, threads=1)
    return fit.certified, fit.notes


@pytest.mark.parametrize("tool", ["fastmix", "literal sum, compiled"])
def test_objective(benchmark, tool):
    benchmark.group = "Location objective of 1e4 values"
    arguments = np.sort(sample(1e4)), np.array([-1.0, 1.0]), np.array([0.3, 0.7])
    function = fastmix.location_objective if tool == "fastmix" else literal_sum
    value = benchmark.pedantic(function, arguments, rounds=5, warmup_rounds=1)
    assert value == pytest.approx(fastmix.location_objective(*arguments), rel=1e-6)


@pytest.mark.parametrize("n", ["1e3", "1e4"])
@pytest.mark.parametrize("tool", ["fastmix", "literal sum, Nelder-Mead"])
def test_fit(benchmark, tool, n):
    benchmark.group = f"Two-component location fit of {n} values"
    x = sample(float(n))
    if tool == "fastmix":
        assert benchmark.pedantic(checked_fit, (x,), rounds=20, warmup_rounds=1)[0]
    else:
        nelder_mead(x[:10])
        found = benchmark.pedantic(nelder_mead, (x,))
        assert found.fun >= fastmix.fit_location(x).objective * (1 - 2e-3)


def test_mixtools(benchmark):
    benchmark.group = "Two-component location fit of 1e3 values"
    has_it = ["Rscript", "-e", "library(mixtools)"]
    if not shutil.which("Rscript") or subprocess.run(has_it, capture_output=True).returncode:
        pytest.skip("R's mixtools is not installed")
    text = "\n".join(map(str, sample(1e3)))
    seconds = benchmark.pedantic(
        subprocess.check_output, (["Rscript", "-e", MIXTOOLS],), {"input": text, "text": True}
    )
    benchmark.extra_info.update(label="mixtools spEMsymloc", seconds=float(seconds))


@pytest.mark.parametrize("case", ["K = 2", "K = 3", "K = 2, 1,000 global refits"])
def test_a_million_values(benchmark, case):
    benchmark.group = "Location fits of 1e6 values"
    if "refits" in case:
        fit = fastmix.fit_location(sample(1e6))
        benchmark.pedantic(fit.bootstrap, (1000,), {"rng": 0, "threads": 1}, rounds=2)
    else:
        k = int(case[-1])
        assert benchmark.pedantic(checked_fit, (sample(1e6, k), k), rounds=5, warmup_rounds=1)[0]


@pytest.mark.parametrize("case", ["1e7 rows", "1e8 rows"])
def test_files(benchmark, time_process, command, scratch, case):
    benchmark.group = "fastmix location on Parquet, whole process"
    path = scratch / "x.parquet"
    with pq.ParquetWriter(path, pa.schema({"x": pa.float64()}), use_dictionary=False) as writer:
        for seed in range(int(float(case.split()[0])) // 10**6):
            writer.write_table(pa.table({"x": sample.__wrapped__(1e6, seed=seed)}))
    time_process(command, "location", path, "--column", "x", rounds=1)


@pytest.mark.parametrize("n", ["1e6", "1e7"])
@pytest.mark.parametrize("tool", ["fastmix", "pragmastat"])
def test_hodges_lehmann(benchmark, tool, n):
    benchmark.group = f"Hodges-Lehmann of {n} values"
    x = sample(float(n))
    function = fastmix.hodges_lehmann if tool == "fastmix" else pytest.importorskip(tool).center
    function(x[:100])
    value = benchmark.pedantic(function, (x,), rounds=3 if n == "1e6" else 1)
    assert float(value) == pytest.approx(fastmix.hodges_lehmann(x), rel=1e-12)
