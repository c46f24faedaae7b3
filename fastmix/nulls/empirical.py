"""A normal null whose centre and scale come from the middle of the data (Efron, 2004)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..errors import InputError
from ..kernels import empirical as kernels
from ..kernels.jit import Floats
from ..tally import Tally
from .known import Normal

FEWEST = 100
GRID = np.linspace(-6, 6, 385)
NO_PEAK = "no central null can be identified: "


@dataclass(frozen=True)
class Empirical(Normal):
    median_of_data: float = 0.0  # These two are the units in which the middle was fitted.
    spread_of_data: float = 1.0
    reach: float = 1.0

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
        # The window narrows as n grows, trading variance for less contamination, as in locfdr.
        reach = max(4.3 * tally.n**-0.113, 1.0)
        below = tally.count_cells(median + spread * GRID).cumsum()[:-1]
        mean, sd = kernels.central_normal(GRID, below, reach)
        null = cls(median + spread * mean, spread * sd, median, spread, reach)
        if not (sd > 0 and null._is_peak_of(tally)):
            raise InputError(
                NO_PEAK + "the middle of the data is not one bell-shaped peak; "
                "give a known null or controls"
            )
        return null

    def _is_peak_of(self, tally: Tally) -> bool:
        """Whether the null fits under the data at its centre, and explains most of them there."""
        expected = tally.n * (2 * special.ndtr(0.5) - 1)
        found = tally.count_cells(self.from_z(np.array([-0.5, 0.5])))[1]
        _, near, _ = tally.count_cells(self.from_z(np.array([-1.5, 1.5])))
        share = near / tally.n / (2 * special.ndtr(1.5) - 1)
        slack = 3 / np.sqrt(tally.n)
        return bool(0.5 < share < 1.1 + slack and found / expected / share > 0.88 - slack)

    def fine_edges(self, edges: Floats) -> Floats:
        """Cells to resample, from which both the null and the counts on `edges` can be redone."""
        grid = self.median_of_data + self.spread_of_data * GRID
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
        counts = np.ascontiguousarray(counts)
        kernels.restandardise(fine, counts, self.reach, self.z(edges), out, nulls)
        return out, self.from_z((points - nulls[:, :1]) / nulls[:, 1:])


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
