"""Whether the centre of the data is one normal peak, as an empirical null assumes.

Signal bends the centre too, so the data are never compared with a bare normal curve. They are
compared with blends of *shapes*, each a normal peak with as much signal as is allowed at one place.
"""

from collections.abc import Callable, Iterable
from functools import cache, partial

import numpy as np
from scipy import special

from ..kernels.jit import Floats
from ..kernels.misfit import REACH, least_deviance
from ..tally.bins import Tally

NODES = np.linspace(-REACH, REACH, 769)
CENTRE = np.linspace(-2, 2, 17)  # The edges of cells, in robust standard deviations of the data.
WHOLE = np.linspace(-4.5, 4.5, 19)

# Signal as its distance from the null, its SD, and the largest share of the rows that it may hold.
Signal = tuple[tuple[float, float, float], ...]
NEAR: Signal = ((1.5, 1, 0.15), (2, 1, 0.2), (2.5, 1, 0.2))
FAR: Signal = ((2.5, 1, 0.2), (3, 1, 0.2), (4, 1, 0.2), (5.5, 1, 0.2))
MODEST: Signal = (*NEAR, *FAR[1:])
NARROW: Signal = ((2, 0.5, 0.2), (2.5, 0.5, 0.2), (3, 0.5, 0.2))
ANY: Signal = (*NEAR, (3, 1, 0.3), (4, 1, 0.4), (5.5, 1, 0.5), *NARROW)
SPARSE: Signal = ((3, 1, 0.03), (4, 1, 0.03), (5.5, 1, 0.1))

# Among very many rows any misfit is significant, so a test counts at most this many. That sets its
# threshold on size, in deviance a row: 0.0035 for a misfit, 0.0014 for a spike, 0.0001 for a lead.
CENTRE_ROWS, RIVAL_ROWS = 10_000, 70_000
# Chance gives sound data each of these deviances in under 1 of 200 samples.
MISFIT = 35.0  # What is left after the fit.
SPIKE = 14.0  # What a spike on the peak explains.
LEAD = 7.0  # What one model explains beyond another.
LAG = 11.0  # The same, if the other has many more shapes.

HEAVY = "the peak runs into heavy tails, as with t statistics or rows whose scales differ"
SKEWED = "the peak is skewed"
SHARP = (
    "the peak is sharper than a normal one, as when the rows' scales differ or many have low counts"
)
NOT_A_BELL = "the middle of the data is not one bell-shaped peak that holds most rows"


def between_ties(tally: Tally, edges: Floats) -> Floats:
    """Move edges to where rounding puts them: midway between the tied values on either side."""
    if not tally.exact or tally.n == len(tally.counts):
        return edges
    after = tally.points.searchsorted(edges, "right").clip(1, len(tally.counts) - 1)
    low, high = tally.points[after - 1], tally.points[after]
    is_tied = np.minimum(tally.counts[after - 1], tally.counts[after]) > 1
    return np.unique(np.where(is_tied & (low <= edges) & (edges < high), low / 2 + high / 2, edges))


def objection(tally: Tally, median: float, spread: float) -> str | None:
    """What the data say against a normal peak with signal beside it, if anything."""

    def cells(edges: Floats, most_rows: int) -> tuple[Floats, Floats]:
        edges = between_ties(tally, median + spread * edges)
        return (edges - median) / spread, tally.count_cells(edges) * min(most_rows / tally.n, 1)

    edges, counts = cells(WHOLE, RIVAL_ROWS)
    if cause := _better_rival(partial(least_deviance, edges=edges, counts=counts[1:-1]), tally.n):
        return cause
    edges, counts = cells(CENTRE, CENTRE_ROWS)
    edges = np.concatenate([[-np.inf], edges, [np.inf]])
    deviance = partial(least_deviance, edges=edges, counts=counts)
    if (misfit := deviance(_normal_with(ANY))) <= MISFIT:
        return None
    least, cause = min((deviance(cdfs), cause) for cause, cdfs in [*_rivals(), (SHARP, _spiked())])
    return cause if least < misfit / 2 else NOT_A_BELL


def _better_rival(deviance: Callable[[Floats], float], n: int) -> str | None:
    """Enough signal, near and far, can mimic almost any smooth peak, even Student's t.

    So a rival wins if it fits, clearly leads the plainer kinds of signal, and does not clearly
    trail any blend of them.
    """
    plain, chance = np.inf, LEAD * min(RIVAL_ROWS / n, 1)  # Scaled counts have less noise.
    for signal in FAR, NEAR:
        if (plain := min(plain, deviance(_normal_with(signal)))) <= LEAD + chance:
            return None
    limit = deviance(_normal_with(ANY)) + LAG
    rival, cause = min((deviance(cdfs), cause) for cause, cdfs in _rivals())
    if rival < min(plain - LEAD, MISFIT, limit):
        return cause
    lead = SPIKE * np.clip(n, CENTRE_ROWS, RIVAL_ROWS) / CENTRE_ROWS
    if plain <= lead:
        return None
    without = deviance(_normal_with(MODEST))
    return SHARP if deviance(_spiked()) < min(without - lead, without / 2, limit) else None


def _with_signal(peak: Floats, signal: Signal) -> Iterable[Floats]:
    for distance, sd, share in signal:
        for side in (-1, 1):
            yield (1 - share) * peak + share * special.ndtr((NODES - side * distance) / sd)


@cache
def _normal_with(signal: Signal) -> Floats:
    normal = special.ndtr(NODES)
    return np.array([normal, *_with_signal(normal, signal)])


@cache
def _spiked() -> Floats:
    spikes = [special.ndtr(NODES / sd) for sd in (0.1, 0.25, 0.5)]
    return np.vstack([_normal_with(MODEST), *spikes])


def _standardised(cdf: Floats) -> Floats:
    """Give a c.d.f. on the nodes the quartiles of the standard normal."""
    first, median, third = np.interp([0.25, 0.5, 0.75], cdf, NODES)
    return np.interp(median + NODES * (third - first) / 1.349, NODES, cdf)


@cache
def _rivals() -> list[tuple[str, Floats]]:
    """Peaks that are not normal, with a little signal beside the first two of each kind."""
    normal = special.ndtr(NODES)
    heavy = [special.stdtr(df, NODES) for df in (10, 5, 15, 2.5)] + [special.expit(NODES)]
    narrow = (0.5, 0.5), (0.3, 0.3), (0.5, 0.33), (0.15, 0.2)  # The share of such rows; their SD.
    scales = [(1 - share) * normal + share * special.ndtr(NODES / sd) for share, sd in narrow]
    skewed = [special.gammainc(k, np.maximum(k + NODES * k**0.5, 0)) for k in (10, 4, 30, 1.5)]
    skewed += [normal - 2 * special.owens_t(NODES, slant) for slant in (2, 4, 10)]
    mirrored = [1 - cdf[::-1] for cdf in skewed]
    rivals = []
    for cause, cdfs in (HEAVY, heavy), (SHARP, scales), (SKEWED, skewed), (SKEWED, mirrored):
        peaks = [_standardised(cdf) for cdf in cdfs]
        with_signal = [cdf for peak in peaks[:2] for cdf in _with_signal(peak, SPARSE)]
        rivals.append((cause, np.array([*peaks, *with_signal])))
    return rivals
