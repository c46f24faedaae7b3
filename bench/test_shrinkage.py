"""`fastmix.shrink` beside R's ashr, which needs several minutes and 7 GB at 1e6 rows."""

import shutil
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmix
from bench.effect_panels import draw
from bench.shrinkage import run_ashr

SHAPES = ["near-normal", "unequal-se", "wide-se"]


def fit_and_score(drawn):
    return fastmix.shrink(drawn.beta, se=drawn.se).score(drawn.beta, se=drawn.se)


@pytest.mark.parametrize("tool", ["fastmix", "ashr"])
@pytest.mark.parametrize("n", ["2e4", "1e6", "1e7"])
@pytest.mark.parametrize("scenario", SHAPES)
def test_in_memory(benchmark, scenario, n, tool):
    benchmark.group = f"Shrink {n} effects in memory, {scenario}"
    drawn = draw(scenario, int(float(n)))
    if tool == "fastmix":
        benchmark.pedantic(fit_and_score, (drawn,), rounds=5, warmup_rounds=1)
        return
    if n == "1e7" or (n, scenario) == ("1e6", "wide-se"):
        pytest.skip("ashr would need too much memory")
    if not shutil.which("Rscript") or subprocess.call(["Rscript", "-e", "library(ashr)"]):
        pytest.skip("needs R's ashr")
    [(seconds, *_)] = benchmark.pedantic(lambda: list(run_ashr([drawn])), rounds=1)
    benchmark.extra_info["seconds"] = seconds


@pytest.mark.parametrize("case", ["1e7", "1e8", "1e9"])
def test_files(benchmark, time_process, command, scratch, case):
    """The parts are links to one file, and only the surest signs are written, to spare the disk."""
    benchmark.group = "Shrink a folder of Parquet, whole process"
    drawn, folder = draw("unequal-se", 5_000_000), scratch / "in"
    table = pa.table({"beta": drawn.beta, "se": drawn.se})
    pq.write_table(table, scratch / "part", use_dictionary=False)
    folder.mkdir()
    for part in range(int(float(case)) // len(table)):
        (folder / f"{part}.parquet").hardlink_to(scratch / "part")
    flags = "--column", "beta", "--se", "se", "--keep", "svalue<1e-20"
    rounds = {"rounds": 1, "warmup_rounds": int(case == "1e7")}
    time_process(command, "shrink", folder, "-o", scratch / "out.parquet", *flags, **rounds)
