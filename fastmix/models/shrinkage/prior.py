"""The distribution of the true effects, and what it says of one row.

An estimate is N(effect, se**2). The effect is zero, or se**alpha times a draw from a mixture of
normals. In units of se, with z = estimate / se, a component N(mu, v) of weight w gives

    p ~ w N(z; mu, 1 + v),    effect | z ~ N((mu + v z) / (1 + v), v / (1 + v)).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from ...kernels.jit import Floats
from ...kernels.mixing import ROOT_2_PI
from ...kernels.shrinkage import add_components
from ...tally.effects import EffectCells

LARGEST_LOG_RATIO = 150.0  # Of a standard error to the typical one; squares must stay finite.
LARGEST_Z = 1e80
NULL_REACH = 8.0  # Moments are taken about 0 within this and about z beyond, to keep their digits.


@dataclass(frozen=True, eq=False)
class Family:
    """Components that grow alike with the standard error, and whose weights vary alike with it.

    Means and SDs are in units of the typical standard error, and `knots` are logarithms of a ratio
    to it. Between knots, the weights are multiplied by what is linear between their `shares`.
    """

    alpha: float
    knots: Floats
    shares: Floats
    weights: Floats
    means: Floats
    sds: Floats

    def unit(self, log_se: Floats) -> Floats:
        """What turns the means and SDs into units of each row's own standard error."""
        return np.exp((self.alpha - 1) * log_se)

    def share(self, log_se: Floats) -> Floats:
        return np.interp(log_se, self.knots, self.shares)


class Posterior(NamedTuple):
    """The mean and SD in units of se, and the chances of zero and of each sign."""

    mean: Floats
    sd: Floats
    null: Floats
    negative: Floats
    positive: Floats

    @property
    def lfsr(self) -> Floats:
        return np.minimum(self.null + np.minimum(self.negative, self.positive), 1)


class Normals(NamedTuple):
    """A mixture whose weights may add up to less than 1."""

    weights: Floats
    means: Floats
    sds: Floats

    def _total(self, function: Callable[[Floats], Floats], x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            totals = [
                (self.weights * function((at - self.means) / self.sds)).sum() for at in x.flat
            ]
        return np.where(np.isnan(x), np.nan, np.reshape(totals, x.shape))

    def cdf(self, x: Floats) -> Floats:
        return self._total(special.ndtr, x)

    def pdf(self, x: Floats) -> Floats:
        return self._total(lambda t: np.exp(-t * t / 2) / (ROOT_2_PI * self.sds), x)

    @property
    def root_mean_square(self) -> float:
        sizes = np.sqrt(self.weights) * np.hypot(self.means, self.sds)
        return float(np.hypot.reduce(sizes, axis=None, initial=0))


@dataclass(frozen=True, eq=False)
class Prior:
    """Whatever weight the families leave is at zero.

    A flat density of z, `floor`, lies under it all. It is too low to matter among the fitted rows,
    but a row far beyond them is then left as it is, and not dragged to the nearest component.
    Rows whose |z| is `far` or more had no part in the fit.
    """

    typical_se: float
    families: tuple[Family, ...]
    floor: float
    far: float

    @property
    def identity(self) -> object:
        """Its `repr` has every digit."""
        families = [[np.asarray(x).tolist() for x in vars(f).values()] for f in self.families]
        return self.typical_se, self.floor, families

    def log_ratio(self, se: Floats) -> Floats:
        return (np.log(se) - np.log(self.typical_se)).clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)

    def pi0(self, se: Floats) -> Floats:
        log_se = self.log_ratio(se)
        taken = sum((f.share(log_se) * f.weights.sum() for f in self.families), np.zeros_like(se))
        return np.maximum(1 - taken, 0)

    def null_share(self, cells: EffectCells) -> float:
        """Over these rows. Far ones are not null."""
        nulls = cells.counts * self.pi0(cells.se) * (np.abs(cells.z) < self.far)
        return float(nulls.sum() / cells.counts.sum())

    def posterior(self, z: Floats, se: Floats) -> Posterior:
        log_se, x = self.log_ratio(se), z.clip(-LARGEST_Z, LARGEST_Z)
        origin = np.where(np.abs(x) < NULL_REACH, 0, x)
        null = self.pi0(se) * np.exp(-x * x / 2) / ROOT_2_PI
        far = special.ndtr(-np.abs(x))
        tails = np.where(x > 0, far, 1 - far), np.where(x > 0, 1 - far, far)
        flat = 1, x - origin, 1 + (x - origin) ** 2, *tails
        sums = self.floor * np.array(np.broadcast_arrays(*flat))
        for f in self.families:
            unit, share = f.unit(log_se), f.share(log_se)
            add_components(x, origin, unit, share, f.weights, f.means, f.sds, sums)
        total = sums[0] + null
        offset = (sums[1] - null * origin) / total
        variance = (sums[2] + null * origin**2) / total - offset**2
        mean = np.where(origin == 0, 0, z) + offset
        return Posterior(mean, np.sqrt(np.maximum(variance, 0)), null / total, *sums[3:] / total)

    def components(self, se: Floats) -> "Normals":
        """The non-null effects of rows with these errors, in units of each row's own."""
        log_se, parts = self.log_ratio(se), [np.empty((3, len(se), 0))]
        for f in self.families:
            unit, share = f.unit(log_se), f.share(log_se) / len(se)
            outer = np.outer(share, f.weights), np.outer(unit, f.means), np.outer(unit, f.sds)
            parts.append(np.array(outer))
        return Normals(*np.concatenate(parts, axis=2))

    def effects(self, se: Floats) -> "Normals":
        """As `components`, in the effects' units."""
        weights, means, sds = self.components(se)
        return Normals(weights, means * se[:, None], sds * se[:, None])

    def z_cdf(self, z: Floats, se: Floats) -> Floats:
        """The distribution of z that the prior predicts for rows with these errors."""
        weights, means, sds = self.components(se)
        non_null = Normals(weights, means, np.hypot(1, sds)).cdf(z)
        return non_null + (1 - weights.sum()) * special.ndtr(z)
