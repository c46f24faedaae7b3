"""The minimum Hellinger distance estimator of the tilt model."""

import math
from dataclasses import dataclass

import numpy as np

from ...kernels.density import silverman, smooth
from ...kernels.jit import Floats
from ...kernels.tilt import Objective
from ..problem import Problem
from .curve import NO_SIGNAL, TiltCurve
from .estimate import TiltEstimate
from .grid import Grid
from .model import LITERAL_RHO, TiltModel
from .scale import Transform

REACH = 4.0  # The Gaussian kernel is cut at this many bandwidths.
STEPS = 3  # Of the grid, in a bandwidth.
FINEST = 1e-9  # A smaller bandwidth is rounding error among tied values.


def fit_mhde(
    problem: Problem, literal: bool, tilt: str, transform: str | Transform | None
) -> TiltEstimate:
    """Minimise the Hellinger distance between kernel estimates and the model.

    By default both samples are smoothed alike, and each is compared with its share of the pooled
    estimate; pi1 is 0 unless the likelihood ratio rejects H = F. `literal` compares h_n with
    w f_m, each with its own bandwidth, as Wu, Abedin and Nettleton (2018) do.
    """
    model, scale = TiltModel.of(problem, literal, tilt, transform)
    return TiltEstimate.of(problem, HellingerModel.like(model), scale)


@dataclass(frozen=True, eq=False)
class Smoother:
    """Spreads counts over an even grid. Folded points are reflected at 0."""

    points: Floats
    grid: Floats
    step: float
    folded: bool
    bandwidths: tuple[float, float]  # Of the null and of the test sample.

    def __call__(self, counts: Floats, bandwidth: float) -> Floats:
        points, total = self.points, counts.sum()
        if self.folded:
            points, counts, total = *_mirrored(points, counts), 2 * total
        occupied, density = counts > 0, np.empty(len(self.grid))
        smooth(points[occupied], counts[occupied], bandwidth, REACH, self.grid, density)
        return density * (total * self.step)


@dataclass(frozen=True, eq=False)
class HellingerModel(TiltModel):
    """The likelihood still decides whether there is a signal."""

    smoother: Smoother | None

    hellinger = True

    @classmethod
    def like(cls, model: TiltModel) -> "HellingerModel":
        return cls(**vars(model), smoother=_smoother(model))

    def estimate(self, objective: Objective, likeliest: TiltCurve) -> TiltCurve:
        points, control, test, rho = objective[:4]
        if smoother := self.smoother:
            points = smoother.grid
            control, test = map(smoother, (control, test), smoother.bandwidths)
        if self.literal:
            # Taking f_m as known turns the pooled distance into that between h_n and w f_m.
            kept = control > 0
            control = control[kept] * (rho / (1 - rho) / LITERAL_RHO)
            points, test, rho = points[kept], test[kept], LITERAL_RHO
        curve, _ = self.maximise(Objective(points, control, test, rho, self.folded, True))
        if self.literal:
            return curve if curve.a < 1 else NO_SIGNAL

        # Sparse cells lower the affinity, which would pass for signal unless H sums to 1.
        w = curve.ratio(points)
        null = (control + test) / (1 - rho + rho * w)
        total = float(null @ w / null.sum())
        if not 0 <= curve.a < total:
            return NO_SIGNAL
        curve = curve._replace(a=curve.a / total, b=curve.b - math.log(total))
        return _sharpened(curve, smoother.bandwidths[0]) if smoother else curve


def _sharpened(curve: TiltCurve, bandwidth: float) -> TiltCurve:
    """Undo the kernel, which divides the log ratio of two unit normals by 1 + bandwidth^2."""
    if curve.separated:
        return curve
    factor = 1 + bandwidth**2
    share = math.log(1 - curve.a)
    b = share + factor * (curve.b - share)
    return curve._replace(b=b, beta=factor * curve.beta, gamma=factor * curve.gamma)


def _mirrored(points: Floats, counts: Floats) -> tuple[Floats, Floats]:
    return np.concatenate([-points[::-1], points]), np.concatenate([counts[::-1], counts])


def _smoother(model: TiltModel) -> Smoother | None:
    """None if the cells are too wide to smooth: those of counts, or of a very large sample."""
    cells = model.cells
    points, n = cells.points, float(cells.test.sum())
    if model.literal:
        samples = (cells.test if cells.known else cells.null, cells.test)
        bandwidths = [_silverman(points, counts, model.folded) for counts in samples]
    else:
        # Silverman's at 165 values. It shrinks faster, so that its bias stays below the noise.
        bandwidths = [1.5 * (n if cells.known else min(n, cells.null.sum())) ** -0.3] * 2
    finest = FINEST if model.literal and cells.exact else max(_gap(cells), FINEST)
    if not all(finest < bandwidth < math.inf for bandwidth in bandwidths):
        return None

    # Whole blocks of the grid, around each point; far outliers then cost little.
    step = max(min(bandwidths), bandwidths[0] / 4) / STEPS
    size = math.ceil(REACH * bandwidths[0] / step)
    blocks = np.unique(np.unique(points // (size * step))[:, None] + (-1, 0, 1))
    grid = (blocks[:, None] * size + np.arange(0.5, size)).ravel() * step
    grid = grid[grid > 0] if model.folded else grid
    return Smoother(points, grid, step, model.folded, (bandwidths[0], bandwidths[1]))


def _silverman(points: Floats, counts: Floats, folded: bool) -> float:
    return silverman(*_mirrored(points, counts / 2)) if folded else silverman(points, counts)


def _gap(cells: Grid) -> float:
    """The distance between neighbouring points, where the null's mass lies."""
    gaps, mass = np.diff(cells.points), cells.null[:-1] + cells.null[1:]
    order = gaps.argsort()
    return float(gaps[order[mass[order].cumsum().searchsorted(mass.sum() / 2)]])
