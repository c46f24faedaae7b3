"""The local FDR curve, with the thresholds of the discoveries and the bootstrap's band."""

from typing import TYPE_CHECKING

import numpy as np

from ..base.errors import InputError
from ..base.resampling import Interval
from ..kernels.jit import Floats
from ..results.bootstrap import Bootstrap
from ..results.fit import Fit
from . import statistic
from .bars import LARGEST, span
from .canvas import BLUE, ORANGE, finish, mark_off_scale, set_height
from .statistic import FDR, shown_as_pvalues, statistic_label, statistic_window

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NORMAL_SCORES = np.linspace(-12, 12, 961)
SETTLED = 0.005  # A change in the local FDR that is too small to see.


def draw_lfdr(fit: Fit, ax: "Axes", bootstrap: Bootstrap | None = None) -> None:
    x = _grid(fit)
    position, lfdr = _curve(fit, x)
    marker = "." if len(position) <= 30 else ""
    ax.plot(position, lfdr, color=BLUE, marker=marker, label="Local FDR", zorder=3)
    if bootstrap is not None and len(position):
        _draw_band(fit, ax, bootstrap, x)

    as_pvalues, rows = shown_as_pvalues(fit.problem), _position(fit, fit.tally.points)
    low, high = (
        span((rows.min(), min(rows.min() + 5, rows.max()))) if as_pvalues else statistic_window(fit)
    )
    limits = span((low, high), _changing(position, lfdr), _draw_thresholds(fit, ax))
    if not as_pvalues and limits[1] - limits[0] > 4 * (high - low):
        ax.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10((high - low) / 4)))
    margin = 0.02 * (high - low)
    ax.set_xlim(limits[0] - margin, limits[1] + margin)
    mark_off_scale(
        ax, *(fit.tally.counts[off].sum() for off in (rows < limits[0], rows > limits[1]))
    )
    ax.set_yticks(np.linspace(0, 1, 6))
    set_height(ax, -0.02, 1)
    finish(
        ax,
        statistic_label(fit, statistic.NEGLOG10_P if as_pvalues else None),
        "Chance that a row is null",
    )


def _grid(fit: Fit) -> Floats:
    """Values within the data's range, dense wherever the null or the data are."""
    tally = fit.tally
    if fit.problem.null.discrete and len(tally.low) <= len(NORMAL_SCORES):
        return tally.points
    sample = tally.points[np.linspace(0, len(tally.low) - 1, 200).astype(int)]
    even = np.linspace(*statistic_window(fit), 400)
    x = np.concatenate([fit.problem.null.from_z(NORMAL_SCORES), sample, even])
    return np.unique(x.clip(tally.low[0], tally.high[-1]))


def _position(fit: Fit, x: Floats) -> Floats:
    """Where statistics lie on the x axis."""
    if not shown_as_pvalues(fit.problem):
        return x
    heights = statistic.neglog10_pvalue(fit.problem, x, fit.rule.pvalue(x))
    return np.minimum(heights, statistic.CEILING)


def _curve(fit: Fit, x: Floats) -> tuple[Floats, Floats]:
    """The positions of statistics, from left to right, and their local FDR."""
    position = _position(fit, x)
    order = position.argsort(kind="stable")
    order = order[np.abs(position[order]) < LARGEST]
    return position[order], fit.rule.lfdr(x)[order]


def _changing(position: Floats, lfdr: Floats) -> Interval:
    """The stretch outside of which the curve is flat, with a margin where there are data."""
    moved = [position[np.abs(lfdr - end) > SETTLED] for end in (*lfdr[:1], *lfdr[-1:])]
    if not moved or not all(map(len, moved)):
        return np.inf, -np.inf
    low, high = moved[0][0], moved[1][-1]
    margin = 0.15 * abs(high - low)
    return max(low - margin, position[0]), min(high + margin, position[-1])


def _draw_thresholds(fit: Fit, ax: "Axes") -> Interval:
    """Mark where the discoveries start; return the range that shows it."""
    if fit.refusal or not (found := fit.discoveries(FDR)).count:
        return np.inf, -np.inf
    cuts = _position(fit, np.array([x for x in (found.at_most, found.at_least) if x is not None]))
    if len(cuts := cuts[np.abs(cuts) < LARGEST]) == 0:
        return np.inf, -np.inf
    label = f"Threshold for {FDR:.0%} FDR"
    ax.vlines(cuts, 0, 1, color=ORANGE, linestyle="--", linewidth=1, label=label)
    return cuts.min(), cuts.max()


def _draw_band(fit: Fit, ax: "Axes", bootstrap: Bootstrap, x: Floats) -> None:
    if (band := bootstrap.posterior_band) is None:
        raise InputError("this bootstrap has no posterior band; pass the one from fit.bootstrap()")
    position, lfdr = _curve(fit, np.union1d(x, band.x))
    at, shown = _position(fit, band.x), _position(fit, x)
    order = at.argsort()
    # The band is known at a few dozen points. Between them it moves in step with the curve, as
    # straight lines would cut across a steep fall.
    travelled = np.abs(np.diff(lfdr, prepend=0)).cumsum() + np.linspace(0, SETTLED, len(lfdr))
    known = np.interp(at[order], position, travelled)
    low, high = (np.interp(travelled, known, 1 - limit[order]) for limit in (band.high, band.low))
    inside = (shown.min() <= position) & (position <= shown.max())
    label = f"{100 * bootstrap.confidence_level:g}% bootstrap band"
    ax.fill_between(position, low, high, inside, color=BLUE, alpha=0.2, linewidth=0, label=label)
