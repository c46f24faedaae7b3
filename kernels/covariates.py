"""Mixtures of fixed shapes, one for each stratum."""

import numpy as np

from .jit import Floats, kernel, summing_kernel


@summing_kernel
def fit_weights(counts: Floats, shapes: Floats, steps: int, weights: Floats) -> None:
    """Take EM steps from each row of `weights`. `shapes` has each one's mass in each cell.

    A step's factor is squared, which nearly halves the steps that overlapping shapes need, but for
    every third, which damps what that overshoots.
    """
    ratio = np.empty(shapes.shape[1])
    for s in range(len(counts)):
        for step in range(steps):
            for j in range(len(ratio)):
                ratio[j] = 0.0
            for k in range(len(shapes)):
                for j in range(len(ratio)):
                    ratio[j] += weights[s, k] * shapes[k, j]
            rows = 0.0
            for j in range(len(ratio)):
                rows += counts[s, j]
                ratio[j] = counts[s, j] / ratio[j]
            total = 0.0
            for k in range(len(shapes)):
                factor = 0.0
                for j in range(len(ratio)):
                    factor += shapes[k, j] * ratio[j]
                factor /= rows
                factor *= min(factor, 2.0) if (steps - step) % 3 != 1 else 1.0
                weights[s, k] = max(weights[s, k] * factor, 1e-30)
                total += weights[s, k]
            for k in range(len(shapes)):
                weights[s, k] /= total


@kernel
def mean_slopes(knots: Floats, curves: Floats, ends: Floats, out: Floats) -> None:
    """Each row's curve is linear between the `knots`, which start at 0, and concave.

    `out[s, j]` is its mean slope from `ends[s, j - 1]`, or 0, to `ends[s, j]`, and never rises.
    """
    for s in range(len(curves)):
        k, start, at_start, least = 0, 0.0, 0.0, np.inf
        for j in range(ends.shape[1]):
            end, before = ends[s, j], k
            while k < len(knots) - 2 and knots[k + 1] < end:
                k += 1
            slope = (curves[s, k + 1] - curves[s, k]) / (knots[k + 1] - knots[k])
            at_end = curves[s, k] + slope * (end - knots[k])
            if k > before and start < knots[k]:
                slope = (at_end - at_start) / (end - start)
            out[s, j] = least = min(least, max(slope, 0.0))
            start, at_start = end, at_end
