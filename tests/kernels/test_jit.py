"""The kernel cache only ever saves time, and the kernels run without the compiler too."""

import json
import os
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest

import fastmix
from fastmix.kernels import jit, pages
from tests.kernels import jobs

PAGE = np.frombuffer(b"\x01\0\0\0a\x03\0\0\0abc", np.uint8)


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Give a small kernel as a new process would have it, with its cache in `tmp_path`."""
    monkeypatch.setattr(jit.numba.config, "CACHE_DIR", str(tmp_path))
    original = pages.longest_value.py_func

    def make():
        jit._processor.cache_clear()
        return jit.kernel(type(original)(original.__code__, original.__globals__))

    yield make
    jit._processor.cache_clear()


def test_each_processor_model_has_its_own_files(fresh, tmp_path, monkeypatch):
    for name in ("znver4", "skylake"):
        monkeypatch.setattr(jit.binding, "get_host_cpu_name", lambda name=name: name)
        assert fresh()(PAGE) == 3
    assert len(list(tmp_path.rglob("*.nbi"))) == len(list(tmp_path.rglob("*.nbc"))) == 2


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_bypassed_and_mended(fresh, tmp_path, pattern):
    fresh()(PAGE)
    [file] = tmp_path.rglob(pattern)
    file.write_bytes(b"")
    for hits in (0, 1):
        kernel = fresh()
        assert (kernel(PAGE), len(kernel.stats.cache_hits)) == (3, hits)


def test_a_full_cache_is_bypassed(fresh, tmp_path):
    resource = pytest.importorskip("resource")
    kernel, limits = fresh(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        found = kernel(PAGE)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert found == 3 and not list(tmp_path.rglob("*.nbc"))


def test_plain_python_gives_the_same_scores(tmp_path):
    data, plain, compiled = (tmp_path / name for name in ("in.csv", "a.parquet", "b.parquet"))
    fastmix.simulate(500, pi1=0.3, rng=0).write(data)
    command = ["-m", "fastmix", "score", data, "-o", plain, "--column=z", "--null=normal", "--json"]
    printed = subprocess.check_output(
        [sys.executable, "-W", "error::RuntimeWarning", *command],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
    )
    fit = fastmix.score(data, compiled, column="z", null="normal")
    assert json.loads(printed)["pi1"] == pytest.approx(fit.pi1)
    for name in ("qvalue", "lfdr"):
        np.testing.assert_allclose(pq.read_table(plain)[name], pq.read_table(compiled)[name])


def test_plain_python_gives_the_same_fits():
    """Compiled code does not check its indices, so this is also the test that they are in range."""
    printed = subprocess.check_output(
        [sys.executable, "-W", "error::RuntimeWarning", jobs.__file__],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
    )
    plain = json.loads(printed)
    for name, compiled in jobs.results().items():
        np.testing.assert_allclose(plain[name], compiled, rtol=1e-6, err_msg=name)
