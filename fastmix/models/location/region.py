"""Where the locations are sought."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...kernels.jit import Floats
from ...tally.bins import Tally
from .curve import Polyline

CAP_SIGMAS = 3  # How many standard errors a parameter may go beyond what the data allow it.
DETACHED = 8  # An empty stretch of this many radii of the box cuts off what lies beyond.


@dataclass(frozen=True)
class Box:
    """The range in which locations are sought. The search sees it as [-1, 1]."""

    low: float
    high: float

    @classmethod
    def of(cls, tally: Tally, min_weight: float) -> "Box":
        """Hold the centre of any component with `min_weight`, but no lighter, distant cluster.

        Without a box the minimum spends a component on a single far outlier.
        """

        def trimmed(count: int) -> Floats:
            first, last = tally.below.searchsorted([count, tally.n - 1 - count], "right") - 1
            return np.array([tally.low[first], tally.high[last]])

        outer = trimmed(int(min_weight / 2 * tally.n))
        inner = trimmed(max(int(min_weight * tally.n), 1) if min_weight else 0)
        width = inner[1] - inner[0]
        if width > 0:
            return cls(*np.clip(outer, inner[0] - width, inner[1] + width).tolist())
        return cls(*(outer if outer[0] < outer[1] else trimmed(0)).tolist())

    @property
    def radius(self) -> float:
        return (self.high - self.low) / 2

    def to_unit(self, x: Floats) -> Floats:
        far = 1e300 * min(self.radius, 1)
        return np.clip(x - (self.low + self.radius), -far, far) / self.radius

    def from_unit(self, theta: Floats) -> Floats:
        return np.clip(self.low + self.radius + self.radius * theta, self.low, self.high)

    def without_strays(self, tally: Tally) -> Tally:
        """Leave out detached values, if more lie on one side than a symmetric tail could put there.

        However far away they are, each pulls the locations a little, and many of them add up.
        """
        places = self.to_unit(tally.points)
        distances = np.append(1, np.sort(np.abs(places[np.abs(places) > 1])))
        last = distances[:-1][np.diff(distances) > DETACHED].min(initial=np.inf)
        left, right = (int(tally.counts[side * places > last].sum()) for side in (-1, 1))
        if not is_lopsided(left, right):
            return tally
        kept = np.abs(places) <= last
        return replace(tally, low=tally.low[kept], high=tally.high[kept], counts=tally.counts[kept])

    def view(self, curve: Polyline) -> Polyline:
        """Rescale the data, and draw far outliers in, so that they cost no precision.

        Across a stretch wider than the box with no value at that distance on either side, the
        integrand is the same for all parameters. Shortening it takes a constant off the objective.
        """
        knots = self.to_unit(curve.knots)
        far = np.flatnonzero(np.abs(knots) > 3)
        far = far[np.abs(knots[far]).argsort()]
        gaps = np.diff(np.abs(knots[far]), prepend=3)
        knots[far] = np.copysign(3 + np.minimum(gaps, 2).cumsum(), knots[far])
        return Polyline(knots, curve.cells)


def is_lopsided(left: Any, right: Any) -> bool:
    """Whether two counts, or any in two arrays, differ by more than chance would make them."""
    return bool(np.any(np.abs(left - right) > CAP_SIGMAS * np.sqrt(left + right)))


def anywhere(k: int) -> Floats:
    """The limits of k locations, as a row of the lowest and a row of the highest."""
    return np.array([[-1.0] * k, [1.0] * k])
