"""One candidate prior: normals on a grid, with weights by maximum likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...kernels.jit import Floats
from ...kernels.mixing import Likelihoods, dilute, fit_shares, fit_weights, mix, normal_likelihoods
from .prior import Family

PSEUDO_ROWS = 8.0  # Known to be null. Of priors that fit alike, they pick the most cautious.
GRID_REACH = 3.0  # In octaves. A grid skips the stretches that are further than this below any row.
NEIGHBOURLY_ROWS = 3.0  # They hold a share to its neighbours, where the data say nothing of it.
MOST_ROUNDS, LEAST_GAIN = 30, 0.005  # Of fitting the shares and the weights in turn.


class Shape(NamedTuple):
    """Centred normals and, unless `width` is 0, N(m, (width m)**2) on both sides of zero."""

    width: float = 0.0
    is_symmetric: bool = True


SHAPES = (Shape(), *(Shape(w, tied) for w in (1, 1 / 2, 1 / 4, 1 / 8) for tied in (True, False)))


@dataclass(frozen=True, eq=False)
class Sample:
    """Cells in order of `log_se`, the logarithm of their standard error over the typical one.

    Shares vary with `band`, its mean over all the cells of that range of se. A cell's own mean
    would betray its z: crowded cells have theirs in the middle of the range, unlike sparse ones.
    """

    z: Floats
    log_se: Floats
    band: Floats
    counts: Floats

    @cached_property
    def n(self) -> float:
        return float(self.counts.sum())

    def quantiles(self, levels: Floats) -> Floats:
        bands, starts = np.unique(self.band, return_index=True)
        counts = np.add.reduceat(self.counts, starts)
        return np.interp(levels * self.n, counts.cumsum() - counts / 2, bands)


class Grid:
    """The sizes of effect to try when effects grow as se**alpha.

    They run from half the noise of the most precise rows, since smaller effects cannot be told from
    zero, up to the largest estimate.
    """

    def __init__(self, sample: Sample, alpha: float) -> None:
        self.alpha = alpha
        noise = (1 - alpha) / np.log(2)
        self._low = noise * float(sample.quantiles(np.array(0.01))) - 1
        self._sizes = np.sort(np.log2(np.maximum(np.abs(sample.z), 1)) + noise * sample.log_se)

    def points(self, step: float) -> Floats:
        """Every `step` octaves."""
        octaves = step * np.arange(np.floor(self._low / step), self._sizes[-1] / step + 1)
        above = self._sizes[self._sizes.searchsorted(octaves - step).clip(max=len(self._sizes) - 1)]
        return 2.0 ** octaves[above - octaves <= GRID_REACH]

    def components(self, width: float) -> tuple[Floats, Floats]:
        """Means and SDs: of the null and the centred normals, or of those to each side."""
        if not width:
            sds = np.append(0, self.points(1 / 2))
            return np.zeros_like(sds), sds
        sizes = self.points(min(width, 1 / 2))
        return np.append(sizes, -sizes), width * np.append(sizes, sizes)


@dataclass(frozen=True, eq=False)
class Candidate:
    """`weights` are for the null, the centred normals and the others, where the share is 1."""

    grid: Grid
    shape: Shape
    knots: Floats
    shares: Floats
    weights: Floats
    score: float = -np.inf

    def family(self) -> Family:
        means, sds = self.grid.components(0)
        weights, centred = self.weights, len(sds)
        if self.shape.width:
            means, sds = map(np.append, (means, sds), self.grid.components(self.shape.width))
            if self.shape.is_symmetric:
                weights = np.concatenate([weights[:centred], *[weights[centred:] / 2] * 2])
        return Family(self.grid.alpha, self.knots, self.shares, weights[1:], means[1:], sds[1:])


class Fitter:
    """Fits candidates on one grid to one sample. It keeps the likelihoods that they share."""

    def __init__(self, sample: Sample, grid: Grid, keeps_all: bool = True) -> None:
        self.sample, self.grid, self._keeps_all = sample, grid, keeps_all
        self._unit = np.exp((grid.alpha - 1) * sample.log_se)
        self._blocks: dict[float, Likelihoods] = {}

    def _block(self, width: float) -> Likelihoods:
        if width not in self._blocks:
            if not self._keeps_all:
                self._blocks = {w: block for w, block in self._blocks.items() if w == 0}
            means, sds = self.grid.components(width)
            self._blocks[width] = block = np.empty((len(means), len(self._unit)), np.float32)
            normal_likelihoods(self.sample.z, self._unit, means, sds, block)
        return self._blocks[width]

    def _likelihoods(self, shape: Shape) -> Likelihoods:
        """A last cell holds the pseudo-rows."""
        centred, cells = self._block(0), len(self._unit)
        sides = self._block(shape.width) if shape.width else centred[:0]
        added = len(sides) // (1 + shape.is_symmetric)
        matrix = np.empty((len(centred) + added, cells + 1), np.float32)
        matrix[: len(centred), :cells], matrix[len(centred) :, :cells] = centred, sides[:added]
        if shape.is_symmetric:
            matrix[len(centred) :, :cells] += sides[added:]
            matrix[len(centred) :, :cells] /= 2
        matrix[0, cells], matrix[1:, cells] = 1, 0
        return matrix

    def start(self, shape: Shape, after: Candidate | None = None) -> Candidate:
        """A first guess: another candidate's fit with centred normals alone, or equal weights."""
        centred = len(self._block(0))
        added = len(self._block(shape.width)) // (1 + shape.is_symmetric) if shape.width else 0
        weights = np.zeros(centred + added)
        if after is not None:
            weights[:centred] = after.weights
            return replace(after, shape=shape, weights=weights)
        weights[centred - 1 : 0 : -2] = 1 / centred
        weights[0] = 1 - weights.sum()
        return Candidate(self.grid, shape, np.zeros(1), np.ones(1), weights)

    def fit(self, guess: Candidate, rounds: int = 0) -> Candidate:
        """Fit the weights; or, for at most some `rounds`, the shares and then the weights."""
        matrix, counts = self._likelihoods(guess.shape), np.append(self.sample.counts, PSEUDO_ROWS)
        knots, shares, weights = guess.knots, guess.shares, guess.weights.copy()
        if len(knots) == 1:
            log_likelihood = fit_weights(matrix, counts, weights)
        else:
            log_likelihood, varied = -np.inf, np.empty_like(matrix)
            for _ in range(max(rounds, 1)):
                if rounds and weights[1:].any():
                    shares, weights = _fit_shares(self.sample, matrix, knots, shares, weights)
                dilute(matrix, np.append(np.interp(self.sample.band, knots, shares), 1), varied)
                before, log_likelihood = log_likelihood, fit_weights(varied, counts, weights)
                if abs(log_likelihood - before) < LEAST_GAIN:
                    break
        score = log_likelihood / 2 - _cost(guess, self.sample.n * weights[1:])
        return replace(guess, shares=shares, weights=weights, score=score)


def _cost(candidate: Candidate, rows: Floats) -> float:
    """2 for each component and each departure from the simplest model, and 1/2 for a further knot.

    A component with few `rows` counts for less, so that nothing jumps when one enters.
    """
    departures = (candidate.shape.width > 0) + (len(candidate.knots) > 1)
    return float(2 * ((rows / (1 + rows)).sum() + departures) + (len(candidate.knots) - 1) / 2)


def _fit_shares(
    sample: Sample, matrix: Likelihoods, knots: Floats, shares: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The best non-null share at each knot, for the same non-null effects."""
    non_null = weights[1:].sum()
    signal, shares = (
        np.append(0, weights[1:] / non_null),
        (shares * non_null).clip(1e-12, 1 - 1e-12),
    )
    densities = matrix[0, :-1].astype(float), mix(matrix, signal)[:-1]
    place = np.interp(sample.band, knots, np.arange(len(knots)))
    fit_shares(*densities, sample.counts, place, NEIGHBOURLY_ROWS, shares)
    most = shares.max()
    return shares / most, np.append(1 - most, most * signal[1:])
