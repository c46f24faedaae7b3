"""EM for normal components with one variance.

The parameters are K means, K log weights and the log variance. `within` is the sum of squares
that the points leave out, if they are the means of cells.
"""

import numpy as np

from .jit import Floats, kernel


@kernel
def _em_step(points: Floats, counts: Floats, within: float, old: Floats, new: Floats) -> float:
    """Fill `new`, and return the log-likelihood at `old`."""
    k = len(old) // 2
    joint, moments = np.empty(k), np.empty((k, 3))
    precision, total_weight = np.exp(-old[-1]), 0.0
    for a in range(k):
        moments[a, 0], moments[a, 1], moments[a, 2] = 1e-300, 0.0, 0.0
        total_weight += np.exp(old[k + a])
    n, log_likelihood = 0.0, -within * precision / 2
    for i in range(len(points)):
        largest, total = -np.inf, 0.0
        for a in range(k):
            joint[a] = old[k + a] - (points[i] - old[a]) ** 2 * precision / 2
            largest = max(largest, joint[a])
        for a in range(k):
            joint[a] = np.exp(joint[a] - largest)
            total += joint[a]
        n += counts[i]
        log_likelihood += counts[i] * (largest + np.log(total))
        for a in range(k):
            mass, residual = counts[i] * joint[a] / total, points[i] - old[a]
            moments[a, 0] += mass
            moments[a, 1] += mass * residual
            moments[a, 2] += mass * residual * residual
    squares = within
    for a in range(k):
        move = moments[a, 1] / moments[a, 0]
        new[a], new[k + a] = old[a] + move, np.log(moments[a, 0] / n)
        squares += max(moments[a, 2] - move * moments[a, 1], 1e-15 * moments[a, 2])
    new[-1] = np.log(squares / n)
    return log_likelihood - n * (np.log(total_weight) + (old[-1] + np.log(2 * np.pi)) / 2)


@kernel
def climb(
    points: Floats, counts: Floats, within: float, fitted: Floats, tolerance: float, rounds: int
) -> float:
    """Improve `fitted` until a round gains less than `tolerance`; return the log-likelihood.

    A round extrapolates two EM steps (SQUAREM), and keeps the result only if it is no worse.
    """
    size = len(fitted)
    once, twice, leap = np.empty(size), np.empty(size), np.empty(size)
    previous, longest = -np.inf, 4.0
    for _ in range(rounds):
        value = _em_step(points, counts, within, fitted, once)
        if not value > previous + tolerance:
            return value
        previous = _em_step(points, counts, within, once, twice)
        speed = bend = 0.0
        for j in range(size):
            unit = np.exp(-fitted[-1]) if j < size // 2 else 1.0
            speed += unit * (once[j] - fitted[j]) ** 2
            bend += unit * (twice[j] - 2 * once[j] + fitted[j]) ** 2
        length = min(max(np.sqrt(speed / bend), 1.0), longest) if bend > 0 else 1.0
        for j in range(size):
            turn = twice[j] - 2 * once[j] + fitted[j]
            leap[j] = fitted[j] + 2 * length * (once[j] - fitted[j]) + length**2 * turn
        is_better = _em_step(points, counts, within, leap, once) >= previous
        longest = 4 * length if is_better else max(length / 4, 1.0)
        for j in range(size):
            fitted[j] = once[j] if is_better else twice[j]
        previous = value
    return _em_step(points, counts, within, fitted, once)
