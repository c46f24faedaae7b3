"""Minimise the asymmetry D = w'Mw over locations in [-1, 1], with the weights w profiled out.

M[a, b] = S(theta_a + theta_b) - R(theta_a - theta_b), where S(t) = E|X + X' - t| and
R(t) = E|X - X' - t|. Both are convex. Less the constant R(0), each is an L2 distance between the
c.d.f. and a moved copy of its mirror image, or of itself.
"""

import numpy as np

from .jit import Floats, inline, kernel
from .polyline import KNOT, cdf_at, distance
from .simplex import many_weights, three_weights, two_weights

CACHE_BITS = 13
ARGUMENT, VALUE, DERIVATIVE = range(3)
DIFFERENCE = 8.0  # The cache holds R(t) under 8 + |t|, clear of the sums in [-2, 2].
DEEPEST = 2.0**-48  # Half-widths down to here keep every sum and key exact.


@kernel
def _sweep(table: Floats, mirror: Floats, t: float, is_sum: bool) -> tuple[float, float]:
    """S(t) or R(t), and a subgradient."""
    if is_sum:  # The integrand is symmetric about t / 2.
        value, derivative = distance(table, mirror, t, t / 2)
        return 2 * value, 2 * derivative
    value, derivative = distance(table, table, abs(t), table[-2, KNOT] + 3)
    return value, derivative if t >= 0 else -derivative


@inline
def _slot(key: float) -> int:
    bits = np.float64(key).view(np.uint64)
    mixed = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return mixed >> np.uint64(64 - CACHE_BITS)  # type: ignore[return-value]


@inline
def _cap(share: float, slack: float) -> float:
    """Half of an outer component lies beyond its location, which limits its weight."""
    return min(2 * share + slack * np.sqrt(2 * share), 1.0) if slack < np.inf else 1.0


@kernel
def profile(
    table: Floats, mirror: Floats, slack: float, theta: Floats, weights: Floats, gradient: Floats
) -> float:
    """Return D at `theta`, and fill the best weights and the gradient. `slack` widens the caps."""
    k = len(theta)
    m, slopes = np.empty((k, k)), np.empty((k, k))
    for a in range(k):
        m[a, a], slopes[a, a] = _sweep(table, mirror, 2 * theta[a], k > 0)
        for b in range(a):
            s, s_slope = _sweep(table, mirror, theta[a] + theta[b], k > 0)
            r, r_slope = _sweep(table, mirror, theta[a] - theta[b], k < 0)
            m[b, a], slopes[a, b], slopes[b, a] = s - r, s_slope - r_slope, s_slope + r_slope
    first_cap = _cap(cdf_at(table, theta[0]), slack)
    last_cap = _cap(cdf_at(mirror, -theta[-1]), slack)
    if k == 2:
        value, weights[0] = two_weights(m, first_cap, last_cap)
        weights[1] = 1 - weights[0]
    elif k == 3:
        value, weights[0], weights[2] = three_weights(m, first_cap, last_cap)
        weights[1] = max(1 - weights[0] - weights[2], 0.0)
    else:
        value = many_weights(m, weights)
    for a in range(k):
        gradient[a] = 0.0
        for b in range(k):
            gradient[a] += 2 * weights[a] * weights[b] * slopes[a, b]
        if abs(theta[a]) == 1 and gradient[a] * theta[a] < 0:
            gradient[a] = 0.0
        if k <= 3 and a > 0 and theta[a] < theta[a - 1]:  # The caps rely on the order.
            value = np.inf
    return value


