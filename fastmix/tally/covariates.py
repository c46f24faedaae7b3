"""The tallies of the covariates alone, from which their strata are cut."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..base.errors import InputError
from ..base.observations import Observations
from ..kernels.jit import Ints
from .binning import Binning
from .bins import Counter, Tally

NAMED = -(2.0**1000)  # A name is hashed to a number between this and twice this.
MOST_LEVELS = 10_000
BINNING = Binning(1 << 14)


@dataclass(frozen=True, eq=False)
class CovariateTallies:
    """Of the rows that have a statistic. `names` says which numbers stand for text."""

    tallies: tuple[Tally, ...]
    names: Mapping[float, str]

    def __add__(self, other: "CovariateTallies") -> "CovariateTallies":
        tallies = tuple(a + b for a, b in zip(self.tallies, other.tallies, strict=True))
        return CovariateTallies(tallies, check_levels({**self.names, **other.names}))


class CovariateCounter:
    def __init__(self, covariates: int) -> None:
        self._counters = [Counter(BINNING) for _ in range(covariates)]
        self._names: dict[float, str] = {}

    def add(self, rows: Observations, counts: Ints | None) -> None:
        self._names = check_levels(self._names | dict(rows.names)) if rows.names else self._names
        if (is_missing := np.isnan(rows.values)).any():
            rows, counts = rows.take(~is_missing), None if counts is None else counts[~is_missing]
        for counter, column in zip(self._counters, rows.beside, strict=True):
            counter.add(column, counts)

    def tally(self) -> CovariateTallies:
        return CovariateTallies(tuple(each.tally() for each in self._counters), self._names)


def covariate_counter(covariates: int) -> Callable[[], CovariateCounter] | None:
    return partial(CovariateCounter, covariates) if covariates else None


def check_levels(names: dict[float, str]) -> dict[float, str]:
    if len(names) > MOST_LEVELS:
        raise InputError(
            f"a covariate has more than {MOST_LEVELS:,} different names, such as "
            f"{min(names.values())[:60]!r}; give numbers, or a column of fewer categories"
        )
    return names
