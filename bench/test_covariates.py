"""What a covariate costs, beside R's IHW and beside the same job without one."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

import fastmix
from bench.covariate_panel import PANEL
from bench.ihw import has_ihw, ihw


def sample(n):
    """In no order, since sorted rows would be kind to the cache."""
    p, x, *_ = PANEL["share rises"].draw("speed", n, 0)
    order = np.random.default_rng(0).permutation(n)
    return p[order], x[order]


def fit_and_score(p, x):
    return fastmix.fit(p, null="pvalue", covariate=x).score(p, covariate=x)


@pytest.mark.parametrize("tool", ["fastmix", "R IHW"])
@pytest.mark.parametrize("n", [20_000, 1_000_000])
def test_beside_ihw(benchmark, n, tool):
    benchmark.group = f"Fit and score {n:,} p-values with a covariate"
    if tool == "fastmix":
        benchmark.pedantic(fit_and_score, sample(n), rounds=15, warmup_rounds=1)
    elif has_ihw():
        benchmark.extra_info["seconds"] = benchmark.pedantic(ihw, ([sample(n)],))[0][1]
    else:
        pytest.skip("Rscript has no IHW")


@pytest.mark.parametrize("case", ["no covariate", "one", "two"])
def test_in_memory(benchmark, case):
    benchmark.group = "Covariates on 1e7 p-values in memory"
    p, x = sample(10_000_000)
    given = {"no covariate": None, "one": x, "two": [x, np.random.default_rng(1).random(len(p))]}
    benchmark.pedantic(fit_and_score, (p, given[case]), rounds=9, warmup_rounds=1)


@pytest.mark.parametrize("case", ["no covariate", "one"])
@pytest.mark.parametrize("form", ["Parquet", "text"])
def test_files(benchmark, time_process, command, scratch, form, case):
    benchmark.group = f"Covariates on 1e7 rows of {form}, whole process"
    table = pa.table(sample(10_000_000), ["p", "x"])
    ending, write = ("parquet", pq.write_table) if form == "Parquet" else ("csv", csv.write_csv)
    write(table, source := scratch / f"in.{ending}")
    flags = ["--column", "p", "--null", "pvalue", *["--covariate", "x"] * (case == "one")]
    time_process(command, "score", source, "-o", scratch / f"out.{ending}", *flags)
