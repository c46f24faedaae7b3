"""The profile likelihood of pi1 in the tilt model, and its interval.

The objective that the MLE maximises equals the empirical likelihood only at its maximum, and its
intervals are too wide. Here the pooled counts s are split by a logistic curve q, so that
F = s (1 - q) and G = s q, each scaled to sum to 1. That meets the constraints for any curve.
"""

import math
from functools import cache

import numpy as np
from scipy import optimize, special

from ...base.resampling import Interval
from ...kernels.jit import Floats
from ...kernels.tilt import Objective
from .curve import TiltCurve
from .model import Solution, TiltModel, step_likelihood


def profile_interval(model: TiltModel, solution: Solution, confidence_level: float) -> Interval:
    """The ends, on each side of the estimate, of the pi1 that the likelihood ratio accepts."""
    objective, curve = model.observed, solution.raw
    z = special.ndtri((1 + confidence_level) / 2)

    @cache
    def margin(pi1: float) -> float:
        """On the scale of the deviance's root, which is nearly linear in pi1."""
        if pi1 == 1 - curve.a:
            return z
        deviance = solution.likelihood_ratio - 2 * profile(model, objective, curve, pi1)
        return z - math.sqrt(max(deviance, 0))

    def limit(end: float) -> float:
        if margin(end) >= 0:
            return end
        tolerance = 1e-3 * math.sqrt((1 - curve.a) / objective.test.sum())
        return float(optimize.brentq(margin, end, 1 - curve.a, xtol=tolerance))

    return limit(0.0), limit(1.0)


def profile(model: TiltModel, objective: Objective, fitted: TiltCurve, pi1: float) -> float:
    """The highest log-likelihood with the given pi1, relative to no signal."""
    if pi1 == 0:
        return 0.0
    t, rho, size = objective.points, objective.rho, 2 + model.family.quadratic
    bounds = [(None, None), *model.family.bounds.T[2 : size + 1]]
    best = max(0.0, _step(objective, fitted, pi1))
    starts = [] if fitted.separated else [(fitted.b + math.log(rho), fitted.beta, fitted.gamma)]
    for beta, gamma in model.family.shapes:
        # Put the logistic curve's knee where it leaves about rho pi1 of the pooled mass to G.
        shape = TiltCurve(0.0, 0.0, beta, gamma, objective.folded)
        starts.append((_intercept(objective, np.log(shape.excess(t)), rho * pi1), beta, gamma))
    for start in starts:
        found = optimize.minimize(
            _loss,
            start[:size],
            (objective, pi1),
            "L-BFGS-B",
            jac=True,
            bounds=bounds,
            options={"ftol": 1e-15, "gtol": 1e-7},
        )
        best = max(best, -found.fun)
    return best


def _intercept(objective: Objective, shape: Floats, share: float) -> float:
    pooled = objective.control + objective.test

    def surplus(intercept: float) -> float:
        return float(pooled @ special.expit(intercept + shape) / pooled.sum() / share - 1)

    return float(optimize.brentq(surplus, -700, 400, xtol=1e-2))


def _loss(theta: Floats, objective: Objective, pi1: float) -> tuple[float, Floats]:
    """Minus the log-likelihood of the split with log odds (1, t, t^2) theta, and its gradient."""
    t, test, pooled = objective.points, objective.test, objective.control + objective.test
    curve = TiltCurve(
        0.0, theta[0], theta[1], theta[2] if len(theta) > 2 else 0.0, objective.folded
    )
    odds, total = curve.excess(t), pooled.sum()
    q = odds / (1 + odds)
    in_g, in_f = pooled @ q / total, pooled @ (1 / (1 + odds)) / total
    signal = pi1 * odds * (in_f / in_g)
    w = 1 - pi1 + signal
    log_in_f = math.log1p(-in_g) if in_g < 0.5 else math.log(in_f)
    value = test @ np.log(w) - pooled @ np.log1p(odds) - total * log_in_f

    drawn = test * (signal / w)
    shift = pooled * q / (1 + odds) * (1 - drawn.sum() / (total * in_g)) / in_f
    by_log_odds = drawn - pooled * q + shift
    gradient = np.array([by_log_odds.sum(), by_log_odds @ curve.slope(t), by_log_odds @ (t * t)])
    return -float(value), -gradient[: len(theta)]


def _step(objective: Objective, fitted: TiltCurve, pi1: float) -> float:
    """The likelihood in the limit of infinite beta, with G beyond all the controls."""
    t = np.abs(objective.points) if fitted.folded else objective.points
    a, value = step_likelihood(objective, t > t[objective.control > 0].max())
    if a == 1:
        return -math.inf
    n = objective.test.sum()
    return value - n * (special.rel_entr(a, 1 - pi1) + special.rel_entr(1 - a, pi1))
