"""The bootstrap of a prior: cells are resampled, and every candidate is fitted again."""

from functools import partial

import numpy as np

from ...base.resampling import Independent, Resampler
from ...kernels.jit import Floats
from ...tally.effects import EffectCells, EffectTally
from .estimate import estimate_prior
from .prior import Prior

PARAMETERS = ("pi1", "pi0", "effect_rms")
BAND_POINTS = 40  # On each side of the step at zero.
NOTE = (
    "The intervals are for the share that can be told from zero. Effects much smaller than their "
    "errors count as null, so the true pi1 can be far higher."
)


def effect_cdf(prior: Prior, cells: EffectCells, x: Floats) -> Floats:
    """Of the true effects of all the rows, with a step at zero."""
    effects = prior.effects(cells.representative_se)
    return np.minimum(effects.cdf(x) + (1 - effects.weights.sum()) * (x >= 0), 1)


def effect_range(prior: Prior, cells: EffectCells) -> float:
    """A size that nearly all the non-null effects are within."""
    weights, means, sds = (x.ravel() for x in prior.effects(cells.representative_se))
    sizes = np.abs(means) + 2.5 * sds
    if not weights.sum() > 0:
        return 4 * prior.typical_se
    return float(np.quantile(sizes, 0.9, weights=weights, method="inverted_cdf"))


def band_points(prior: Prior, cells: EffectCells) -> Floats:
    sizes = np.linspace(1e-9, 1, BAND_POINTS) * effect_range(prior, cells)
    return np.append(-sizes[::-1], sizes)


def parameters(prior: Prior, cells: EffectCells) -> dict[str, float]:
    pi0, size = prior.null_share(cells), prior.effects(cells.representative_se).root_mean_square
    return dict(zip(PARAMETERS, (1 - pi0, pi0, size), strict=True))


def resampler(tally: EffectTally, points: Floats) -> Resampler:
    draw = Independent(tally.n, tally.cells.counts)
    return Resampler((draw,), partial(_refit, tally, points), PARAMETERS, batch=4)


def _refit(tally: EffectTally, points: Floats, counts: Floats) -> Floats:
    rows = []
    for drawn in map(tally.resampled, counts):
        prior, cells = estimate_prior(drawn), drawn.cells
        rows.append([*parameters(prior, cells).values(), *effect_cdf(prior, cells, points)])
    return np.array(rows)
