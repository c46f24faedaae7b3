"""The bootstrap distribution of a parameter."""

from typing import TYPE_CHECKING

import numpy as np

from ..results.bootstrap import Bootstrap, Spread
from ..tally.bins import Tally
from .bars import Bars, span, window
from .canvas import BLUE, ORANGE, axes_or_new, choose, finish, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_bootstrap(
    bootstrap: Bootstrap, ax: "Axes | None" = None, parameter: str | None = None
) -> "Axes":
    """Draw a parameter's replicates, with its estimate and interval.

    Parameters
    ----------
    bootstrap : from the `bootstrap` method of any fit.
    ax : the axes to draw on; by default, those of a new pyplot figure.
    parameter : a name in `bootstrap.parameters`; by default, the first.

    Examples
    --------
    >>> import fastmix
    >>> from matplotlib.figure import Figure
    >>> fit = fastmix.fit(fastmix.simulate(10_000).z, null="normal")
    >>> plot_bootstrap(fit.bootstrap(200, rng=0), Figure().subplots()).get_xlabel()
    'pi1'
    """
    name = next(iter(bootstrap.parameters)) if parameter is None else parameter
    spread = choose("parameter", name, bootstrap.parameters)
    ax = axes_or_new(ax)
    tally, (low, high) = Tally.of(spread.distribution), spread.confidence_interval
    limits = span(window(tally), (low, high), (spread.estimate, spread.estimate))
    bars = Bars.of(tally, limits, most=40)
    bars.draw(ax, None)

    margin = 0.04 * (bars.edges[-1] - bars.edges[0])
    left, right = ax.set_xlim(bars.edges[0] - margin, bars.edges[-1] + margin)
    top = 1.02 * max(bars.counts.max(), 1)
    estimate, interval = describe(spread)
    ax.plot([spread.estimate] * 2, [0, top], color=ORANGE, label=f"Estimate, {estimate}")
    label = f"{100 * bootstrap.confidence_level:g}% interval, {interval}"
    ends = np.clip([low, high], left, right)
    ax.fill_between(ends, 0, top, color=BLUE, alpha=0.15, linewidth=0, label=label)
    finish(ax, name, f"Replicates, of {tally.n:,}", ncols=1)
    return ax


def describe(spread: Spread) -> tuple[str, str]:
    """The estimate and the interval, with digits enough to tell them apart."""
    low, high = spread.confidence_interval
    estimate, *ends = (number(value, high - low) for value in (spread.estimate, low, high))
    return estimate, " to ".join(ends)
