"""The ratio curve, whose infimum is the null share."""

from typing import TYPE_CHECKING

import numpy as np

from ..models.cdf.estimate import ratio_curve
from ..results.fit import Fit
from .canvas import BLUE, GREY, ORANGE, finish, set_height
from .statistic import is_filtered

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STEADY_FROM = 0.1  # Below this alpha the ratio is mostly noise, and does not set the axis.


def draw_ratio(fit: Fit, ax: "Axes") -> None:
    problem = fit.screening.problem
    alpha, ratio = ratio_curve(problem)
    share = (alpha * ratio).clip(1 / problem.test.n, 1)  # An empty stretch is not certain.
    variance = share * (1 - share) / problem.test.n
    if problem.control is not None:
        variance += ratio**2 * alpha * (1 - alpha).clip(0) / problem.control.n
    error = 2 * np.sqrt(variance) / alpha

    marker = "o" if len(alpha) <= 15 else ""
    ax.plot(alpha, ratio, color=BLUE, marker=marker, markersize=3, label="Observed / expected")
    label = "\N{PLUS-MINUS SIGN} 2 standard errors"
    if not is_filtered(fit):
        lower, upper = ratio - error, ratio + error
        ax.fill_between(alpha, lower, upper, color=BLUE, alpha=0.2, linewidth=0, label=label)
    label = f"Null share, {fit.pi0:.4f}" + (" (fixed)" if fit.fixed_pi0 else "")
    ax.axhline(fit.pi0, color=ORANGE, linestyle="--", linewidth=1, label=label)
    heights = [fit.pi0, 1, *ratio[alpha >= STEADY_FROM]]
    chosen = getattr(fit.estimate, "alpha_star", None)
    if chosen is not None and fit.fixed_pi0 is None:
        heights.append(1 - getattr(fit.estimate, "raw_pi1", fit.pi1))
        ax.plot(chosen, heights[-1], "o", color=ORANGE, clip_on=False, label="Chosen point")
    if is_filtered(fit):
        largest = fit.rule.ranking.pvalues[-1]
        text = f"Rows with p > {largest:.2g} are not in the input,\nand are taken to be flat"
        ax.text(0.03, 0.6, text, transform=ax.transAxes, color=GREY, size="small")

    low, high = min(heights), max(heights)
    margin = max(0.15 * (high - low), 1.5 * np.interp(0.3, alpha, error), 1e-9)
    set_height(ax, max(low - margin, -0.02), high + margin / 2)
    ax.set_xlim(0, 1.01)
    ax.ticklabel_format(axis="y", useOffset=False)
    a = "\N{GREEK SMALL LETTER ALPHA}"
    finish(ax, a, f"Share of rows with p > 1 \N{MINUS SIGN} {a}, over {a}")
