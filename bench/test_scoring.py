"""The main job, in memory and file to file, beside the fastest pipelines of existing parts."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scipy import stats

import fastmix
from bench import baselines, inputs

SCORE = ("--column", "z", "--null", "normal")


def fit_and_score(x, **options):
    return fastmix.fit(x, **options).score(x)


@pytest.mark.parametrize("tool", ["fastmix", "NumPy + KDEpy", "R qvalue", "R fdrtool"])
@pytest.mark.parametrize("n", [20_000, 10_000_000])
def test_in_memory(benchmark, tmp_path, n, tool):
    benchmark.group = f"Fit and score {n:,} z-values in memory"
    z = inputs.values(n)
    if tool == "fastmix":
        benchmark.pedantic(lambda: fit_and_score(z, null="normal"), rounds=15, warmup_rounds=1)
    elif tool == "NumPy + KDEpy":
        benchmark.pedantic(
            baselines.score_array, (z,), rounds=15 if n < 1e6 else 3, warmup_rounds=1
        )
    else:
        package = tool.removeprefix("R ")
        if not shutil.which("Rscript") or subprocess.call(["Rscript", "-e", f"library({package})"]):
            pytest.skip(f"Rscript has no {package}")
        if package == "fdrtool" and n > 1e6:
            pytest.skip("fdrtool is timed on the small input only")
        z.tofile(tmp_path / "z")
        line = ["Rscript", Path(baselines.__file__).with_suffix(".R"), package, tmp_path / "z"]
        seconds = benchmark.pedantic(subprocess.check_output, (line,))
        benchmark.extra_info["seconds"] = float(seconds)  # Without R's start-up.


@pytest.mark.parametrize(
    "tool", ["fastmix", "polars + KDEpy + NumPy", "pyarrow, copying the output"]
)
def test_parquet(benchmark, time_process, command, table, scratch, tool):
    benchmark.group = "Score 1e7 rows of Parquet, whole process"
    ours, peer = (command, "score", table(1e7), *SCORE, "-o"), (sys.executable, baselines.__file__)
    if tool == "fastmix":
        line = ours
    elif tool.startswith("polars"):
        line = (*peer, "polars_pipeline", table(1e7))
    else:
        subprocess.run([*ours, scratch / "scored.parquet"], check=True)
        line = (*peer, "pyarrow_copy", scratch / "scored.parquet")
    time_process(*line, scratch / "out.parquet", rounds=5)


@pytest.mark.parametrize("shape", ["plain", "one row group"])
def test_1e8_rows(benchmark, time_process, command, table, scratch, shape):
    benchmark.group = "Score 1e8 rows of Parquet, whole process"
    source = table(1e8, shape)
    time_process(
        command, "score", source, "-o", scratch / "out.parquet", *SCORE, rounds=1, warmup_rounds=0
    )


@pytest.mark.parametrize("case", ["ungrouped", "many groups", "many shuffled groups"])
def test_groups(benchmark, time_process, command, table, scratch, case):
    benchmark.group = "Score 20,000 groups of 500 rows, whole process"
    source = table(1e7, "many groups" if case == "ungrouped" else case)
    by = () if case == "ungrouped" else ("--by", "gene")
    time_process(
        command, "score", source, "-o", scratch / "out.parquet", *SCORE, *by, warmup_rounds=0
    )


@pytest.mark.parametrize("case", ["fastmix --help", "import numpy", "first fastmix demo"])
def test_start_up(benchmark, time_process, command, scratch, case):
    benchmark.group = "Start-up"
    if case == "import numpy":
        time_process(sys.executable, "-c", case, rounds=10)
    elif case == "fastmix --help":
        time_process(command, "--help", rounds=10)
    else:  # With no compiled kernels.
        cold = os.environ | {"NUMBA_CACHE_DIR": str(scratch)}
        time_process(command, "demo", rounds=1, warmup_rounds=0, env=cold)


def null_case(case, z):
    p = 2 * stats.norm.sf(abs(z))
    match case:
        case "normal" | "empirical" | "t:36":
            return z, {"null": case}
        case "chi2:1" | "chi2:4" | "f:1,40":
            return z**2 + (3 if case == "chi2:4" else 0) * p, {"null": case}
        case "pvalue":
            return p, {"null": case}
        case "neglog10p":
            return -stats.norm.logsf(z) / 2.302585092994046, {"null": case}
        case "SciPy logistic":
            return z, {"null": stats.logistic(scale=0.6), "alternative": "two-sided"}
        case "1,000 controls" | "5,000,000 controls":
            control = stats.norm.rvs(size=int(case.split()[0].replace(",", "")), random_state=0)
            return z, {"control": control, "alternative": "two-sided"}
        case "multinomial" | "mle" | "mhde":
            return z, {"null": "normal", "method": case}
    import pandas as pd
    import polars as pl
    import pyarrow as pa

    kinds = {"pandas": pd.Series, "polars": pl.Series, "Arrow": pa.array}
    return kinds[case](z), {"null": "normal"}


@pytest.mark.parametrize(
    "case",
    [
        *("normal", "t:36", "chi2:1", "chi2:4", "f:1,40", "pvalue", "neglog10p", "empirical"),
        *("SciPy logistic", "1,000 controls", "5,000,000 controls", "multinomial", "mle", "mhde"),
        *("pandas", "polars", "Arrow"),
    ],
)
def test_nulls_methods_and_types(benchmark, case):
    benchmark.group = "Fit and score 5e6 values by null, method and input type"
    x, options = null_case(case, inputs.values(5_000_000))
    benchmark.pedantic(lambda: fit_and_score(x, **options), rounds=5, warmup_rounds=1)
