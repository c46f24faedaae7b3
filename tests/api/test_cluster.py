"""Runs on a real Dask cluster of worker processes, on loopback."""

import json
import logging
import os
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.testing import assert_array_equal

import fastmix
from fastmix.base import workers
from fastmix.cli.options import cluster as cluster_for
from tests import naive

OPTIONS = {"column": "z", "null": "normal"}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, **LOOPBACK) as client:
        yield client


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 120_000
    z = rng.permutation(naive.mixture(n, 0.2))
    return pd.DataFrame({"id": np.arange(n), "z": z, "tissue": rng.choice(["a", "b", "c"], n)})


def write_parts(frame, folder, parts):
    folder.mkdir()
    for index, rows in enumerate(np.array_split(np.arange(len(frame)), parts)):
        frame.iloc[rows].to_parquet(folder / f"part-{index:02}.parquet", index=False)
    return folder


@pytest.mark.parametrize("parts", [1, 20])
@pytest.mark.parametrize(
    "options",
    [
        OPTIONS,
        OPTIONS | {"by": "tissue", "where": "id>100", "keep": "qvalue<0.1"},
        {"column": "z", "control_where": "tissue=c", "alternative": "greater"},
        {"column": "z", "by": "tissue", "null": "empirical", "keep": "qvalue_overall<0.5"},
    ],
)
def test_scores_equal_the_local_ones(client, frame, tmp_path, parts, options):
    local = fastmix.score(frame, tmp_path / "local.parquet", **options)
    source = write_parts(frame, tmp_path / "in", parts)
    for output in (f"{tmp_path}/out/", f"{tmp_path}/out.parquet"):
        assert fastmix.score(source, output, client=client, **options).to_dict() == local.to_dict()
        pd.testing.assert_frame_equal(
            pd.read_parquet(output), pd.read_parquet(tmp_path / "local.parquet")
        )


def test_relative_paths_are_the_clients(client, frame, tmp_path, monkeypatch):
    write_parts(frame, tmp_path / "in", 3)
    monkeypatch.chdir(tmp_path)
    fastmix.score("in", "out/", client=client, **OPTIONS)
    assert len(pd.read_parquet("out")) == len(frame)


def test_resampling_equals_the_local(client, frame):
    fit = fastmix.fit(frame.z, null="normal", alternative="greater", method="mle")
    local, remote = (fit.bootstrap(300, rng=1, client=c) for c in (None, client))
    assert_array_equal(local["beta"].distribution, remote["beta"].distribution)
    assert_array_equal(local.posterior_band.high, remote.posterior_band.high)
    assert len({fit.goodness_of_fit(100, rng=1, client=c).pvalue for c in (None, client)}) == 1


def test_location_fits_equal_the_local(client, frame, tmp_path):
    local = fastmix.fit_location(frame.z)
    remote = fastmix.fit_location(write_parts(frame, tmp_path / "in", 5), column="z", client=client)
    assert_array_equal(local.locations, remote.locations)
    assert_array_equal(
        local.bootstrap(40, rng=0).distribution,
        remote.bootstrap(40, rng=0, client=client).distribution,
    )


class Saboteur(WorkerPlugin):
    """Does something once, in the middle of a task, when a worker reads part 7 in a given pass."""

    name = "saboteur"

    def __init__(self, in_pass, marker, action):
        self.in_pass, self.marker, self.action = in_pass, marker, action

    def setup(self, worker):
        from fastmix.passes.selection import Selection

        self.original = original = Selection.roles

        def roles(rows, batch):
            current_pass = 2 if "annotation" in sys._getframe(1).f_globals["__name__"] else 1
            if current_pass == self.in_pass and "07" in batch.path and not self.marker.exists():
                self.marker.touch()
                self.action(Path(batch.path))
            return original(rows, batch)

        Selection.roles = roles

    def teardown(self, worker):
        from fastmix.passes.selection import Selection

        Selection.roles = self.original


