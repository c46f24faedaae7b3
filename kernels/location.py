"""Minimise the asymmetry D = w'Mw over locations in [-1, 1], with the weights w profiled out.

M[a, b] = S(theta_a + theta_b) - R(theta_a - theta_b), where S(t) = E|X + X' - t| and
R(t) = E|X - X' - t|. Both are convex. Less the constant R(0), each is an L2 distance between the
c.d.f. and a moved copy of its mirror image, or of itself.
"""

import numpy as np

from .jit import Floats, inline, kernel
from .polyline import KNOT, cdf_at, distance
from .simplex import (
    FIRST,
    FIRST_CAP,
    LANES,
    LAST,
    LAST_CAP,
    LEAST,
    SHEET,
    entry,
    few_weights,
    many_weights,
)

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
    if 2 <= k <= 3:
        sheet = np.empty(SHEET)
        for b in range(k):
            for a in range(b + 1):
                sheet[entry(a, b)] = m[a, b]
        sheet[FIRST_CAP] = _cap(cdf_at(table, theta[0]), slack)
        sheet[LAST_CAP] = _cap(cdf_at(mirror, -theta[-1]), slack)
        few_weights(k, sheet, np.int64(1))  # type: ignore[arg-type]  # A literal compiles anew.
        weights[1] = max(1 - sheet[FIRST] - sheet[LAST], 0.0)
        value, weights[0], weights[-1] = sheet[LEAST], sheet[FIRST], sheet[LAST]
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
def _read_bounds(sheet: Floats, boxes: Floats) -> None:
    """Fill in the boxes from a sheet on which their corners and centres were solved."""
    k = boxes.shape[2] - 1
    for box in range(len(boxes)):
        lowest = lane = box * ((1 << k) + 1)
        centre = lane + (1 << k)
        for corner in range(lane + 1, centre):
            lowest = corner if sheet[LEAST + corner] < sheet[LEAST + lowest] else lowest
        ordered = boxes[box, CENTRE, 0] <= boxes[box, CENTRE, 1] <= boxes[box, CENTRE, k - 1]
        boxes[box, CENTRE, k] = sheet[LEAST + centre] if ordered else np.inf
        boxes[box, HALF, k] = max(sheet[LEAST + lowest], 0.0)
        first, last = sheet[FIRST + lowest], sheet[LAST + lowest]
        for a, weight in (1, 1 - first - last), (0, first), (k - 1, last):
            boxes[box, PLAY, a] = boxes[box, HALF, a] * (weight if ordered else 1.0)


@kernel
def bound_boxes(table: Floats, mirror: Floats, slack: float, cache: Floats, boxes: Floats) -> int:
    """Find D at the centre of each box, and a lower bound on it (K = 2, 3); count the sweeps.

    For the bound, S gives way to its tangent at the centre. At any weights the result is concave
    in theta, and so least at a corner. The arguments of S and R lie on a lattice, so most recur.
    """
    k, sweeps = boxes.shape[2] - 1, 0
    sheet, r = np.empty(SHEET), np.empty(5)  # R at a pair's four corners, and at its centre.
    corners = 1 << k
    each = corners + 1  # A box has a lane for each corner, and a last for its centre.
    for box in range(len(boxes)):
        place = box % (LANES // each)
        lane = place * each
        for b in range(k):
            for a in range(b + 1):
                centre_a, centre_b = boxes[box, CENTRE, a], boxes[box, CENTRE, b]
                half_a, half_b = boxes[box, HALF, a], boxes[box, HALF, b]
                s = tangent = 0.0
                for term in range(-1, 5 if a < b else 0):
                    key = t = centre_a + centre_b
                    if term >= 0:
                        t = centre_b - centre_a
                        if term < 4:
                            t += half_b if term & 2 else -half_b
                            t -= half_a if term & 1 else -half_a
                        key = DIFFERENCE + abs(t)
                    slot = np.uint64(_slot(cache, key))
                    if cache[slot, ARGUMENT] != key:
                        swept = _sweep(table, mirror, t, term < 0)
                        cache[slot, ARGUMENT] = key
                        cache[slot, VALUE], cache[slot, DERIVATIVE] = swept
                        sweeps += 1
                    if term < 0:
                        s, tangent = cache[slot, VALUE], cache[slot, DERIVATIVE]
                    else:
                        r[term] = cache[slot, VALUE]
                row = entry(a, b) + lane
                for corner in range(corners):
                    up_a, up_b = corner >> a & 1, corner >> b & 1
                    move = (half_a if up_a else -half_a) + (half_b if up_b else -half_b)
                    less = r[np.uint64(up_a + 2 * up_b)] if a < b else 0.0
                    sheet[np.uint64(row + corner)] = s + tangent * move - less
                sheet[row + corners] = s - (r[4] if a < b else 0.0)
        first_cap = last_cap = 1.0
        for corner in range(each):
            if corner == 0 or corner == corners:  # The corners share the loosest caps in the box.
                reach = 0.0 if corner else 1.0
                edge = boxes[box, CENTRE, 0] + reach * boxes[box, HALF, 0]
                first_cap = _cap(cdf_at(table, edge), slack)
                edge = boxes[box, CENTRE, k - 1] - reach * boxes[box, HALF, k - 1]
                last_cap = _cap(cdf_at(mirror, -edge), slack)
            sheet[FIRST_CAP + lane + corner], sheet[LAST_CAP + lane + corner] = first_cap, last_cap
        if lane + 2 * each > LANES or box == len(boxes) - 1:
            few_weights(k, sheet, lane + each)
            _read_bounds(sheet, boxes[box - place : box + 1])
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
