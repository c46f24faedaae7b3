"""Find the clear peaks of the data, and the valleys between them.

Symmetry alone cannot tell two equal clusters from one component with two humps. The peaks can.
"""

import numpy as np
from scipy import special

from ...kernels.jit import Floats
from ...tally.bins import Tally
from .curve import interleave

BLOCKS = 128  # Densities are compared on runs of this many blocks of equal count.
RUNS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48])
# How much the confidence limits are narrowed, in standard errors. A normal sample then shows a
# CLEAR valley in about 1%. A LIKELY one will do in a small sample, if k asks for it.
CLEAR, LIKELY = 0.3, 0.8
CLOSE = 0.1  # Of the range of the middle 90% of the values.
FEWEST = 8  # Fewer values than this are often close by chance, and make no peak.
DEEP = 0.9  # A valley is lower than this share of both peaks, however many values there are.


def find_valleys(tally: Tally, min_weight: float, leniency: float) -> Floats:
    """The places that part the data into clusters of `min_weight` or more, the deepest first."""
    edges, block = _blocks(tally)
    start, run = np.nonzero(np.arange(len(edges))[:, None] + RUNS < len(edges))
    stop = start + RUNS[run]
    length = np.log(np.maximum(edges[stop] - edges[start], np.finfo(float).tiny))
    # The density times the length of a run is gamma. Short runs are many, so get wider limits.
    sigmas = np.sqrt(2 + 2 * np.log(np.maximum(len(edges) / RUNS, 1))) - leniency
    limits = special.gammaincinv(block * RUNS, special.ndtr([-sigmas, sigmas]))
    least, most = np.log(limits)[:, run] - length
    least[block * RUNS[run] < min(FEWEST, tally.n / 8)] = -np.inf

    def depths(first: int, last: int) -> Floats:
        """How far each run certainly lies below a run on either side, within these blocks."""
        inside = (first <= start) & (stop <= last)
        left, right = np.full((2, len(edges)), -np.inf)
        np.maximum.at(left, stop[inside], least[inside])
        np.maximum.at(right, start[inside], least[inside])
        left, right = np.maximum.accumulate(left), np.maximum.accumulate(right[::-1])[::-1]
        return np.minimum(left[start], right[stop]) - most

    middles = edges[start] / 2 + edges[stop] / 2
    below = tally.below[tally.points.searchsorted(middles)]
    found, parts = [], [(0, len(edges) - 1, 0, tally.n)]
    while parts and len(start):
        first, last, before, through = parts.pop()
        is_heavy = np.minimum(below - before, through - below) >= min_weight * tally.n
        depth = np.where(is_heavy, depths(first, last), -np.inf)
        if depth[best := depth.argmax()] > -np.log(DEEP):
            found.append((depth[best], middles[best]))
            parts += [(first, start[best], before, below[best])]
            parts += [(stop[best], last, below[best], through)]
    return np.array([place for _, place in sorted(found, reverse=True)])


def _blocks(tally: Tally) -> tuple[Floats, float]:
    """The edges of blocks of equal count, and that count. Ties are spread over the usual gap.

    A favourite number is not a cluster, so a value that is far commoner than its close neighbours
    counts only as often as they do.
    """
    gaps, is_value = np.diff(tally.points), tally.low == tally.high
    padded = np.pad(gaps, 1, constant_values=np.inf)
    room = np.minimum(padded[:-1], padded[1:])
    padded = np.pad(tally.counts, 1)
    beside = np.maximum(padded[:-2], padded[2:])
    is_close = room < CLOSE * np.ptp(tally.quantile([0.05, 0.95]))
    is_favourite = is_value & is_close & (tally.counts > beside + 2 * np.sqrt(beside))
    counts = np.where(is_favourite, beside, tally.counts)

    half = is_value * np.minimum(room, np.median(gaps)) / 2 * (1 - 1 / counts)
    last = counts.cumsum() - 1.0
    levels, block = np.linspace(0, last[-1], min(counts.sum(), BLOCKS + 1), retstep=True)
    ranks = interleave(last - counts + 1, last)
    return np.interp(levels, ranks, interleave(tally.low - half, tally.high + half)), float(block)
