"""Slow, obvious versions of the location-mixture computations."""

from fractions import Fraction
from itertools import combinations, combinations_with_replacement, product

import numpy as np


def pair_matrix(x, locations):
    sums, differences = np.add.outer(x, x), np.subtract.outer(x, x)
    return np.array(
        [
            [np.abs(sums - a - b).mean() - np.abs(differences - a + b).mean() for b in locations]
            for a in locations
        ]
    )


def objective(x, locations, weights):
    return np.asarray(weights) @ pair_matrix(x, locations) @ np.asarray(weights)


def rational_objective(x, locations, weights):
    """The double sum without any rounding."""
    shifted = [
        (Fraction(value) - Fraction(location), Fraction(weight) / len(x))
        for value, (location, weight) in product(x, zip(locations, weights, strict=True))
    ]
    return sum(p * q * (abs(u + v) - abs(u - v)) for (u, p), (v, q) in product(shifted, repeat=2))


def simplex_minimum(matrices):
    """The least w'Mw over a stack of Gram matrices, from the stationary point of every face."""
    k, best = matrices.shape[-1], np.inf
    for size in range(1, k + 1):
        for face in map(list, combinations(range(k), size)):
            block = matrices[:, face][:, :, face]
            weights = np.linalg.pinv(block + 1).sum(axis=2)
            weights /= weights.sum(axis=1, keepdims=True)
            values = np.einsum("ia,iab,ib->i", weights, block, weights)
            best = min(best, values[(weights >= 0).all(axis=1)].min(initial=np.inf))
    return best


def minimum_over(x, candidates):
    a, b = np.array(candidates)[:, :, None, None], np.array(candidates)[:, None, :, None]
    sums, differences = np.add.outer(x, x).ravel(), np.subtract.outer(x, x).ravel()
    return simplex_minimum((np.abs(sums - a - b) - np.abs(differences - a + b)).mean(axis=-1))


def lattice_minimum(x, k):
    """On whole numbers the minimum lies on the half-integers."""
    lattice = np.arange(x.min(), x.max() + 0.25, 0.5)
    return minimum_over(x, list(combinations_with_replacement(lattice, k)))


def vertex_minimum(x):
    """For K = 2: two of 2a, 2b and a + b are sums of two values."""
    sums = np.unique(np.add.outer(x, x))
    vertices = [(s / 2, b) for s, t in product(sums, repeat=2) for b in (t / 2, t - s / 2)]
    return minimum_over(x, [v for v in vertices if x.min() <= v[1] <= x.max()])


def capped_minimum(x, low, high):
    """For K = 2 on whole numbers, with the caps on the weights."""

    def cap(share):
        return min(2 * share + 3 * np.sqrt(2 * share / len(x)), 1)

    best = np.inf
    for pair in combinations_with_replacement(np.arange(low, high + 0.25, 0.5), 2):
        (a, c), (_, b) = pair_matrix(x, pair)
        least, most = 1 - cap(np.mean(x >= pair[1])), cap(np.mean(x <= pair[0]))
        if least <= most:
            w = np.clip((b - c) / (a + b - 2 * c + 1e-300), least, most)
            best = min(best, w * w * a + 2 * w * (1 - w) * c + (1 - w) ** 2 * b)
    return best


def hodges_lehmann(x, pairs):
    sums = np.add.outer(x, x)
    return np.median(sums if pairs == "all" else sums[np.triu_indices(len(x))]) / 2


def mixture(rng, n, shape="laplace", locations=(-1, 1), weights=(0.3, 0.7)):
    noise = rng.standard_t(2, n) if shape == "t2" else getattr(rng, shape)(size=n)
    return rng.choice(locations, n, p=weights) + noise
