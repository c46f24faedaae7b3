"""Keep the locations in the clusters of the data.

Data that are symmetric as a whole, such as two equal clusters, stay so under any symmetric set of
locations. The objective is then as low with the locations in the valley between the clusters.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..kernels.jit import Floats
from .curve import Curve
from .region import CAP_SIGMAS, anywhere

EDGE = 0.02  # A location this close to a limit, as a share of its range, is held back by it.


@dataclass(frozen=True, eq=False)
class Clusters:
    """The parts of a curve between one or more `cuts`, in the units of the box."""

    curve: Curve
    cuts: Floats

    @cached_property
    def _ends(self) -> Floats:
        return np.concatenate([[0], self.curve.count(self.cuts), [self.curve.n]])

    @cached_property
    def sizes(self) -> Floats:
        return np.diff(self._ends)

    def _from_middle(self, ranks: Floats) -> Floats:
        return self.curve.quantile((self._ends[:-1] + self.sizes / 2 + ranks) / self.curve.n)

    @cached_property
    def medians(self) -> Floats:
        return self._from_middle(np.zeros(1))

    @cached_property
    def _ranges(self) -> Floats:
        """The lowest and the highest that the centre of each cluster can be."""
        curve, cuts, sizes, medians = self.curve, self.cuts, self.sizes, self.medians
        # The outer flanks show what share of a component lies as far out as each cut.
        reach = np.array([cuts - medians[:-1], medians[1:] - cuts])
        beyond = (
            curve.count(medians[0] - reach, "left") + curve.n - curve.count(medians[-1] + reach)
        )
        crossing = (beyond * [sizes[:-1], sizes[1:]]).sum(axis=0) / max(sizes[0] + sizes[-1], 1)
        leeway = CAP_SIGMAS * np.sqrt(sizes) / 2
        leeway[:-1] += crossing
        leeway[1:] += crossing
        leeway = np.minimum(leeway, np.maximum(sizes / 2 - 1, 0))
        ranges = self._from_middle(np.array([-leeway, leeway])).clip(-1, 1)
        # On a lattice, the search meets the same sums of locations again, and finds them cached.
        step = 2 ** np.floor(np.log2(max((ranges[1] - ranges[0]).min(), 1e-14) / 4))
        low = np.minimum(step * np.floor(ranges[0] / step), 1 - step)
        return np.array([low, np.maximum(step * np.ceil(ranges[1] / step), low + step)])

    def limits(self, k: int) -> Floats:
        """Where `k` locations may be. If they outnumber the clusters, only the outer are held."""
        if len(self.sizes) == k:
            return self._ranges
        limits = anywhere(k)
        limits[1, 0], limits[0, -1] = self._ranges[1, 0], self._ranges[0, -1]
        return limits

    @property
    def are_mirrored(self) -> bool:
        """Whether their sizes and places may be the same from the right as from the left."""
        sizes, (lowest, highest) = self.sizes, self._ranges + self._ranges[:, ::-1]
        is_alike = np.abs(sizes - sizes[::-1]) <= CAP_SIGMAS * np.sqrt(sizes + sizes[::-1])
        return bool(is_alike.all() and lowest.max() <= highest.min())

    def overrule(self, theta: Floats, weights: Floats) -> bool:
        """Whether only the limits keep a location in its cluster, or it gets under half of that."""
        is_held = np.abs(theta - self._ranges) < EDGE * np.diff(self._ranges, axis=0)
        return bool(is_held.any() or (2 * weights * self.curve.n < self.sizes).any())