@pytest.fixture
def sabotage(client, tmp_path):
    import cloudpickle

    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    yield lambda in_pass, action: client.register_plugin(
        Saboteur(in_pass, tmp_path / "hit", action)
    )
    client.wait_for_workers(2)
    client.unregister_worker_plugin("saboteur")
    assert (tmp_path / "hit").exists()


@pytest.mark.parametrize("in_pass", [1, 2])
def test_a_killed_worker_loses_and_doubles_no_row(client, frame, tmp_path, sabotage, in_pass):
    fastmix.score(frame, tmp_path / "local.parquet", **OPTIONS)
    sabotage(in_pass, lambda path: os._exit(1))
    source = write_parts(frame, tmp_path / "in", 12)
    assert fastmix.score(source, f"{tmp_path}/out/", client=client, **OPTIONS).n == len(frame)
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "out"), pd.read_parquet(tmp_path / "local.parquet")
    )


def test_an_input_that_changes_between_the_passes_is_detected(client, frame, tmp_path, sabotage):
    source = write_parts(frame, tmp_path / "in", 8)
    sabotage(2, lambda path: shutil.copy(path.with_name("part-01.parquet"), path))
    with pytest.raises(fastmix.InputError, match=r"part-07.*changed"):
        fastmix.score(source, f"{tmp_path}/out/", client=client, **OPTIONS)
    assert not (tmp_path / "out").exists()


def test_a_corrupt_part_is_named(client, frame, tmp_path):
    part = write_parts(frame, tmp_path / "in", 6) / "part-04.parquet"
    content = part.read_bytes()
    part.write_bytes(content[:4] + bytes(len(content) // 2) + content[4 + len(content) // 2 :])
    with pytest.raises(fastmix.InputError, match="part-04"):
        fastmix.fit(part.parent, client=client, **OPTIONS)


def test_the_command_joins_or_starts_a_cluster(client, frame, tmp_path):
    source = write_parts(frame, tmp_path / "in", 3)
    line = [sys.executable, "-m", "fastmix", "fit", source, "--column=z", "--null=normal", "--json"]
    for flags in (["--scheduler", client.scheduler.address], ["--workers", "1"]):
        result = subprocess.run([*line, *flags], capture_output=True, text=True, check=True)
        assert json.loads(result.stdout) == fastmix.fit(frame, **OPTIONS).to_dict() | {"run": ANY}
        assert result.stderr == ""


def test_a_client_need_not_be_the_default(client, frame, tmp_path):
    code = (
        "import sys, distributed, fastmix;"
        "client = distributed.Client(sys.argv[1], set_as_default=False);"
        "fit = fastmix.score('in', 'out/', column='z', null='normal', client=client);"
        "print(fit.n, fit.bootstrap(100, rng=0, client=client).n_resamples)"
    )
    write_parts(frame, tmp_path / "in", 3)
    command = [sys.executable, "-c", code, client.scheduler.address]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == f"{len(frame)} 100\n"


def test_a_cluster_without_workers_is_waited_for_aloud(frame, monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 0.05)
    said = []
    in_process = {"processes": False, "protocol": "tcp://"}
    with LocalCluster(n_workers=0, **in_process, **LOOPBACK) as cluster, Client(cluster) as idle:

        def start_one(message):
            said.append(message)
            cluster.scale(1)

        monkeypatch.setattr(logging.getLogger("fastmix"), "warning", start_one)
        assert fastmix.fit(frame, client=idle, **OPTIONS).n == len(frame)
    assert said == ["fastmix: waiting for workers: the Dask cluster has none"]


def test_a_local_cluster_listens_only_on_loopback():
    with cluster_for(Namespace(scheduler=None, workers=1, threads=1)):
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        pids = {process.pid for process in processes}
        ours = [c for c in psutil.net_connections() if c.pid in pids and c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in ours} == {"127.0.0.1"}
