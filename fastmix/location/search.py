"""Find the global minimum of the objective: branch and bound, or a multistart beyond K = 3."""

from dataclasses import dataclass

import numpy as np

from ..kernels import location as kernels
from ..kernels.jit import Floats
from ..tally import Tally
from .curve import Curve

MAX_CERTIFIED_K = 3
CERTIFIED_GAP = 1e-3  # A certificate says that nothing is lower by more than this share.
CAP_SIGMAS = 3  # How many standard errors a weight may exceed what the data allow it.
BOX_COST = {2: 30, 3: 130}  # In the steps of a sweep, which take about 4 ns each.
MAX_BOXES = 1 << 20  # At one depth; it bounds the memory.


@dataclass(frozen=True)
class Effort:
    """The relative tolerance to aim for, the most steps to spend on it, and starts a component."""

    tolerance: float
    steps: float
    starts: int


THOROUGH = Effort(tolerance=1e-6, steps=5e8, starts=60)
EXHAUSTIVE = Effort(tolerance=1e-11, steps=5e8, starts=60)
QUICK = Effort(tolerance=CERTIFIED_GAP, steps=5e7, starts=8)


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

    def view(self, curve: Curve) -> Curve:
        """Rescale the data, and draw far outliers in, so that they cost no precision.

        Across a stretch wider than the box with no value at that distance on either side, the
        integrand is the same for all parameters. Shortening it takes a constant off the objective.
        """
        knots = self.to_unit(curve.knots)
        far = np.flatnonzero(np.abs(knots) > 3)
        far = far[np.abs(knots[far]).argsort()]
        gaps = np.diff(np.abs(knots[far]), prepend=3)
        knots[far] = np.copysign(3 + np.minimum(gaps, 2).cumsum(), knots[far])
        return Curve(knots, curve.cells)


@dataclass(frozen=True, eq=False)
class Minimum:
    """In the units of the box."""

    theta: Floats
    weights: Floats
    value: float
    certified: bool


@dataclass(frozen=True, eq=False)
class Search:
    """The objective on a curve in the units of the box, with or without the caps on weights."""

    curve: Curve
    capped: bool

    @property
    def noise(self) -> float:
        """The rounding error of the objective, whose terms are of the order of the box."""
        return 4e-16 * float(np.sqrt(len(self.curve.knots)) + 4)

    @property
    def _data(self) -> tuple[Floats, Floats, float]:
        return *self.curve.tables, CAP_SIGMAS / np.sqrt(self.curve.n) if self.capped else np.inf

    def at(self, theta: Floats, certified: bool = False) -> Minimum:
        """Profile out the weights."""
        weights, gradient = np.empty((2, len(theta)))
        value = kernels.profile(*self._data, theta, weights, gradient)
        return Minimum(theta, weights, value, certified)

    def descend(self, start: Floats, step: float, tolerance: float) -> tuple[float, Floats]:
        theta = start.copy()
        value = kernels.descend(*self._data, theta, step, tolerance, self.noise)
        return value, np.sort(theta)

    def minimise(self, k: int, effort: Effort) -> Minimum:
        if k == 1:  # Convex.
            theta, step, certified = self.curve.quantile(np.array([0.5])).clip(-1, 1), 0.05, True
        elif k <= MAX_CERTIFIED_K:
            theta, step, certified = self._branch_and_bound(k, effort)
        else:
            (theta, step), certified = self._multistart(k, effort), False
        return self.at(self.descend(theta, step, effort.tolerance / 1000)[1], certified)

    def _branch_and_bound(self, k: int, effort: Effort) -> tuple[Floats, float, bool]:
        """Halve all boxes that could hold a lower value than the best centre, until none can."""
        data, noise = self._data, self.noise
        cache = np.full((1 << kernels.CACHE_BITS, 3), np.nan)
        boxes, best, theta = np.zeros((1, k + 2)), np.inf, np.zeros(k)
        half, steps = 1.0, 0
        while 0 < len(boxes) << k <= MAX_BOXES and half > kernels.DEEPEST and steps < effort.steps:
            half /= 2
            children = np.empty((len(boxes) << k, k + 2))
            count, sweeps = kernels.bound_boxes(*data, cache, boxes, half, children)
            steps += count * BOX_COST[k] + sweeps * len(data[0])
            lowest = children[children[:count, k].argmin()]
            if lowest[k] < best:
                best, theta = lowest[k], lowest[:k].copy()
            boxes = children[:count][
                children[:count, k + 1] < best * (1 - effort.tolerance) - noise
            ]
        return theta, half, bool((boxes[:, k + 1] >= best * (1 - CERTIFIED_GAP) - noise).all())

    def _multistart(self, k: int, effort: Effort) -> tuple[Floats, float]:
        """Descend from scattered quantiles, and from the best so far with one location moved."""
        coarse = Search(self.curve.thin(64 * k), self.capped)
        step = max(np.diff(self.curve.quantile(np.linspace(0, 1, 4 * k))).min(), 1e-12)
        levels = np.random.default_rng(0).random((effort.starts * k, k))
        levels[::4] = (np.arange(k) + levels[::4]) / k
        best, theta = np.inf, np.zeros(k)
        for index, start in enumerate(self.curve.quantile(levels).clip(-1, 1)):
            if index % 2:
                start = np.where(np.arange(k) == index // 2 % k, start, theta)
            value, reached = coarse.descend(start, step, 1e-5)
            if value < best:
                best, theta = value, reached
        return theta, step / 100
