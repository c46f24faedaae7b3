"""The weights of a mixture of known components, by maximum likelihood."""

import math

import numpy as np
from numpy.typing import NDArray

from .elementary import exp, log
from .jit import Floats, Ints, kernel, summing_kernel
from .nonnegative import least_squares

Likelihoods = NDArray[np.float32]  # Components by cells.

LEAST_LIKELIHOOD = 1e-30
ROOT_2_PI = 2.5066282746310002
MOST_STEPS = 100
SWEEPS = 4
GAP = 1e-3  # The log-likelihood that may be left to gain.
DAMPING = 1e-3  # A component that explains no cell has no curvature.
LARGEST_FALL = 0.1  # A Newton step's quadratic knows nothing of the cliff at a density of zero.


@summing_kernel
def normal_likelihoods(
    z: Floats, unit: Floats, means: Floats, sds: Floats, out: Likelihoods
) -> None:
    """The density of z when its expectation is `unit` times a draw from N(mean, sd**2)."""
    for j in range(len(means)):
        row, mean, sd = out[j], means[j], sds[j]
        for i in range(len(z)):
            scale = 1 / math.sqrt(1 + (sd * unit[i]) ** 2)
            exponent = max(-0.5 * ((z[i] - mean * unit[i]) * scale) ** 2, -100.0)
            row[i] = max(exp(exponent) * scale / ROOT_2_PI, LEAST_LIKELIHOOD)


@kernel
def dilute(likelihoods: Likelihoods, shares: Floats, out: Likelihoods) -> None:
    """Keep each cell's share of every component, and make the rest the first component."""
    for j in range(len(likelihoods)):
        null, row, diluted = likelihoods[0], likelihoods[j], out[j]
        for i in range(len(shares)):
            diluted[i] = shares[i] * row[i] + (1 - shares[i]) * null[i]


@summing_kernel
def mix(likelihoods: Likelihoods, weights: Floats) -> Floats:
    density = np.zeros(likelihoods.shape[1])
    for j in range(len(weights)):
        row, weight = likelihoods[j], weights[j]
        for i in range(len(row) if weight != 0 else 0):
            density[i] += weight * row[i]
    return density


@summing_kernel
def _curvature(likelihoods: Likelihoods, chosen: Ints, precision: Floats) -> Floats:
    """The lower triangle of minus the Hessian."""
    hessian, weighted = np.zeros((len(chosen), len(chosen))), np.empty(len(precision))
    for a in range(len(chosen)):
        row = likelihoods[chosen[a]]
        for i in range(len(row)):
            weighted[i] = row[i] * precision[i]
        for b in range(a + 1):
            row, total = likelihoods[chosen[b]], 0.0
            for i in range(len(row)):
                total += weighted[i] * row[i]
            hessian[a, b] = total
    return hessian


@kernel
def _newton_step(hessian: Floats, chosen: Ints, gradient: Floats, weights: Floats) -> Floats:
    """Maximise the quadratic approximation over non-negative weights; return the change.

    With the Hessian's Cholesky factor C, that is least squares of C'w on C'w0 + C^-1 gradient.
    Unit columns that cost nothing stand beside C, so that the fitted curve ends with w itself.
    The solver starts from its first shape, so that one stands apart and always fits.
    """
    k = len(chosen) + 1
    shapes, target, precision = np.zeros((k, 2 * k)), np.zeros((1, 2 * k)), np.zeros((1, 2 * k))
    shapes[0, 0] = target[0, 0] = precision[0, 0] = 1.0
    for a in range(1, k):
        rest = gradient[chosen[a - 1]]
        for b in range(1, a + 1):
            entry = hessian[a - 1, b - 1]
            entry += DAMPING + 1e-11 * entry if a == b else 0.0
            for c in range(b):
                entry -= shapes[a, c] * shapes[b, c]
            shapes[a, b] = math.sqrt(max(entry, DAMPING)) if a == b else entry / shapes[b, b]
            rest -= shapes[a, b] * target[0, b] if b < a else 0.0
        target[0, a], precision[0, a], shapes[a, k + a] = rest / shapes[a, a], 1.0, 1.0
    for a in range(1, k):
        for b in range(1, a + 1):
            target[0, b] += shapes[a, b] * weights[chosen[a - 1]]

    starts, active = np.zeros(2, np.int64), np.zeros(k + 1, np.int64)
    starts[1] = k
    free, work = np.zeros(k), np.zeros((2 * k + 7, 2 * k))
    spare, out = np.zeros((1, 1)), np.zeros((1, 1, 2 * k))
    least_squares(
        shapes, free, starts, target, precision, free, 1e-8, False, active, work, out, spare, spare
    )
    change = np.zeros(len(weights))
    for a in range(1, k):
        change[chosen[a - 1]] = max(out[0, 0, k + a], 0.0) - weights[chosen[a - 1]]
    return change


