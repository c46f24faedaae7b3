import json
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import fastmix
from tests.results.kinds import clusters, table

FITTING = "old.parquet --column x --se se --null normal --by tissue --where 'batch=0'"


@pytest.fixture
def saved(command):
    pq.write_table(table(), "old.parquet")
    pq.write_table(table(300).slice(180), "new.parquet")
    command(f"score {FITTING} -o first.parquet --save-fit fit.npz")
    return fastmix.load("fit.npz")


def test_a_saved_fit_scores_its_own_rows_as_it_did(command, saved):
    command(f"fit {FITTING} --save-fit other.npz")
    for name in "fit.npz", "other.npz":
        command(f"score old.parquet -o again.parquet --fit {name}")
        assert pq.read_table("again.parquet").equals(pq.read_table("first.parquet"))


def test_flags_override_the_saved_selection(command, saved):
    new = pd.read_parquet("new.parquet")
    new.rename(columns={"x": "beta", "se": "s", "tissue": "t"}).to_csv("new.csv")
    flags = "--column beta --se s --by t --where '' --add call --threshold 0.9 --prefix my_"
    command(f"score new.csv -o out.parquet --fit fit.npz {flags}")
    out, liver = pd.read_parquet("out.parquet"), new.tissue == "liver"
    expected = saved["liver"].score(new.x[liver], se=new.se[liver])
    assert out.my_qvalue[liver].tolist() == expected.qvalue.tolist()
    assert out.my_call[liver].tolist() == (expected.posterior > 0.9).tolist()


def test_the_run_is_recorded_and_the_old_counts_are_marked(command, saved):
    summary = command("score new.parquet -o out.parquet --fit fit.npz --add pvalue --json")
    assert summary.keys() == {"fit_file", "saved_fit", "run"}
    run = summary["run"]
    assert run == json.loads(pq.read_schema("out.parquet").metadata[b"fastmix"])
    assert (run["inputs"], run["options"]) == (["new.parquet"], {"add": ["pvalue"]})
    assert (run["fit"]["inputs"], run["fit"]["options"]["null"]) == (["old.parquet"], "normal")
    first, *rest, last = command("score new.parquet -o out.csv --fit fit.npz").splitlines()
    assert "counts are of the rows it was fitted to" in first and last == "Wrote out.csv"
    assert all(line.startswith("  ") for line in rest)


@pytest.mark.parametrize(
    "flags",
    [
        *("--null normal", "--method cdf", "--pi0 1", "--no-monotone", "--literal", "--strict"),
        *("--n-tests 500", "--counts df", "--control-counts n", "--bootstrap 10", "--rng 1"),
        *("--report r.html", "--summary s.csv", "--save-fit other.npz", "--block batch"),
    ],
)
def test_flags_of_fitting_are_refused_by_name(command, flags):
    error = command(f"score new.parquet -o out.csv --fit fit.npz {flags}", fails=True)
    assert error.endswith(f"leave out {flags.split()[0]}\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"score {FITTING} -o out.csv --save-fit old.parquet", "overwrite the input"),
        (f"score {FITTING} -o out.csv --save-fit new.parquet", "not a saved fit"),
        (f"score {FITTING} -o out.csv --save-fit ./out.csv", "different paths"),
        (f"score {FITTING} -o out/ --save-fit out/fit.npz", "different paths"),
        (f"score {FITTING} -o out.csv --save-fit absent/fit.npz", "does not exist"),
        (f"score {FITTING} -o out.csv --save-fit ''", "a path is empty"),
        (f"fit {FITTING} --save-fit -", "must go to a file"),
        ("location old.parquet --column x --save-fit old.parquet", "overwrite the input"),
        ("score new.parquet -o fit.npz --fit fit.npz", "different paths"),
        ("score new.parquet -o out.csv --fit old.parquet", "not a fit that fastmix saved"),
        ("score new.parquet -o out.csv --fit -", "must be a file"),
    ],
)
def test_nothing_is_written_or_lost(command, saved, line, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in command(line, fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_location_fit_classifies_new_rows(command):
    pd.DataFrame({"x": clusters()}).to_csv("old.csv", index=False)
    Path("new.csv").write_text("id,x\na,-0.5\nb,6.5\n")
    command("location old.csv --column x --save-fit fit.npz")
    command("score new.csv -o out.csv --fit fit.npz")
    assert pd.read_csv("out.csv").component.tolist() == [1, 2]
