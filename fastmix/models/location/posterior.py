"""The memberships: Bayes' rule, with G believed only as far out as the data bear it out."""

from dataclasses import dataclass

import numpy as np

from ...kernels.jit import Floats
from .component import QUARTILE, Deconvolved

FEWEST_BEYOND = 3  # A tail with fewer values than this has no shape.
FARTHEST = 1e6  # In scales. The memberships are 0 or 1 long before, and the squares stay precise.


@dataclass(frozen=True, eq=False)
class Posterior:
    """`heights` are G's at the `distances`, in units of the `scale`.

    Beyond the last, log G falls at the rate `hazard`, and bends down as a normal density does. So
    a value that is far from every location goes to the nearest.
    """

    locations: Floats
    weights: Floats
    scale: float
    distances: Floats
    heights: Floats
    hazard: float

    @classmethod
    def of(cls, fit: Deconvolved) -> "Posterior":
        from scipy.optimize import isotonic_regression  # Slow to import, and few fits need it.

        g, estimate = fit.component, fit.estimate
        distances = g.nodes * (g.bandwidth / g.scale)
        # A bump in a tail is a few stray values, and would claim all that lie at its distance.
        heights, tail = g.heights.copy(), slice(distances.searchsorted(QUARTILE), None)
        widths = np.gradient(g.nodes)[tail]
        heights[tail] = isotonic_regression(heights[tail], weights=widths, increasing=False).x

        # A tail that only one outer flank shows belongs to one component, and not to G.
        seen, expected = (counts[[0, -1]] for counts in fit.flanks())
        is_shown = (seen + 1 > expected / 2).all(axis=0) & (seen.sum(axis=0) >= FEWEST_BEYOND)
        last = max(int(is_shown.argmin()) - 1, 0)
        beyond = np.trapezoid(heights[last:], distances[last:])
        distances, heights = distances[: last + 1], np.maximum(heights[: last + 1], 1e-300)
        hazard = float(heights[-1] / max(beyond, 1e-300))
        return cls(estimate.locations, estimate.weights, g.scale, distances, heights, hazard)

    def __call__(self, x: Floats) -> Floats:
        """Each component's share of the density at the vector `x`, a row for each component."""
        margin = (self.distances[-1] + FARTHEST) * self.scale
        x = x.clip(self.locations[0] - margin, self.locations[-1] + margin)
        distance = np.minimum(np.abs(x - self.locations[:, None]), 1e100 * self.scale) / self.scale
        beyond = np.maximum(distance - self.distances[-1], 0)
        fall = beyond * (self.hazard + beyond / 2)
        fall[self.weights == 0] = np.inf
        joint = np.interp(distance, self.distances, self.heights) * self.weights[:, None]
        joint *= np.exp(fall.min(axis=0) - fall)
        return joint / joint.sum(axis=0)
