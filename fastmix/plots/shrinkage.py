"""The plots of shrinkage: the prior, what it does to the effects, and how well it fits."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from ..base.errors import InputError
from ..models.shrinkage.checks import histogram
from ..models.shrinkage.inference import effect_range
from ..results.bootstrap import Bootstrap
from ..results.shrinkage import ShrinkageBootstrap, ShrinkageFit
from . import canvas
from .canvas import BLUE, GREEN, GREY, ORANGE, PALE, finish, percent, set_height

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS = 401
MOST_DOTS = 3000
SE_LEVELS = np.array([0.1, 0.5, 0.9])
SHOWN = np.array([0.0005, 0.9995])  # The quantiles between which rows are drawn.
WIDEST_Z = 12  # Out to here, the cells of any tally end at multiples of a half.


def plot_shrinkage(
    fit: ShrinkageFit,
    ax: "Axes | None" = None,
    kind: str = "prior",
    bootstrap: Bootstrap | None = None,
) -> "Axes":
    """Draw one view of a prior of effects.

    Parameters
    ----------
    fit : from `fastmix.shrink`.
    ax : the axes to draw on; by default, those of a new pyplot figure.
    kind : "prior" (the density of the true effects), "cdf" (their distribution function),
        "shrinkage" (shrunken against raw effects), "histogram" (of effect / se, with the fit) or
        "share" (the non-null share against se).
    bootstrap : the fit's own, for a band around the "cdf".

    Examples
    --------
    >>> import fastmix
    >>> from matplotlib.figure import Figure
    >>> prior = fastmix.shrink(fastmix.simulate(10_000, rng=0).z, se=1)
    >>> plot_shrinkage(prior, Figure().subplots(), "shrinkage").get_ylabel()
    'Posterior mean'
    """
    if bootstrap is not None and not (isinstance(bootstrap, ShrinkageBootstrap) and kind == "cdf"):
        raise InputError("only kind='cdf' takes a bootstrap, and it must be that of a prior")
    kinds: dict[str, Any] = {
        "prior": _draw_prior,
        "cdf": partial(_draw_cdf, bootstrap=bootstrap),
        "shrinkage": _draw_shrinkage,
        "histogram": _draw_histogram,
        "share": _draw_share,
    }
    draw = canvas.choose("kind", kind, kinds)
    ax = canvas.axes_or_new(ax)
    draw(fit, ax)
    return ax


def _effect(fit: ShrinkageFit) -> str:
    return canvas.column_name(fit.selection.column) or "effect"


def _error(fit: ShrinkageFit) -> str:
    name = canvas.column_name(fit.selection.se) or "se"
    return f"{name} widened for df" if fit.tally.inverse_df else name


def _draw_prior(fit: ShrinkageFit, ax: "Axes") -> None:
    # Bars of the distribution function, since a density at points could miss a narrow peak.
    edges = np.linspace(-1, 1, POINTS + 1) * effect_range(fit.prior, fit.tally.cells)
    effects = fit.prior.effects(fit.tally.cells.representative_se)
    x, density = (edges[1:] + edges[:-1]) / 2, np.diff(effects.cdf(edges)) / np.diff(edges)
    top = 1.1 * density.max() or 1 / edges[-1]
    ax.fill_between(x, density, color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(x, density, color=BLUE, label=f"Not zero: {percent(fit.pi1)}")
    ax.plot([0, 0], [0, top], "-^", markevery=[1], color=GREY, label=f"Zero: {percent(fit.pi0)}")
    ax.set_xlim(edges[0], edges[-1])
    set_height(ax, 0, top)
    finish(ax, f"True {_effect(fit)}", "Density")


def _draw_cdf(fit: ShrinkageFit, ax: "Axes", bootstrap: ShrinkageBootstrap | None) -> None:
    reach = effect_range(fit.prior, fit.tally.cells)
    x = np.linspace(-reach, reach, POINTS + 1)
    ax.plot(x, fit.cdf(x), color=BLUE, label="Prior")
    if bootstrap is not None and (band := bootstrap.prior_band) is not None:
        label = f"{100 * bootstrap.confidence_level:g}% band"
        ax.fill_between(band.x, band.low, band.high, color=BLUE, alpha=0.2, lw=0, label=label)
    ax.set_xlim(-reach, reach)
    ax.set_yticks(np.linspace(0, 1, 6))
    set_height(ax, -0.02, 1)
    finish(ax, f"True {_effect(fit)}", "Share of effects at or below")


def _draw_shrinkage(fit: ShrinkageFit, ax: "Axes") -> None:
    cells = fit.tally.cells
    ends = cells.quantiles(cells.effects.clip(-1e300, 1e300), SHOWN)
    errors = cells.se_quantiles(SE_LEVELS)
    near = np.abs(cells.effects[np.abs(cells.z) < fit.prior.far]).max(initial=0)
    reach = 1.05 * max(min(np.abs(ends).max(), near or np.inf), 3 * errors[1])
    dots = np.flatnonzero(np.abs(cells.effects) <= reach)
    dots = np.random.default_rng(0).permutation(dots)[:MOST_DOTS]
    means = fit.prior.posterior(cells.z[dots], cells.se[dots]).mean * cells.se[dots]
    ax.scatter(cells.effects[dots], means, 5, PALE, linewidths=0, rasterized=True)

    x = np.linspace(-reach, reach, POINTS)
    ax.plot(x, x, color=GREY, linewidth=0.9, linestyle="--", label="No shrinkage")
    errors = errors if errors[-1] > 1.1 * errors[0] else errors[1:2]
    for se, color in zip(errors, (BLUE, ORANGE, GREEN), strict=False):
        z = x.clip(-1e6 * se, 1e6 * se) / se  # Further out, nothing is shrunk.
        shrunken = x - z * se + fit.prior.posterior(z, np.full(POINTS, se)).mean * se
        ax.plot(x, shrunken, color=color, label=f"se = {se:.3g}")
    ax.set_xlim(-reach, reach)
    set_height(ax, -reach, reach)
    beyond = (cells.counts[side * cells.effects > reach].sum() for side in (-1, 1))
    canvas.mark_off_scale(ax, *beyond)
    finish(ax, f"Raw {_effect(fit)}", "Posterior mean")


def _draw_histogram(fit: ShrinkageFit, ax: "Axes") -> None:
    cells = fit.tally.cells
    reach = np.clip(np.ceil(np.abs(cells.quantiles(cells.z, SHOWN)).max()), 4, WIDEST_Z)
    edges = np.arange(-reach, reach + 0.25, 0.5)
    seen, expected = histogram(cells, fit.prior, edges)
    x, null = edges[1:] - 0.25, fit.n * fit.pi0 * np.diff(special.ndtr(edges))
    ax.bar(x, seen[1:-1], 0.5, color=PALE, edgecolor="white", label=f"Rows (n = {fit.n:,})")
    ax.plot(x, expected[1:-1], color=BLUE, label="Fitted")
    ax.plot(x, null, color=GREY, linewidth=0.9, linestyle="--", label="Null rows")
    ax.set_xlim(-reach, reach)
    ax.yaxis.set_major_formatter(canvas.short_count)
    set_height(ax, 0, max(seen[1:-1].max(), expected[1:-1].max(), 1))
    canvas.mark_off_scale(ax, *(cells.counts[side * cells.z >= reach].sum() for side in (-1, 1)))
    finish(ax, f"{_effect(fit)} / {_error(fit)}", "Rows in each bar", ncols=3)


def _draw_share(fit: ShrinkageFit, ax: "Axes") -> None:
    low, high = fit.tally.cells.se_quantiles(np.array([0.005, 0.995]))
    se = np.geomspace(low / 1.1, high * 1.1, POINTS)
    share = 1 - fit.pi0_at(se)
    ax.plot(se, share, color=BLUE, label="At this error")
    ax.plot(se[[0, -1]], [fit.pi1] * 2, color=GREY, linewidth=0.9, ls="--", label="Over all rows")
    if high > 100 * low:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter("")
    ax.set_xlim(se[0], se[-1])
    set_height(ax, 0, max(share.max(), fit.pi1, 0.01))
    finish(ax, _error(fit), "Non-null share")
