"""Minimise the asymmetry D = w'Mw over locations in [-1, 1], with the weights w profiled out.

M[a, b] = S(theta_a + theta_b) - R(theta_a - theta_b), where S(t) = E|X + X' - t| and
R(t) = E|X - X' - t|. Both are convex. Less the constant R(0), each is an L2 distance between the
c.d.f. and a moved copy of its mirror image, or of itself.
"""

import numpy as np

from .jit import Floats, inline, kernel
from .polyline import KNOT, cdf_at, distance
from .simplex import many_weights, three_weights, two_weights

CACHE_BITS = 14
PROBES = 8
CACHE_ROWS = (1 << CACHE_BITS) + PROBES
ARGUMENT, VALUE, DERIVATIVE = range(3)
DIFFERENCE = 8.0  # The cache holds R(t) under 8 + |t|, clear of the sums in [-2, 2].
DEEPEST = 2.0**-48  # Half-widths down to here keep every sum and key exact.
# A box has three rows, with a column for each location: its centre, its half-width, and that
# times its weight. A last column holds D at the centre, and the lower bound.
CENTRE, HALF, PLAY = range(3)


@kernel
def _sweep(table: Floats, mirror: Floats, t: float, is_sum: bool) -> tuple[float, float]:
    """S(t) or R(t), and a subgradient."""
    if is_sum:  # The integrand is symmetric about t / 2.
        value, derivative = distance(table, mirror, t, t / 2)
        return 2 * value, 2 * derivative
    value, derivative = distance(table, table, abs(t), table[-3, KNOT] + 3)
    return value, derivative if t >= 0 else -derivative


@inline
def _slot(cache: Floats, key: float) -> int:
    """Where the key is, or else an empty slot, or else one to overwrite."""
    bits = np.float64(key).view(np.uint64)
    mixed = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    home = np.int64(mixed >> np.uint64(64 - CACHE_BITS))
    for slot in range(home, home + PROBES):
        if cache[slot, ARGUMENT] == key or np.isnan(cache[slot, ARGUMENT]):
            return slot
    return home + np.int64(mixed >> np.uint64(32)) % PROBES  # type: ignore[return-value]


@inline
def _cap(share: float, slack: float) -> float:
    """Half of an outer component lies beyond its location, which limits its weight."""
    return min(2 * share + slack * np.sqrt(2 * share), 1.0) if slack < np.inf else 1.0


@kernel
def profile(
    table: Floats,
    mirror: Floats,
    slack: float,
    limits: Floats,
    theta: Floats,
    weights: Floats,
    gradient: Floats,
) -> float:
    """Return D at `theta`, and fill the best weights and the gradient.

    `slack` widens the caps. `limits` has a row of lowest and a row of highest locations.
    """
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
        if theta[a] == limits[int(gradient[a] < 0), a]:
            gradient[a] = 0.0
        if k <= 3 and a > 0 and theta[a] < theta[a - 1]:  # The caps rely on the order.
            value = np.inf
    return value


@kernel
def split_boxes(parents: Floats, boxes: Floats) -> int:
    """Halve each box along the locations that matter in it; keep the parts that can be in order.

    Leaving a location of little weight whole spares a row of boxes all along its range.
    """
    k, count = parents.shape[2] - 1, 0
    for parent in range(len(parents)):
        largest, cut = 0.0, 0
        for a in range(k):
            largest = max(largest, parents[parent, PLAY, a])
        for a in range(k):
            if parents[parent, PLAY, a] >= largest / 5 and parents[parent, HALF, a] > DEEPEST:
                cut |= 1 << a
        for child in range(1 << k):
            is_kept, lowest = child & ~cut == 0, -1.0
            for a in range(k):
                half = parents[parent, HALF, a] / (1 + (cut >> a & 1))
                centre = parents[parent, CENTRE, a] + half * (2 * (child >> a & 1) - (cut >> a & 1))
                boxes[count, CENTRE, a], boxes[count, HALF, a] = centre, half
                is_kept &= centre + half > lowest
                lowest = max(lowest, centre - half)
            count += is_kept
    return count


