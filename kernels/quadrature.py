"""Stand in for the values in a narrow cell by two weighted points with the same four moments."""

import math

import numpy as np

from .jit import Floats, Ints, inline, kernel

NEIGHBOUR_SHARE = 0.05  # Times the kernel's height at a cut of 4, an error under 3e-5 a side.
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
def cap_cuts(values: Floats, below: Ints, bandwidth: float, reach: float, caps: Floats) -> None:
    """Lower the caps of the gaps in which some value's truncated kernel ends.

    Such a cell may be counted on the wrong side of the cut, so it must weigh little beside that
    value's neighbours within one bandwidth.
    """
    first = last = near_first = near_last = 0
    for value in values:
        while first < len(values) and (value - values[first]) / bandwidth > reach:
            first += 1
        while last < len(values) and not (value - values[last]) / bandwidth < -reach:
            last += 1
        while near_first < len(values) and value - values[near_first] > bandwidth:
            near_first += 1
        while near_last < len(values) and not value - values[near_last] < -bandwidth:
            near_last += 1
        cap = NEIGHBOUR_SHARE * (below[near_last] - below[near_first])
        caps[first], caps[last] = min(caps[first], cap), min(caps[last], cap)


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
