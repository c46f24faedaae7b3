"""The objectives of the tilt model, with their derivatives.

The density ratio h / f is w = a + E, where a = 1 - pi1 and E = exp(b + beta t + gamma t^2), or
exp(b) cosh(beta t) if the points t are folded. A value at t then comes from the test sample with
probability rho w / w2, where w2 = 1 - rho + rho w.
"""

from typing import NamedTuple

import numpy as np

from .elementary import exp, log
from .jit import Floats, inline, summing_kernel

A, B, BETA, GAMMA = range(4)
MAX_EXPONENT = 300.0  # The square of E stays finite.


class Objective(NamedTuple):
    """The likelihood or the Hellinger affinity of counts at increasing points."""

    points: Floats
    control: Floats
    test: Floats
    rho: float
    folded: bool
    hellinger: bool


@inline
def clipped_exp(exponent: float) -> float:
    return exp(min(max(exponent, -MAX_EXPONENT), MAX_EXPONENT))


@summing_kernel
def _tilt(objective: Objective, theta: Floats, excess: Floats, slope: Floats) -> float:
    """Fill in E and d log E / d beta; return the controls' log-likelihood that clipping hides."""
    points, control = objective.points, objective.control
    b, beta, gamma = theta[B], theta[BETA], theta[GAMMA]
    hidden = 0.0
    for k in range(len(points)):
        exponent = b + points[k] * (beta + gamma * points[k])
        excess[k], slope[k] = clipped_exp(exponent), points[k]
        hidden -= control[k] * max(exponent - MAX_EXPONENT, 0.0)
    if objective.folded:
        for k in range(len(points)):
            mirrored = clipped_exp(-2 * beta * slope[k])
            excess[k] *= (1 + mirrored) / 2
            slope[k] *= (1 - mirrored) / (1 + mirrored)
    return 0.0 if objective.hellinger else hidden


@summing_kernel
def _likelihood(
    objective: Objective, a: float, excess: Floats, first: Floats, second: Floats
) -> float:
    """Sum n log w - (m + n) log w2; fill in each term's derivatives by w."""
    control, test, rho = objective.control, objective.test, objective.rho
    total = 0.0
    for k in range(len(excess)):
        w, pooled = a + excess[k], control[k] + test[k]
        w2 = 1 - rho + rho * w
        total += test[k] * log(w, w - 1) - pooled * log(w2, rho * (w - 1))
        by_w, by_w2 = 1 / w, rho / w2
        first[k] = test[k] * by_w - pooled * by_w2
        second[k] = pooled * by_w2 * by_w2 - test[k] * by_w * by_w
    return total


@summing_kernel
def _affinity(
    objective: Objective, a: float, excess: Floats, first: Floats, second: Floats
) -> float:
    """Sum -2 (sqrt(observed) - sqrt(fitted))^2 over both samples; fill in derivatives by w."""
    control, test, rho = objective.control, objective.test, objective.rho
    root_rho, root_rest = np.sqrt(rho), np.sqrt(1 - rho)
    total = 0.0
    for k in range(len(excess)):
        w = a + excess[k]
        by_w2 = 1 / (1 - rho + rho * w)
        root_m, root_n, root_w = np.sqrt(control[k]), np.sqrt(test[k]), np.sqrt(w)
        root_mass = np.sqrt((control[k] + test[k]) * by_w2)
        fitted_m, fitted_n = root_mass * root_rest, root_mass * root_rho * root_w
        control_gap = root_m - fitted_m
        if control[k] > test[k]:  # The controls gain what the test loses; this does not cancel.
            control_gap = (fitted_n * fitted_n - test[k]) / (root_m + fitted_m)
        total -= 2 * ((root_n - fitted_n) ** 2 + control_gap**2)
        by_root_w = 1 / root_w
        pull = fitted_m * by_w2 * root_n * root_rho * root_rest * by_root_w
        first[k] = 2 * (pull - fitted_m * by_w2 * root_m * rho)
        second[k] = -pull * by_root_w * by_root_w - 1.5 * rho * by_w2 * first[k]
    return total


@inline
def _total(objective: Objective, a: float, work: Floats) -> float:
    if objective.hellinger:
        return _affinity(objective, a, work[0], work[2], work[3])
    return _likelihood(objective, a, work[0], work[2], work[3])


@summing_kernel
def evaluate(objective: Objective, theta: Floats, work: Floats) -> float:
    """The objective at theta = (a, b, beta, gamma). `work` has 4 rows, for `differentiate`."""
    hidden = _tilt(objective, theta, work[0], work[1])
    return hidden + _total(objective, theta[A], work)


@summing_kernel
def differentiate(points: Floats, work: Floats, gradient: Floats, hessian: Floats) -> None:
    """Fill in the gradient and the Hessian's lower triangle at the last theta evaluated."""
    excess, slope, first, second = work[0], work[1], work[2], work[3]
    g0 = g1 = g2 = g3 = h00 = h10 = h20 = h30 = h11 = h21 = h31 = h22 = h32 = h33 = 0.0
    for k in range(len(points)):
        t, square = slope[k], points[k] * points[k]
        linear, mixed = first[k] * excess[k], second[k] * excess[k]
        both = mixed * excess[k] + linear
        g0, g1, g2, g3 = g0 + first[k], g1 + linear, g2 + linear * t, g3 + linear * square
        h00, h10, h20, h30 = h00 + second[k], h10 + mixed, h20 + mixed * t, h30 + mixed * square
        h11, h21, h31 = h11 + both, h21 + both * t, h31 + both * square
        h22 += mixed * excess[k] * t * t + linear * square
        h32, h33 = h32 + both * t * square, h33 + both * square * square
    gradient[0], gradient[1], gradient[2], gradient[3] = g0, g1, g2, g3
    hessian[0, 0], hessian[1, 0], hessian[2, 0], hessian[3, 0] = h00, h10, h20, h30
    hessian[1, 1], hessian[2, 1], hessian[3, 1] = h11, h21, h31
    hessian[2, 2], hessian[3, 2], hessian[3, 3] = h22, h32, h33


@summing_kernel
def best_level(objective: Objective, start: int, stop: int) -> float:
    """The constant w that suits a run of cells best; NaN if they are empty."""
    control = test = 0.0
    for k in range(start, stop):
        m, n = objective.control[k], objective.test[k]
        control += np.sqrt(m * (m + n)) if objective.hellinger else m
        test += np.sqrt(n * (m + n)) if objective.hellinger else n
    odds = (test / control) ** 2 if objective.hellinger else test / control
    return odds * (1 - objective.rho) / objective.rho


@summing_kernel
def evaluate_step(objective: Objective, a: float, cut: int, jump: float, work: Floats) -> float:
    """The objective as beta goes to infinity: w is a below the cell `cut`, a + `jump` in it."""
    excess = work[0]
    for k in range(len(excess)):
        excess[k] = np.exp(-MAX_EXPONENT) if k <= cut else np.exp(MAX_EXPONENT)
    excess[cut] += jump
    return _total(objective, a, work)
