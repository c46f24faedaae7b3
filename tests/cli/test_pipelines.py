"""What a workflow manager relies on."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy import stats

import fastmix
from fastmix.cli.main import run

SCORE = "score in.csv -o out.parquet --column z --null normal"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    z = fastmix.simulate(6_000, pi1=0.2).z
    frame = pd.DataFrame({"z": z, "g": ["a", "b", "=c"] * 2_000, "df": [5, 50] * 3_000})
    frame.assign(narrow=np.where(frame.g == "b", z / 2, z)).to_csv("in.csv", index=False)
    return frame


def test_the_run_is_recorded_everywhere(capsys):
    assert run(f"{SCORE} --where df>1 --seed 7 --threads 1 --json --report r.html".split()) == 0
    record = json.loads(capsys.readouterr().out)["run"]
    options = {"column": "z", "where": ["df>1"], "null": "normal", "method": "cdf"}
    expected = {"version": fastmix.__version__, "inputs": ["in.csv"], "options": options, "seed": 7}
    assert record == expected == json.loads(pq.read_schema("out.parquet").metadata[b"fastmix"])
    page = Path("r.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("in.csv", "df&gt;1", "<td>7</td>", fastmix.__version__))


def test_the_record_holds_no_keys_and_no_data():
    from fastmix.passes.provenance import record_run

    uri, ids = "s3://KEY:SEC/RET@bucket/in.csv?token=T0KEN", ["patient"] * 3
    text = json.dumps(record_run([uri], {"control": uri, "by": np.array(ids), "null": stats.t(3)}))
    assert text.count("s3://bucket/in.csv") == 2
    assert not any(word in text for word in ("KEY", "RET", "T0KEN", "patient"))


def test_strict_writes_nothing_if_the_model_is_contradicted(capsys):
    flags = "--by g --strict --summary s.tsv --report r.html"
    assert run(f"{SCORE} {flags}".replace("column z", "column narrow").split()) == 3
    printed = capsys.readouterr()
    assert "group 'b'" in printed.err and "contradict" in printed.err and not printed.out
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
    assert run(f"{SCORE} {flags}".split()) == 0


def test_summary_and_replicates_by_group(capsys):
    flags = "--by g --summary s.parquet --bootstrap 50 --replicates r.parquet --json"
    assert run(f"{SCORE} {flags}".split()) == 0
    groups = json.loads(capsys.readouterr().out)["groups"]
    summary, replicates = pd.read_parquet("s.parquet"), pd.read_parquet("r.parquet")
    assert len(summary) == 3
    for row in summary.itertuples():
        bootstrap = groups[row.g]["bootstrap"]
        assert [row.pi1_low, row.pi1_high] == bootstrap["confidence_interval"]
        assert replicates.pi1[replicates.g == row.g].std() == pytest.approx(
            bootstrap["standard_error"]
        )
        assert (row.pi1, row.n) == (groups[row.g]["pi1"], 2_000)
    assert run(f"{SCORE} --summary one.csv".split()) == 0
    assert pd.read_csv("one.csv").n.tolist() == [6_000]
    assert (
        run(f"{SCORE} --summary in.csv".split())
        == run(f"{SCORE} --summary out.parquet".split())
        == 2
    )


@pytest.mark.parametrize("df", ["df", "5"])
def test_degrees_of_freedom(table, df):
    assert run(f"{SCORE} --df {df} --add pvalue".replace("normal", "t").split()) == 0
    expected = 2 * stats.t.sf(table.z.abs(), table.df if df == "df" else 5)
    np.testing.assert_allclose(pd.read_parquet("out.parquet").pvalue, expected, rtol=1e-6)
