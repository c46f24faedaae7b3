"""Redraw the pictures of the README and the manual: `python docs/images/draw.py`."""

import io
from pathlib import Path

import numpy as np
import pyarrow as pa
from matplotlib.figure import Figure
from PIL import Image

import fastmix
from fastmix.plots import plot_fit, plot_influence


def panels(rows, columns):
    figure = Figure(figsize=(4.3 * columns, 3.4 * rows), layout="constrained")
    return figure.subplots(rows, columns).ravel()


def save(axes, name):
    """A palette of 255 colours makes the file a third of the size."""
    image = io.BytesIO()
    axes[0].figure.savefig(image, dpi=120)
    small = Image.open(image).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE)
    small.save(Path(__file__).with_name(name), optimize=True)


def overview():
    genes = fastmix.simulate(1_000_000, pi1=0.2)
    fit = fastmix.fit(genes.z, null="normal")
    histogram, ratio, lfdr = axes = panels(1, 3)
    fit.plot(histogram).set(title="A million simulated genes, 20% non-null", xlabel="z-value")
    fit.plot(ratio, "ratio").set_title("The null share is the floor of this curve")

    order = genes.z.argsort()
    some = order[genes.z[order].searchsorted(np.linspace(-6, 6, 37))]
    truth = {"color": "black", "markersize": 3, "zorder": 4, "label": "Truth"}
    lfdr.plot(genes.z[some], genes.lfdr[some], "o", **truth)
    fit.plot(lfdr, "lfdr").set(title="Each gene's local FDR", xlabel="z-value")
    save(axes, "overview.png")


def dominance():
    fit = fastmix.fit(fastmix.simulate(5000, pi1=0.2).z, null="normal")
    axes = panels(2, 2)
    for ax, kind in zip(axes, ("histogram", "qq", "ratio", "lfdr"), strict=True):
        bootstrap = fit.bootstrap(1000, rng=0) if kind == "lfdr" else None
        plot_fit(fit, ax, kind, bootstrap=bootstrap).set_title(f'kind="{kind}"')
    save(axes, "dominance.png")


def covariates():
    rng = np.random.default_rng(0)
    mean = rng.lognormal(3, 2, 20_000)
    z = rng.normal(2.5 * (rng.random(20_000) < 0.4 * mean / (mean + 100)))
    table = pa.table({"stat": z, "baseMean": mean})
    fit, axes = fastmix.fit(table, column="stat", null="normal", covariate="baseMean"), panels(1, 3)
    for ax, kind in zip(axes, ("share", "threshold", "strata"), strict=True):
        bootstrap = fit.bootstrap(500, rng=0) if kind == "share" else None
        plot_fit(fit, ax, kind, bootstrap=bootstrap).set_title(f'kind="{kind}"')
    save(axes, "covariates.png")


def location():
    fit = fastmix.fit_location(fastmix.datasets.faithful())
    axes = panels(1, 2)
    fit.plot(axes[0]).set(title="Old Faithful", xlabel="Minutes between eruptions")
    fit.plot(axes[1], "cdf").set_title('kind="cdf"')
    save(axes, "location.png")


def influence():
    table = fastmix.study.influence_study(models="M2", rng=0)
    save(plot_influence(table), "influence.png")


if __name__ == "__main__":
    for draw in (overview, dominance, covariates, location, influence):
        draw()
