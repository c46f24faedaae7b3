"""Estimate G, the symmetric distribution that the components share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...base.errors import InputError
from ...kernels.density import WHOLE, silverman, smooth_cdf
from ...kernels.jit import Floats, Ints
from ...tally.bins import Tally
from ...tally.rounding import rounding_step
from .curve import Polyline, midpoints
from .estimate import LocationEstimate, nearest_residuals

NODES_PER_BANDWIDTH = 2.5
GROWTH = 0.01  # Far out, each node is this much further than the last.
FARTHEST = 1e15  # In bandwidths.
EM_STEPS = 100
POLISH_ROUNDS = 400
QUARTILE = 0.6744897501960817  # Of the standard normal.


@dataclass(frozen=True, eq=False)
class Component:
    """An even density, linear between `nodes`, which are in units of the `bandwidth`."""

    bandwidth: float
    nodes: Floats
    heights: Floats

    @cached_property
    def _masses(self) -> Floats:
        """The mass between zero and each node."""
        trapezoids = np.diff(self.nodes) * (self.heights[1:] + self.heights[:-1]) / 2
        return np.append(0, trapezoids.cumsum())

    @property
    def scale(self) -> float:
        """The interquartile range, over that of the standard normal."""
        return float(np.interp(0.25, self._masses, self.nodes)) * self.bandwidth / QUARTILE

    def _distance(self, t: Floats) -> Floats:
        return np.minimum(np.abs(t), self.nodes[-1] * self.bandwidth) / self.bandwidth

    def pdf(self, t: Floats) -> Floats:
        return np.interp(self._distance(t), self.nodes, self.heights) / self.bandwidth

    def cdf(self, t: Floats) -> Floats:
        u = self._distance(t)
        node = self.nodes.searchsorted(u, "right") - 1
        height = (self.heights[node] + np.interp(u, self.nodes, self.heights)) / 2
        mass = self._masses[node] + (u - self.nodes[node]) * height
        return 0.5 + np.sign(t) * np.minimum(mass / self._masses[-1], 1) / 2


@dataclass(frozen=True, eq=False)
class Deconvolved:
    """G, with the smoothed data that it was fitted to.

    `cdf` is theirs at the `edges`, which like `theta` are in bandwidths from the first location.
    """

    component: Component
    estimate: LocationEstimate
    n: int
    theta: Floats
    edges: Floats
    cdf: Floats

    def flanks(self) -> tuple[Floats, Floats]:
        """Count the values that lie further than each node from their nearest location.

        Returns the counts that are seen and those that the fit expects, with a row for each flank:
        below the first location, above it, below the second, and so on.
        """
        unit = replace(self.component, bandwidth=1.0)
        borders = np.concatenate([[-np.inf], midpoints(self.theta), [np.inf]])
        ends = borders.repeat(2)[1:-1, None]
        sides = np.tile([-1.0, 1.0], len(self.theta))[:, None]
        starts = sides * np.minimum(
            sides * self.theta.repeat(2)[:, None] + unit.nodes, sides * ends
        )
        x = np.hstack([ends, starts])
        fitted = unit.cdf(x[..., None] - self.theta) @ self.estimate.weights
        seen, expected = (
            self.n * np.abs(cdf[:, 1:] - cdf[:, :1])
            for cdf in (np.interp(x, self.edges, self.cdf), fitted)
        )
        return seen, expected


class _Deconvolution:
    """EM for the heights of G, so that the mixture is closest to the kernel-smoothed data.

    Smoothing by a symmetric kernel keeps the model true, with G smoothed as well. The data are cut
    at the nodes around every location, so the cells are fine at each, however far apart they are.
    """

    def __init__(self, tally: Tally, estimate: LocationEstimate) -> None:
        residuals = nearest_residuals(tally.points, estimate.locations)
        order = residuals.argsort()
        bandwidth = max(
            silverman(residuals[order], tally.counts[order].astype(float)),
            rounding_step(tally) / 2,
            np.diff(tally.points).min() / 2,
            64 * np.spacing(np.ptp(estimate.locations)),
        )
        self.bandwidth = float(bandwidth)
        reach = min(float(tally.high[-1] - tally.low[0]) / self.bandwidth, FARTHEST) + 10
        bend = 1 / (NODES_PER_BANDWIDTH * GROWTH)
        self.nodes = bend * np.sinh(np.arange(0, np.arcsinh(reach / bend) + 2 * GROWTH, GROWTH))
        self.areas = 2 * np.gradient(self.nodes)  # Under each node's two tents; one at zero.
        self.areas[0] /= 2
        self.heights = 1 / (1 + (self.nodes / tally.n**0.2) ** 2)  # Cauchy, as wide as the data.
        self.heights[-1] = 0

        self.origin, self.weights = estimate.locations[0], estimate.weights
        self.theta = (estimate.locations - self.origin) / self.bandwidth
        self.edges = self._edges()
        self.cdf = self._smooth(tally)
        self.cut()
        for _ in range(EM_STEPS):
            self.step()

    def _edges(self) -> Floats:
        return np.unique(self.theta[:, None] + np.append(-self.nodes, self.nodes))

    def _smooth(self, tally: Tally) -> Floats:
        """The kernel estimate of the c.d.f. at the edges, with each cell's values at their mean."""
        far = 2 * FARTHEST * self.bandwidth
        points = (tally.points - self.origin).clip(-far, far) / self.bandwidth
        starts = np.flatnonzero(np.diff(self.edges.searchsorted(points), prepend=-1))
        counts = np.add.reduceat(tally.counts, starts).astype(float)
        means = np.add.reduceat(points * tally.counts, starts) / counts
        cdf = np.empty_like(self.edges)
        smooth_cdf(means, counts, 1.0, WHOLE, self.edges, cdf)
        return cdf

    def cut(self) -> None:
        """Cut the smoothed data into cells, and place each among the nodes of every component."""
        edges = self._edges()
        masses = np.diff(np.interp(edges, self.edges, self.cdf))
        self.masses = masses[masses > 0]
        self.residuals = (edges[1:] + edges[:-1])[masses > 0] / 2 - self.theta[:, None]
        place = np.interp(np.abs(self.residuals), self.nodes, np.arange(len(self.nodes)))
        self.node: Ints = np.minimum(place.astype(np.int64), len(self.nodes) - 2)
        self.fraction = place - self.node

    def step(self) -> tuple[Floats, Floats]:
        """Update the heights; return the mass of each cell in each component, and G there."""
        inner = self.heights[self.node] * (1 - self.fraction)
        outer = self.heights[self.node + 1] * self.fraction
        density = inner + outer + 1e-200
        share = self.weights[:, None] * (self.masses / (self.weights @ density))
        size, node = len(self.nodes), self.node.ravel()
        tents = np.bincount(node, (share * inner).ravel(), size)
        tents += np.bincount(node + 1, (share * outer).ravel(), size)
        self.heights = tents / (self.areas * tents.sum())
        return share * density, density

    def move(self) -> float:
        """Update the weights too, and the locations by Fisher scoring; return how far they went."""
        slopes = (np.diff(self.heights) / np.diff(self.nodes))[self.node]
        members, density = self.step()
        score = -np.sign(self.residuals) * slopes / np.maximum(density, 1e-100)
        steps = (members * score).sum(axis=1) / ((members * score**2).sum(axis=1) + 1e-300)
        self.theta = self.theta + steps
        self.weights = members.sum(axis=1) / members.sum()
        self.cut()
        return float(np.abs(steps).max())


