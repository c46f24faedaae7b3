"""`--compete`."""

import io
from pathlib import Path

import pandas as pd
import pytest

from tests import naive_competition as naive
from tests.api.test_competition import search, split

FLAGS = "--column score --alternative greater --compete scan,charge"


@pytest.fixture
def table(command):
    targets, decoys = split(search())
    targets.to_csv("targets.tsv", sep="\t", index=False)
    decoys.to_csv("decoys.tsv", sep="\t", index=False)
    return pd.concat([targets, decoys], ignore_index=True)


@pytest.mark.parametrize("piped", ["targets.tsv", "decoys.tsv"])
def test_either_table_may_be_piped(command, table, monkeypatch, piped):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path(piped).read_bytes())))
    inputs = "targets.tsv --control decoys.tsv".replace(piped, "-")
    summary = command(f"score {inputs} -o out.parquet {FLAGS} --json")
    targets, decoys = naive.check(table, ["scan"], pd.read_parquet("out.parquet").qvalue)
    assert summary["competition"] == {
        "key": ["scan", "charge"],
        "n_targets": targets,
        "n_decoys": decoys,
        "n_lost": 600,
        "n_without_key": 0,
        "n_contested": 600,
    }


def test_a_saved_fit_and_the_report(command, table):
    line = "score targets.tsv --control decoys.tsv"
    printed = command(f"{line} -o first.tsv {FLAGS} --save-fit fit.npz --report report.html")
    assert "600 rows lost" in printed and "(decoys + 1) / targets" in printed
    assert "Rows that lost" in Path("report.html").read_text(encoding="utf-8")
    command(f"{line} -o again.tsv --fit fit.npz")
    assert Path("again.tsv").read_bytes() == Path("first.tsv").read_bytes()
    assert "give the decoys" in command("score targets.tsv -o no.tsv --fit fit.npz", fails=True)
    command("score targets.tsv -o all.parquet --fit fit.npz --compete ''")
    assert pd.read_parquet("all.parquet").qvalue.notna().all() and not Path("no.tsv").exists()


def test_a_fit_without_competition_takes_no_control(command, table):
    command(
        "fit targets.tsv --control decoys.tsv --column score --alternative greater --save-fit f"
    )
    line = "score targets.tsv -o out.tsv --fit f --control decoys.tsv"
    assert "only for a competition's fit" in command(line, fails=True)


def test_a_percolator_file(command, shared_data):
    flags = "--column Xcorr --control-where Label=-1 --alternative greater"
    command(f"score {shared_data}/percolator_yeast.pin.gz -o o.parquet {flags} --compete ScanNr")
    table = pd.read_parquet("o.parquet").assign(
        score=lambda t: t.Xcorr, decoy=lambda t: t.Label < 0
    )
    assert sum(naive.check(table, ["ScanNr"], table.qvalue)) == table.ScanNr.nunique()
