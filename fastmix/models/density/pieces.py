"""Polynomials that stand in for a kernel sum where the data are dense, each checked against it."""

from dataclasses import dataclass

import numpy as np

from ...kernels import pieces as kernels
from ...kernels.density import ROOT_2PI, WHOLE, smooth, smooth_cdf
from ...kernels.jit import Floats, Ints
from .quadrature import Quadrature

LEAST_WEIGHT = 32  # With fewer values in a bandwidth, summing at each of them is as cheap.
MOST_PIECES = 1 << 14
TOLERANCE = 2e-5

# Chebyshev points with both ends, so that the pieces join. The odd ones only check the fit.
NODES = (1 - np.cos(np.linspace(0, np.pi, 2 * kernels.TERMS - 1))) / 2


@dataclass(frozen=True, eq=False)
class Pieces:
    """A polynomial for some of the intervals, one bandwidth wide, that start from `origin`."""

    keys: Ints
    coefficients: Floats
    origin: float
    bandwidth: float

    @classmethod
    def of(cls, data: Quadrature, bandwidth: float, reach: float, cumulative: bool) -> "Pieces":
        """Approximate the density, or else the c.d.f."""
        middle = data.points[data.below.searchsorted(data.below[-1] / 2) - 1]
        origin = float(middle) if np.isfinite(middle) else 0.0
        with np.errstate(over="ignore"):
            points = (data.points - origin + data.residues) / bandwidth
        pieces = _heaviest(points, data.weights)

        # An uncut sum is smooth, so that its error peaks at the middle. A cut one has steps.
        checks = np.arange(1, len(NODES), 2) if reach < WHOLE else [len(NODES) // 2]
        used = np.union1d(np.arange(0, len(NODES), 2), checks)
        exact = np.empty((len(pieces), len(used)))
        at = (pieces[:, None] + NODES[used]).ravel()
        (smooth_cdf if cumulative else smooth)(points, data.weights, 1.0, reach, at, exact.ravel())
        powers = np.vander(NODES[used], kernels.TERMS, increasing=True)
        fits = np.linalg.solve(powers[used % 2 == 0], exact[:, used % 2 == 0].T).T
        error = np.abs(fits @ powers.T - exact).max(axis=1)
        if reach < WHOLE and not cumulative:
            error = np.maximum(error, _largest_step(points, data.weights, reach, pieces))
        good = error <= TOLERANCE * exact.min(axis=1)

        keys = np.full(4 << len(pieces).bit_length(), kernels.EMPTY)
        slots = np.empty(good.sum(), np.int64)
        kernels.place(pieces[good], keys, slots)
        coefficients = np.full((len(keys), kernels.TERMS), np.nan)
        coefficients[slots] = fits[good] / (1 if cumulative else bandwidth)
        return cls(keys, coefficients, origin, bandwidth)

    def evaluate(self, at: Floats, out: Floats) -> None:
        """Fill `out`, with NaN where there is no piece."""
        kernels.interpolate(self.keys, self.coefficients, self.origin, self.bandwidth, at, out)


def _heaviest(points: Floats, weights: Floats) -> Ints:
    """The unit intervals that deserve a polynomial, in order."""
    near = np.abs(points) < kernels.FARTHEST
    pieces, index = np.unique(np.floor(points[near]).astype(np.int64), return_inverse=True)
    mass = np.bincount(index, weights[near]).round()
    heaviest = np.sort(mass.argsort(kind="stable")[-MOST_PIECES:])
    return pieces[heaviest[mass[heaviest] >= LEAST_WEIGHT]]


def _largest_step(points: Floats, weights: Floats, reach: float, pieces: Ints) -> Floats:
    """Bound the jumps of the density in each piece; two could cancel between the checks."""
    ends = points.searchsorted(pieces[:, None] + np.array([-reach - 1, reach + 2]))
    heaviest = np.maximum.reduceat(np.append(weights, 0), ends.ravel())[::2]
    step: Floats = heaviest / weights.sum() * np.exp(-(reach**2) / 2) / ROOT_2PI
    return step
