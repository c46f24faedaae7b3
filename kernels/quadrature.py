"""Stand in for the values in a narrow cell by two weighted points with the same four moments."""

import math

import numpy as np

from .jit import Floats, Ints, inline, kernel

NEIGHBOUR_SHARE = 0.05  # Times the kernel's height at a cut of 4, an error under 3e-5 a side.
TOGETHER = 1 / 16  # Values within this many bandwidths share nearly all their neighbours.
TIED_VARIANCE = 1e-9  # In squared cell widths. Anything less is rounding.
INSIDE = 1e-9


@inline
def _add_powers(moments: Floats, cell: int, weight: float, position: float) -> None:
    moments[cell, 0] += weight
    moments[cell, 1] += weight * position
    moments[cell, 2] += weight * position**2
    moments[cell, 3] += weight * position**3


@kernel
def grid_moments(values: Floats, start: float, width: float, moments: Floats, rest: Floats) -> int:
    """Add up the powers 0 to 3 of positions in equal cells; copy values off the grid to `rest`."""
    outside, scale = 0, 1 / width
    for value in values:
        position = (value - start) * scale
        if 0 <= position < len(moments):
            cell = int(position)
            _add_powers(moments, np.uint64(cell), 1.0, position - cell)  # type: ignore[arg-type]
        else:
            rest[outside] = value
            outside += 1
    return outside


@kernel
def run_moments(
    values: Floats, counts: Ints, width: float, caps: Floats, cells: Floats, moments: Floats
) -> int:
    """As `grid_moments`, in runs of sorted values; `cells` gets each run's start and span.

    A run across the gap before value i holds at most `caps[i]`, if any caps are given.
    Returns the number of runs.
    """
    runs = i = 0
    while i < len(values):
        cells[runs, 0], moments[runs, 0], cap = values[i], counts[i], np.inf
        i += 1
        while i < len(values) and values[i] - cells[runs, 0] <= width:
            cap = min(cap, caps[i]) if len(caps) else cap
            if moments[runs, 0] + counts[i] > cap:
                break
            cells[runs, 1] = (values[i] - cells[runs, 0]) / width
            _add_powers(moments, runs, counts[i], cells[runs, 1])
            i += 1
        runs += 1
    return runs


@kernel
def _gap(values: Floats, start: int, t: float, bandwidth: float, limit: float) -> int:
    """The first value from `start` on that is at most `limit` bandwidths below `t`."""
    step, is_growing = 1, True
    while step:
        probe = start + step - 1
        is_passed = probe < len(values) and not (t - values[probe]) / bandwidth <= limit
        start += step * is_passed
        is_growing &= is_passed
        step = 2 * step if is_growing else step // 2
    return start


@kernel
def cap_cuts(values: Floats, below: Ints, bandwidth: float, reach: float, caps: Floats) -> None:
    """Lower the caps of the gaps in which some value's truncated kernel ends.

    Such a cell may be counted on the wrong side of the cut, so it must weigh little beside that
    value's neighbours within one bandwidth. Close values go together, with the neighbours that
    they share and every gap between their cuts, unless that makes more cells than they would alone.
    """
    past = np.nextafter(-reach, -np.inf)  # A value exactly at the cut is in reach.
    i: int = np.int64(0)  # type: ignore[assignment]  # A literal would compile `_gap` twice.
    left = right = near_first = near_last = i
    size = 1
    while i < len(values):
        size = min(size, len(values) - i)
        low, high = values[i], values[i + size - 1]
        if size > 1 and not high - low <= TOGETHER * bandwidth:
            size //= 2
            continue
        left = _gap(values, left, low, bandwidth, reach)
        right = _gap(values, right, low, bandwidth, past)
        near_last = _gap(values, near_last, low, bandwidth, -1.0)
        left_end, right_end = left, right
        if size > 1:
            left_end = _gap(values, left, high, bandwidth, reach)
            right_end = _gap(values, right, high, bandwidth, past)
        shared = _gap(values, near_first, high, bandwidth, 1.0)
        cap = NEIGHBOUR_SHARE * (below[near_last] - below[shared])
        crossed = below[left_end] - below[left] + below[right_end] - below[right]
        if size > 1 and crossed > cap * size:
            size //= 2
            continue
        for first, last in (left, left_end), (right, right_end):
            for gap in range(first, last + 1):
                caps[np.uint64(gap)] = min(caps[np.uint64(gap)], cap)
        i, size, near_first = i + size, 2 * size, shared


@kernel
def gauss_points(cells: Floats, moments: Floats, width: float, nodes: Floats) -> int:
    """Write the two-point Gauss rule of each cell's values; return the number of points.

    The rows of `nodes` are the points, what rounding took from them, and their weights.
    """
    size = 0
    for cell in range(len(cells)):
        start, span, mass = cells[cell, 0], cells[cell, 1], moments[cell, 0]
        mean, square = moments[cell, 1] / mass, moments[cell, 2] / mass
        variance = square - mean**2
        lower, upper, upper_mass = mean, mean, 0.0
        if variance > TIED_VARIANCE:
            lean = (moments[cell, 3] / mass - 3 * mean * square + 2 * mean**3) / (2 * variance)
            half_gap = math.sqrt(lean**2 + variance)
            lower, upper = mean + lean - half_gap, mean + lean + half_gap
            upper_mass = mass * (half_gap - lean) / (2 * half_gap)
        for position, weight in (lower, mass - upper_mass), (upper, upper_mass):
            if weight > 0:
                # Rounding must not carry a point across a cut that passes just outside its cell.
                offset = width * min(max(position, INSIDE * span), (1 - INSIDE) * span)
                nodes[0, size], nodes[2, size] = start + offset, weight
                nodes[1, size] = offset - (nodes[0, size] - start) if span else 0.0
                size += 1
    return size
