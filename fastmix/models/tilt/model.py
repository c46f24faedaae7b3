"""The tilt model on fixed cells: its global maximum likelihood, and the test for any signal."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from ...kernels.jit import Floats
from ...kernels.tilt import MAX_EXPONENT, Objective
from ...kernels.tilt_search import search
from ..problem import Problem
from .curve import NO_SIGNAL, TiltCurve
from .grid import Grid, make_grid
from .scale import Scale, Transform

# A known null is a control sample so large that the test sample is this share of the whole. Then
# no value weighs more than -log(rho) in the likelihood, so a far outlier cannot take the fit over.
KNOWN_RHO, KNOWN_REACH = 1e-8, 8.75
LITERAL_RHO, LITERAL_REACH = 1e-100, 22.25
TIE = 1e-6  # A limit is preferred to a curve that is no better than this.
FAR = 10.0  # In null spreads.
STEEPEST = 1000.0
NARROWEST = -8.0  # The gamma of a G that is a quarter as wide as a normal F.


class TiltFamily(NamedTuple):
    """The starts (beta, gamma), the bounds on (a, b, beta, gamma), and the critical value."""

    shapes: Floats
    bounds: Floats
    critical: float  # The likelihood ratio of pure-null data exceeds it about 1% of the time.

    @property
    def quadratic(self) -> bool:
        return bool(self.bounds[1, 3])


def _family(
    shapes: list[tuple[float, float]], beta: float, gamma: float, critical: float
) -> TiltFamily:
    """Beta and gamma start from the given lower bounds; gamma is 0 unless a shape has one."""
    top = STEEPEST if any(shape[1] for shape in shapes) else 0.0
    bounds = [[0, -1e9, beta, gamma], [1, MAX_EXPONENT, STEEPEST, top]]
    return TiltFamily(np.array(shapes, float), np.array(bounds, float), critical)


SLOPES = [(0.5, 0.0), (3.0, 0.0), (16.0, 0.0)]
LINEAR = _family(SLOPES, 0, 0, 9.0)
QUADRATIC = _family([*SLOPES, (0, 0.5), (1, -1), (4, -4), (10, -4), (24, -6)], 0, NARROWEST, 13.0)
TWO_SIDED_QUADRATIC = _family(
    [*SLOPES, *((-beta, 0) for beta, _ in SLOPES), (0, 0.2), (0, 1), (0, 4)], -STEEPEST, 0, 13.0
)


class Solution(NamedTuple):
    """The estimator's curve and the MLE's, the no-signal test's statistic, and its verdict."""

    raw: TiltCurve
    likeliest: TiltCurve
    likelihood_ratio: float
    evident: bool
    far_only: bool = False

    @property
    def curve(self) -> TiltCurve:
        return self.raw if self.evident else NO_SIGNAL


@dataclass(frozen=True, eq=False)
class TiltModel:
    """Fits counts at the points of `cells`: the data's, or a replicate's."""

    cells: Grid
    family: TiltFamily
    folded: bool
    two_sided: bool
    literal: bool

    hellinger: ClassVar[bool] = False

    @classmethod
    def of(
        cls, problem: Problem, literal: bool, tilt: str, transform: str | Transform | None
    ) -> tuple["TiltModel", Scale]:
        folded = problem.alternative == "two-sided" and tilt == "linear"
        scale = Scale.of(problem, transform, folded)
        return cls.on(scale, problem, literal, tilt), scale

    @classmethod
    def on(cls, scale: Scale, problem: Problem, literal: bool, tilt: str) -> "TiltModel":
        two_sided = problem.alternative == "two-sided"
        family = LINEAR if tilt == "linear" else TWO_SIDED_QUADRATIC if two_sided else QUADRATIC
        cells = make_grid(problem, scale, LITERAL_REACH if literal else KNOWN_REACH)
        if not literal:
            cells = cells.without_strays(both_tails=family.quadratic)
        _check_identified(problem, cells, scale.folded, tilt)
        return cls(cells, family, scale.folded, two_sided, literal)

    def objective(self, null: Floats, test: Floats) -> Objective:
        """The likelihood of the test counts, with the controls' counts or a known null's masses."""
        n = float(test.sum())
        if self.cells.known:
            rho = LITERAL_RHO if self.literal else KNOWN_RHO
            null = null * (n * (1 - rho) / rho)
        else:
            rho = n / (n + float(null.sum()))
        return Objective(self.cells.points, null, test, rho, self.folded, False)

    @property
    def observed(self) -> Objective:
        return self.objective(self.cells.null, self.cells.test)

    def maximise(self, objective: Objective) -> tuple[TiltCurve, float]:
        """The global maximum of an objective, and its value."""
        found = np.empty((2, 5))
        cut = search(objective, self.family.shapes, self.family.bounds, found)
        step, (a, b, beta, gamma, value) = found.tolist()
        if value > step[4] + TIE:
            return TiltCurve(a, b, beta, gamma, self.folded), value
        a, b, beta, gamma, value = step
        return TiltCurve(a, b, beta, gamma, self.folded, float(objective.points[cut])), value

    def solve(self, objective: Objective, check_far: bool = True) -> Solution:
        """Replicates `check_far` only if the data's solution was `far_only`."""
        curve, value = self.maximise(objective)
        if value <= TIE:
            curve, value = NO_SIGNAL, 0.0
        elif check_far and not self.literal and (far := self._far_step(objective, value)):
            return far
        evident = self.literal or 2 * value > self.family.critical
        return Solution(self.estimate(objective, curve), curve, 2 * value, evident)

    def estimate(self, objective: Objective, likeliest: TiltCurve) -> TiltCurve:
        """The curve to report for the objective's counts."""
        return likeliest

    def _far_step(self, objective: Objective, value: float) -> Solution | None:
        """The step at the last control, if far values are the only evidence.

        A nearly flat tilt reaches them as well as a step does, and pi1 would be left to noise.
        """
        t = np.abs(objective.points) if self.two_sided else objective.points
        if max(t[0], t[-1]) <= FAR:
            return None
        cut = float(t[objective.control > 0].max())
        far = step_likelihood(objective, t > max(cut, FAR))[1]
        if far == 0 or 2 * (value - far) > self.family.critical:
            return None
        a, value = step_likelihood(objective, t > cut)
        step = TiltCurve(a, -math.inf, math.inf, 0.0, self.two_sided, cut)
        return Solution(step, step, 2 * value, 2 * value > self.family.critical, far_only=True)


def step_likelihood(objective: Objective, beyond: NDArray[np.bool_]) -> tuple[float, float]:
    """The a and the likelihood of a G that holds just the values in cells without controls."""
    n, k, rho = float(objective.test.sum()), float(objective.test[beyond].sum()), objective.rho
    a = max(1 - k / n, 0.0)
    below = (n - k) * math.log(a) if a else 0.0
    return a, below - (n / rho - k) * math.log1p(-rho * k / n) - k * math.log(rho)


def _check_identified(problem: Problem, cells: Grid, folded: bool, tilt: str) -> None:
    needed = 3 if tilt == "linear" else 4
    distinct = int(np.count_nonzero(cells.test + cells.null))
    if not problem.null.discrete and problem.test.exact:
        distinct = min(distinct, len(problem.test.counts))
    if distinct < needed:
        what = "distances from the null's median" if folded else "values"
        raise InputError(
            f"a {tilt} tilt needs at least {needed} distinct {what}, but the data have {distinct}; "
            "use the method 'cdf' or 'multinomial'"
        )
