"""The result of fitting the tilt model, g(y) = exp(alpha + beta r(y) + gamma r(y)^2) f(y)."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ...base.errors import Contradiction, InputError
from ...base.resampling import Interval, Seed, check_level, percentile_interval
from ...base.workers import Workers
from ...kernels.jit import Floats
from ..cdf.estimate import fit_cdf
from ..problem import Estimate, Problem, Refitter
from ..screening import believable
from .covariance import asymptotic_covariance
from .curve import Affine
from .goodness import GoodnessOfFit, goodness_of_fit, misfit
from .model import Solution, TiltModel
from .scale import Scale
from .slopes import extreme_slopes

NAMES = ("pi1", "alpha", "beta", "gamma")
MLE_PI1 = "pi1 of the MLE"
FAR_ABOVE, FAR_APART = 1.5, 0.1  # As a ratio to the default pi1, and as a difference.
NO_EVIDENCE = "no evidence of a second component"


@dataclass(frozen=True, eq=False)
class TiltEstimate(Estimate):
    """A fitted tilt.

    Attributes
    ----------
    alpha, beta, gamma
        On the scale of r. A two-sided linear tilt is exp(alpha) cosh(beta (r - the null's median)).
        They are NaN where they do not exist, and infinite in a separated fit.
    status
        "interior", "pi1 = 1", "separated", "capped" or "no evidence of a second component".
    raw_pi1
        The estimate before the test for any signal, and before any cap.
    likelihood_ratio
        That test's statistic: twice the maximum log-likelihood, relative to no signal.
    """

    problem: Problem
    model: TiltModel
    scale: Scale
    solution: Solution
    pi1: float
    alpha: float
    beta: float
    gamma: float

    target = None

    @classmethod
    def of(cls, problem: Problem, model: TiltModel, scale: Scale) -> "TiltEstimate":
        solution = model.solve(model.observed)
        pi1, alpha, beta, gamma = solution.curve.parameters(scale.line)
        gamma = gamma if model.family.quadratic else 0.0
        pi1 = pi1 if model.literal else believable(pi1, problem)
        return cls(problem, model, scale, solution, pi1, alpha, beta, gamma)

    @property
    def is_capped(self) -> bool:
        return self.pi1 < 1 - self.solution.curve.a

    @property
    def _is_open(self) -> bool:
        """Whether the data leave the parameters free to be anything."""
        return self.pi1 == 0 or self.is_capped

    @property
    def status(self) -> str:
        if self.is_capped:
            return "capped"
        if self.pi1 == 0:
            return NO_EVIDENCE
        if self.solution.curve.separated:
            return "separated"
        return "pi1 = 1" if self.pi1 == 1 else "interior"

    @property
    def raw_pi1(self) -> float:
        return 1 - self.solution.raw.a

    @property
    def likelihood_ratio(self) -> float:
        return self.solution.likelihood_ratio

    @property
    def parameters(self) -> Mapping[str, float]:
        return {name: getattr(self, name) for name in NAMES[: 3 + self.model.family.quadratic]}

    def null_ratio(self, x: Floats) -> Floats:
        return 1 / self.solution.curve.ratio(self.scale(x))

    def refitter(self, points: Floats) -> Refitter:
        names = tuple(self.parameters)
        line, check_far = self.scale.line, self.solution.far_only
        most = self.pi1 if self.is_capped else 1.0
        refit = _TiltRefit(self.model, check_far, line, self.scale(points), len(names), most)
        return Refitter(self.model.cells.edges, refit, (*names, MLE_PI1))

    def interval(
        self, name: str, replicates: Mapping[str, Floats], confidence_level: float
    ) -> Interval:
        """Percentiles, widened where they are known to fall short."""
        if self._is_open:
            return _anything(name)
        low, high = percentile_interval(replicates[name], confidence_level)
        if name == "pi1" and self.model.literal:
            return low, high
        if name == "pi1":
            # Sparse tails bias the MHDE, and its replicates twice as much; the MLE is spared.
            mle_low, mle_high = percentile_interval(replicates[MLE_PI1], confidence_level)
            return min(low, mle_low), max(high, mle_high)
        if self.model.family.quadratic:
            return (low, high) if math.isfinite(high - low) else _anything(name)
        line, index = self.scale.line, NAMES.index(name)
        curves = extreme_slopes(self.model, confidence_level)
        ends = [low, high, *(curve.parameters(line)[index] for curve in curves)]
        return float(np.fmin.reduce(ends)), float(np.fmax.reduce(ends))

    @cached_property
    def covariance(self) -> Floats:
        """Of `parameters`, by large-sample theory; NaN unless there is a curve of finite slope."""
        return asymptotic_covariance(self.model, self.solution.curve, self.scale.line)

    def wald_interval(self, confidence_level: float = 0.95, parameter: str = "pi1") -> Interval:
        """The estimate give or take so many standard errors; NaN if there is no `covariance`."""
        check_level(confidence_level)
        names = list(self.parameters)
        if parameter not in names:
            raise InputError(f"parameter must be one of {', '.join(names)}, not {parameter!r}")
        if self._is_open:
            return _anything(parameter)
        index, value = names.index(parameter), getattr(self, parameter)
        margin = special.ndtri((1 + confidence_level) / 2) * np.sqrt(self.covariance[index, index])
        if math.isnan(margin):
            return math.nan, math.nan
        low, high = _anything(parameter)
        return max(float(value - margin), low), min(float(value + margin), high)

    def profile_interval(self, confidence_level: float = 0.95) -> Interval:
        """The values of pi1 that the likelihood does not reject; valid at the boundaries too."""
        from .profile import profile_interval

        check_level(confidence_level)
        if self.model.hellinger:
            raise InputError("a profile-likelihood interval needs the method 'mle', not 'mhde'")
        if self._is_open:
            return _anything("pi1")
        return profile_interval(self.model, self.solution, confidence_level)

    def goodness_of_fit(self, n_resamples: int, rng: Seed, workers: Workers) -> GoodnessOfFit:
        return goodness_of_fit(self.model, self.solution, n_resamples, rng, workers)

    @cached_property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self._status_notes(), *self._shape_notes())

    def _status_notes(self) -> Iterator[str]:
        if self.is_capped:
            yield Contradiction(
                f"The null is not exact, and the tilt's pi1 of {self.raw_pi1:.2g} rests on its "
                "shape. So pi1 is that of the method 'cdf', and the tilt means little."
            )
        elif self.pi1 == 0:
            yield (
                f"There is {NO_EVIDENCE} (likelihood ratio {self.likelihood_ratio:.1f}), so pi1 is "
                "reported as 0. A large share of very weak signals cannot be ruled out."
            )
        elif self.solution.curve.separated:
            yield (
                "The best fit is a step at the end of the null's range: beta is infinite, and the "
                "posterior jumps from 0 to 1 there."
            )
        elif self.pi1 == 1:
            yield (
                "The tilt attributes every value to the second component, so every posterior is 1. "
                "A tilt on the wrong scale does this too: compare a transform, or the method 'cdf'."
            )

    def _shape_notes(self) -> Iterator[str]:
        curve, cells = self.solution.curve, self.model.cells
        if self.pi1 > 0 and curve.gamma and not self.model.two_sided:
            seen = cells.points[cells.test > 0]
            if seen[0] < -curve.beta / (2 * curve.gamma) < seen[-1]:
                yield "Under the fitted quadratic tilt the posterior is not monotone."
        if gap := misfit(self.model, self.solution.raw):
            yield Contradiction(
                "The data contradict the tilt model or the null: the fitted c.d.f. is off by "
                f"{gap:.2g}, so pi1 and the posteriors may be far off. The q-values do not "
                "rest on the tilt. Try a transform, the quadratic tilt, or the method 'cdf'."
            )
        elif 0 < self.pi1 < 1:
            (default,) = fit_cdf([self.problem])
            if self.pi1 > max(FAR_ABOVE * default.pi1, default.pi1 + FAR_APART + 2 * default.error):
                yield (
                    f"The tilt's pi1 is far above the {default.pi1:.2g} of the method 'cdf'. The "
                    "difference rests on the tilt's form alone, and a tilt on the wrong scale "
                    "gives the same: see whether it survives a transform."
                )
        if strays := cells.n_strays:
            yield (
                f"Left out of the tilt, as lying far beyond all others: {strays:,} of the controls."
            )

    def details(self) -> dict[str, Any]:
        coefficients = {
            name: value if math.isfinite(value) else None
            for name, value in self.parameters.items()
            if name != "pi1"
        }
        return {
            "tilt": "quadratic" if self.model.family.quadratic else "linear",
            "status": self.status,
            "raw_pi1": self.raw_pi1,
            "likelihood_ratio": self.likelihood_ratio,
            **coefficients,
        }


def _anything(name: str) -> Interval:
    return (0.0, 1.0) if name == "pi1" else (-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class _TiltRefit:
    """A global fit of each replicate. It holds no transform, as a user's may not pickle."""

    model: TiltModel
    check_far: bool
    line: Affine
    points: Floats
    size: int
    most: float  # The cap on pi1, for the posterior.

    def __call__(self, tests: Floats, controls: Floats | None = None) -> Floats:
        cells = self.model.cells
        rows = np.full((len(tests), self.size + 1 + len(self.points)), np.nan)
        for i, row in enumerate(rows):
            # Strays are the only controls in cells where the data's null has none.
            null = cells.null if controls is None else cells.gather(controls[i]) * (cells.null > 0)
            if null.any():
                objective = self.model.objective(null, cells.gather(tests[i]))
                solution = self.model.solve(objective, self.check_far)
                curve = solution.curve
                row[: self.size] = curve.parameters(self.line)[: self.size]
                row[self.size] = 1 - solution.likeliest.a if solution.evident else 0
                lfdr = max(curve.a, 1 - self.most) / curve.ratio(self.points)
                row[self.size + 1 :] = 1 - lfdr.clip(max=1)
        return rows
