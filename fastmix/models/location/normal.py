"""The normal mixture with one variance, by maximum likelihood."""

from functools import partial
from itertools import combinations

import numpy as np

from ...base.errors import InputError
from ...base.resampling import Independent, Resampler
from ...kernels.jit import Floats, read_only
from ...kernels.normal_mixture import climb
from ...tally.bins import Tally
from .curve import Polyline
from .estimate import nearest_residuals
from .inference import coarse_size, pool_moments
from .sample import check_distinct

WIDEST_RANGE = 1e150  # Its square must be a float.
START_LEVELS = np.array([0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1])


def fit_normal(tally: Tally, k: int) -> tuple[Floats, Floats, float, float]:
    """The locations, the weights, the variance and the log-likelihood."""
    check_distinct(tally, k)
    if not 1 / WIDEST_RANGE < tally.high[-1] - tally.low[0] < WIDEST_RANGE:
        raise InputError(f"a normal mixture needs a range between 1e-150 and {WIDEST_RANGE:g}")
    cells, means, variances = _coarse_cells(tally, k)
    best = _maximise(means, cells, float(cells @ variances), k)
    log_likelihood = climb(tally.points.copy(), tally.counts.astype(float), 0.0, best, 1e-9, 1000)
    row = _as_row(best)
    return read_only(row[:k]), read_only(row[k:-1]), float(row[-1]), log_likelihood


def normal_resampler(tally: Tally, k: int, names: tuple[str, ...]) -> Resampler:
    counts, means, variances = _coarse_cells(tally, k)
    refit = partial(_refit, means, variances, k)
    return Resampler((Independent(tally.n, counts),), refit, names, batch=8)


def _coarse_cells(tally: Tally, k: int) -> tuple[Floats, Floats, Floats]:
    curve = Polyline.of(tally)
    low, high = tally.low[0], tally.high[-1]
    unit = Polyline((curve.knots - low) / (high - low), curve.cells)
    counts, means, variances = pool_moments(curve, unit.thinning(coarse_size(curve, k)))
    return counts[counts > 0], means[counts > 0], variances[counts > 0]


def _maximise(points: Floats, counts: Floats, within: float, k: int) -> Floats:
    """Climb roughly from each choice of k quantiles, and the best one to the top.

    The parameters are the means, the logs of the weights, and the log of the variance.
    """
    n = counts.sum()
    quantiles = points[counts.cumsum().searchsorted(START_LEVELS * (n - 1), "right")]
    starts = []
    for means in np.unique(list(combinations(quantiles, k)), axis=0):
        variance = (counts @ nearest_residuals(points, means) ** 2 + within) / n
        start = np.concatenate([means, np.full(k, -np.log(k)), [np.log(variance)]])
        starts.append((climb(points, counts, within, start, 1e-3, 15), start))
    best = max(starts, key=lambda reached: reached[0])[1]
    climb(points, counts, within, best, 1e-7, 1000)
    return best


def _as_row(fitted: Floats) -> Floats:
    k = len(fitted) // 2
    order = fitted[:k].argsort()
    return np.concatenate([fitted[order], np.exp(fitted[k + order]), np.exp(fitted[-1:])])


def _refit(means: Floats, variances: Floats, k: int, batch: Floats) -> Floats:
    rows = np.full((len(batch), 2 * k + 1), np.nan)
    for row, counts in zip(rows, batch, strict=True):
        if np.count_nonzero(counts) > k:
            row[:] = _as_row(_maximise(means, counts, counts @ variances, k))
    return rows
