"""What a covariate does: to the share, to the threshold, to the p-values and to the local FDR."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..kernels.jit import Floats, Ints
from ..results.bootstrap import Bootstrap
from ..results.covariates import CovariateFit
from ..results.profile import Profile
from .canvas import BLUE, GREY, ORANGE, PALETTE, PLAIN_TEXT, choose, column_name, finish, set_height
from .statistic import FDR

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BANDS, MOST_LINES, MOST_TICKS = 4, 6, 24
HISTOGRAM_EDGES = np.linspace(0, 1, 11)


def covariate_kinds(
    fit: CovariateFit, covariate: str | None, bootstrap: Bootstrap | None
) -> dict[str, Callable[["Axes"], None]]:
    """The plots along one covariate; by default, the first."""
    profiles = {profile.name: profile for profile in fit.scorable_fit.profiles}
    profile = choose("covariate", covariate or next(iter(profiles)), profiles)
    kinds: dict[str, Callable[[Axes], None]] = {
        "share": partial(draw_share, profile, bootstrap=bootstrap),
        "threshold": partial(draw_threshold, profile),
        "strata": partial(draw_histograms, profile),
    }
    return kinds if fit.stratified.is_plain else kinds | {"lfdr": partial(draw_lfdrs, profile)}


def draw_share(profile: Profile, ax: "Axes", bootstrap: Bootstrap | None = None) -> None:
    shares, band = profile.shares, bootstrap.share_bands.get(profile.name) if bootstrap else None
    x = _draw_along(profile, ax, shares, "Fitted share")
    top, mean = np.nanmax(shares), np.nansum(shares * profile.sizes) / profile.sizes.sum()
    if bootstrap is not None and band is not None:
        is_line, top = ~np.isnan(band.x), max(top, band.high.max())
        label = f"{100 * bootstrap.confidence_level:g}% bootstrap band"
        ax.fill_between(x, band.low, band.high, is_line, color=BLUE, alpha=0.2, lw=0, label=label)
        ax.vlines(x[~is_line], band.low[~is_line], band.high[~is_line], color=BLUE, alpha=0.5)
    ax.axhline(mean, color=GREY, linestyle="--", linewidth=1, label="All rows")
    set_height(ax, 0, max(top, 0.01))
    finish(ax, column_name(profile.name), "Share of rows that are not null", 3)


def draw_threshold(profile: Profile, ax: "Axes") -> None:
    thresholds, plain = profile.called(FDR)[1], profile.plain_threshold(FDR)
    top = max(np.nanmax(thresholds), plain)
    if top == 0:
        ax.text(0.5, 0.5, f"No row is called at {FDR:.0%} FDR", transform=ax.transAxes, ha="center")
    _draw_along(profile, ax, thresholds, f"Threshold for {FDR:.0%} FDR")
    ax.axhline(plain, color=ORANGE, linestyle="--", linewidth=1, label="Without it")
    set_height(ax, 0, top or FDR)
    finish(ax, column_name(profile.name), "Largest p-value that is called")


def _draw_along(profile: Profile, ax: "Axes", heights: Floats, label: str) -> Floats:
    """A line over the numbers, by their ranks, and then a dot for each level. Returns the x's."""
    shown = np.flatnonzero(profile.sizes)
    sizes, medians, heights = profile.sizes[shown], profile.medians[shown], heights[shown]
    is_line = ~np.isnan(medians)
    x = (sizes.cumsum() - sizes / 2) / max(sizes[is_line].sum(), 1)
    x[~is_line] = 1.3 + 0.25 * np.arange((~is_line).sum())
    ticks, names = [], []
    if is_line.any():
        ax.plot(
            x[is_line], heights[is_line], color=BLUE, marker="." * int(len(x) <= 12), label=label
        )
        ticks = np.unique(np.abs(x[is_line] - np.linspace(0, 1, 5)[:, None]).argmin(1)).tolist()
        names = [_figure(medians[tick]) for tick in ticks]
    if len(levels := np.flatnonzero(~is_line)):
        ax.plot(x[levels], heights[levels], "o", color=BLUE, label="" if ticks else label)
        levels = levels[:: -(-len(levels) // MOST_TICKS)].tolist()
        ticks, names = ticks + levels, names + [_short(profile.labels[shown[i]]) for i in levels]
    ax.set_xticks(x[ticks], names, rotation=90 * (len("".join(names)) > 45), **PLAIN_TEXT)
    ax.margins(x=0.04 if is_line.any() else 0.5 / len(x))
    return x


def draw_histograms(profile: Profile, ax: "Axes") -> None:
    counts, top = profile.histograms(HISTOGRAM_EDGES), 1.0
    for (label, strata), colour in zip(_bands(profile), PALETTE, strict=False):
        density = (total := counts[strata].sum(axis=0)) / total.sum() / np.diff(HISTOGRAM_EDGES)
        ax.stairs(density, HISTOGRAM_EDGES, baseline=None, color=colour, linewidth=1.5, label=label)
        top = max(top, density.max())
    ax.axhline(1, color=GREY, linewidth=0.8, zorder=0)
    ax.set_xlim(0, 1)
    set_height(ax, 0, 1.2 * top)
    _finish_by_band(profile, ax, "p-value", "Density, which is 1 for null rows")


def draw_lfdrs(profile: Profile, ax: "Axes") -> None:
    heights = np.linspace(0, 8, 161)
    curves = profile.lfdr(10**-heights)
    for (label, strata), colour in zip(_bands(profile), PALETTE, strict=False):
        lfdr = np.average(curves[strata], axis=0, weights=profile.sizes[strata])
        ax.plot(heights, lfdr, color=colour, label=label)
    ax.set_yticks(np.linspace(0, 1, 6))
    set_height(ax, -0.02, 1.2)
    _finish_by_band(profile, ax, "-log10 p", "Chance that a row is null")


def _finish_by_band(profile: Profile, ax: "Axes", xlabel: str, ylabel: str) -> None:
    finish(ax, xlabel, ylabel)
    legend = ax.get_legend()
    assert legend is not None
    legend.set_title(column_name(profile.name))
    for text in (legend.get_title(), *legend.get_texts()):
        text.set(size="small", **PLAIN_TEXT)


def _bands(profile: Profile) -> Iterator[tuple[str, Ints]]:
    """The numbers in quarters, and then the largest levels."""
    sizes, axis = profile.sizes, profile.axis
    ordered = sizes[: len(axis.low) if axis else 0]
    band = (ordered.cumsum() - ordered / 2) * BANDS // max(ordered.sum(), 1)
    bands = np.unique(band[ordered > 0])
    for strata in (np.flatnonzero((band == each) & (ordered > 0)) for each in bands):
        assert axis is not None
        low, high = axis.low[strata[0]], axis.high[strata[-1]]
        yield _figure(low) + f" to {_figure(high)}" * int(low < high), strata
    largest = (-sizes[len(ordered) :]).argsort(kind="stable")[: MOST_LINES - len(bands)]
    for level in len(ordered) + np.sort(largest):
        if sizes[level]:
            yield (
                " " + _short(profile.labels[level]),
                np.array([level]),
            )  # A leading _ would hide it.


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"


def _short(label: str) -> str:
    text = column_name(label)
    return text if len(text) <= 16 else text[:15] + "\N{HORIZONTAL ELLIPSIS}"
