"""The QQ plot of a fit's p-values."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ..kernels.jit import Floats, Ints
from ..models.problem import Problem
from ..results.fit import Fit
from .canvas import BLUE, GREY, ORANGE, PALE, finish, set_height
from .statistic import CEILING, FDR, NEGLOG10_P, n_discoveries, neglog10_pvalue

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS = 400


def draw_qq(fit: Fit, ax: "Axes") -> None:
    problem = fit.problem
    ranks = np.unique(np.geomspace(1, fit.n, POINTS).round().astype(np.int64))
    levels = ranks / (problem.test.n + 1)
    expected, observed = -np.log10(levels), _observed(fit, ranks)

    low, high = _null_band(problem, levels)
    ax.fill_between(expected, low, high, color=PALE, linewidth=0, label="95% range if all are null")
    diagonal = np.minimum(expected[[0, -1]], high[0])
    ax.plot(diagonal, diagonal, color=GREY, linewidth=0.9)
    on_scale = observed <= CEILING
    top = 1.05 * max(observed[on_scale].max(initial=1), high[0])
    if problem.control is not None and top > (limit := -np.log10(_smallest_pvalue(problem))):
        ax.axhline(limit, color=GREY, linewidth=0.9, linestyle="--", label="Limit of the controls")

    found = n_discoveries(fit)
    called = ranks <= found
    for rows, colour, label in (
        (~called, BLUE, "Other rows" if found else "Rows"),
        (called, ORANGE, f"{found:,} at {FDR:.0%} FDR"),
    ):
        if (shown := rows & on_scale).any():
            ax.plot(expected[shown], observed[shown], ".", color=colour, markersize=5, label=label)
        if (above := rows & ~on_scale).any():
            ax.plot(expected[above], np.full(above.sum(), top), "^", color=colour)

    ax.set_xlim(left=expected[-1] if expected[-1] > 0.5 else 0)
    compressed = _compress_above(ax, 5 * (high[0] // 5 + 1), top)
    set_height(ax, 0, top)
    ylabel = f"Observed {NEGLOG10_P}" + (f" (log scale above {compressed:g})" if compressed else "")
    finish(ax, f"Expected {NEGLOG10_P}", ylabel)


def _observed(fit: Fit, ranks: Ints) -> Floats:
    """-log10 p of the rows at these ranks. The fit's own ranking ties those that underflow."""
    order = fit.rule.ranking.order
    heights = neglog10_pvalue(fit.problem, fit.tally.points[order], fit.rule.ranking.pvalues)
    descending = (-heights).argsort(kind="stable")
    return heights[descending[fit.tally.counts[order[descending]].cumsum().searchsorted(ranks)]]


def _smallest_pvalue(problem: Problem) -> float:
    return float(problem.null.pvalue(np.array([-np.inf, np.inf]), problem.alternative).min())


def _null_band(problem: Problem, levels: Floats) -> Floats:
    """Uniform order statistics are beta. Controls add their own noise, as a smaller n would."""
    noise = 1 / problem.test.n + (1 / problem.control.n if problem.control else 0)
    size = 1 / noise + 1
    limits = special.betaincinv(levels * size, (1 - levels) * size, [[0.975], [0.025]])
    return -np.log10(np.maximum(limits, max(_smallest_pvalue(problem), 1e-300)))


def _compress_above(ax: "Axes", knee: float, top: float) -> float | None:
    """Keep half the height for the diagonal, however strong the strongest signal is."""
    if top < 3 * knee:
        return None
    ax.set_yscale("symlog", linthresh=knee, linscale=np.log10(top / knee))
    rounder = [tick for tick in (10, 20, 50, 100, 200, 500, 1000) if 1.5 * knee < tick <= top]
    ticks = [*np.linspace(0, knee, 6), *rounder]
    ax.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.axhline(knee, color=GREY, linewidth=0.6, linestyle=":")
    return knee
