"""h(p | x) = pi0(x) + (1 - pi0(x)) g(p | x), where g mixes shifts of the p-value's normal score."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import special

from ...kernels import covariates as kernels
from ...kernels.jit import Floats, Ints
from .grid import PVALUES
from .smoothing import IGNORED, Smoother, Widths, pooled

SHIFTS = np.array([1, 1.5, 2, 2.5, 3, 3.75, 4.75, 6, 8])
# The likelihood's cells. All p-values above 1/2 are one, since no null's shape is trusted there.
COARSE = special.ndtr(-np.array([7, 6, 5.5, 5, 4.5, 4, 3.5, 3.25, *np.arange(3, -0.1, -0.25)]))
SEARCH_STEPS, STEPS = 18, 90
# From all the rest, so that no stratum is left with nothing. Nulls can differ far more than shares.
PRIOR_ROWS, PRIOR_CONTROLS = 30.0, 2.0
FLOOR_ROWS = 0.1  # Of each shift, so that an extreme row is found where no other was.


def _below(pvalues: Floats) -> Floats:
    """P(p <= t) under the null, and under each shift."""
    return np.vstack([pvalues, special.ndtr(SHIFTS[:, None] + special.ndtri(pvalues))])


@cache
def _signal_curves() -> tuple[Floats, Floats]:
    knots = np.append(0, PVALUES)
    return knots, _below(knots)[1:]


@dataclass(frozen=True, eq=False)
class StrataMixture:
    """`weights` has the null's and the shifts' for each stratum, with these kernel `widths`."""

    widths: Widths
    weights: Floats

    @property
    def pi0(self) -> Floats:
        """The density above p = 1/2. Signal that reaches there cannot be told from the null."""
        return null_shares(self.weights)

    def evidence(self, pvalues: Floats) -> Floats:
        """h / pi0, the reciprocal of the local FDR, in cells whose largest p-values these are."""
        knots, curves = _signal_curves()
        shape = np.broadcast_shapes((*self.weights.shape[:-1], 1), pvalues.shape)
        signal = self.weights[..., 1:] @ curves
        signal, ends = (
            np.array(np.broadcast_to(x, (*shape[:-1], x.shape[-1])).reshape(-1, x.shape[-1]))
            for x in (signal, pvalues)
        )
        density = np.empty(ends.shape)
        kernels.mean_slopes(knots, signal, ends, density)
        return (self.weights[..., :1] + density.reshape(shape)) / self.pi0[..., None]


def null_shares(weights: Floats) -> Floats:
    return weights @ np.append(1, 2 * special.ndtr(-SHIFTS))


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The strata's `counts` in coarse cells, and each shape's mass in those."""

    smoother: Smoother
    counts: Floats
    shapes: Floats

    @classmethod
    def of(cls, smoother: Smoother, counts: Ints, pvalues: Floats, cut: float) -> "Likelihood":
        """`pvalues` are the largest in the fine cells. Those above `cut` are pooled."""
        typical = pvalues.reshape(-1, pvalues.shape[-1]).max(axis=0)
        ends = typical[(typical.searchsorted(np.minimum(COARSE, cut) * (1 + 1e-9)) - 1).clip(0)]
        ends = np.append(np.unique(ends[(ends > 0) & (ends < 1)]), 1)
        shapes = np.diff(_below(ends), prepend=0).clip(1e-300)
        return cls(smoother, coarsened(counts, pvalues, ends), shapes)

    @cached_property
    def _start(self) -> Floats:
        weights = np.append(9.0 * len(SHIFTS), np.ones(len(SHIFTS)))[None] / (10 * len(SHIFTS))
        total = self.counts.reshape(1, -1, self.counts.shape[-1]).sum(axis=1)
        kernels.fit_weights(total, self.shapes, 4 * STEPS, weights)
        # EM cannot revive a shift that the pooled rows did not need.
        return weights[0] + 0.1 * weights[0, 1:].mean() + FLOOR_ROWS / total.sum()

    def weights(self, counts: Floats, widths: Widths, steps: int) -> Floats:
        """Each stratum's, from what it may learn. A level leaves out its most extreme row."""
        seen = pooled(counts, widths)
        top = np.arange(seen.shape[-1]) == (seen > 0).argmax(axis=-1)[..., None]
        seen = seen - np.minimum(seen, 1) * (top & self.smoother.is_own(widths)[..., None])
        training = self.smoother.training(seen, widths, PRIOR_ROWS) + 1e-6 * self.shapes[0]
        flat = np.ascontiguousarray(training.reshape(-1, training.shape[-1]))
        weights = np.tile(self._start, (len(flat), 1))
        kernels.fit_weights(flat, self.shapes, steps, weights)
        weights += FLOOR_ROWS / counts.sum()
        weights[:, 0] += 1 / np.maximum(flat.sum(axis=1), 1)
        return (weights / weights.sum(axis=1, keepdims=True)).reshape(*training.shape[:-1], -1)

    def fit(self, directional: bool) -> StrataMixture:
        def predict(widths: Widths) -> Floats:
            return self.weights(self.counts, widths, SEARCH_STEPS) @ self.shapes

        free = range(len(self.smoother.axes) - (not directional))
        widths = self.smoother.choose(self.counts, predict, free)
        return StrataMixture(widths, self.weights(self.counts, widths, STEPS))


def coarsened(counts: Ints | Floats, pvalues: Floats, ends: Floats) -> Floats:
    """Add up the fine cells whose largest p-values lie in (0, e0], (e0, e1], ..."""
    cells = ends[:-1].searchsorted(pvalues * (1 - 1e-9))
    flat, size = counts.reshape(-1, counts.shape[-1]), len(ends)
    stratum, cell = flat.nonzero()
    coarse = np.broadcast_to(cells, counts.shape).reshape(flat.shape)[stratum, cell]
    totals = np.bincount(stratum * size + coarse, flat[stratum, cell], len(flat) * size)
    return totals.astype(np.float64).reshape(*counts.shape[:-1], size)


def null_widths(smoother: Smoother, controls: Ints, pvalues: Floats) -> Widths:
    """How the controls' own distribution varies, judged by their histograms."""
    counts = coarsened(controls, pvalues, np.array([0.01, 0.05, 0.2, 0.5, 0.8, 1]))

    def predict(widths: Widths) -> Floats:
        training = smoother.training(counts, widths, PRIOR_CONTROLS) + 0.5
        return training / training.sum(axis=-1, keepdims=True)

    widths = smoother.choose(counts, predict, range(len(smoother.axes)))
    return widths if min(widths[:-1], default=IGNORED) < IGNORED else (IGNORED,) * len(widths)


def tail_shares(controls: Floats, added: Any) -> Floats:
    """The share of each stratum's controls in a cell or beyond, with some `added` at the end."""
    beyond = controls.cumsum(axis=-1) + added
    return beyond / np.maximum(beyond[..., -1:], 1e-300)
