"""The data's c.d.f. as jumps and ramps: one form for exact, binned and rounded values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...kernels import polyline
from ...kernels.jit import Floats, Ints
from ...tally.bins import Tally


def interleave(even: Floats, odd: Floats) -> Floats:
    both = np.empty(len(even) + len(odd))
    both[0::2], both[1::2] = even, odd
    return both


def midpoints(x: Floats) -> Floats:
    return x[:-1] / 2 + x[1:] / 2  # Their sum could overflow.


@dataclass(frozen=True, eq=False)
class Polyline:
    """`cells` alternates the count at a knot and the count spread evenly up to the next."""

    knots: Floats
    cells: Floats

    @classmethod
    def of_points(cls, points: Floats, counts: Floats | Ints) -> "Polyline":
        return cls(points, interleave(counts, np.zeros(len(points) - 1)))  # type: ignore[arg-type]

    @classmethod
    def of(cls, tally: Tally, resolution: float = 0.0) -> "Polyline":
        """Spread each bin over its range, and each rounded value over its `resolution`."""
        if tally.exact and not resolution:
            return cls.of_points(tally.points, tally.counts)
        midway = tally.high[:-1] / 2 + tally.low[1:] / 2
        low = np.maximum(tally.low - resolution / 2, np.append(-np.inf, midway))
        high = np.minimum(tally.high + resolution / 2, np.append(midway, np.inf))
        ends = 0.0 if resolution else np.minimum(tally.counts / 2, 1)  # A bin's ends were seen.
        cells = np.zeros((len(low), 4))
        cells[:, 0], cells[:, 1], cells[:, 2] = ends, tally.counts - 2 * ends, ends
        knots = interleave(low, high)
        distinct = np.flatnonzero(np.append(True, knots[1:] > knots[:-1]))
        last_copies = np.append(distinct[1:], len(knots)) - 1
        starts = np.column_stack([2 * distinct, 2 * last_copies + 1]).ravel()[:-1]
        return cls(knots[distinct], np.add.reduceat(cells.ravel(), starts))

    @classmethod
    def sum(cls, curves: list["Polyline"]) -> "Polyline":
        knots = np.unique(np.concatenate([curve.knots for curve in curves]))
        below = sum(interleave(c.count(knots, "left"), c.count(knots, "right")) for c in curves)
        return cls(knots, np.maximum(np.diff(below), 0))

    @cached_property
    def below(self) -> Floats:
        """The count before each cell, and then the total."""
        return np.append(0, self.cells.cumsum())

    @property
    def n(self) -> float:
        return float(self.below[-1])

    @property
    def is_discrete(self) -> bool:
        return not self.cells[1::2].any()

    @property
    def middles(self) -> Floats:
        """The middle of each cell."""
        return interleave(self.knots, midpoints(self.knots))

    @cached_property
    def tables(self) -> tuple[Floats, Floats]:
        """The kernels' tables of X and of -X."""
        table, mirror = np.empty((2, len(self.knots) + 3, 3))
        rows = polyline.tabulate(self.knots, self.cells, 1.0, table)
        polyline.tabulate(self.knots, self.cells, -1.0, mirror)
        return table[:rows], mirror[:rows]

    def count(self, x: Floats, side: str = "right") -> Floats:
        """How much lies at or below `x`; with `side="left"`, strictly below."""
        jumps = np.append(0, self.cells[0::2].cumsum())
        ramps = np.append(0, self.cells[1::2].cumsum())
        passed = self.knots.searchsorted(x, side)  # type: ignore[call-overload]
        return jumps[passed] + np.interp(x, self.knots, ramps)

    def quantile(self, level: Floats) -> Floats:
        return np.interp(level * self.n, self.below, self.knots.repeat(2))

    def thinning(self, size: int) -> Ints:
        """Choose `size` knots that keep the c.d.f. closest in L2, above all on [-1, 1]."""
        if len(self.knots) <= size:
            return np.arange(len(self.knots))
        kept, ends = np.empty((2, size), np.int64)
        polyline.thin(self.knots, self.below, kept, ends, np.empty(size))
        return np.sort(kept)

    def thin(self, size: int) -> "Polyline":
        """Keep at most `size` knots, and spread what lies between them evenly."""
        if len(self.knots) <= size:
            return self
        kept = self.thinning(size)
        return Polyline(self.knots[kept], pool(self.cells, kept))


def pool(cells: Floats, kept: Ints) -> Floats:
    """Add up a value for each cell, into the cells that the `kept` knots make."""
    return np.add.reduceat(cells, np.column_stack([2 * kept, 2 * kept + 1]).ravel()[:-1])
