"""Drawing and rendering each plot, which should cost the same at any number of rows."""

import io
from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure

import fastmix
from fastmix.plots import write_report


@cache
def fit_of(n):
    """Beyond 1e7 rows each value is repeated; the tally has all its bins by then."""
    z = fastmix.simulate(min(n, 10**7)).z
    return fastmix.fit(z, counts=np.full(len(z), n // len(z)), null="normal")


@pytest.mark.parametrize("n", [10**3, 10**9])
@pytest.mark.parametrize("kind", ["histogram", "ratio", "qq", "lfdr"])
def test_plot(benchmark, kind, n):
    def draw(fit):
        fit.plot(Figure().subplots(), kind).figure.savefig(io.BytesIO(), format="png")

    benchmark.group = f"plot, {kind}"
    benchmark.extra_info["label"] = f"{n:,} rows"
    benchmark.pedantic(draw, (fit_of(n),), rounds=5, warmup_rounds=1)


@pytest.mark.parametrize("n", [10**3, 10**9])
def test_report(benchmark, scratch, n):
    benchmark.group = "report"
    benchmark.extra_info["label"] = f"{n:,} rows"
    benchmark.pedantic(write_report, (fit_of(n), scratch / "a.html"), rounds=3, warmup_rounds=1)
