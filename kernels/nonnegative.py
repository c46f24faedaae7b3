"""Weighted least squares with non-negative coefficients (Lawson and Hanson, 1974)."""

import math

from .jit import Floats, Ints, summing_kernel

MOST_STEPS = 200


@summing_kernel
def least_squares(
    shapes: Floats,
    cost: Floats,
    starts: Ints,
    target: Floats,
    precision: Floats,
    price: Floats,
    tolerance: float,
    alike: bool,
    active: Ints,
    work: Floats,
    curves: Floats,
    floors: Floats,
    parameters: Floats,
) -> None:
    """Minimise sum(precision * (target - w @ family)**2) / 2 + price * cost @ w over w >= 0.

    This is done for each row of `target`, and each family `shapes[starts[i]:starts[i + 1]]`. At
    [row, i], the fit is added to `curves`, the first shape's weight to `floors`, and the number
    of other shapes in use to `parameters`. For up to k shapes on j cells, `work` has 2 k + 5 rows
    of max(k, j). A shape joins if its score is `tolerance` standard errors. If the rows are
    `alike`, each starts from the solution before it, which is quicker but moves the result a bit.
    """
    cells, families, most = shapes.shape[1], len(starts) - 1, len(active)
    # Few shapes are ever active, so only their rows of the Gram matrix are formed.
    score, scale, solution, weight, weighted, gram, factor = 0, 1, 2, 3, 4, 5, 5 + most
    size = 0
    for task in range(len(target) * families):
        index, row = task // len(target), task % len(target)
        first, count = starts[index], starts[index + 1] - starts[index]
        for k in range(count):
            product = square = 0.0
            for j in range(cells):
                product += shapes[first + k, j] * precision[row, j] * target[row, j]
                square += shapes[first + k, j] * precision[row, j] * shapes[first + k, j]
            work[score, k] = product - price[row] * cost[first + k]
            work[scale, k] = 1 / math.sqrt(square) if square > 0 else 0.0

        if row == 0 or size == 0 or not alike:
            active[0], work[weight, 0], size = 0, 0.0, 1
        formed = factored = 0
        for _ in range(MOST_STEPS):
            for i in range(formed, size):
                shape = active[i]
                for j in range(cells):
                    work[weighted, j] = shapes[first + shape, j] * precision[row, j]
                for k in range(count):
                    product = 0.0
                    for j in range(cells):
                        product += shapes[first + k, j] * work[weighted, j]
                    work[gram + shape, k] = product
            formed = size

            # Solve without the constraint, by Cholesky; the diagonal holds reciprocals.
            for i in range(size):
                for j in range(i + 1 if i >= factored else 0):
                    entry = rest = work[gram + active[i], active[j]]
                    for k in range(j):
                        rest -= work[factor + i, k] * work[factor + j, k]
                    if j < i:
                        work[factor + i, j] = rest * work[factor + j, j]
                    else:
                        work[factor + i, j] = 1 / math.sqrt(max(rest, 1e-13 * entry))
                rest = work[score, active[i]]
                for k in range(i):
                    rest -= work[factor + i, k] * work[solution, k]
                work[solution, i] = rest * work[factor + i, i]
            for i in range(size - 1, -1, -1):
                work[solution, i] *= work[factor + i, i]
                for k in range(i):
                    work[solution, k] -= work[factor + i, k] * work[solution, i]

            # Walk towards that solution, until a coefficient reaches zero.
            step, factored = 1.0, size
            for i in range(size):
                if work[solution, i] < 0:
                    reach = work[weight, i] / (work[weight, i] - work[solution, i])
                    if reach < step:
                        step, factored = reach, i
            for i in range(size):
                work[weight, i] += step * (work[solution, i] - work[weight, i])
            if factored < size:
                size = formed = size - 1
                active[factored], work[weight, factored] = active[size], work[weight, size]
                if step == 0:  # Rounding alone let the newest shape in.
                    break
                continue

            for k in range(count):
                work[weighted, k] = work[score, k]
            for i in range(size):
                for k in range(count):
                    work[weighted, k] -= work[gram + active[i], k] * work[weight, i]
                work[weighted, active[i]] = 0.0
            best, entering = tolerance, -1
            for k in range(count):
                if work[weighted, k] * work[scale, k] > best:
                    best, entering = work[weighted, k] * work[scale, k], k
            if entering < 0:
                break
            active[size], work[weight, size] = entering, 0.0
            size += 1

        for i in range(size):
            for j in range(cells):
                curves[row, index, j] += work[weight, i] * shapes[first + active[i], j]
            if active[i] == 0:
                floors[row, index] += work[weight, i]
            else:
                parameters[row, index] += 1
