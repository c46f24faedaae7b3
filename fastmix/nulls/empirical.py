"""A normal null whose centre and scale come from the middle of the data (Efron, 2004)."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from ..base.errors import InputError
from ..kernels import empirical as kernels
from ..kernels.jit import Floats
from ..tally.bins import Tally
from . import peak
from .known import Normal

FEWEST = 100
GRID = np.linspace(-6, 6, 385)
NO_PEAK = "no central null can be identified: "
REMEDY = "; use controls, or the null that the test itself assumes"
MARGIN = 1.25  # On the standard errors, which take the window as fixed, though the data choose it.


@dataclass(frozen=True)
class Empirical(Normal):
    """N(mean, sd) as estimated. Its probabilities are predictive: they allow for the errors.

    A null statistic less the estimated mean, over the estimated SD, is close to Student's t with
    the degrees of freedom that give an SD the same error.
    """

    scale: float = 1.0  # These two are of that t distribution.
    df: float = 1e12
    median_of_data: float = 0.0  # These two are the units in which the middle was fitted.
    spread_of_data: float = 1.0
    reach: float = 1.0
    grid: Floats = field(default_factory=lambda: GRID, repr=False, compare=False)

    def __str__(self) -> str:
        return f"empirical normal (mean {self.mean:.4g}, SD {self.sd:.4g})"

    @classmethod
    def of(cls, tally: Tally) -> "Empirical":
        if tally.n < FEWEST:
            raise InputError(f"an empirical null needs {FEWEST} statistics or more, not {tally.n}")
        first, median, third = map(float, tally.quantile([0.25, 0.5, 0.75]))
        spread = (third - first) / 1.349
        if not 0 < spread < np.inf:
            raise InputError(NO_PEAK + "the middle half of the statistics has no finite spread")
        _refuse_spike(tally, median - 2 * spread, median + 2 * spread)
        _refuse_unsigned(tally, median, spread)
        if cause := peak.objection(tally, median, spread):
            raise InputError(NO_PEAK + cause + REMEDY)
        even = median + spread * GRID
        edges = peak.between_ties(tally, even)
        grid = GRID if edges is even else (edges - median) / spread
        below = tally.count_cells(edges).cumsum()[:-1]
        # The window narrows as n grows, trading variance for less contamination, as in locfdr.
        # A small sample's can take in a second peak, of signal; the narrowest is then tried.
        for reach in max(4.3 * tally.n**-0.113, 1.0), 1.0:
            (mean, sd, mean_error, sd_error), doubt = kernels.central_normal(grid, below, reach)
            mean, sd = median + spread * mean, spread * sd
            if sd > 0 and _holds_most(tally, mean, sd):
                df = max(0.5 / (MARGIN * sd_error) ** 2, 1.0)
                scale = sd * math.exp(doubt) * math.hypot(1, MARGIN * mean_error)
                return cls(mean, sd, scale, df, median, spread, reach, grid)
        raise InputError(NO_PEAK + peak.NOT_A_BELL + REMEDY)

    def z(self, x: Floats) -> Floats:
        """Wallace's (1959) normal score of a t statistic, which is quick and has an inverse."""
        with np.errstate(over="ignore"):
            t = (x - self.mean) / (self.scale * math.sqrt(self.df))
            return np.copysign(np.sqrt((self.df - 0.5) * np.log1p(t * t)), t)

    def from_z(self, z: Floats) -> Floats:
        with np.errstate(over="ignore"):
            t = np.copysign(np.sqrt(np.expm1(z * z / (self.df - 0.5))), z)
            return self.mean + self.scale * math.sqrt(self.df) * t

    def fine_edges(self, edges: Floats) -> Floats:
        """Cells to resample, from which both the null and the counts on `edges` can be redone."""
        grid = self.median_of_data + self.spread_of_data * self.grid
        beyond = np.isfinite(edges) & ((edges < grid[0]) | (edges > grid[-1]))
        return np.union1d(grid, edges[beyond])

    def recount(self, counts: Floats, edges: Floats, points: Floats) -> tuple[Floats, Floats]:
        """Refit the null on replicates of the fine cells, and rescale each so that it is this one.

        Returns their counts on `edges`, and where the rescaling takes `points`.
        """
        fine, points = (
            (x - self.median_of_data) / self.spread_of_data
            for x in (self.fine_edges(edges), points)
        )
        out, nulls = np.empty((len(counts), len(edges) + 1)), np.empty((len(counts), 2))
        counts, standard = np.ascontiguousarray(counts), (edges - self.mean) / self.sd
        kernels.restandardise(fine, counts, self.reach, standard, out, nulls)
        return out, self.mean + self.sd * (points - nulls[:, :1]) / nulls[:, 1:]


def _holds_most(tally: Tally, mean: float, sd: float) -> bool:
    """The null must explain most of the rows, and cannot explain more than all."""
    edges = peak.between_ties(tally, mean + sd * np.array([-1.5, 1.5]))
    share = tally.count_cells(edges)[1] / tally.n / np.ptp(special.ndtr((edges - mean) / sd))
    return bool(0.5 < share < 1.1 + 3 / np.sqrt(tally.n))


def _refuse_unsigned(tally: Tally, median: float, spread: float) -> None:
    """Values that stop at zero where a normal peak would go on; few rows suffice to show that."""
    across = special.ndtr(-abs(median) / spread)
    if (tally.low[0] >= 0 or tally.high[-1] <= 0) and across > max(0.025, 4 / tally.n):
        raise InputError(
            NO_PEAK + "the statistics all have one sign, like absolute z or chi-square values; "
            "an empirical null needs signed z-values"
        )


def _refuse_spike(tally: Tally, low: float, high: float) -> None:
    """A placeholder such as z = 0 would shrink the null, and so invent discoveries."""
    middle = slice(*tally.points.searchsorted([low, high]))
    counts = np.where(tally.low[middle] == tally.high[middle], tally.counts[middle], 0)
    second, first = np.sort(np.append(counts, [0, 0]))[-2:]
    if first > max(3 * second, 0.01 * tally.n, 10):
        raise InputError(
            NO_PEAK + f"{first:,} statistics equal {tally.low[middle][counts.argmax()]:g}; "
            "if that marks untested rows, leave them out with where"
        )