@summing_kernel
def _gain(counts: Floats, relative: Floats, step: float) -> float:
    """What the log-likelihood gains if each density grows by `step` times its `relative` change."""
    total = 0.0
    for i in range(len(counts)):
        total += counts[i] * log(1 + step * relative[i], step * relative[i])
    return total


@summing_kernel
def fit_weights(likelihoods: Likelihoods, counts: Floats, weights: Floats) -> float:
    """Improve `weights` to the maximum of sum(count log(density)), and return that.

    Maximising it less n sum(weights) makes the weights sum to 1, and leaves only their signs as
    constraints. Each step moves the positive weights and the local peaks of the gradient, so
    neighbouring components should be alike. The largest gradient bounds what is left to gain.
    """
    k, cells = likelihoods.shape
    gradient, chosen = np.empty(k), np.empty(k, np.int64)
    ratio, precision, n = np.empty(cells), np.empty(cells), 0.0
    for i in range(cells):
        n += counts[i]
    for _ in range(MOST_STEPS):
        density, gap, size = mix(likelihoods, weights), 0.0, 0
        for i in range(cells):
            ratio[i], precision[i] = counts[i] / density[i], counts[i] / density[i] ** 2
        for j in range(k):
            row, total = likelihoods[j], 0.0
            for i in range(cells):
                total += row[i] * ratio[i]
            gradient[j], gap = total - n, max(gap, total - n)
        if gap < GAP:
            break
        for j in range(k):
            is_peak = gradient[j] >= max(gradient[max(j - 1, 0)], gradient[min(j + 1, k - 1)], 0.0)
            chosen[size] = j
            size += weights[j] > 0 or is_peak or (j == 0 and gradient[j] > 0)
        hessian = _curvature(likelihoods, chosen[:size], precision)
        change = _newton_step(hessian, chosen[:size], gradient, weights)

        relative, step, slope, growth = mix(likelihoods, change), 1.0, 0.0, 0.0
        for i in range(cells):
            relative[i] /= density[i]
            if step * relative[i] < LARGEST_FALL - 1:
                step = (LARGEST_FALL - 1) / relative[i]
        for j in range(k):
            slope, growth = slope + gradient[j] * change[j], growth + change[j]
        while step > 1e-9 and _gain(counts, relative, step) < step * (n * growth + slope / 100):
            step /= 2
        if not (slope > 1e-9 and step > 1e-9):  # Only rounding is left.
            break
        total = 0.0
        for j in range(k):
            weights[j] = max(weights[j] + step * change[j], 0.0)
            total += weights[j]
        for j in range(k):
            weights[j] /= total
    density, total = mix(likelihoods, weights), 0.0
    for i in range(cells):
        total += counts[i] * log(density[i], density[i] - 1)
    return total


@kernel
def fit_shares(
    null: Floats, signal: Floats, counts: Floats, place: Floats, pull: float, shares: Floats
) -> None:
    """Raise sum(count log((1 - t) null + t signal)), by Newton steps on each of `shares` in turn.

    A cell's t is linear between the shares on either side of its `place`. Places are in order.
    Each share also sees `pull` rows, of which as many are signal as its neighbours have.
    """
    last = len(shares) - 1
    for _ in range(SWEEPS):
        first = 0
        for k in range(last + 1):
            while first < len(place) and place[first] <= k - 1:
                first += 1
            own, near = shares[k], (shares[abs(k - 1)] + shares[last - abs(last - k - 1)]) / 2
            slope = pull * (near / own - (1 - near) / (1 - own))
            curvature = pull * (near / own**2 + (1 - near) / (1 - own) ** 2)
            for i in range(first, len(place)):
                if place[i] >= k + 1:
                    break
                hat = 1 - abs(place[i] - k)
                other = shares[max(k - 1, 0) if place[i] < k else min(k + 1, last)]
                t = hat * own + (1 - hat) * other
                score = hat * (signal[i] - null[i]) / ((1 - t) * null[i] + t * signal[i])
                slope, curvature = slope + counts[i] * score, curvature + counts[i] * score**2
            shares[k] = min(max(own + slope / curvature, own / 4), 1 - (1 - own) / 4)
