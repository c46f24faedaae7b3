"""The families of smooth alternatives that the c.d.f. estimator averages over."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from ...kernels.jit import Floats, Ints

# A family is the null plus normal curves of one SD, on the scale of z-scores.
WEAKEST = 1.0  # The least mean of a one-sided curve; a smaller one could not be told from the null.
WEAKEST_TWO_SIDED = 2.0  # Folding hides as much again.
WIDTHS = 1.5 ** np.arange(1.0, -4, -1)  # The SDs, as a ladder that includes the null's own.
FARTHEST = 8.0  # The normal score at which 1 - p is 1 in floating point, and the scale ends.


class Shapes(NamedTuple):
    """Each component's g / f by level, and the mass it shares with the null.

    Family i has the rows from `starts[i]` to `starts[i + 1]`, and the null is the first of them.
    """

    ratios: Floats
    overlap: Floats
    starts: Ints


@lru_cache(maxsize=1)
def _components() -> tuple[Floats, Floats, Floats, Ints]:
    """Each component's mean, SD and number of sides, as columns; and where each family starts."""
    # A one-sided curve that is wider than the null would not be dominated by it.
    families = [(WEAKEST, sd, 1) for sd in WIDTHS[1:-1]]
    families += [(WEAKEST_TWO_SIDED, sd, 2) for sd in WIDTHS]
    null, off_the_scale = (0, 1, 1), (np.inf, 1, 1)
    members = []
    for least, sd, sides in families:
        # Half an SD apart among the weak effects, and further where the posterior is near 1 anyway.
        means = np.arange(np.sqrt(least), np.sqrt(FARTHEST), sd / 5) ** 2
        members.append([null, *((mean, sd, sides) for mean in means), off_the_scale])
    mean, sd, sides = np.concatenate(members).T[:, :, None]
    return mean, sd, sides, np.cumsum([0, *map(len, members)])


@lru_cache(maxsize=64)
def shapes(level_mass: bytes) -> Shapes:
    """The components on levels with these float32 null masses."""
    mass = np.frombuffer(level_mass, np.float32).astype(np.float64)
    mean, sd, sides, starts = _components()
    folded = sides[:, 0] == 2
    pvalue = (mass[:0:-1].cumsum()[::-1] / mass.sum()).clip(max=1 - 1e-16)
    z = -np.where(sides == 2, special.ndtri(pvalue / 2), special.ndtri(pvalue))
    beyond = special.ndtr((mean - z) / sd)
    beyond[folded] += special.ndtr(((-mean - z) / sd)[folded])
    ratios = -np.diff(beyond, prepend=1, append=0) / mass
    # A folded curve reaches p = 1. So much of it is flat, and cannot be told from the null.
    ratios[folded] -= ratios[folded, :1]
    ratios[ratios < 1e-12] = 0  # Their squares would be denormal, and slow.
    ratios /= np.maximum(ratios @ mass, 1e-12)[:, None]
    overlap = np.minimum(ratios, 1) @ mass
    ratios[starts[:-1]], overlap[starts[:-1]] = 1, 0
    return Shapes(ratios, overlap, starts)