def deconvolve(tally: Tally, estimate: LocationEstimate) -> Deconvolved:
    """Estimate G for any K and any weights."""
    em = _Deconvolution(tally, estimate)
    component = Component(em.bandwidth, em.nodes, em.heights)
    return Deconvolved(component, estimate, tally.n, em.theta, em.edges, em.cdf)


def polish(tally: Tally, estimate: LocationEstimate) -> LocationEstimate:
    """Climb the smoothed likelihood in G, the weights and the locations together."""
    em = _Deconvolution(tally, estimate)
    standard_error = tally.n**-0.3  # Roughly, in bandwidths.
    for _ in range(POLISH_ROUNDS):
        em.step()
        if em.move() < 1e-3 * standard_error:
            break
    order = em.theta.argsort()
    locations = em.origin + em.bandwidth * em.theta[order]
    return replace(estimate, locations=locations, weights=em.weights[order])


def inverted_cdf(curve: Polyline, estimate: LocationEstimate, t: Floats, monotone: bool) -> Floats:
    """G for K = 2, from inverting the mixture; `monotone` repairs it by isotonic regression.

    With U(u) the share of the data within u of a location,
    G(u) = 1/2 + (w1 U1(u) - w2 U2(u)) / (2 (w1 - w2)) for u >= 0, and G(-u) = 1 - G(u-).
    """
    weights = estimate.weights
    if len(weights) != 2 or weights[0] == weights[1]:
        raise InputError("G can be found by inversion only for k=2 with unequal weights")
    w1, w2 = weights
    around = [Polyline(curve.knots - location, curve.cells) for location in estimate.locations]

    def excess(u: Floats, upper: str = "right", lower: str = "left") -> Floats:
        first, second = (each.count(u, upper) - each.count(-u, lower) for each in around)
        return (w1 * first - w2 * second) / (2 * curve.n * (w1 - w2))

    u = np.abs(t)
    if not monotone:
        return np.where(t < 0, 0.5 - excess(u, "left", "right"), 0.5 + excess(u))
    from scipy.optimize import isotonic_regression

    steps = np.unique(np.abs(np.concatenate([[0], *(each.knots for each in around)])))
    middles = midpoints(steps)
    levels = isotonic_regression(excess(middles), weights=np.diff(steps)).x.clip(0, 0.5)
    if not curve.is_discrete:
        ramp = np.interp(u, [0, *middles, steps[-1]], [0, *levels, 0.5])
        return 0.5 + np.sign(t) * ramp
    passed = np.where(t < 0, steps.searchsorted(u), steps.searchsorted(u, "right"))
    return 0.5 + np.where(t == 0, 1, np.sign(t)) * np.append(levels, 0.5)[passed - 1]
