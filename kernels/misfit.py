"""How far counts in cells lie from the nearest blend of some shapes, moved and stretched."""

import math

import numpy as np

from .jit import Floats, kernel, summing_kernel

REACH = 12.0  # The shapes' c.d.f.s are tabulated at even steps from -REACH to REACH.
MOVES = 2  # The first unknowns, which may be negative: the shift, and the log of the stretch.
LONGEST_MOVE = 0.3


@summing_kernel
def _nonnegative(system: Floats, solution: Floats) -> None:
    """Solve normal equations, whose right side is the last column, by principal pivoting.

    Each pivot frees or fixes the first unknown that breaks its condition (Murty, 1974). Those that
    are positive in `solution` start free, which saves most of the pivots.
    """
    size = len(solution)
    is_free = np.zeros(size, np.bool_)
    for step in range(20 * size):
        pivot = step
        if step >= size:
            pivot = MOVES
            while pivot < size and (system[pivot, size] > 0) == is_free[pivot]:
                pivot += 1
            if pivot == size:
                break
        elif step >= MOVES and not solution[step] > 0:
            continue
        inverse, system[pivot, pivot] = 1 / system[pivot, pivot], 1.0
        for j in range(size + 1):
            system[pivot, j] *= inverse
        for i in range(size):
            if i != pivot:
                factor, system[i, pivot] = system[i, pivot], 0.0
                for j in range(size + 1):
                    system[i, j] -= factor * system[pivot, j]
        is_free[pivot] = not is_free[pivot]
    for j in range(size):
        solution[j] = system[j, size] if is_free[j] and (j < MOVES or system[j, size] > 0) else 0.0


@kernel
def _tabulate(
    cdfs: Floats, edges: Floats, shift: float, stretch: float, unknowns: Floats, columns: Floats
) -> None:
    """Fill each shape's mass in each cell, after the blend's slopes in the two moves."""
    last = cdfs.shape[1] - 1
    for k in range(len(edges)):
        u = min(max((edges[k] - shift) / stretch, -REACH), REACH)
        place = (u + REACH) / (2 * REACH) * last
        node, density = min(int(place), last - 1), 0.0
        for j in range(len(cdfs)):
            rise = cdfs[j, node + 1] - cdfs[j, node]
            columns[k, MOVES + j] = cdfs[j, node] + (place - node) * rise
            density += unknowns[MOVES + j] * rise * last / (2 * REACH) * (abs(u) < REACH)
        columns[k, 0], columns[k, 1] = -density, -density * u
    for k in range(len(edges) - 1):
        for j in range(len(unknowns)):
            columns[k, j] = columns[k + 1, j] - columns[k, j]


@summing_kernel
def least_deviance(cdfs: Floats, edges: Floats, counts: Floats) -> float:
    """The Poisson deviance of `counts` between `edges`, minimised by Fisher scoring."""
    size = MOVES + len(cdfs)
    columns, system = np.empty((len(edges), size + 1)), np.empty((size, size + 1))
    unknowns = np.zeros(size)
    for count in counts:
        unknowns[MOVES] += count
    shift, stretch, least, before, damping = 0.0, 1.0, np.inf, np.inf, 0.02 * unknowns[MOVES]
    for _ in range(40):
        _tabulate(cdfs, edges, shift, stretch, unknowns, columns)
        deviance = 0.0
        system.fill(0.0)
        for k in range(len(counts)):
            expected = 0.05  # One stray value in an empty tail must not decide.
            for j in range(MOVES, size):
                expected += unknowns[j] * columns[k, j]
            count = counts[k] + 0.05
            deviance += 2 * (count * math.log(count / expected) - count + expected)
            columns[k, size] = counts[k]
            for i in range(size):
                weighted = columns[k, i] / expected
                for j in range(size + 1):
                    system[i, j] += weighted * columns[k, j]
        least = min(least, deviance)
        if not abs(before - deviance) > 0.1:
            break
        damping *= 0.3 if deviance < before else 10  # As in the Levenberg-Marquardt method.
        for j in range(size):  # The small ridge is for shapes that are blends of others.
            system[j, j] += damping if j < MOVES else 1e-8 * system[j, j] + 1e-30
        _nonnegative(system, unknowns)
        shift += stretch * min(max(unknowns[0], -LONGEST_MOVE), LONGEST_MOVE)
        stretch *= math.exp(min(max(unknowns[1], -LONGEST_MOVE), LONGEST_MOVE))
        before = deviance
    return least
