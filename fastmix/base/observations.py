"""From the numbers in a row to the statistic that a model sees."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..kernels.jit import Floats, Ints
from .arrays import as_numbers
from .errors import InputError

Range = tuple[float, float]
Locate = Callable[[str, int], str]  # Names a place, from "values", "se" or "df" and an index.

ANY_VALUE = (-np.inf, np.inf)
# A sum of probabilities can pass 1 by a few steps of a float32. Below 0 less is forgiven, since
# that end is the significant one for a p-value.
ROUNDING_BELOW, ROUNDING_ABOVE = 1e-12, 1e-6
SERIES_FROM = 20  # Degrees of freedom from which Hill's series is exact to about 1e-9.


class Place(NamedTuple):
    """Where some rows begin."""

    path: str
    column: str
    row: int


NOWHERE = Place("", "", 0)


@dataclass(frozen=True, eq=False)
class Observations:
    """Some rows' statistics, with NaN where a row is missing or not selected.

    With groups, row i belongs to `labels[codes[i]]`. `beside` has the other columns that a model
    reads; where a covariate is text, `names` says what its numbers stand for.
    """

    values: Floats
    place: Place = NOWHERE
    codes: NDArray[np.integer] | None = None
    labels: Sequence[Hashable] = ()
    beside: tuple[Floats, ...] = ()
    names: Mapping[float, str] = field(default_factory=dict)

    def take(self, rows: Any) -> "Observations":
        """Some of the rows, without their groups."""
        beside = tuple(column[rows] for column in self.beside)
        return replace(self, values=self.values[rows], codes=None, beside=beside)

    def records(self, counts: Ints | None) -> NDArray[np.void]:
        """Each row as one item, so that its numbers move together."""
        columns = [self.values, *self.beside, *([] if counts is None else [counts])]
        return np.column_stack(columns).view(f"V{8 * len(columns)}").reshape(-1)

    @classmethod
    def of_records(cls, records: Any, has_counts: bool) -> tuple["Observations", Ints | None]:
        values, *beside = records.view(np.float64).reshape(-1, records.itemsize // 8).T.copy()
        counts = beside.pop().astype(np.int64) if has_counts else None
        return cls(values, beside=tuple(beside)), counts


class RowCounter(Protocol):
    """Counts rows in a model's own way. Its tallies must pickle, and add with `+`."""

    def add(self, rows: Observations, counts: Ints | None) -> None: ...

    def tally(self) -> Any: ...


def statistics(
    values: NDArray[Any], se: Floats | None, df: Floats | None, valid: Range, locate: Locate
) -> NDArray[Any]:
    """Divide by the standard errors, turn t into z, and check that the null can give the result."""
    if se is not None:
        _refuse(values, se, se < 0, "se", "standard errors cannot be negative", locate)
        with np.errstate(all="ignore"):  # An error of 0 marks a failed test.
            values = np.where(se > 0, values / se, np.nan)
    if df is not None:
        _refuse(values, df, df < 0, "df", "degrees of freedom cannot be negative", locate)
        values = normal_scores(np.asarray(values, np.float64), np.where(df > 0, df, np.nan))
    return _within(values, valid, locate)


def array_statistics(values: NDArray[Any], se: Any, df: Any, valid: Range) -> NDArray[Any]:
    """As `statistics`, for users' arrays of any one shape. `se` and `df` may be single numbers."""

    def locate(what: str, index: int) -> str:
        return f"{'the value' if what == 'values' else what} at index {index:,}"

    se, df = (beside(values, x, name) for x, name in ((se, "se"), (df, "df")))
    return statistics(values.reshape(-1), se, df, valid, locate).reshape(values.shape)


def beside(values: NDArray[Any], data: Any, name: str) -> Floats | None:
    """A number for each of the values, as a vector."""
    if data is None:
        return None
    numbers = as_numbers(data, name).astype(np.float64, copy=False)
    if numbers.ndim == 0:
        return np.full(values.size, numbers)
    if numbers.squeeze().shape != values.squeeze().shape:
        raise InputError(
            f"there are {values.size:,} statistics, but {name} has {numbers.size:,} values"
        )
    return numbers.reshape(-1)


def normal_scores(t: Floats, df: Floats) -> Floats:
    """The z-scores with the same tails as t statistics.

    Hill's (1970) series is ten times quicker than the distribution function, where it is exact.
    """
    with np.errstate(all="ignore"):
        a = np.minimum(df, 1e15) - 0.5
        b, y = 48 * a * a, a * np.log1p(t * t / (a + 0.5))
        higher = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b)
        z = ((higher + y + 3) / b + 1) * np.sqrt(y)
        rest = np.flatnonzero((df < SERIES_FROM) | (t * t >= df))
    z[rest] = -special.ndtri(special.stdtr(df[rest], -np.abs(t[rest])))
    return np.copysign(z, t)


def _refuse(
    values: NDArray[Any], beside: Floats, is_bad: Any, what: str, rule: str, locate: Locate
) -> None:
    if (is_bad := is_bad & ~np.isnan(values)).any():
        index = int(is_bad.argmax())
        raise InputError(f"{locate(what, index)} is {beside[index]}; {rule}")


def _within(values: NDArray[Any], valid: Range, locate: Locate) -> NDArray[Any]:
    """Refuse statistics that the null cannot produce, and undo a rounding error past its ends."""
    low, high = valid
    if valid == ANY_VALUE:
        return values
    if not (values < low if high == np.inf else (values < low) | (values > high)).any():
        return values
    outside = (values < low - ROUNDING_BELOW) | (values > high + ROUNDING_ABOVE)
    if outside.any():
        index = int(outside.argmax())
        rule = "cannot be negative" if high == np.inf else "are p-values, which lie in [0, 1]"
        found = f"{locate('values', index)} is {values[index]}"
        raise InputError(f"{found}, but this null's statistics {rule}")
    return values.clip(low, high)
