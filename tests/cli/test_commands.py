import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import ANY

import pandas as pd
import pytest

import fastmix

SCORE = "score stats.parquet -o scored.parquet --column z --null normal"
FIT = "fit stats.parquet --column z --null normal"


@pytest.fixture
def genes(command):
    simulation = fastmix.simulate(5000, pi1=0.2)
    simulation.write("stats.parquet")
    return simulation


def test_the_demo_finds_the_truth(command):
    summary = command("demo -n 2e5 --json")
    assert summary["pi1"] == pytest.approx(summary["truth"]["pi1"], abs=0.005)
    assert summary["truth"]["false_discovery_proportion"] == pytest.approx(0.05, abs=0.01)
    assert summary["truth"]["lfdr_error"] < 0.01
    assert "Against the truth" in command("demo -n 1000")


def test_score_prints_what_it_wrote(command, genes):
    text, fit = command(SCORE), fastmix.fit(genes.z, null="normal")
    found = (pd.read_parquet("scored.parquet").qvalue <= 0.05).sum()
    assert f"pi1 = {fit.pi1:.4f}" in text
    assert f"{found:,} at 5% FDR" in text
    assert command(f"{SCORE} --json") == fit.to_dict() | {"column": "z", "run": ANY}


def test_bootstrap_replicates_and_test_of_fit(command, genes):
    summary = command(
        f"{FIT} --alternative greater --method mle --bootstrap 100 --seed 3 "
        "--replicates b.parquet --goodness-of-fit 50 --json"
    )
    fit = fastmix.fit(genes.z, null="normal", alternative="greater", method="mle")
    expected, replicates = fit.bootstrap(100, rng=3), pd.read_parquet("b.parquet")
    assert summary["bootstrap"]["confidence_interval"] == list(expected.confidence_interval)
    assert replicates.beta.tolist() == expected["beta"].distribution.tolist()
    assert summary["goodness_of_fit"]["pvalue"] == fit.goodness_of_fit(50, rng=3).pvalue


def test_groups_are_listed_with_their_intervals(command, genes):
    groups = command(f"{FIT} --by non_null --bootstrap 50 --json")["groups"]
    assert groups["False"]["pi1"] < 0.03 < 0.9 < groups["True"]["pi1"]
    assert groups["True"]["n"] == genes.non_null.sum()
    assert groups["False"]["bootstrap"]["confidence_interval"][0] == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (SCORE.replace("column z", "column t"), "'gene', 'z', 'non_null'"),
        (SCORE.replace("column z", "column gene"), "gene"),
        (SCORE.replace("normal", "pvalue"), "row 2 of"),
        (SCORE.replace("stats.", "absent."), "absent.parquet"),
        (SCORE.replace("scored.", "stats."), "input"),
        (SCORE.replace("scored.", "nowhere/scored."), "nowhere"),
        (SCORE.replace("--null normal", ""), "exactly one of"),
        (f"{SCORE} --where 'z>99'", "no row is left"),
        (f"{SCORE} --where 'z>3'", "looks filtered"),
        (f"{SCORE} --where '__import__(\"os\")'", "__import__"),
        (f"{SCORE} --add bonferroni", "bonferroni"),
        (f"{SCORE} --threads many", "--threads"),
        (f"{SCORE} --bootstrap 0", "n_resamples"),
        (f"{SCORE} --goodness-of-fit", "--method mle"),
        (f"{SCORE} --bootstrap 9 --replicates stats.parquet", "input"),
        (f"{SCORE} --bootstrap 9 --replicates scored.parquet", "different paths"),
        (f"{SCORE} --bootstrap 9 --block file", "several blocks"),
        (f"{SCORE} --report stats.parquet", "input"),
        (f"{SCORE} --workers 0", "--workers"),
        ("frobnicate", "invalid choice"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(command, genes, line, cause):
    Path("scored.parquet").write_text("older output")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in command(line, fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_imports_nothing_heavy():
    code = (
        "import sys, fastmix.cli.main as cli; cli.build_parser().format_help();"
        "print({'numpy', 'numba', 'pyarrow', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_main_job_imports_nothing_that_it_does_not_need(command, genes):
    code = (
        f"import sys, fastmix.cli.main as cli; cli.run({SCORE.split()});"
        "print({'pandas', 'scipy.stats', 'scipy.optimize', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_the_older_output(command, stop):
    fastmix.simulate(2_000_000).write("stats.parquet")
    Path("scored.tsv.gz").write_text("older output")
    arguments = SCORE.replace("scored.parquet", "scored.tsv.gz").split()
    with subprocess.Popen(
        [sys.executable, "-m", "fastmix", *arguments], stderr=subprocess.PIPE, text=True
    ) as process:
        while len(os.listdir()) == 2 and process.poll() is None:  # Until writing starts.
            time.sleep(0.005)
        process.send_signal(stop)
        assert process.communicate()[1] == "fastmix: interrupted\n"
    assert sorted(os.listdir()) == ["scored.tsv.gz", "stats.parquet"]
    assert Path("scored.tsv.gz").read_text() == "older output"
