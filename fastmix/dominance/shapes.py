"""The families of smooth alternatives that the c.d.f. estimator averages over."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from ..kernels.jit import Floats, Ints


class Family(NamedTuple):
    """Normal curves on the scale of z-scores, with means from `least_mean` up.

    A smaller mean could not be told from the null. The SD is `sd + growth * mean`.
    """

    least_mean: float
    sd: float
    growth: float = 0.0
    two_sided: bool = False

    def components(self) -> list[tuple[float, float, bool]]:
        """Means a third of an SD apart, or further where every statistic is a discovery."""
        mean, components = self.least_mean, []
        while mean < 8:
            sd = self.sd + self.growth * mean
            components.append((mean, sd, self.two_sided))
            mean += sd / 3 if mean < 4 else max(sd / 2, 0.4)
        return [*components, (20.0, 1.0, False)]  # The last is for all that lies off the scale.


FAMILIES = (
    Family(0.75, 1.0),  # Unpriced and never averaged: it shows how much weak signal could hide.
    Family(1.0, 1.0),
    Family(2.25, 1.0, two_sided=True),
    Family(2.5, 1.5),
    Family(1.0, 0.65),
    Family(2.0, 0.7, two_sided=True),
    Family(2.25, 0.4),
    Family(1.75, 0.3),
    Family(1.25, 0.3, growth=0.1),
)
NULL = (0.0, 1.0, False)
_MEMBERS = [[NULL, *family.components()] for family in FAMILIES]
LARGEST_FAMILY = max(map(len, _MEMBERS))
_STARTS = np.cumsum([0, *map(len, _MEMBERS)])
_MEAN, _SD, _TWO_SIDED = np.concatenate(_MEMBERS).T[:, :, None]
_MIRRORED = np.flatnonzero(_TWO_SIDED)


class Shapes(NamedTuple):
    """Each component's g / f by level, and the mass it shares with the null.

    Family i has the rows from `starts[i]` to `starts[i + 1]`, and the null is the first of them.
    """

    ratios: Floats
    overlap: Floats
    starts: Ints


@lru_cache(maxsize=64)
def shapes(level_mass: bytes) -> Shapes:
    """The components on levels with these float32 null masses."""
    mass = np.frombuffer(level_mass, np.float32).astype(np.float64)
    pvalue = mass[:0:-1].cumsum()[::-1] / mass.sum()
    z = -np.where(_TWO_SIDED, special.ndtri(pvalue / 2), special.ndtri(pvalue))
    beyond = special.ndtr((_MEAN - z) / _SD)
    beyond[_MIRRORED] += special.ndtr(((-_MEAN - z) / _SD)[_MIRRORED])
    ratios = -np.diff(beyond, prepend=1, append=0) / mass
    ratios[ratios < 1e-12] = 0  # Their squares would be denormal, and slow.
    overlap = np.minimum(ratios, 1) @ mass
    ratios[_STARTS[:-1]], overlap[_STARTS[:-1]] = 1, 0
    overlap[: _STARTS[1]] = 0
    return Shapes(ratios, overlap, _STARTS)
