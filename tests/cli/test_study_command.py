from pathlib import Path

import pandas as pd
import pytest

from fastmix.study import estimation_study


def test_table_as_text_json_and_file(command):
    line = "study --models M2 't(5)+t(5,4)' --pi1 0.3 --sizes 50 20:60 --repetitions 5 --literal"
    table = estimation_study(
        models=["M2", "t(5)+t(5,4)"],
        pi1=0.3,
        sizes=[50, (20, 60)],
        repetitions=5,
        literal=True,
        rng=0,
    )
    assert command(line) == f"{table}\n"
    rows = command(f"{line} --json -o table.parquet")["rows"]
    pd.testing.assert_frame_equal(pd.DataFrame(rows), pd.DataFrame(table.columns))
    pd.testing.assert_frame_equal(pd.read_parquet("table.parquet"), pd.DataFrame(table.columns))


def test_influence_plot(command):
    command("study influence --models M2 --repetitions 2 --outliers -5 0 5 --plot curves.png")
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")


def test_ks(command):
    rows = command("study ks --sizes 30 --pi1 0.5 --repetitions 2 --n-resamples 9 --json")["rows"]
    assert [row["method"] for row in rows] == ["mle", "mhde"] * 3


def test_location(command):
    line = "study location --models laplace --locations 0 9 --weights 0.3 0.7 --sizes 300"
    assert "laplace" in command(f"{line} --repetitions 3")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("study --outliers 3", "estimation study has no --outliers"),
        ("study ks --plot curves.png", "ks study has no --plot"),
        ("study location --sizes 20:30", "size"),
        ("study --models M9", "one of M1"),
        ("study --sizes many", "--sizes"),
        ("study -o missing/table.csv", "missing"),
        ("study influence --plot missing/curves.png", "missing"),
    ],
)
def test_mistakes_are_reported_before_the_work(command, line, message):
    assert message in command(line, fails=True)


def test_own_estimators(command):
    Path("mine.py").write_text("SHARE = 0.4\n\ndef guess(p):\n    return SHARE\n")
    line = "study --models M2 --pi1 0.3 --sizes 50 --repetitions 3 --methods"
    rows = command(f"{line} storey:lambda=0.6 mine.py:guess numpy:median --json")["rows"]
    assert [row["method"] for row in rows] == ["storey:lambda=0.6", "guess", "median"]
    assert rows[1]["bias"] == pytest.approx(0.1)
    assert "no function 'SHARE'" in command(f"{line} mine.py:SHARE", fails=True)
    assert "cannot load gone.py:guess" in command(f"{line} gone.py:guess", fails=True)
