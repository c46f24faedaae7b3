"""The bootstrap, the plots and the command, for fits with covariates."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fastmix
from fastmix.cli.main import run
from tests.api.test_covariates import NORMAL, make


@pytest.fixture(scope="module")
def table():
    return make()


def test_the_bootstrap_has_a_band_for_the_share():
    rng = np.random.default_rng(0)
    x = rng.random(30_000)
    z = rng.normal(4.0 * (rng.random(30_000) < 0.4 * x))
    fit = fastmix.fit(z, null="normal", covariate=x)
    result = fit.bootstrap(100, rng=0)
    assert result.confidence_interval == fit.plain.bootstrap(100, rng=0).confidence_interval
    band = result.share_bands["covariate"]
    inner = (band.x > 0.2) & (band.x < 0.8)  # Smoothing flattens the ends.
    assert ((band.low < 0.4 * band.x) & (0.4 * band.x < band.high))[inner].mean() > 0.75
    assert (band.high - band.low).max() < 0.06


@pytest.mark.parametrize("kind", ["share", "threshold", "strata", "lfdr", "qq"])
@pytest.mark.parametrize("covariate", ["x", "kind", "side"])
def test_plots(table, kind, covariate):
    table = table.replace({"gene": "_$gene$"})
    fit = fastmix.fit(table, covariate=["x", "kind"], directional=True, **NORMAL)
    ax = fit.plot(Figure().subplots(), kind, covariate=covariate)
    if kind in ("share", "threshold"):
        strata = fit.strata().to_pandas().query("covariate == @covariate")
        drawn = np.concatenate([line.get_ydata() for line in ax.lines[:-1]])
        np.testing.assert_allclose(drawn, strata["pi1" if kind == "share" else kind])
        assert strata.discoveries.sum() == fit.discoveries().count
    elif kind == "strata":
        np.testing.assert_allclose([step.get_data().values.mean() for step in ax.patches], 1)
    else:
        assert ax.lines


@pytest.mark.parametrize("by", [[], ["--by", "group"]])
def test_the_command(table, by, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table.rename(columns={"x": "baseMean"}).to_csv("in.tsv", sep="\t", index=False)
    common = ["score", "in.tsv", "-o", "out.csv", "--column", "z", "--null", "normal", *by]
    assert run(common) == 0
    assert "'baseMean' as the covariate" in capsys.readouterr().out
    extras = [
        "--report",
        "r.html",
        "--save-fit",
        "f.npz",
        "--bootstrap",
        "20",
        "--summary",
        "s.csv",
    ]
    assert run([*common, "--covariate", "basemean,kind", "--directional", "--json", *extras]) == 0
    summary, scored = json.loads(capsys.readouterr().out), pd.read_csv("out.csv")
    if by:
        assert summary["totals"]["discoveries_overall"] == (scored.qvalue_overall <= 0.05).sum()
    else:
        found = summary["discoveries"][1]
        assert found["count"] == (scored.qvalue <= 0.05).sum() > found["plain_count"]
    assert "What baseMean adds" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert run(["score", "in.tsv", "-o", "again.csv", "--fit", "f.npz"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), scored)
