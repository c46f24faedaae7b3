"""Scaling on a Dask cluster of one-thread worker processes. 1e9 rows need 55 GB of disk."""

import os
import shutil
from functools import partial
from pathlib import Path

import pytest
from distributed import Client

import fastmix
from bench import inputs

BYTES_PER_ROW = 55  # In and out together.


def peak_mb():
    """This process's own high-water mark, which on Linux is not inherited from its parent."""
    status = Path("/proc/self/status").read_text()
    return round(int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6)


@pytest.mark.parametrize(("rows", "workers"), [("1e7", 2), ("1e8", 2), ("1e8", 1), ("1e9", 2)])
def test_cluster(benchmark, scratch, rows, workers):
    benchmark.group = "Score a folder of Parquet on a Dask cluster"
    benchmark.extra_info["label"] = f"{rows} rows, {workers} worker{'s' * (workers > 1)}"
    n = int(float(rows))
    if shutil.disk_usage(scratch).free < n * BYTES_PER_ROW:
        pytest.skip("not enough disk")
    source, warm_up = (inputs.write(scratch, size, "parts") for size in (n, 1_000_000))
    with Client(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        options = {"column": "z", "null": "normal", "client": client}
        fastmix.score(warm_up, f"{scratch}/warm-up-out/", **options)

        def settle():
            """Earlier writes must not leave the disk busy, or an output to replace."""
            shutil.rmtree(scratch / "out", ignore_errors=True)
            os.sync()

        job = partial(fastmix.score, source, f"{scratch}/out/", **options)
        fit = benchmark.pedantic(job, setup=settle, rounds=1 if n > 1e8 else 3)
        if Path("/proc").exists():
            benchmark.extra_info["peak_mb"] = max(client.run(peak_mb).values())
    assert fit.n == n