@kernel
def bound_boxes(table: Floats, mirror: Floats, slack: float, cache: Floats, boxes: Floats) -> int:
    """Find D at the centre of each box, and a lower bound on it (K = 2, 3); count the sweeps.

    For the bound, S gives way to its tangent at the centre. At any weights the result is concave
    in theta, and so least at a corner. The arguments of S and R lie on a lattice, so most recur.
    """
    k, sweeps = boxes.shape[2] - 1, 0
    m, s, tangent = np.empty((3, 3)), np.empty((3, 3)), np.empty((3, 3))
    r = np.empty((3, 3, 5))  # At a pair's four corners, and at its centre.
    for box in range(len(boxes)):
        ordered = True
        for b in range(k):
            for a in range(b + 1):
                ordered &= boxes[box, CENTRE, a] <= boxes[box, CENTRE, b]
                for term in range(-1, 5 if a < b else 0):
                    key = t = boxes[box, CENTRE, a] + boxes[box, CENTRE, b]
                    if term >= 0:
                        t = boxes[box, CENTRE, b] - boxes[box, CENTRE, a]
                        if term < 4:
                            t += boxes[box, HALF, b] * (2 * (term >> 1) - 1)
                            t -= boxes[box, HALF, a] * (2 * (term & 1) - 1)
                        key = DIFFERENCE + abs(t)
                    slot = _slot(cache, key)
                    if cache[slot, ARGUMENT] != key:
                        swept = _sweep(table, mirror, t, term < 0)
                        cache[slot, ARGUMENT] = key
                        cache[slot, VALUE], cache[slot, DERIVATIVE] = swept
                        sweeps += 1
                    if term < 0:
                        s[a, b], tangent[a, b] = cache[slot, VALUE], cache[slot, DERIVATIVE]
                    else:
                        r[a, b, term] = cache[slot, VALUE]
        lower, first_cap, last_cap, first, last = np.inf, 1.0, 1.0, 0.5, 0.5
        for corner in range(-1, 1 << k):  # The centre comes first.
            reach = 1.0 if corner >= 0 else 0.0
            if corner <= 0:  # The corners share the loosest caps in the box.
                edge = boxes[box, CENTRE, 0] + reach * boxes[box, HALF, 0]
                first_cap = _cap(cdf_at(table, edge), slack)
                edge = boxes[box, CENTRE, k - 1] - reach * boxes[box, HALF, k - 1]
                last_cap = _cap(cdf_at(mirror, -edge), slack)
            for b in range(k):
                for a in range(b + 1):
                    up_a, up_b = corner >> a & 1, corner >> b & 1
                    move = boxes[box, HALF, a] * (2 * up_a - 1) + boxes[box, HALF, b] * (
                        2 * up_b - 1
                    )
                    m[a, b] = s[a, b] + tangent[a, b] * reach * move
                    if a < b:
                        m[a, b] -= r[a, b, up_a + 2 * up_b if corner >= 0 else 4]
            if k == 2:
                value, x = two_weights(m, first_cap, last_cap)
                y = 1 - x
            else:
                value, x, y = three_weights(m, first_cap, last_cap)
            if corner < 0:
                boxes[box, CENTRE, k] = value if ordered else np.inf
            elif value < lower:
                lower, first, last = value, x, y
        boxes[box, HALF, k] = max(lower, 0.0)
        for a in range(k):
            weight = first if a == 0 else last if a == k - 1 else 1 - first - last
            boxes[box, PLAY, a] = boxes[box, HALF, a] * (weight if ordered else 1.0)
    return sweeps


@kernel
def descend(
    table: Floats,
    mirror: Floats,
    slack: float,
    limits: Floats,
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
    value = profile(table, mirror, slack, limits, theta, weights, gradient)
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
                trial[a] = min(max(theta[a] + length * direction[a], limits[0, a]), limits[1, a])
            reached = profile(table, mirror, slack, limits, trial, weights, turned)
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
