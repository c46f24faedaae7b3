"""Condense a sample into few weighted points that a kernel of a given bandwidth cannot tell apart.

Each cell, a twelfth of a bandwidth wide, becomes the two points with its mass, mean, variance and
skewness. That changes its Gaussian at z bandwidths by a factor of at most about z^4 / 3e7.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...base.workers import Workers
from ...kernels import quadrature as kernels
from ...kernels.density import WHOLE
from ...kernels.jit import Floats, Ints, read_only
from ...tally.binning import Binning
from ...tally.bins import Tally

CELLS_PER_BANDWIDTH = 12
GRID_CELLS = 1 << 17
CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class Quadrature:
    """Sorted, weighted points. `points + residues` is exact even where floats are far apart."""

    points: Floats
    residues: Floats
    weights: Floats

    @cached_property
    def below(self) -> Floats:
        """The weight before each point, and then the total."""
        return np.concatenate([[0.0], self.weights.cumsum()])

    @classmethod
    def of_tally(cls, tally: Tally, bandwidth: float, reach: float = WHOLE) -> "Quadrature":
        """Condense a tally, for a kernel that is cut at `reach` bandwidths."""
        values, width = read_only(tally.points), bandwidth / CELLS_PER_BANDWIDTH
        caps = np.full(len(values) + 1 if reach < WHOLE else 0, np.inf)
        if len(caps):
            kernels.cap_cuts(values, tally.below, bandwidth, reach, caps)
        cells, moments = np.zeros((len(values), 2)), np.zeros((len(values), 4))
        runs = kernels.run_moments(values, read_only(tally.counts), width, caps, cells, moments)
        return cls(*_gauss_points(cells[:runs], moments[:runs], width))

    @classmethod
    def of_values(
        cls, values: Floats, bandwidth: float, centre: float, workers: Workers
    ) -> "Quadrature":
        """Condense finite values for the uncut kernel, sorting only those far from `centre`."""
        width = bandwidth / CELLS_PER_BANDWIDTH
        start = centre - width * GRID_CELLS / 2
        moments, rests = np.zeros((GRID_CELLS, 4)), []
        for part, rest in workers.map(partial(_grid_moments, start, width), chunks(values)):
            moments += part
            rests.append(rest)
        occupied = np.flatnonzero(moments[:, 0])
        # Gauss points are found as offsets from the grid's start, which is added only then.
        cells = np.column_stack([occupied * width, np.ones(len(occupied))])
        offsets, _, weights = _gauss_points(cells, moments[occupied], width)
        points = start + offsets
        far = cls.of_tally(exact_tally(np.concatenate(rests)), bandwidth)
        split = far.points.searchsorted(centre)
        return cls(
            np.insert(far.points, split, points),
            np.insert(far.residues, split, offsets - (points - start)),
            np.insert(far.weights, split, weights),
        )


def exact_tally(values: Floats, counts: Ints | None = None) -> Tally:
    return Tally.of(values, counts, Binning(capacity=max(len(values), 1)))


def chunks(values: Floats) -> list[Floats]:
    """Views of a fixed length, so that sums do not depend on the number of threads."""
    return [values[start : start + CHUNK] for start in range(0, len(values), CHUNK)]


def _grid_moments(start: float, width: float, values: Floats) -> tuple[Floats, Floats]:
    moments, rest = np.zeros((GRID_CELLS, 4)), np.empty(len(values))
    outside = kernels.grid_moments(values, start, width, moments, rest)
    return moments, rest[:outside].copy()


def _gauss_points(cells: Floats, moments: Floats, width: float) -> Floats:
    nodes = np.empty((3, 2 * len(cells)))
    return nodes[:, : kernels.gauss_points(cells, moments, width, nodes)].copy()
