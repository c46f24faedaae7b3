"""Shared inputs and timers. Entries of one benchmark group do the same job on the same data."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from bench import inputs
from bench.process import MEASURE

# NumPy's AVX-512 sort is the slower one on some processors, which would flatter us.
os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_ICL AVX512_SPR")


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """`table(n, shape)` is the path of a simulated input, which is written once."""
    folder = tmp_path_factory.mktemp("inputs")
    yield cache(lambda n, shape="plain": inputs.write(folder, int(n), shape))
    shutil.rmtree(folder)


@pytest.fixture
def scratch(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture
def time_process(benchmark, scratch):
    """Time a whole process, and record its peak memory."""

    def measure(*command, rounds=3, warmup_rounds=1, env=None):
        def run():
            line = [sys.executable, "-S", "-c", MEASURE, *map(str, command)]
            kilobytes = int(subprocess.check_output(line, env=env))
            benchmark.extra_info["peak_mb"] = round(kilobytes * 1024 / 1e6)

        def settle():
            """Earlier rounds must not leave the disk busy, or an output to replace."""
            for path in scratch.glob("out.*"):
                path.unlink()
            os.sync()

        benchmark.pedantic(run, setup=settle, rounds=rounds, warmup_rounds=warmup_rounds)

    return measure


@pytest.fixture(scope="session")
def command():
    return Path(sys.executable).with_name("fastmix")