@kernel
def bound_boxes(
    table: Floats,
    mirror: Floats,
    slack: float,
    cache: Floats,
    parents: Floats,
    half: float,
    boxes: Floats,
) -> tuple[int, int]:
    """Split each parent into ordered cubes of half-width `half`, and bound D on each (K = 2, 3).

    A row of `boxes` gets a centre, D there, and a lower bound. For the bound, S gives way to its
    tangent at the centre. At any weights the result is concave in theta, so least at a corner.
    Returns the number of boxes and of sweeps; the arguments lie on a lattice, so most recur.
    """
    k = parents.shape[1] - 2
    m, s, tangent = np.empty((3, 3)), np.empty((3, 3)), np.empty((3, 3))
    r = np.empty((3, 3, 3))  # R at the centres' difference, and a box's width to either side.
    count = sweeps = 0
    for child in range(len(parents) << k):
        ordered = True
        for a in range(k):
            boxes[count, a] = parents[child >> k, a] + half * (2 * (child >> a & 1) - 1)
            ordered &= a == 0 or boxes[count, a] >= boxes[count, a - 1]
        if not ordered:
            continue
        for b in range(k):
            r[b, b, 1] = 0.0
            for a in range(b + 1):
                for term in range(-1, 3 if a < b else 0):
                    if term < 0:
                        key = t = boxes[count, a] + boxes[count, b]
                    else:
                        t = abs(boxes[count, b] - boxes[count, a] + 2 * half * (term - 1))
                        key = DIFFERENCE + t
                    slot = _slot(key)
                    if cache[slot, ARGUMENT] != key:
                        cache[slot, ARGUMENT] = key
                        cache[slot, VALUE], cache[slot, DERIVATIVE] = _sweep(
                            table, mirror, t, term < 0
                        )
                        sweeps += 1
                    if term < 0:
                        s[a, b], tangent[a, b] = cache[slot, VALUE], cache[slot, DERIVATIVE]
                    else:
                        r[a, b, term] = cache[slot, VALUE]
        lower, first_cap, last_cap = np.inf, 1.0, 1.0
        for corner in range(-1, 1 << k):  # The centre comes first.
            reach = half if corner >= 0 else 0.0
            if corner <= 0:  # The corners share the loosest caps in the box.
                first_cap = _cap(cdf_at(table, boxes[count, 0] + reach), slack)
                last_cap = _cap(cdf_at(mirror, reach - boxes[count, k - 1]), slack)
            for b in range(k):
                for a in range(b + 1):
                    up_a, up_b = corner >> a & 1, corner >> b & 1
                    move = 2 * reach * (up_a + up_b - 1)
                    m[a, b] = s[a, b] + tangent[a, b] * move - r[a, b, 1 + up_b - up_a]
            if k == 2:
                value = two_weights(m, first_cap, last_cap)[0]
            else:
                value = three_weights(m, first_cap, last_cap)[0]
            if corner < 0:
                boxes[count, k] = value
            else:
                lower = min(lower, value)
        boxes[count, k + 1] = max(lower, 0.0)
        count += 1
    return count, sweeps


@kernel
def descend(
    table: Floats,
    mirror: Floats,
    slack: float,
    theta: Floats,
    step: float,
    tolerance: float,
    noise: float,
) -> float:
    """Move `theta` to a local minimum by BFGS, from a first `step`, and return D.

    The weak Wolfe conditions cope with kinks. Where a change of D is lost in `noise`, as between
    very distant components, the gradient decides alone: it is a probability, and stays accurate.
    """
    k = len(theta)
    weights, gradient, direction = np.empty(k), np.empty(k), np.empty(k)
    trial, turned, image, inverse = np.empty(k), np.empty(k), np.empty(k), np.empty((k, k))
    value = profile(table, mirror, slack, theta, weights, gradient)
    steepest = 1e-300
    for a in range(k):
        steepest = max(steepest, abs(gradient[a]))
    for a in range(k):
        for b in range(k):
            inverse[a, b] = step / steepest if a == b else 0.0
    for iteration in range(30 * k):
        slope = 0.0
        for a in range(k):
            direction[a] = 0.0
            for b in range(k):
                direction[a] -= inverse[a, b] * gradient[b]
            slope += direction[a] * gradient[a]
        if not slope < (-tolerance * abs(value) if iteration >= k else 0.0):
            break
        short, length, long, accepted = 0.0, 1.0, np.inf, False
        for _ in range(16):
            for a in range(k):
                trial[a] = min(max(theta[a] + length * direction[a], -1.0), 1.0)
            reached = profile(table, mirror, slack, trial, weights, turned)
            new_slope = 0.0
            for a in range(k):
                new_slope += direction[a] * turned[a]
            if not reached <= value + noise or (reached > value - noise and new_slope > -slope / 2):
                long = length
            elif new_slope < 0.7 * slope:
                short = length
            else:
                accepted = True
                break
            length = (short + long) / 2 if long < np.inf else 4 * length
        if not accepted:
            break
        curvature = stretch = 0.0
        for a in range(k):
            image[a] = 0.0
            for b in range(k):
                image[a] += inverse[a, b] * (turned[b] - gradient[b])
            direction[a] = trial[a] - theta[a]
            curvature += direction[a] * (turned[a] - gradient[a])
            stretch += image[a] * (turned[a] - gradient[a])
        value = reached
        for a in range(k):
            theta[a], gradient[a] = trial[a], turned[a]
            for b in range(k if curvature > 0 else 0):
                outer = (1 + stretch / curvature) * direction[a] * direction[b]
                outer -= direction[a] * image[b] + image[a] * direction[b]
                inverse[a, b] += outer / curvature
    return value
