import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastmix.base.errors import InputError
from fastmix.base.workers import Workers
from fastmix.io import open_source
from fastmix.io.parquet import reader as parquet_reader
from fastmix.io.paths import claims
from tests.io.helpers import copy, everything_in, numbers, save, table, twice


def parts_in(folder):
    return [path for path in everything_in(folder) if not path.startswith("_")]


@pytest.fixture
def data(tmp_path):
    for number in range(4):
        save(tmp_path / "in" / f"chr={number // 2}" / f"{number}.parquet", z=[float(number)])
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return f"{tmp_path}/out/"


def test_the_folder_mirrors_the_input(tmp_path, data, out):
    assert copy(data, out, workers=Workers(3)) == 4
    assert parts_in(tmp_path / "out") == everything_in(data) and os.path.exists(f"{out}_SUCCESS")
    expected = {"z": [0, 1, 2, 3], "twice": [0, 2, 4, 6], "chr": [0, 0, 1, 1]}
    assert pq.read_table(out).to_pydict() == table(open_source(out)) == expected
    assert sorted(os.listdir(tmp_path)) == ["in", "out"]


def test_a_large_file_gives_several_parts_in_the_folders_format(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_reader, "PART_ROWS", 2)
    data = save(tmp_path / "k=a" / "big.parquet", row_group_size=2, z=np.arange(3.0))
    copy(data, f"{tmp_path}/out.tsv/")
    assert parts_in(tmp_path / "out.tsv") == ["big-00000.tsv", "big-00001.tsv"]
    assert (tmp_path / "out.tsv" / "big-00001.tsv").read_text() == "z\tk\ttwice\n2\ta\t4\n"


@pytest.mark.parametrize("names", [("a.csv", "a.tsv"), ("_a.csv", "b.csv"), ("_x/a", "b")])
def test_no_part_is_lost_to_its_name(tmp_path, out, names):
    (tmp_path / "_x").mkdir()
    for number, name in enumerate(names):
        (tmp_path / name).write_text(f"z\n{number}\n")
    copy([tmp_path / name for name in names], out)
    assert sorted(numbers(out, "z")) == [0, 1]


def test_only_our_own_folder_is_replaced(tmp_path, data, out):
    (tmp_path / "out").mkdir()
    copy(data, out)
    copy(pa.table({"z": [9]}), out)
    assert numbers(out, "z").tolist() == [9]
    (tmp_path / "out" / "notes.txt").touch()
    with pytest.raises(InputError, match=r"fastmix did not write notes\.txt"):
        copy(data, out)
    assert (tmp_path / "out" / "notes.txt").exists()


@pytest.mark.parametrize(
    ("change", "redone"), [(None, [2, 3]), ("identity", [0, 1, 2, 3]), ("input", [0, 1, 2, 3])]
)
def test_a_rerun_reuses_parts_only_for_the_same_work(tmp_path, data, out, change, redone):
    def interrupted(batch):
        if batch.numbers("z")[0] == 2:
            raise KeyboardInterrupt
        return twice(batch)

    copy(pa.table({"z": [9]}), out)
    with pytest.raises(KeyboardInterrupt):
        copy(data, out, interrupted)
    assert numbers(out, "z").tolist() == [9]

    if change == "input":
        os.utime(data / "chr=1" / "3.parquet", (0, 0))
    seen = []
    identity = "other" if change == "identity" else ""
    rows = copy(data, out, lambda b: seen.extend(b.numbers("z")) or twice(b), identity=identity)
    assert (rows, seen, numbers(out, "twice").tolist()) == (4, redone, [0, 2, 4, 6])
    assert sorted(os.listdir(tmp_path)) == ["in", "out"]


def test_an_unfinished_folder_is_no_input(data, out):
    copy(data, out)
    os.remove(f"{out}_SUCCESS")
    with pytest.raises(InputError, match="incomplete"):
        open_source(out)


def test_other_programs_read_the_folder(data, out):
    copy(data, out)
    query = f"select twice, chr from '{out}**/*.parquet' order by twice"
    for frame in (pl.read_parquet(out), pd.read_parquet(out), duckdb.sql(query).df()):
        assert list(frame["twice"]) == [0, 2, 4, 6] and list(frame["chr"]) == [0, 0, 1, 1]


def test_a_folder_with_a_list_of_its_parts_is_read_and_replaced(tmp_path, data, out):
    """The layout of version 0.1.0."""
    folder = tmp_path / "out"
    save(folder / "k=a" / "x.parquet", z=[7.0])
    (folder / "_fastmix.json").write_text(json.dumps({"parts": {"k=a/x.parquet": 1}}, indent=1))
    with pytest.raises(InputError, match="incomplete"):
        open_source(out)
    (folder / "_SUCCESS").touch()
    assert table(open_source(out)) == {"z": [7], "k": ["a"]}
    mine = save(folder / "k=a" / "mine.parquet", z=[8.0])
    with pytest.raises(InputError, match="did not write k=a/mine"):
        copy(data, out)
    mine.unlink()
    copy(data, out)
    assert pl.read_parquet(out)["z"].to_list() == [0, 1, 2, 3]


def test_a_second_run_is_refused_and_harms_nothing(tmp_path, data, out):
    def meanwhile(batch):
        if batch.numbers("z")[0] == 2:
            with pytest.raises(InputError, match="another run is writing"):
                copy(pa.table({"z": [9]}), out)
        return twice(batch)

    assert copy(data, out, meanwhile) == 4 and numbers(out, "z").tolist() == [0, 1, 2, 3]
    assert sorted(os.listdir(tmp_path)) == ["in", "out"]


@pytest.mark.parametrize("name", ["out/", "out.parquet"])
def test_runs_that_start_together_leave_one_whole_output(tmp_path, data, name):
    start = threading.Barrier(4)

    def race(number):
        start.wait()
        try:
            return copy(data, f"{tmp_path}/{name}", lambda _: ([np.array([number])], None))
        except InputError as error:
            assert "another run is writing" in str(error)

    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(race, range(4)))
    [winner] = set(found := numbers(tmp_path / name, "twice"))
    assert rows[int(winner)] == len(found) == 4 and len(os.listdir(tmp_path)) == 2


def test_the_claim_of_a_killed_run_lapses(tmp_path, data, out):
    with subprocess.Popen([sys.executable, "-c", ""]) as dead:
        pass
    (tmp_path / f".out.fastmix-claim-{claims._machine()}-{dead.pid}-0").touch()
    (elsewhere := tmp_path / ".out.fastmix-claim-other-1-0").touch()
    with pytest.raises(InputError, match="try again in a minute"):
        copy(data, out)
    os.utime(elsewhere, (0, elsewhere.stat().st_mtime - claims.LAPSE_SECONDS - 1))
    assert copy(data, out) == 4 and sorted(os.listdir(tmp_path)) == ["in", "out"]


def die_once(marker, client_process, batch):
    assert os.getpid() != client_process
    if batch.numbers("z")[0] == 2 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return twice(batch)


def test_a_killed_worker_loses_and_doubles_no_row(tmp_path, data):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        for name in ("out/", "out.parquet"):
            annotate = partial(die_once, tmp_path / "died", os.getpid())
            assert copy(data, f"{tmp_path}/{name}", annotate, workers=Workers(1, client)) == 4
            assert numbers(tmp_path / name, "twice").tolist() == [0, 2, 4, 6]
            (tmp_path / "died").unlink()
    assert sorted(os.listdir(tmp_path)) == ["in", "out", "out.parquet"]
