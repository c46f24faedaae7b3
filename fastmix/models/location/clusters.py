"""Keep the locations in the clusters of the data.

Data that are symmetric as a whole, such as two equal clusters, stay so under any symmetric set of
locations. The objective is then as low with the locations in the valley between the clusters.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...kernels.jit import Floats
from .curve import Polyline
from .region import CAP_SIGMAS, anywhere, is_lopsided

NARROWEST = 2.0**-47  # Of the box; a cluster can be a single value.


@dataclass(frozen=True, eq=False)
class Clusters:
    """The parts of a curve between one or more `cuts`, in the units of the box."""

    curve: Polyline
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
        return self._from_middle(np.array([-leeway, leeway])).clip(-1, 1)

    def limits(self, k: int) -> Floats:
        """Where to seek `k` locations. If they outnumber the clusters, only the outer are held."""
        # With widths that are powers of two, the search meets the same sums again in its cache.
        low, high = self._ranges
        width = 2 ** np.ceil(np.log2(np.clip(high - low, NARROWEST, 2) * (1 + 1 / 8)).clip(max=1))
        low = (np.round(8 * (low + high - width) / width) * width / 16).clip(-1, 1 - width)
        if len(self.sizes) == k:
            return np.array([low, low + width])
        limits = anywhere(k)
        limits[1, 0], limits[0, -1] = low[0] + width[0], low[-1]
        return limits

    @property
    def are_mirrored(self) -> bool:
        """Whether their sizes and places may be the same from the right as from the left."""
        lowest, highest = self._ranges + self._ranges[:, ::-1]
        return not is_lopsided(self.sizes, self.sizes[::-1]) and lowest.max() <= highest.min()

    def overrule(self, theta: Floats, weights: Floats) -> bool:
        """Whether a location is off the centre of its cluster, or gets under half of its share."""
        low, high = self._ranges
        is_light = 2 * weights * self.curve.n < self.sizes
        return bool(((theta <= low) | (high <= theta) | is_light).any())
