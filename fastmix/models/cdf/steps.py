"""The steps of the default estimator, on rows of counts. docs/accuracy.md gives the formulas.

Each constant has a test, in tests/models/cdf/test_constants.py, that fails without it.
"""

from typing import NamedTuple

import numpy as np

from ...kernels import cdf as kernels
from ...kernels.jit import Floats
from ...kernels.nonnegative import least_squares
from ...nulls.control import Decoys
from ..cells import Cells
from ..competition import wrong_share
from .shapes import Shapes

STRICTNESS = (
    0.4  # Times log n: the standard errors added to r(alpha), lest its infimum chase noise.
)
PRICE = 1.5  # Standard errors that a component must earn if it looks just like the null.
PARAMETER = 3.0  # The chi-square that a parameter must earn; also the temperature of the average.
LEEWAY = 1.0  # Times the raw error: the fraction by which smoothing may raise pi0.
STIFFNESS = 300.0  # The precision of a change, between levels, in how the signal leans to one side.
DOUBT = 0.2  # The least f / h of a small cluster while Simes' test sees nothing in it,
SIMES_LEVEL = 0.025  # and the p-value below which that floor falls in proportion.
LARGEST_BLOCK = 0.05  # The share of the rows that a block of correlated nulls might hold.
UNSEEN_CONTROLS = 3.0  # With the two in the last cell, about the 95% limit of its null mass.
LONE = 0.05  # h / f gains this over n p, so that a p-value far below 1 / n counts on its own.

# These only say when to stop iterating.
TOLERANCE, PASSES = 1e-3, 3


class Counts(NamedTuple):
    """Rows of counts: those found, those expected if all were null, and their totals.

    `noise` is n / m, the controls' share of the variance, and 0 for a known null.
    """

    found: Floats
    expected: Floats
    n: Floats
    noise: Floats

    @classmethod
    def of(cls, cells: Cells, tests: Floats, controls: Floats | None = None) -> "Counts":
        n = tests.sum(axis=1)
        if controls is None:
            return cls(tests, n[:, None] * cells.mass, n, np.zeros(len(n)))
        controls = controls + cells.pseudo_counts
        noise = n / controls.sum(axis=1)
        return cls(tests, noise[:, None] * controls, n, noise)

    @property
    def errors(self) -> Floats:
        """How many standard errors count as noise. More rows give chance more places to show."""
        return STRICTNESS * np.log1p(self.n / (1 + self.noise))

    def folded(self, cells: Cells) -> "Counts":
        return Counts(cells.fold(self.found), cells.fold(self.expected), self.n, self.noise)


class Infimum(NamedTuple):
    """The raw fit: r(alpha*) with its standard error, and the curve that is flat up to alpha*."""

    ratio: Floats
    error: Floats
    alpha: Floats
    curve: Floats
    parameters: Floats


class CountFits(NamedTuple):
    """For each row of counts: pi0, f / h in each cell, and the raw fit."""

    pi0: Floats
    null_ratios: Floats
    raw: Infimum


def fit_counts(cells: Cells, monotone: bool, alike: bool, *samples: Floats) -> CountFits:
    """Fit each row of the statistics' counts, and of the controls' if there are any.

    Rows that are `alike` start from each other's solution, which is quicker.
    """
    counts = Counts.of(cells, *samples)
    levels = counts.folded(cells)
    half = half_ratio(cells, levels)
    raw = infimum(levels, half)
    pi0, curve = smooth(cells.shapes, levels, raw, *precisions(cells, levels, raw, half), alike)
    if is_competed := isinstance(cells.null, Decoys):
        pi0 = 1 / counts.noise  # So the local FDR is the decoys' density over the targets'.
    ratios = unfold(cells, counts, pi0, np.maximum(curve, least_ratio(levels, raw)))
    np.minimum(ratios, 1 / doubt(levels)[:, None], out=ratios)
    if monotone:
        kernels.isotonic(ratios, counts.expected, cells.centre, np.empty((3, len(cells.mass))))
    np.maximum(ratios, pi0[:, None], out=ratios)
    null_ratios = 1 / (ratios + LONE / cells.pvalue / counts.n[:, None])
    if is_competed:
        share = wrong_share(levels.found, levels.expected * pi0[:, None])
        pi0, null_ratios = share, null_ratios * (pi0 / share)[:, None]

    for part, side in cells.lopsided:
        within = [sample[:, part] + 1e-9 for sample in samples]
        scale = counts.expected[:, part].sum(axis=1) / within[0].sum(axis=1)
        null_ratios[:, part] = fit_counts(side, monotone, alike, *within)[1] * scale[:, None]
    return CountFits(pi0, null_ratios, raw)


def half_ratio(cells: Cells, levels: Counts) -> Floats:
    """r(1/2), with a row added so that it is positive. It sets the scale of the noise."""
    found, expected = (each[:, : cells.levels_above(0.5)].sum(axis=1) for each in levels[:2])
    return (found + 1) / expected


