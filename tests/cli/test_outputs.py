"""Outputs stay apart and as private as they were, and users' text stays text on a terminal."""

import io
import os
import sys
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastmix.cli.main import run
from tests import naive

N = 600
Z = np.random.default_rng(0).permutation(naive.mixture(N, 0.3))
FIT = "in.parquet --column z --null normal"


@pytest.fixture(autouse=True)
def data(command):
    pq.write_table(pa.table({"z": Z}), "in.parquet")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o out.csv --replicates ./out.csv", "is the replicates"),
        ("-o out.csv --replicates soft.csv", "is the replicates"),
        ("-o out.csv --replicates hard.csv", "is the replicates"),
        ("-o out.csv --report soft.csv", "is the report"),
        ("-o new.csv --replicates dangling.csv", "is the replicates"),
        ("-o new.csv --report here/new.csv", "is the report"),
        ("-o out.csv --report a.csv --replicates here/a.csv", "is the replicates"),
        ("-o parts/ --report parts/report.html", "lies in the output"),
        ("-o parts/ --replicates here/parts/in.parquet", "lies in the output"),
        ("-o absent/ --report absent/report.html", "lies in the output"),
        ("-o out.csv --replicates here/in.parquet", "would overwrite the input"),
        ("-o here/in.parquet", "would overwrite the input"),
    ],
)
def test_no_output_overwrites_another(command, flags, cause):
    for output in ("out.csv", "parts/"):
        command(f"score {FIT} -o {output}")
    os.link("out.csv", "hard.csv")
    for link, target in [("soft.csv", "out.csv"), ("dangling.csv", "new.csv"), ("here", ".")]:
        os.symlink(target, link)
    before = contents()
    assert cause in command(f"score {FIT} --bootstrap 100 {flags}", fails=True)
    assert contents() == before


@pytest.mark.parametrize("output", ["control.csv", "x.csv --report control.csv"])
def test_no_output_overwrites_the_controls(command, output):
    Path("control.csv").write_text("z\n" + "".join(f"{z}\n" for z in Z))
    line = f"score in.parquet --control control.csv --alternative greater -o {output}"
    assert "would overwrite the input" in command(line, fails=True)


@pytest.mark.parametrize(
    ("output", "mode"), [("out/", 0o700), ("out/", 0o2770), ("out.csv", 0o640)]
)
def test_a_replaced_output_keeps_its_mode_and_group(command, output, mode):
    others = [4321] if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    group = min(others, default=os.getegid())
    os.mkdir(output) if output.endswith("/") else Path(output).touch()
    os.chown(output, -1, group)
    os.chmod(output, mode)
    for _ in range(2):
        command(f"score {FIT} -o {output}")
        assert (os.stat(output).st_mode & 0o7777, os.stat(output).st_gid) == (mode, group)
        assert mode != 0o2770 or os.stat("out/in.parquet").st_gid == group


@pytest.mark.parametrize("output", ["out.parquet", "out/", "out.csv"])
@pytest.mark.parametrize(
    "labels",
    [
        pd.IntervalIndex(pd.cut(np.arange(N), 2)),
        pd.PeriodIndex(["2020-01", "2020-02"] * (N // 2), freq="M"),
        pa.array([uuid.UUID(int=i % 2).bytes for i in range(N)], pa.uuid()),
    ],
    ids=["bins", "periods", "uuids"],
)
def test_groups_of_any_type_are_scored(command, labels, output):
    if isinstance(labels, pa.Array):
        pq.write_table(pa.table({"z": Z, "g": labels}), "in.parquet")
    else:
        pd.DataFrame({"z": Z, "g": labels}).to_parquet("in.parquet")
    groups = command(f"score {FIT} --by g -o {output} --json")["groups"]
    assert [group["n"] for group in groups.values()] == [N // 2] * 2
    if output == "out.csv":
        assert set(pd.read_csv(output).g) == set(groups)
    else:
        assert pq.read_table(output)["g"].equals(pq.read_table("in.parquet")["g"])


def test_labels_and_names_cannot_drive_the_terminal(command):
    labels = ["\x1b[2Jliver", "lung\nWrote", "\x9b31m"]
    groups = [*labels[:2] * (N // 2 - 1), labels[2], labels[2]]  # The last is too small to fit.
    pq.write_table(pa.table({"z\x1b": Z, "g": groups}), "in.parquet")
    flags = "in.parquet --null normal --by g"
    shown = command(f"score {flags} -o '\x1b.csv' --bootstrap 100 --report report.html")
    assert all(ascii(label)[1:-1] in shown for label in labels)
    shown += command(f"fit {flags} --column absent", fails=True)
    shown += command("location in.parquet -k 1") + Path("report.html").read_text()
    assert "\x1b" not in shown and "\x9b" not in shown
    assert set(command(f"fit {flags} --json")["groups"]) == set(labels)


@pytest.mark.parametrize(
    "line", ["fit --null normal --by g", "score --null normal -o \u00e9.csv", "location -k 1"]
)
def test_an_ascii_terminal_gets_escapes(monkeypatch, line):
    pq.write_table(pa.table({"\u00e9": Z, "g": ["\u00e9"] * N}), "in.parquet")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(screen := io.BytesIO(), "ascii"))
    assert run([*line.split(), "in.parquet"]) == 0
    assert rb"\xe9" in screen.getvalue()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"score {FIT} -o ''", "a path is empty"),
        ("fit '' --null normal", "a path is empty"),
        (f"fit {FIT} --where z~\udce9", "is not valid text"),
        (f"score {FIT} -o out.csv --prefix \udce9", "is not valid text"),
    ],
)
def test_odd_arguments_are_named(command, line, cause):
    assert cause in command(line, fails=True)


def test_windows_calls_nul_a_terminal_and_refuses_wildcards(command, monkeypatch):
    from fastmix.io.paths.storage import Location

    def no_size(descriptor):
        raise OSError("The handle is invalid")

    def kind(location, real=Location.kind):
        if "*" in location.path:
            raise OSError("The filename, directory name, or volume label syntax is incorrect")
        return real(location)

    monkeypatch.setattr(os, "isatty", lambda descriptor: True)
    monkeypatch.setattr(os, "get_terminal_size", no_size)
    monkeypatch.setattr(Location, "kind", kind)
    assert command("score i*.parquet --null normal -o out.csv --json")["n"] == N
