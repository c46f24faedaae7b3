"""The prior of the effects, as an average of candidates.

No one family suits all data: effects may or may not grow with their standard errors, be centred or
shifted, and be more often null where the errors are large. Each candidate gets the weight
exp(log-likelihood / 2 - cost). The likelihood is tempered because no candidate is quite right.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...kernels.effect_cells import LARGEST_Z
from ...kernels.jit import Floats
from ...tally.effects import LEVELS, EffectCells, EffectTally
from .candidates import MOST_ROUNDS, SHAPES, Candidate, Fitter, Grid, Sample
from .prior import Family, Prior

ALPHAS = (0.0, 0.25, 0.5, 0.75, 1.0)
KNOTS = (2, 3, 5, 9, 17)
SCREENING = (4, 1)  # The bits of z and se.
SCREENING_ROUNDS, SCREENING_ERROR = 4, 2.0
MARGIN = 5.0  # A candidate whose score is further behind has under 1% of the best one's weight.
MOST_FINALISTS = 24
HOPELESS = 0.05  # A score this far behind, for each row.
FLOOR = 1e-10  # The flat density of z, times n.
FAR_GAP, FAR_FROM, FAR_SHARE = 4.0, 10.0, 0.01
LARGEST_LOG_SE = 16.0
OFF_EDGE = 1.03  # The typical se may be that of many rows, so it must not be where cells meet.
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


def _varying(fitter: Fitter, guess: Candidate, knots: list[Floats], rounds: int) -> list[Candidate]:
    """Let the null share vary with se between ever more knots, until they no longer pay."""
    found: list[Candidate] = []
    for places in knots:
        shares = np.interp(places, guess.knots, guess.shares)
        found.append(guess := fitter.fit(replace(guess, knots=places, shares=shares), rounds))
        if len(found) > 2 and guess.score < max(each.score for each in found) - MARGIN / 4:
            break
    return found


def _best(candidates: Iterable[Candidate]) -> Candidate:
    return max(candidates, key=lambda each: each.score)


def _screen(sample: Sample, grids: list[Grid], knots: list[Floats]) -> Iterator[Candidate]:
    """An alpha that is hopelessly behind with centred normals is not tried with other shapes."""
    fitters = (Fitter(sample, grid) for grid in grids)
    centred = [fitter.fit(fitter.start(SHAPES[0])) for fitter in fitters]
    least = _best(centred).score - HOPELESS * (sample.n + 1000)
    for own in centred:
        if own.score > least:
            yield from _candidates(Fitter(sample, own.grid), own, knots)


def _candidates(fitter: Fitter, centred: Candidate, knots: list[Floats]) -> Iterator[Candidate]:
    yield from (constant := _shapes(fitter, centred))
    if knots:
        varying = _best(_varying(fitter, _best(constant), knots, SCREENING_ROUNDS))
        centred = fitter.fit(replace(centred, knots=varying.knots, shares=varying.shares))
        yield from _shapes(fitter, centred)


def _refine(fitter: Fitter, leaders: list[Candidate], knots: list[Floats]) -> Iterator[Candidate]:
    """Coarse cells blur a steep share, so the knots are chosen afresh, for the best shape."""
    yield from (fitter.fit(each) for each in leaders if len(each.knots) == 1)
    by_shape = {each.shape: each for each in reversed(leaders) if len(each.knots) > 1}
    varying = sorted(by_shape.values(), key=lambda each: -each.score)
    if not varying:
        return
    for fitted in _leaders(_varying(fitter, varying[0], knots, MOST_ROUNDS), MARGIN):
        yield fitted
        for other in varying[1:]:
            yield fitter.fit(replace(other, knots=fitted.knots, shares=fitted.shares))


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


def _stages(tally: EffectTally) -> list[tuple[int, int]]:
    """The bits of z and se at which the leading candidates are refitted, fewer of them each time.

    Cells of width h take h**2 / 12 from the variance of z, which n rows give to sqrt(2 / n).
    """
    if tally.n < 1e5:
        return [(5, 4)]
    last = min(6 if tally.n < 3e7 else 7, tally.bits[0]), min(4, tally.bits[1])
    return [(5, min(3, last[1] - 1)), last] if last > (5, 2) else [last]


def estimate_prior(tally: EffectTally) -> Prior:
    """Screen the candidates on coarse cells, then refit the best on fine ones and average them."""
    far, typical = far_from(tally.cells), typical_se(tally.cells)
    alphas, centre = _alphas(tally), typical
    if tally.bits == LEVELS[0]:  # Then cells can be cut at the same rows, whatever the units.
        tally, centre = tally.rescaled(typical / OFF_EDGE), OFF_EDGE
    whole = _sample(tally, far, centre)
    if not len(whole.z):
        return Prior(typical, (), FLOOR, far)
    grids = [Grid(whole, alpha) for alpha in alphas]
    knots = [np.unique(whole.quantiles(np.linspace(0.02, 0.98, count))) for count in KNOTS]
    knots = [places for places in knots if len(places) > 1 and len(grids) > 1]
    coarse = _sample(tally.at(*SCREENING), far, centre)
    found = list(_screen(coarse, grids, knots))
    for previous, bits in pairwise([SCREENING, *_stages(tally)]):
        # Binning costs a row's log-likelihood about the fourth power of the cells' width.
        leaders = _leaders(found, MARGIN + SCREENING_ERROR + whole.n / 4 / 16 ** previous[0])
        sample, found = _sample(tally.at(*bits), far, centre), []
        for grid in grids:
            own = [each for each in leaders if each.grid is grid]
            found += _refine(Fitter(sample, grid, keeps_all=False), own, knots)
    return Prior(typical, _average(_leaders(found, MARGIN)), FLOOR / whole.n, far)
