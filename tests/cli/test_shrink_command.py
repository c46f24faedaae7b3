from pathlib import Path

import pandas as pd
import pytest

import fastmix
from bench.effect_panels import draw

SHRINK = "shrink in.csv --column beta --se se"


@pytest.fixture
def frame(command):
    beta, se, *_ = draw("unequal-se", 1000)
    rows = pd.DataFrame({"beta": beta, "se": se, "tissue": ["a", "b"] * 500})
    rows.to_csv("in.csv", index=False)
    return rows


def test_it_gives_what_python_does_and_so_does_its_saved_fit(command, frame):
    prior = fastmix.shrink(frame, column="beta", se="se", df=40)
    summary = command(f"{SHRINK} --df 40 -o out.parquet --save-fit fit.npz --bootstrap 4 --json")
    assert prior.to_dict().items() <= summary.items() and summary["bootstrap"]["n_resamples"] == 4
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), prior.annotate(frame))
    for name in "shrink", "score":
        assert "Wrote" in command(f"{name} in.csv -o again.parquet --fit fit.npz")
        assert pd.read_parquet("again.parquet").equals(pd.read_parquet("out.parquet"))


def test_groups_have_a_summary_and_replicates(command, frame):
    text = command(f"{SHRINK} --by tissue --summary groups.csv --bootstrap 3 --replicates r.csv")
    groups = pd.read_csv("groups.csv")
    assert groups.n.tolist() == [500, 500] and (groups.pi1_low <= groups.pi1_high).all()
    assert len(pd.read_csv("r.csv")) == 6 and "at s <= 0.05" in text and "Wrote" not in text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("shrink in.csv --column beta -o out.csv", "give --se"),
        ("shrink in.csv --fit fit.npz", "needs --output"),
        (f"{SHRINK} -o out.csv --df -1", "above zero"),
        (f"{SHRINK} -o out.csv --keep qvalue<0.1", "qvalue"),
        (f"{SHRINK} -o out.csv --bootstrap 1", "n_resamples"),
        (f"{SHRINK} -o out.csv --where beta>0", "odds or hazard"),
    ],
)
def test_mistakes_take_one_line_and_leave_nothing(command, frame, line, cause):
    assert cause in command(line, fails=True)
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_public_tables(command, shared_data):
    deseq2 = f"{shared_data}/deseq2_results.csv --column log2FoldChange --se lfcSE"
    assert not command(f"shrink {deseq2} -o out.csv --json")["notes"]
    genes = pd.read_csv("out.csv")
    assert (genes.svalue[genes.padj < 0.01] < 0.05).all()
    assert (genes.posterior_mean.abs() > genes.log2FoldChange.abs()).mean() < 0.05
    gtex = command(f"shrink {shared_data}/gtex_Tissue_1* --column slope --se slope_se --json")
    assert (gtex["n"], gtex["n_unusable"]) == (9525, 474)
    filtered = f"shrink {shared_data}/gwas_ssf* --column beta --se standard_error"
    assert "left out" in command(filtered, fails=True)