def infimum(levels: Counts, half: Floats) -> Infimum:
    """Minimise an upper confidence bound of r(alpha) = H(F^-1(alpha)) / alpha."""
    found, expected, n, noise = levels
    variance = half * (1 + noise * half)  # Of a ratio, times its expected count.
    chosen, curve = np.zeros(len(n), np.int64), np.empty(found.shape)
    kernels.infimum(found, expected, levels.errors * np.sqrt(n * variance), chosen, curve)
    beyond = np.arange(found.shape[1]) > chosen[:, None]
    within = expected.sum(axis=1, where=~beyond)
    parameters = (found > 0).sum(axis=1, where=beyond)
    return Infimum(curve[:, 0], np.sqrt(variance / within), within / n, curve, parameters)


def precisions(cells: Cells, levels: Counts, raw: Infimum, half: Floats) -> tuple[Floats, Floats]:
    """One over the variance of found / expected at each level: to fit curves, and to judge them.

    The variance is that at a monotone pilot curve, since a level's own count would give empty
    levels all the weight. No count is surer than to one row. The controls' part grows with the
    curve, so a fit, which starts flat, takes it halfway; else it would never climb to the pilot.
    """
    pilot = raw.curve.copy()
    kernels.isotonic(pilot, levels.expected, 0, np.empty((3, pilot.shape[1])))
    np.maximum(pilot, half[:, None], out=pilot)
    mean, noise = levels.n[:, None] * cells.level_mass * pilot, levels.noise[:, None]
    halfway, square = np.sqrt(pilot * half[:, None]), levels.expected**2
    return square / (mean * (1 + noise * halfway) + 1), square / (mean * (1 + noise * pilot) + 1)


def smooth(
    shapes: Shapes, levels: Counts, raw: Infimum, to_fit: Floats, to_judge: Floats, alike: bool
) -> tuple[Floats, Floats]:
    """Fit each family, and average those fits and the raw one: pi0, and h / f by level."""
    found, expected, n, noise = levels
    (rows, width), candidates = found.shape, len(shapes.starts)
    curves = np.zeros((rows, candidates, width))
    floors, parameters = np.zeros((2, rows, candidates))
    curves[:, -1], floors[:, -1], parameters[:, -1] = raw.curve, raw.ratio, raw.parameters

    histogram, price = found / expected, PRICE * np.sqrt(n / (1 + noise))
    most = int(np.diff(shapes.starts).max())
    scratch = np.empty(most, np.int64), np.empty((2 * most + 5, max(most, width)))
    fits = curves, floors, parameters
    least_squares(*shapes, histogram, to_fit, price, TOLERANCE, alike, *scratch, *fits)

    curve, pi0 = np.zeros((rows, width)), np.zeros(rows)
    penalties = PARAMETER * parameters
    kernels.average(histogram, to_judge, curves, floors, penalties, PARAMETER, curve, pi0)
    # Smooth curves miss weak effects. And a pi0 of 0 would give every row the same local FDR.
    ceiling = raw.ratio * (1 + LEEWAY * raw.error)
    return np.minimum(pi0, ceiling).clip(0.5 / np.maximum(n, 1), 1), curve


def least_ratio(levels: Counts, raw: Infimum) -> Floats:
    """The lowest h / f that the raw fit allows. A count's square root has an error of 1/2.

    With controls, a smooth fit can pass far below a level that has many rows and one control.
    """
    margin = levels.errors[:, None] / 2
    least = np.sqrt(raw.curve * levels.expected) - margin
    most = np.sqrt(levels.expected) + margin * np.sqrt(levels.noise[:, None])
    return np.square(np.maximum(least, 0) / most)


def unfold(cells: Cells, counts: Counts, pi0: Floats, curve: Floats) -> Floats:
    """h / f by cell. The two sides of a level share pi0, but not the signal."""
    excess, ratios = np.maximum(curve - pi0[:, None], 0), np.empty(counts.found.shape)
    work = np.empty((2, curve.shape[1]))
    layout = cells.level, cells.centre
    kernels.unfold(*counts[:2], *layout, pi0, excess, STIFFNESS, PASSES, work, ratios)
    return ratios


def doubt(levels: Counts) -> Floats:
    """The least f / h that the data warrant.

    A block of correlated nulls looks like a cluster of signals, but Simes' test of the global null
    allows for that. Until it rejects, only a cluster that is too large for a block is believed.
    Nor can controls vouch for a ratio below that of the densest tail, with their error added.
    """
    found, expected, n, noise = levels
    simes, vouched, cluster = np.empty((3, len(n)))
    kernels.simes(found, expected, UNSEEN_CONTROLS * noise, 1 / DOUBT, vouched, cluster)
    kernels.simes(found, expected, 0 * noise, 1 / DOUBT, simes, cluster)
    is_small = cluster <= np.maximum(LARGEST_BLOCK * n, 2)
    floor = DOUBT * np.minimum(simes / SIMES_LEVEL / (1 + noise), 1) * is_small
    return np.maximum(floor, np.where(noise > 0, vouched, 1e-300))
