"""The prior of the effects, as an average of candidates.

No one family suits all data: effects may or may not grow with their standard errors, be centred or
shifted, and be more often null where the errors are large. Each candidate gets the weight
exp(log-likelihood / 2 - cost). The likelihood is tempered because no candidate is quite right.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...kernels.effect_cells import LARGEST_Z
from ...kernels.jit import Floats
from ...tally.effects import LEVELS, EffectCells, EffectTally
from .candidates import ROUNDS, SHAPES, Candidate, Fitter, Grid, Sample
from .prior import Family, Prior

ALPHAS = (0.0, 0.25, 0.5, 0.75, 1.0)
KNOTS = (2, 3, 5, 9, 17)
SCREENING = LEVELS.index((4, 1))
MARGIN = 5.0  # A candidate whose score is further behind has under 1% of the best one's weight.
MOST_FINALISTS = 12
CELLS_PER_ROOT_N = 24  # Then binning moves a fit by much less than sampling does.
FLOOR = 1e-5  # The flat density of z, times n.
FAR_GAP, FAR_FROM, FAR_SHARE = 4.0, 10.0, 0.01
LARGEST_LOG_SE = 16.0
CONSTANT_SE = 0.02  # Errors whose logarithms have a smaller SD are all alike.
LARGEST_DRIFT = 0.05


def far_from(cells: EffectCells) -> float:
    """The |z| from which rows are outliers: a few, beyond a wide gap. They are left unshrunk."""
    order = np.abs(cells.z).argsort()
    sizes, beyond = np.abs(cells.z)[order], cells.counts[order][::-1].cumsum()[::-1]
    is_far = (sizes[1:] > np.maximum(FAR_GAP * sizes[:-1], FAR_FROM)) & (
        beyond[1:] <= FAR_SHARE * beyond[0] + 1
    )
    return float(min([LARGEST_Z * 0.999, *sizes[1:][is_far] / 2]))


def typical_se(cells: EffectCells) -> float:
    """The geometric mean of the middle half, which outliers and binning hardly move."""
    order = cells.se.argsort()
    ranks = cells.counts[order].cumsum() / cells.counts.sum()
    shares = 2 * np.diff(ranks.clip(1 / 4, 3 / 4), prepend=1 / 4)
    return float(np.exp(shares @ np.log(cells.se[order])))


def _sample(tally: EffectTally, far: float, typical: float) -> Sample:
    cells = tally.cells
    kept = np.flatnonzero(np.abs(cells.z) < far)
    kept = kept[cells.se[kept].argsort(kind="stable")]
    log_se = (np.log(cells.se[kept]) - np.log(typical)).clip(-LARGEST_LOG_SE, LARGEST_LOG_SE)
    counts, band = cells.counts[kept], np.unique(tally.bands[kept], return_inverse=True)[1]
    means = np.bincount(band, counts * log_se) / np.bincount(band, counts)
    return Sample(cells.z[kept], log_se, means[band], counts)


def _spread(tally: EffectTally) -> float:
    """Like the SD of log(se), but from quantiles."""
    return float(np.ptp(np.log(tally.cells.se_quantiles(np.array([0.02, 0.98]))))) / 4


def has_noisy_errors(tally: EffectTally) -> bool:
    """Whether the errors are estimated so roughly that the prior must be of z alone.

    An error on df degrees of freedom has a logarithm of variance 1 / (2 df), and null rows have a
    large t when it is too small. A step of one SD in log(se) so changes the null's scale by up to
    that variance over the SD, which a prior that depends on se would take for signal.
    """
    return tally.inverse_df / tally.n / 2 > LARGEST_DRIFT * max(_spread(tally), CONSTANT_SE)


def _alphas(tally: EffectTally) -> tuple[float, ...]:
    if has_noisy_errors(tally):
        return (1.0,)
    return ALPHAS if _spread(tally) > CONSTANT_SE else (0.0,)


def _shapes(fitter: Fitter, centred: Candidate) -> list[Candidate]:
    return [centred, *(fitter.fit(fitter.start(shape, centred)) for shape in SHAPES[1:])]


def _varying(fitter: Fitter, constant: Candidate) -> Candidate:
    """Let the null share vary with se, between as many knots as pay their way."""
    best = last = constant
    for count in KNOTS:
        knots = np.unique(fitter.sample.quantiles(np.linspace(0.02, 0.98, count)))
        if len(knots) < 2:
            break
        shares = np.interp(knots, last.knots, last.shares)
        last = fitter.fit(replace(last, knots=knots, shares=shares), ROUNDS)
        if best is constant or last.score > best.score:
            best = last
        elif count > 3:
            break
    return best


def _screen(sample: Sample, grid: Grid, may_vary: bool) -> Iterator[Candidate]:
    fitter = Fitter(sample, grid)
    centred = fitter.fit(fitter.start(SHAPES[0]))
    yield from (constant := _shapes(fitter, centred))
    if may_vary:
        best = max(constant, key=lambda each: each.score)
        varying = _varying(fitter, best)
        if varying.score > best.score - MARGIN:
            centred = fitter.fit(replace(centred, knots=varying.knots, shares=varying.shares))
            yield from _shapes(fitter, centred)


def _leaders(candidates: list[Candidate], margin: float) -> list[Candidate]:
    ranked = sorted(candidates, key=lambda each: -each.score)
    return [each for each in ranked[:MOST_FINALISTS] if each.score > ranked[0].score - margin]


def _average(candidates: list[Candidate]) -> tuple[Family, ...]:
    """Candidates that vary alike with se make one family."""
    scores = np.array([each.score for each in candidates])
    # Less the weight at the margin, so that nothing jumps when a candidate crosses it.
    votes = np.exp(scores - scores.max()) - np.exp(-MARGIN)
    groups: dict[tuple[float, bytes], list[Family]] = {}
    for candidate, vote in zip(candidates, votes / votes.sum(), strict=True):
        family = candidate.family()
        key = family.alpha, family.shares.tobytes()
        groups.setdefault(key, []).append(replace(family, weights=vote * family.weights))
    return tuple(family for group in groups.values() if len((family := _join(group)).weights))


def _join(families: list[Family]) -> Family:
    weights: Floats = np.concatenate([f.weights for f in families])
    places = np.concatenate([f.means + 1j * f.sds for f in families])
    places, which = np.unique(places[weights > 0], return_inverse=True)
    weights = np.bincount(which, weights[weights > 0]).astype(float)
    return replace(families[0], weights=weights, means=places.real.copy(), sds=places.imag.copy())


def estimate_prior(tally: EffectTally) -> Prior:
    """Screen the candidates on coarse cells, then refit the best on fine ones and average them."""
    far, typical = far_from(tally.cells), typical_se(tally.cells)
    whole = _sample(tally, far, typical)
    if not len(whole.z):
        return Prior(typical, (), FLOOR, far)
    grids = [Grid(whole, alpha) for alpha in _alphas(tally)]
    coarse = _sample(tally.at(SCREENING), far, typical)
    screened = [each for grid in grids for each in _screen(coarse, grid, len(grids) > 1)]
    leaders = _leaders(screened, 2 + MARGIN + 1e-5 * whole.n)

    fine = _sample(tally.within(int(2000 + CELLS_PER_ROOT_N * whole.n**0.5)), far, typical)
    finalists = []
    for grid in grids:
        fitter = Fitter(fine, grid, keeps_all=False)
        own = [each for each in leaders if each.grid is grid]
        if varying := [each for each in own if len(each.knots) > 1]:
            shares = fitter.fit(varying[0], ROUNDS).shares
            own = [replace(each, shares=shares) if each in varying else each for each in own]
        finalists += [fitter.fit(each) for each in sorted(own, key=lambda each: each.shape)]
    return Prior(typical, _average(_leaders(finalists, MARGIN)), FLOOR / whole.n, far)
