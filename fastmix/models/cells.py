"""Cells of the statistic's axis, ranked by their p-value: one scale for every null."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from ..kernels.jit import Floats, Ints
from ..nulls import Alternative, Control, Null
from ..tally.rounding import is_lattice
from .cdf.shapes import FARTHEST, Shapes, shapes
from .problem import Problem

# Levels end at these normal scores of 1 - p: finest where the local FDR usually falls.
SCORES = np.union1d(np.arange(-2, FARTHEST + 0.1, 0.25), np.arange(0, 4, 0.125))
PVALUES = special.ndtr(-SCORES)
FAR_SCORES = np.arange(8.5, 37.6, 0.125)  # Up to where p underflows.
LEAST_MASS = 1e-17  # Of a cell that the null cannot reach.


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of `Tally.count_cells(edges)`, and the null's `mass` in each.

    Cells grow more extreme upwards from the index `centre`, and downwards before it. A two-sided
    alternative folds a cell from each side into one *level*.
    """

    null: Null
    edges: Floats
    mass: Floats
    centre: int
    pseudo_counts: Floats  # A control is added at each tested end.

    @classmethod
    def of(cls, problem: Problem) -> "Cells":
        cells = standard_cells(problem.null, problem.alternative)
        edges = usable_edges(problem, cells.edges)
        if edges is not cells.edges:
            cells = _cells(problem.null, problem.alternative, np.unique(edges))
        return cells

    @property
    def alternative(self) -> Alternative:
        if self.centre == 0:
            return "greater"
        return "less" if self.centre == len(self.mass) else "two-sided"

    @cached_property
    def _tails(self) -> Floats:
        """The null's mass beyond the middle of each cell, on the side that it lies."""
        lower, upper = self.mass.cumsum(), self.mass[::-1].cumsum()[::-1]
        return np.concatenate([lower[: self.centre], upper[self.centre :]]) - self.mass / 2

    @cached_property
    def pvalue(self) -> Floats:
        """The p-value in the middle of each cell."""
        return self._tails * (2 if 0 < self.centre < len(self.mass) else 1)

    @cached_property
    def level(self) -> Ints:
        """Each cell's rank, from 0 for the least extreme. No level is empty."""
        return np.unique((-PVALUES).searchsorted(-self.pvalue), return_inverse=True)[1]

    def fold(self, counts: Floats) -> Floats:
        """Add up the last axis by level."""
        order, starts = self._folding
        return np.add.reduceat(counts.take(order, axis=-1), starts, axis=-1)

    @cached_property
    def _folding(self) -> tuple[Ints, Ints]:
        order = self.level.argsort(kind="stable")
        return order, np.flatnonzero(np.diff(self.level[order], prepend=-1))

    @cached_property
    def lopsided(self) -> list[tuple[slice, "Cells"]]:
        """Each side as a one-sided problem, if ties keep the two from pairing up in levels."""
        if not 0 < self.centre < len(self.mass):
            return []
        upwards = np.arange(len(self.mass)) >= self.centre
        imbalance = self.fold(np.where(upwards, self.mass, -self.mass)) / self.level_mass
        if np.abs(imbalance[1:]).max(initial=0) < 0.5:
            return []
        lower, upper = slice(self.centre), slice(self.centre, None)
        return [(lower, self._side(lower, self.centre)), (upper, self._side(upper, 0))]

    def _side(self, part: slice, centre: int) -> "Cells":
        mass = self.mass[part] / self.mass[part].sum()
        edges = self.edges[part][: len(mass) - 1]
        return Cells(self.null, edges, mass, centre, self.pseudo_counts[part])

    @property
    def shapes(self) -> Shapes:
        """Looked up each time: too large to keep with the fit of each of many groups."""
        return shapes(self.level_mass.astype(np.float32).tobytes())  # Alike for continuous nulls.

    @cached_property
    def level_mass(self) -> Floats:
        return self.fold(self.mass)

    @cached_property
    def alpha(self) -> Floats:
        """The null's mass up to the end of each level."""
        return self.level_mass.cumsum()

    def levels_above(self, pvalue: float) -> int:
        """How many levels it takes to hold all the p-values above this one."""
        return min(int(self.alpha.searchsorted(1 - pvalue - 1e-6)) + 1, len(self.alpha))

    @cached_property
    def knots(self) -> tuple[Floats, Ints, Floats]:
        """Increasing knots, the cell that gives each its f / h, and a factor on that.

        Knots are the cells' middles. Past the outermost, f / h is proportional to p. They are
        on the statistic's scale, to spare a slow distribution function for each value; those of
        a discrete null are normal scores.
        """
        cell = np.arange(len(self.mass))
        tails = self._tails
        if isinstance(self.null, Control):  # A row's p-value counts the row itself as well.
            tails = tails + np.minimum(self.mass / 2, 1 / (self.null.tally.n + 1))
        z = special.ndtri(tails.clip(max=1 - 1e-16)) * np.where(cell < self.centre, 1, -1)
        lower, upper = (self._far(end) for end in (0, -1))
        z = np.concatenate([-lower[::-1], z, upper])
        cell = np.concatenate([np.full(len(lower), 0), cell, np.full(len(upper), cell[-1])])
        factor = np.concatenate(
            [
                special.ndtr(-lower[::-1]) / self._tails[0],
                np.ones(len(self.mass)),
                special.ndtr(-upper) / self._tails[-1],
            ]
        )
        knots = z if self.null.discrete else self.null.from_z(z)
        knots = np.where(np.isfinite(knots), knots, -np.inf)
        # Quantiles that floats cannot tell apart keep one knot.
        kept = knots > np.maximum.accumulate(np.concatenate([[-np.inf], knots[:-1]]))
        return knots[kept], cell[kept], factor[kept]

    def _far(self, end: int) -> Floats:
        """The normal scores past the first or last cell, if p-values go on falling there."""
        tested = self.centre > 0 if end == 0 else self.centre < len(self.mass)
        if not tested or isinstance(self.null, Control):
            return FAR_SCORES[:0]
        return FAR_SCORES[-special.ndtri(self._tails[end]) < FAR_SCORES]

    def interpolate(self, null_ratio: Floats, x: Floats) -> Floats:
        """Carry f / h from the cells to the values `x`."""
        knots, cell, factor = self.knots
        values = null_ratio[cell] * factor
        if self.null.discrete:
            return np.interp(self.null.z(x), knots, values)
        out = np.interp(x, knots, values)
        # The knots end early if the null's quantiles give out before its p-values do.
        if self.centre > 0 and (far := x < knots[0]).any():
            out[far] *= _relative(self.null.lower, x[far], knots[:1])
        if self.centre < len(self.mass) and (far := x > knots[-1]).any():
            out[far] *= _relative(self.null.upper, x[far], knots[-1:])
        return out


