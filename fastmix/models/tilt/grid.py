"""The cells on which a tilt is fitted. Their number is bounded, whatever the sample sizes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ...kernels.jit import Floats, Ints
from ...tally.bins import Tally
from ..cells import usable_edges
from ..problem import Problem
from .scale import Scale

MAX_EXACT = 2048  # Up to here, each distinct value of the two samples is a cell.
QUANTILES = 448  # Beyond that, each sample gives this many edges, even in its normal score.
NULL_STEP = 1 / 32  # The width of a known null's cells, in its normal score.
OUTER_CELLS = 64  # For the values on each side of a known null's cells.
STRAY_FROM, STRAY_GAP, STRAY_SHARE = 5.0, 1.5, 1e-3


@dataclass(frozen=True, eq=False)
class Grid:
    """Increasing points t, with the counts of the test sample and the masses or counts of the null.

    The cell k of `Tally.count_cells(edges)` belongs to the point `owner[k]`.
    """

    edges: Floats
    owner: Ints
    points: Floats
    test: Floats
    null: Floats
    known: bool
    exact: bool
    n_strays: int = 0

    def gather(self, counts: Floats) -> Floats:
        """Turn counts between the edges into counts at the points."""
        return np.bincount(self.owner, counts, len(self.points)).astype(float, copy=False)

    def without_strays(self, both_tails: bool) -> "Grid":
        """Leave out a few controls that lie far beyond all others: one can flatten any tilt."""
        if self.known:
            return self
        null = self.null.copy()
        _clear_strays(self.points, null)
        if both_tails:
            _clear_strays(-self.points[::-1], null[::-1])
        n_strays = round(float((self.null - null).sum()))
        return replace(self, null=null, n_strays=n_strays) if n_strays else self


def _clear_strays(points: Floats, counts: Floats) -> None:
    if points[-1] <= STRAY_FROM:
        return
    occupied = counts.nonzero()[0][::-1]
    passed = counts[occupied].cumsum()
    few = occupied[: passed.searchsorted(max(STRAY_SHARE * passed[-1], 1), "right") + 1]
    apart = points[few[:-1]] > np.maximum(STRAY_GAP * points[few[1:]], STRAY_FROM)
    if apart.any():
        counts[few[:-1][apart][-1] :] = 0


def make_grid(problem: Problem, scale: Scale, reach: float) -> Grid:
    """A known null is taken to end at the normal scores -`reach` and `reach`."""
    test, control = problem.test, problem.control
    exact = False
    if control is None:
        edges, values, null = _null_cells(problem, reach)
        points = scale(values)
    else:
        if test.exact and control.exact and max(len(test.low), len(control.low)) <= MAX_EXACT:
            values = _distinct(np.concatenate([test.low, control.low]))
            exact = len(values) <= MAX_EXACT
        edges, points = (values[:-1], scale(values)) if exact else _pool(test, control, scale)
        null = control.count_cells(edges)
    counts = test.count_cells(edges)
    if (points[1:] > points[:-1]).all():
        return Grid(edges, np.arange(len(points)), points, counts, null, control is None, exact)
    points, owner = np.unique(points, return_inverse=True)
    counts, null = (np.bincount(owner, sample).astype(float) for sample in (counts, null))
    return Grid(edges, owner, points, counts, null, control is None, exact)


def _distinct(values: Floats) -> Floats:
    """As `numpy.unique`, in a third of its time on a small sample."""
    values.sort()
    return values[np.concatenate([[True], values[1:] != values[:-1]])]


def _pool(test: Tally, control: Tally, scale: Scale) -> tuple[Floats, Floats]:
    """Edges that resolve the body and the tails of both samples, and the mean t between them."""
    ends = []
    for sample in test, control:
        z = special.ndtri(0.5 / sample.n) * np.linspace(1, -1, QUANTILES)
        ends.append(sample.high[sample.below[1:-1].searchsorted(special.ndtr(z) * sample.n)])
    highs = _distinct(np.concatenate([*ends, test.high[-1:], control.high[-1:]]))
    weight = np.full(len(highs), 1e-9)  # A cell that holds only part of a bin lies at its edge.
    moment = weight * scale(highs)
    for sample in test, control:
        sizes = np.diff(sample.points.searchsorted(highs, "right"), prepend=0)
        cell = np.arange(len(highs)).repeat(sizes)
        weight += np.bincount(cell, sample.counts, len(highs))
        moment += np.bincount(cell, sample.counts * scale(sample.points), len(highs))
    return highs[:-1], moment / weight


def _null_cells(problem: Problem, reach: float) -> tuple[Floats, Floats, Floats]:
    """Edges, a value within each cell, and its exact null mass."""
    null, highs = problem.null, problem.test.high
    # Round values of a normal statistic lie in the middle of a cell.
    steps = np.arange(-round(reach / NULL_STEP), round(reach / NULL_STEP)) + 0.5
    grid = null.from_z(NULL_STEP * steps)
    grid = _distinct(grid[np.isfinite(grid)])
    if null.discrete:
        inner = grid = np.concatenate([np.nextafter(grid[:1], -np.inf), grid])
        lower = np.concatenate([[0], null.lower(inner[1:])])
        upper = null.upper(inner + 1e-3 * np.diff(inner, append=inner[-1] + 1))
        z = np.where(lower < upper, special.ndtri(lower), -special.ndtri(upper))
    else:
        inner = _distinct(usable_edges(problem, grid))
        # A value that was rounded to an end of the range, such as p = 0, stands for its whole tail.
        inner = np.concatenate([[-np.inf][: int(inner[0] > grid[0])], inner])
        inner = np.concatenate([inner, [np.inf][: int(inner[-1] < grid[-1])]])
        z = null.z(inner)
    mass = np.where(z[1:] > 0, -np.diff(special.ndtr(-z)), np.diff(special.ndtr(z))).clip(0)

    # At the null's mean score in a cell, the tilt is right to second order in the cell's width.
    with np.errstate(all="ignore"):
        values = null.from_z(-np.diff(np.exp(-z * z / 2)) / (np.sqrt(2 * np.pi) * mass))
    values = np.where((values > inner[:-1]) & (values < inner[1:]), values, inner[1:])

    below = _thinned(highs[: highs.searchsorted(inner[0])])
    above = _thinned(highs[highs.searchsorted(inner[-1], "right") :])
    edges = np.concatenate([below, inner, above])
    values = np.concatenate([below, inner[:1], values, above])
    mass = np.concatenate([np.zeros(len(below) + 1), mass, np.zeros(len(above))])
    first = int(inner[0] == -np.inf)
    return edges[first:-1], values[first:], mass[first:]


def _thinned(values: Floats) -> Floats:
    if len(values) <= OUTER_CELLS:
        return values
    return values[np.linspace(0, len(values) - 1, OUTER_CELLS).round().astype(int)]
