"""Narrow cells of the statistic, from the most extreme to the least, on each tested side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from ...kernels.jit import Floats, Ints
from ...nulls import Alternative, Null
from ...nulls.rounding import towards_null
from ...tally.strata import Axis, Locator, StrataLayout

# Cells end at these normal scores of 1 - p. Where rows are called, p changes by 1-4% within one.
SCORES = np.concatenate(
    [np.arange(-2.5, 1.25, 1 / 32), np.arange(1.25, 5, 1 / 128), np.geomspace(5, 37.5, 256)]
)[::-1]
PVALUES = np.append(special.ndtr(-SCORES), 1)


@dataclass(frozen=True, eq=False)
class Grid:
    """`bounds[side, cell]` is the least extreme value in a cell; the last ones reach the middle."""

    null: Null
    alternative: Alternative
    bounds: Floats
    locator: Locator
    side: Ints  # These two are for each of the locator's cells.
    cell: Ints

    @property
    def sides(self) -> int:
        return len(self.bounds)

    def pvalues(self, rounding: float) -> Floats:
        """The largest in each cell of each side, if statistics may be less extreme by so much."""
        least = towards_null(self.bounds.ravel(), rounding, self.null, self.alternative)
        found = self.null.pvalue(least, self.alternative).reshape(self.bounds.shape)
        return np.maximum.accumulate(np.column_stack([found, np.ones(self.sides)]), axis=1)

    def layout(self, axes: Sequence[Axis], shape: Sequence[int] | None = None) -> StrataLayout:
        shape = (*map(len, axes), self.sides) if shape is None else shape
        return StrataLayout.of(axes, self.locator, self.side, self.cell, shape)


@lru_cache(maxsize=4)
def grid_of(null: Null, alternative: Alternative) -> Grid:
    """A value on an edge falls in the less extreme cell."""
    is_two_sided, cells = alternative == "two-sided", np.arange(len(PVALUES))
    outward = -special.ndtri(PVALUES[:-1] / 2) if is_two_sided else SCORES
    bounds, edges, cell = [], [], []
    with np.errstate(over="ignore"):
        if alternative != "greater":
            lower = np.maximum.accumulate(np.fmax(null.from_z(-outward), -np.inf))
            bounds.append(np.nextafter(lower, -np.inf))
            edges.append(bounds[-1])
            cell.append(cells)
        if is_two_sided:
            edges.append(np.array([null.median]))
        if alternative != "less":
            upper = np.minimum.accumulate(np.fmin(null.from_z(outward), np.inf))
            bounds.append(np.nextafter(upper, np.inf))
            edges.append(upper[::-1])
            cell.append(cells[::-1])
    side = np.arange(len(bounds)).repeat(len(cells))
    locator = Locator(np.maximum.accumulate(np.concatenate(edges)))
    return Grid(null, alternative, np.array(bounds), locator, side, np.concatenate(cell))