def _relative(tail: Callable[[Floats], Floats], x: Floats, knot: Floats) -> Floats:
    return tail(x) / np.maximum(tail(knot), 5e-324)


@lru_cache(maxsize=16)
def standard_cells(null: Null, alternative: Alternative) -> Cells:
    if alternative == "two-sided":
        outward = -special.ndtri(PVALUES / 2)
        down, up = -outward, outward
    else:
        down, up = (-SCORES, SCORES[:0]) if alternative == "less" else (SCORES[:0], SCORES)
    if isinstance(null, Control):  # The most extreme may be wild, so it ends no cell.
        reach = -special.ndtri(min(1.5 / null.tally.n, 0.5))
        down, up = down.clip(-reach), up.clip(max=reach)
    # A tie with an edge falls on its less extreme side.
    with np.errstate(over="ignore"):
        edges = np.concatenate([np.nextafter(null.from_z(down), -np.inf), null.from_z(up)])
    return _cells(null, alternative, np.unique(edges[~np.isnan(edges)]))


def _cells(null: Null, alternative: Alternative, edges: Floats) -> Cells:
    pseudo_counts = np.full(len(edges) + 1, 1e-9)  # No cell is left with nothing to divide by.
    pseudo_counts[[0, -1]] += [alternative != "greater", alternative != "less"]
    if isinstance(null, Control):
        mass = null.tally.count_cells(edges) + pseudo_counts
    else:
        lower = np.concatenate([[0], null.lower(edges), [1]])
        upper = np.concatenate([[1], null.upper(np.nextafter(edges, np.inf)), [0]])
        mass = np.where(lower[1:] < 0.5, np.diff(lower), -np.diff(upper)).clip(LEAST_MASS)
    mass = mass / mass.sum()
    middle = int((mass.cumsum() - mass / 2).searchsorted(0.5 - 1e-9).clip(1, len(mass) - 1))
    centre = {"greater": 0, "less": len(mass)}.get(alternative, middle)
    return Cells(null, edges, mass, centre, pseudo_counts)


def usable_edges(problem: Problem, edges: Floats) -> Floats:
    """Move sorted edges to where the null's mass between them can be trusted; some may coincide.

    None stays among the pooled p-values. If a continuous statistic is tied, each value stands for
    an interval that reaches halfway to the next, or to the end of a tested tail; none cuts that.
    """
    null, rows, side = problem.null, problem.rows, problem.alternative
    if problem.pooled < 1:
        z = -special.ndtri(problem.pooled / (2 if side == "two-sided" else 1))
        low, high = null.from_z(np.array([-z, z]))
        low = np.nextafter(low, -np.inf)
        if side == "two-sided":
            edges = np.where(edges < null.median, edges.clip(max=low), edges.clip(high))
        else:
            edges = edges.clip(max=low) if side == "less" else edges.clip(high)
    if null.discrete or not is_lattice(rows) or not len(edges):
        return edges
    values = rows.points[np.isfinite(rows.points)]
    above = values.searchsorted(edges, "right")
    inside = (above > 0) & (above < len(values))
    moved = edges.copy()
    moved[inside] = values[above[inside] - 1] / 2 + values[above[inside]] / 2
    if side != "greater":
        moved[(above == 0) & (edges < null.median)] = -np.inf
    if side != "less":
        moved[(above == len(values)) & (edges > null.median)] = np.inf
    if problem.seen is not None:  # The stand-ins for unseen tests are not tied.
        largest = null.pvalue(values, side).max(initial=0)
        moved = np.sort(np.where(null.pvalue(edges, side) > largest, edges, moved))
    return moved.clip(edges[0], edges[-1])
