"""Estimate the locations, weights and variance from a tally."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, combinations_with_replacement

import numpy as np

from ...kernels.jit import Floats, read_only
from ...kernels.walsh import count_sums
from ...tally.bins import ONE_EACH, Tally
from ...tally.rounding import rounding_step
from . import peaks
from .curve import Polyline, midpoints
from .hodges_lehmann import MAX_VALUES, hodges_lehmann
from .objective import objective
from .region import Box
from .search import EXHAUSTIVE, MAX_CERTIFIED_K, NO_CUTS, THOROUGH, Effort, Search

EXACT_KNOTS = 4096  # Up to here the search runs on the distinct values themselves.
SEPARATE = 4  # Components are apart once the locations vary this many times more than they do.
SEPARATE_MEDIANS = 2  # The same for medians, whose errors the other values do not offset.
SMALL_SAMPLE = 100  # Up to here, even a wide gap may fall short of a clear valley.
# A sum of squared normals exceeds this many times its mean with a probability of at most 1/200.
CLEAR_ASYMMETRY = 7.88


@dataclass(frozen=True, eq=False)
class LocationEstimate:
    locations: Floats
    weights: Floats
    certified: bool = False
    is_capped: bool = False  # Whether a cap holds a weight back.
    cuts: Floats = field(default_factory=lambda: NO_CUTS)  # Between clusters, in the box's units.
    at_medians: bool = False  # Whether those clusters placed the locations, and not the objective.


@dataclass(frozen=True, eq=False)
class LocationProblem:
    """The data, and the options that define the estimator for every K."""

    tally: Tally
    box: Box
    resolution: float
    literal: bool
    min_weight: float

    @classmethod
    def of(
        cls, tally: Tally, literal: bool, min_weight: float, resolution: float | None
    ) -> "LocationProblem":
        box = Box.of(tally, min_weight)
        fitted = tally if literal else box.without_strays(tally)
        if resolution is None:
            resolution = 0.0 if literal else default_resolution(fitted)
        return cls(fitted, box, float(resolution), literal, min_weight)

    @cached_property
    def curve(self) -> Polyline:
        return Polyline.of(self.tally, self.resolution)

    @cached_property
    def unit_curve(self) -> Polyline:
        return self.box.view(self.curve)

    @cached_property
    def valleys(self) -> Floats:
        return peaks.find_valleys(self.tally, self.min_weight, peaks.CLEAR)

    @property
    def n_peaks(self) -> int:
        return len(self.valleys) + 1

    def cuts(self, k: int) -> Floats:
        """Where to part the data into at most `k` clusters, in the units of the box."""
        if self.literal or k == 1:
            return NO_CUTS
        valleys = self.valleys
        if len(valleys) < k - 1 and self.tally.n <= SMALL_SAMPLE:
            likely = peaks.find_valleys(self.tally, self.min_weight, peaks.LIKELY)
            valleys = likely if len(likely) >= k - 1 else valleys
        return np.sort(self.box.to_unit(valleys[: k - 1]))

    def solve(self, k: int, effort: Effort = THOROUGH) -> LocationEstimate:
        """A location in each cluster, unless that misfits and a fit that ignores them does not."""
        held = self._solve(k, effort, self.cuts(k))
        if len(held.cuts) and self.asymmetry_ratio(held) > CLEAR_ASYMMETRY:
            # Data that are symmetric as a whole are also fitted by locations in the valleys.
            if self.asymmetry_ratio(self.solve(1)) <= CLEAR_ASYMMETRY:
                return held
            if self.asymmetry_ratio(free := self._solve(k, effort, NO_CUTS)) < 1:
                return free
        return held

    def _solve(self, k: int, effort: Effort, cuts: Floats) -> LocationEstimate:
        curve = self.unit_curve
        if len(curve.knots) > EXACT_KNOTS and not (self.literal and self.tally.exact):
            # The error of a ramp falls as its width squared, and the standard error as sqrt(n).
            curve = curve.thin(min(int(50 * self.tally.n**0.25), 4 * EXACT_KNOTS))
        has_vertices = self.tally.exact and curve.is_discrete and k <= MAX_CERTIFIED_K
        if has_vertices and k == 1 and self.tally.n <= MAX_VALUES:
            centre = hodges_lehmann(self.tally.points, pairs="all", counts=self.tally.counts)
            return LocationEstimate(np.array([centre]), np.ones(1), certified=True)
        search = Search(curve, not self.literal, cuts)
        minimum = search.locate(k, EXHAUSTIVE if has_vertices and effort is THOROUGH else effort)
        locations = self.box.from_unit(minimum.theta)
        if minimum.at_medians:
            return LocationEstimate(locations, minimum.weights, cuts=cuts, at_medians=True)
        if has_vertices:
            vertex = _nearest_vertex(self.tally.points, locations)
            there = search.at(self.box.to_unit(vertex), minimum.certified)
            inside = self.box.low <= vertex[0] and vertex[-1] <= self.box.high
            if inside and there.value <= minimum.value + search.noise:
                minimum, locations = there, vertex
        is_capped = Search(curve, capped=False).at(minimum.theta).value < minimum.value
        return LocationEstimate(locations, minimum.weights, minimum.certified, is_capped, cuts)

    def variance(self, estimate: LocationEstimate) -> float:
        seen = self.curve.cells > 0
        points, counts = self.curve.middles[seen], self.curve.cells[seen]
        return component_variance(points, counts, 0.0, estimate, self.literal)

    def beyond_rounding(self, value: float) -> float:
        """The part of an objective, in the units of the box, that rounding cannot account for.

        Its root moves by at most twice the L2 error of the histogram's c.d.f., which stays as n
        grows. Of the squared rises from bar to bar, 2 / n is only noise.
        """
        rises = np.diff(self.tally.counts, prepend=0, append=0) / self.tally.n
        roughness = max(float(rises @ rises) - 2 / self.tally.n, 0)
        error = np.sqrt(self.resolution / self.box.radius * roughness / 120)
        return float(max(np.sqrt(max(value, 0)) - 2 * error, 0) ** 2)

    def asymmetry_ratio(self, estimate: LocationEstimate) -> float:
        """The objective over 2 E|W| / n, which bounds its mean if the model holds.

        Both stop at the width of the box, so that the noise of far tails hides nothing.
        """
        curve, theta, reach = self.unit_curve, self.box.to_unit(estimate.locations), 2.0
        distances = np.minimum(np.abs(curve.middles - theta[:, None]), reach)
        bound = 2 * (estimate.weights @ distances @ curve.cells) / curve.n**2
        left = self.beyond_rounding(objective(curve, theta, estimate.weights, reach))
        return left / float(bound) if bound else 0.0  # Then all values are at the locations.


def default_resolution(tally: Tally) -> float:
    """The rounding step, if it is coarse beside the standard error of a location; else 0.

    On rounded data the estimate sticks to the lattice. The commonest value has a share of about
    0.4 step / sd, so this asks for a step above 2.5 sd / sqrt(n), with sd that of a component.
    """
    return rounding_step(tally) if tally.counts.max() > np.sqrt(tally.n) else 0.0


def _nearest_vertex(points: Floats, locations: Floats) -> Floats:
    """On discrete data, K independent sums of two locations each equal a sum of two values."""
    k = len(locations)
    rows = np.array([a + b for a, b in combinations_with_replacement(np.eye(k), 2)])
    sums = rows @ locations
    sides = np.array([count_sums(read_only(points), ONE_EACH, t)[2:] for t in sums])
    nearest = np.where(sums - sides[:, 0] <= sides[:, 1] - sums, *sides.T)
    choices = map(list, combinations(np.abs(nearest - sums).argsort(), k))
    chosen = next(choice for choice in choices if abs(np.linalg.det(rows[choice])) > 0.5)
    return np.linalg.solve(rows[chosen], nearest[chosen])


def nearest_residuals(points: Floats, locations: Floats) -> Floats:
    return points - locations[(midpoints(locations)).searchsorted(points)]


def component_variance(
    points: Floats, counts: Floats, within: float, estimate: LocationEstimate, literal: bool
) -> float:
    """The sample variance less that of the locations; `within` is what the points leave out.

    That difference drowns in noise when the components are far apart, and can be negative. The
    mean squared distance from the nearest location then stands in, unless `literal`.
    """
    n, locations, weights = counts.sum(), estimate.locations, estimate.weights
    with np.errstate(over="ignore", invalid="ignore"):
        between = weights @ (locations - weights @ locations) ** 2
        centred = points - locations[0]
        variance = (counts @ (centred - counts / n @ centred) ** 2 + within) / (n - 1) - between
        nearest = (counts @ nearest_residuals(points, locations) ** 2 + within) / n
        separate = SEPARATE_MEDIANS if estimate.at_medians else SEPARATE
        is_usable = variance > 0 and between <= separate**2 * nearest
    return float(variance if literal or is_usable else nearest)
