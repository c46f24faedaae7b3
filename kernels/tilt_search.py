"""The global maximum of a tilt objective: Newton's method from a few starts, and the limits."""

import numpy as np

from .jit import Floats, kernel
from .tilt import BETA, GAMMA, A, B, Objective, best_level, differentiate, evaluate, evaluate_step

MAX_ITERATIONS = 400
ROUGH, EXACT = 1e-4, 1e-10  # The gain below which a start, and then the best one, has converged.
ROUNDING = 2e-15  # Of the objective, for each observation.


@kernel
def _direction(
    theta: Floats, gradient: Floats, hessian: Floats, bounds: Floats, size: np.int64, work: Floats
) -> float:
    """Put into work[4] a Newton step in the first `size` parameters; return its gain.

    A parameter that a bound holds back stays. Pivots are made positive, so the step goes uphill.
    """
    held = 0
    for i in range(4):
        outward = theta[i] <= bounds[0, i] if gradient[i] <= 0 else theta[i] >= bounds[1, i]
        held |= int(i >= size or outward) << i
    while True:
        gain = 0.0
        for i in range(4):  # Factor -hessian as L D L', with D on the diagonal, and solve L.
            work[4, i] = gradient[i]
            for j in range(i + 1):
                entry = -hessian[i, j]
                for k in range(j):
                    entry -= work[i, k] * work[j, k] * work[k, k]
                if j < i:
                    work[i, j] = 0.0 if held & (1 << i | 1 << j) else entry / work[j, j]
                    work[4, i] -= work[i, j] * work[4, j]
                else:
                    work[i, i] = max(abs(entry), 1e-14 * abs(hessian[i, i]), 1e-100)
            if held >> i & 1:
                work[4, i], work[i, i] = 0.0, 1.0
            gain += work[4, i] ** 2 / work[i, i]
        blocked = 0
        for i in range(3, -1, -1):
            work[4, i] /= work[i, i]
            for j in range(i + 1, 4):
                work[4, i] -= work[j, i] * work[4, j]
            below = work[4, i] < 0 and theta[i] <= bounds[0, i]
            blocked |= (below or (work[4, i] > 0 and theta[i] >= bounds[1, i])) << i
        if not blocked:
            return gain
        held |= blocked


@kernel
def _advance(theta: Floats, step: Floats, length: float, bounds: Floats, out: Floats) -> float:
    """Go `length` along the step, or less at a bound or on a wild step; return how far."""
    for i in range(4):
        if step[i] != 0:
            room = abs(bounds[1 if step[i] > 0 else 0, i] - theta[i]) * (1 + 1e-9)
            length = min(length, min(room, 2 + 2 * abs(theta[i])) / abs(step[i]))
    for i in range(4):
        out[i] = min(max(theta[i] + length * step[i], bounds[0, i]), bounds[1, i])
    return length


@kernel
def climb(
    objective: Objective, theta: Floats, bounds: Floats, tolerance: float, work: Floats
) -> float:
    """Move theta to a local maximum within the bounds; return the objective there."""
    space = np.empty((16, 4))
    gradient, trial, hessian = space[0], space[1], space[2:6]
    newton, step, mending, mend = space[6:11], space[10], space[11:16], space[15]
    value = evaluate(objective, theta, work)
    for _ in range(MAX_ITERATIONS):
        differentiate(objective.points, work, gradient, hessian)
        gain = _direction(theta, gradient, hessian, bounds, np.int64(4), newton)
        length, reached = 1.0, -np.inf
        while gain * length > tolerance and not reached > value:
            length = _advance(theta, step, length, bounds, trial)
            reached = evaluate(objective, trial, work)
            if not reached > value:
                # The ridge is narrow and bends, most of all at large n: step back onto it.
                differentiate(objective.points, work, gradient, hessian)
                mended = _direction(trial, gradient, hessian, bounds, np.int64(3), mending)
                if reached + mended > value:
                    _advance(trial, mend, 1.0, bounds, trial)
                    reached = evaluate(objective, trial, work)
            length /= 4
        if not reached > value:
            break
        value = reached
        for i in range(4):
            theta[i] = trial[i]
    return value


@kernel
def _place(objective: Objective, beta: float, gamma: float, theta: Floats, work: Floats) -> None:
    """Start a curve of the given shape at the best of a few knees in the controls' upper tail."""
    points, control, test = objective.points, objective.control, objective.test
    m = 0.0
    for k in range(len(points)):
        m += control[k]
    side = -1 if beta < 0 else 1
    best = -np.inf
    best_a, best_b = 0.5, -1.0
    m_below, n_below, share = 0.0, 0.0, 0.7
    for k in range(len(points)):
        k = k if side > 0 else len(points) - 1 - k
        m_below, n_below = m_below + control[k], n_below + test[k]
        if control[k] == 0 or 1 - m_below / m > share or share < 1e-12:
            continue
        share = (1 - m_below / m) * (0.5 if share > 0.15 else 0.15)
        theta[A] = min(max(n_below / m_below * (1 - objective.rho) / objective.rho, 0.01), 1.0)
        theta[B] = -1 - points[k] * (beta + gamma * points[k])
        theta[BETA], theta[GAMMA] = beta, gamma
        value = evaluate(objective, theta, work)
        if value > best:
            best, best_a, best_b = value, theta[A], theta[B]
    theta[A], theta[B], theta[BETA], theta[GAMMA] = best_a, best_b, beta, gamma


@kernel
def search(objective: Objective, shapes: Floats, bounds: Floats, out: Floats) -> int:
    """Fill two rows of `out` with (a, b, beta, gamma, value): the best step and the best curve.

    The step is the limit of infinite beta at the last control, whose cell is returned; exp(b) is
    its rise within that cell. The curve is the best reached from the (beta, gamma) in `shapes`.
    """
    cells = len(objective.points)
    work = np.empty((4, cells))
    step, curve, theta = out[0], out[1], np.empty(4)
    cut, n = cells - 1, 0.0
    while cut > 0 and objective.control[cut] == 0:
        cut -= 1
    for k in range(cells):
        n += min(objective.test[k], objective.control[k] * objective.rho / (1 - objective.rho))
    noise = ROUNDING * n

    zero = cut - cut  # A literal 0 would compile `best_level` a second time.
    a, top = best_level(objective, zero, cut), best_level(objective, cut, cut + 1)
    if not top > a:
        a = top = best_level(objective, zero, cut + 1)
    step[A] = min(a, 1.0)
    jump = top - step[A] if top > a else 0.0
    step[B], step[BETA], step[GAMMA] = np.log(jump), np.inf, 0.0
    step[4] = evaluate_step(objective, step[A], cut, jump, work)

    curve[4] = -np.inf
    for shape in range(len(shapes)):
        _place(objective, shapes[shape, 0], shapes[shape, 1], theta, work)
        value = climb(objective, theta, bounds, ROUGH + noise, work)
        if value > curve[4]:
            curve[0], curve[1], curve[2], curve[3] = theta[0], theta[1], theta[2], theta[3]
            curve[4] = value
    curve[4] = climb(objective, curve, bounds, EXACT + noise, work) - noise
    return cut
