"""Find the global minimum of the objective: branch and bound, or a multistart beyond K = 3."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...kernels import location as kernels
from ...kernels.jit import Floats
from ...kernels.location import CENTRE, HALF
from .clusters import Clusters
from .curve import Polyline, midpoints
from .region import CAP_SIGMAS, anywhere

MAX_CERTIFIED_K = 3
CERTIFIED_GAP = 1e-3  # A certificate says that nothing is lower by more than this share.
BOX_COST = {2: 30, 3: 130}  # What a box is charged, in the steps of a sweep (about 4 ns each).
ROUND_COST = 20_000
REFINING = 5e7  # The steps after which a search that is already certified stops.
MAX_BOXES = 1 << 20  # At one depth; it bounds the memory.
NO_CUTS: Floats = np.empty(0)


@dataclass(frozen=True)
class Effort:
    """The relative tolerance to aim for, the most steps to spend on it, and starts a component."""

    tolerance: float
    steps: float
    starts: int


THOROUGH = Effort(tolerance=1e-4, steps=5e8, starts=60)
EXHAUSTIVE = Effort(tolerance=1e-11, steps=5e8, starts=60)
QUICK = Effort(tolerance=CERTIFIED_GAP, steps=5e7, starts=8)


@dataclass(frozen=True, eq=False)
class Minimum:
    """In the units of the box."""

    theta: Floats
    weights: Floats
    value: float
    certified: bool
    at_medians: bool = False  # Whether the clusters placed the locations, and not the objective.


@dataclass(frozen=True, eq=False)
class Search:
    """The objective on a curve in the units of the box; `capped` adds what the data allow.

    `cuts` part the data into clusters, each of which holds a location.
    """

    curve: Polyline
    capped: bool
    cuts: Floats = field(default_factory=lambda: NO_CUTS)

    @property
    def noise(self) -> float:
        """The rounding error of the objective, whose terms are of the order of the box."""
        return 4e-16 * float(np.sqrt(len(self.curve.knots)) + 4)

    @property
    def _data(self) -> tuple[Floats, Floats, float]:
        return *self.curve.tables, CAP_SIGMAS / np.sqrt(self.curve.n) if self.capped else np.inf

    @cached_property
    def _clusters(self) -> Clusters:
        return Clusters(self.curve, self.cuts)

    def _limits(self, k: int) -> Floats:
        return self._clusters.limits(k) if len(self.cuts) else anywhere(k)

    def at(self, theta: Floats, certified: bool = False) -> Minimum:
        """Profile out the weights."""
        weights, gradient = np.empty((2, len(theta)))
        value = kernels.profile(*self._data, anywhere(len(theta)), theta, weights, gradient)
        return Minimum(theta, weights, value, certified)

    def descend(
        self, start: Floats, limits: Floats, step: float, tolerance: float
    ) -> tuple[float, Floats]:
        theta = start.clip(*limits)
        value = kernels.descend(*self._data, limits, theta, step, tolerance, self.noise)
        return value, np.sort(theta)

    def minimise(self, k: int, effort: Effort) -> Minimum:
        limits = self._limits(k)
        if k == 1:  # Convex.
            theta, step, certified = self.curve.quantile(np.array([0.5])), 0.05, True
        elif k <= MAX_CERTIFIED_K:
            theta, step, certified = self._branch_and_bound(limits, effort)
        else:
            *_, (theta, step) = self._multistart(limits, effort)
            certified = False
        return self.at(self.descend(theta, limits, step, effort.tolerance / 1000)[1], certified)

    def is_below(self, value: float, start: Floats, effort: Effort) -> bool:
        """Whether the minimum is below `value`. A descent from a good `start` often shows it."""
        limits, k = self._limits(len(start)), len(start)
        if self.descend(start, limits, 0.01, effort.tolerance)[0] < value:
            return True
        if 1 < k <= MAX_CERTIFIED_K:
            return self.at(self._branch_and_bound(limits, effort, value)[0]).value < value
        return k > 1 and any(
            self.descend(theta, limits, step, effort.tolerance)[0] < value
            for theta, step in self._multistart(limits, effort)
        )

    def locate(self, k: int, effort: Effort) -> Minimum:
        """The minimum; or the clusters' medians, where the objective cannot place the locations."""
        if k == 1 or len(self.cuts) != k - 1:
            return self.minimise(k, effort)
        clusters = self._clusters
        if clusters.are_mirrored:  # Halfway is then a steadier cut than the floor of a valley.
            clusters = Clusters(self.curve, midpoints(clusters.medians))
        else:
            minimum = self.minimise(k, effort)
            if not clusters.overrule(minimum.theta, minimum.weights):
                return minimum
        medians, shares = clusters.medians.clip(-1, 1), clusters.sizes / self.curve.n
        return Minimum(medians, shares, np.nan, certified=False, at_medians=True)

    def _branch_and_bound(
        self, limits: Floats, effort: Effort, target: float | None = None
    ) -> tuple[Floats, float, bool]:
        """Halve all boxes that could hold a lower value than the best centre, until none can.

        With a `target`, only go on until it is known whether anything lies below that.
        """
        k, data, noise = limits.shape[1], self._data, self.noise
        cache, cached = np.full((kernels.CACHE_ROWS, 3), np.nan), 0
        boxes = np.ones((1, 3, k + 1))
        boxes[0, CENTRE, :k], boxes[0, HALF, :k] = limits.mean(axis=0), np.ptp(limits, axis=0) / 2
        best, value, steps, certified = boxes[0], np.inf, 0, False
        while 0 < len(boxes) << k <= MAX_BOXES:
            if steps >= (REFINING if certified else effort.steps):
                break
            parts = np.empty(((len(boxes) << k) + 1, 3, k + 1))
            parts = parts[: kernels.split_boxes(boxes, parts)]
            sweeps = kernels.bound_boxes(*data, cache, parts)
            if (cached := cached + sweeps) > len(cache) // 2:
                cache[:], cached = np.nan, 0
            steps += ROUND_COST + len(parts) * BOX_COST[k] + sweeps * len(data[0])
            lowest = parts[parts[:, CENTRE, k].argmin()]
            if lowest[CENTRE, k] < value:
                best, value = lowest.copy(), lowest[CENTRE, k]
            bar = value if target is None else target if target <= value else 0.0
            boxes = parts.compress(parts[:, HALF, k] < bar * (1 - effort.tolerance) - noise, 0)
            certified = bool((boxes[:, HALF, k] >= value * (1 - CERTIFIED_GAP) - noise).all())
        return best[CENTRE, :k], best[HALF, :k].min(), certified

    def _multistart(self, limits: Floats, effort: Effort) -> Iterator[tuple[Floats, float]]:
        """Descend from scattered quantiles, and from the best so far with one location moved.

        Yields each new best, with a step to go on from it.
        """
        k = limits.shape[1]
        coarse = Search(self.curve.thin(64 * k), self.capped)
        step = max(np.diff(self.curve.quantile(np.linspace(0, 1, 4 * k))).min(), 1e-12)
        levels = np.random.default_rng(0).random((effort.starts * k, k))
        levels[::4] = (np.arange(k) + levels[::4]) / k
        best, theta = np.inf, np.zeros(k)
        for index, start in enumerate(self.curve.quantile(levels)):
            if index % 2:
                start = np.where(np.arange(k) == index // 2 % k, start, theta)
            value, reached = coarse.descend(np.sort(start), limits, step, 1e-5)
            if value < best:
                best, theta = value, reached
                yield theta, step / 100
