"""The histogram of a dominance fit, split into its null and non-null parts."""

from typing import TYPE_CHECKING

import numpy as np

from ..kernels.jit import Floats
from ..models.problem import Problem
from ..nulls.known import PValue
from ..results.fit import Fit
from ..tally.bins import Tally
from .bars import Bars, bars_for
from .canvas import BLUE, GREY, ORANGE, finish, percent
from .statistic import is_filtered, shown_as_pvalues, statistic_label, statistic_window

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PVALUE_BARS = 40


def draw_histogram(fit: Fit, ax: "Axes") -> None:
    problem, tally, posterior = fit.problem, fit.tally, 1 - fit.rule.bin_lfdr
    largest = float(fit.rule.ranking.pvalues[-1]) if is_filtered(fit) else fit.screening.top
    if as_pvalues := shown_as_pvalues(problem):
        order, pvalues = fit.rule.ranking.order, fit.rule.ranking.pvalues
        smallest = np.minimum(fit.rule.ranking.at_low, fit.rule.ranking.at_high)[order]
        tally, posterior = Tally(smallest, pvalues, tally.counts[order]), posterior[order]
        problem = Problem(tally, PValue(), "less")
        bars = Bars.of(tally, (0, largest if largest > 1e-280 else 1), PVALUE_BARS)
    else:
        bars = Bars.of(tally, statistic_window(fit), bars_for((problem.control or tally).n))

    null_rows = fit.pi0 * fit.problem.test.n / fit.screening.top
    null = null_rows * _null_shares(problem, bars.edges, largest)
    non_null = bars.counts * _cell_means(tally, posterior, bars.edges)
    bars.draw(ax, f"All rows (n = {fit.n:,})", (null + non_null * (null > non_null)).max())
    label = "Non-null" if fit.fixed_pi0 else f"Non-null ({percent(fit.pi1)})"
    ax.stairs(non_null, bars.edges, fill=True, color=ORANGE, alpha=0.7, linewidth=0, label=label)
    smooth = not (problem.null.discrete or as_pvalues or is_filtered(fit))
    bars.draw_expected(ax, null, smooth, color=BLUE, zorder=3, label="Null")
    bars.draw_expected(
        ax, null + non_null, smooth, color=GREY, linewidth=0.9, label="Null + non-null"
    )
    if is_filtered(fit) and problem.alternative == "two-sided":
        _mark_gap(ax, tally, problem.null.median)
    finish(ax, statistic_label(fit, "p-value" if as_pvalues else None), "Rows")


def _null_shares(problem: Problem, edges: Floats, largest_pvalue: float) -> Floats:
    """The null's mass in each cell, without the part that a filter on the p-value took out."""
    control = problem.control
    if control is None:
        cdf = problem.null.lower(edges)
    else:
        cdf = control.count_cells(edges).cumsum()[:-1] / control.n
    unseen = {
        "less": (largest_pvalue, 1),
        "greater": (0, 1 - largest_pvalue),
        "two-sided": (largest_pvalue / 2, 1 - largest_pvalue / 2),
    }[problem.alternative]
    return np.diff(cdf - cdf.clip(*unseen))


def _cell_means(tally: Tally, values: Floats, edges: Floats) -> Floats:
    """Average a value of each bin over the rows in each cell."""
    cell = edges.searchsorted(tally.points)
    total, rows = (
        np.bincount(cell, weights, len(edges) + 1)[1:-1]
        for weights in (values * tally.counts, tally.counts)
    )
    return total / np.maximum(rows, 1)


def _mark_gap(ax: "Axes", tally: Tally, median: float) -> None:
    right = tally.low.searchsorted(median)
    low, high = ax.get_xlim()
    if 0 < right < len(tally.low) and low < median < high:
        ax.annotate(
            "filtered out",
            (median, 0.3),
            xycoords=("data", "axes fraction"),
            ha="center",
            rotation=90,
            color=GREY,
            size="small",
        )
