"""The plots of a location mixture: its components over the data, and their shape G."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ..kernels.jit import Floats
from ..results.location import LocationFit
from . import canvas
from .bars import Bars, span, window
from .canvas import BLUE, GREY, ORANGE, PALE, PALETTE, finish, number, percent, set_height

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS = 601
REACH = 4.5  # How much of G is shown, in units of its scale.
NORMAL = "Normal of the same scale"


def plot_location(fit: LocationFit, ax: "Axes | None" = None, kind: str = "histogram") -> "Axes":
    """Draw one view of a location mixture.

    Parameters
    ----------
    fit : from `fastmix.fit_location`.
    ax : the axes to draw on; by default, those of a new pyplot figure.
    kind : "histogram" (the components over the data), or "cdf" or "pdf" (the estimate of G).

    Examples
    --------
    >>> import fastmix
    >>> from matplotlib.figure import Figure
    >>> fit = fastmix.fit_location(fastmix.datasets.faithful())
    >>> [line.get_label() for line in plot_location(fit, Figure().subplots()).lines]
    ['35.2% at 54', '64.8% at 80', 'Mixture']
    """
    draw = canvas.choose(
        "kind", kind, {"histogram": _draw_components, "cdf": _draw_cdf, "pdf": _draw_pdf}
    )
    ax = canvas.axes_or_new(ax)
    draw(fit, ax)
    return ax


def _draw_components(fit: LocationFit, ax: "Axes") -> None:
    locations = fit.locations
    first, last, reach = locations[0], locations[-1], 2 * REACH * fit.scale
    low, high = np.clip(window(fit.tally), first - reach, last + reach)
    margin = max(2 * fit.scale, (last - first) / 12)
    bars = Bars.of(fit.tally, span((low, high), (first - margin, last + margin)))
    # A curve's height is the count that it expects in a bar centred there.
    x = np.linspace(bars.edges[0], bars.edges[-1], POINTS)
    half = (bars.edges[1] - bars.edges[0]) / 2
    offsets = x - locations[:, None]
    shares = fit.cdf(offsets + half, "smooth") - fit.cdf(offsets - half, "smooth")
    counts = fit.n * fit.weights[:, None] * shares

    bars.draw(ax, f"Values (n = {fit.n:,})", counts.sum(axis=0).max())
    for a, location in enumerate(locations):
        label = f"{percent(fit.weights[a])} at {number(location, fit.scale)}"
        ax.plot(x, counts[a], color=PALETTE[a], zorder=3, label=label)
    if fit.k > 1:
        ax.plot(x, counts.sum(axis=0), color=GREY, linewidth=0.9, label="Mixture")
    xlabel = canvas.column_name(fit.selection.column) or "Value"
    finish(ax, xlabel, "Values in each bar", ncols=2 if fit.k <= 4 else 3)


def _offsets(fit: LocationFit) -> Floats:
    return np.linspace(-REACH, REACH, POINTS) * fit.scale


def _offset_label(fit: LocationFit) -> str:
    name = canvas.column_name(fit.selection.column)
    return f"Distance{name and f' of {name}'} from the component's location"


def _draw_cdf(fit: LocationFit, ax: "Axes") -> None:
    t = _offsets(fit)
    ax.plot(t, fit.cdf(t, "smooth"), color=BLUE, zorder=3, label="Smooth estimate")
    ax.plot(t, special.ndtr(t / fit.scale), color=GREY, linewidth=0.9, linestyle="--", label=NORMAL)
    excess = 0.0
    if fit.k == 2 and fit.weights[0] != fit.weights[1]:
        raw = fit.cdf(t, "raw")
        ax.plot(t, raw, color=PALE, zorder=1, label="By inversion")
        ax.plot(t, fit.cdf(t, "monotone"), color=ORANGE, linewidth=1, label="Made monotone")
        excess = np.clip(raw.max() - 1, 0, 0.25)  # With near-equal weights it knows no bounds.
    ax.set_xlim(t[0], t[-1])
    ax.set_yticks(np.linspace(0, 1, 6))
    set_height(ax, -0.03 - excess, 1 + excess)
    finish(ax, _offset_label(fit), "Distribution function G")


def _draw_pdf(fit: LocationFit, ax: "Axes") -> None:
    t = _offsets(fit)
    density = fit.pdf(t)
    normal = np.exp(-((t / fit.scale) ** 2) / 2) / (fit.scale * np.sqrt(2 * np.pi))
    ax.plot(t, density, color=BLUE, label="Smooth estimate")
    ax.plot(t, normal, color=GREY, linewidth=0.9, linestyle="--", label=NORMAL)
    ax.set_xlim(t[0], t[-1])
    set_height(ax, 0, max(density.max(), normal.max()))
    finish(ax, _offset_label(fit), "Density of G")
