"""Null distributions that are known exactly."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ..kernels.jit import Floats
from .base import Alternative, Null

LOG_10 = np.log(10)


@dataclass(frozen=True)
class Normal(Null):
    mean: float = 0.0
    sd: float = 1.0

    default_alternative = "two-sided"

    def __str__(self) -> str:
        return "normal"

    def z(self, x: Floats) -> Floats:
        if (self.mean, self.sd) == (0, 1):
            return x
        with np.errstate(over="ignore"):
            return (x - self.mean) / self.sd

    def lower(self, x: Floats) -> Floats:
        return special.ndtr(self.z(x))

    def upper(self, x: Floats) -> Floats:
        return special.ndtr(-self.z(x))

    def _smaller_tail(self, x: Floats) -> Floats:
        return special.ndtr(-np.abs(self.z(x)))

    def from_z(self, z: Floats) -> Floats:
        return self.mean + self.sd * z


class NormalScoreOfT(Normal):
    """t statistics with degrees of freedom of their own, once each is turned into a z-score."""

    def __str__(self) -> str:
        return "t, as z-scores"


@dataclass(frozen=True)
class StudentT(Null):
    df: float

    default_alternative = "two-sided"

    def __str__(self) -> str:
        return f"t:{self.df:g}"

    def lower(self, x: Floats) -> Floats:
        return special.stdtr(self.df, x)

    def upper(self, x: Floats) -> Floats:
        return self.lower(-x)

    def from_z(self, z: Floats) -> Floats:
        tail = special.ndtr(-np.abs(z))
        return np.copysign(np.where(tail > 0, special.stdtrit(self.df, tail), np.inf), z)


@dataclass(frozen=True)
class ChiSquare(Null):
    df: float

    default_alternative = "greater"
    valid_range = (0.0, np.inf)

    def __str__(self) -> str:
        return f"chi2:{self.df:g}"

    def lower(self, x: Floats) -> Floats:
        return special.chdtr(self.df, np.maximum(x, 0))

    def upper(self, x: Floats) -> Floats:
        if self.df == 1:  # The usual case in GWAS, and the slowest for the general routine.
            return special.erfc(np.sqrt(np.maximum(x, 0) / 2))
        return special.chdtrc(self.df, np.maximum(x, 0))

    def from_z(self, z: Floats) -> Floats:
        tail, shape = special.ndtr(-np.abs(z)), self.df / 2
        return 2 * np.where(
            z < 0, special.gammaincinv(shape, tail), special.gammainccinv(shape, tail)
        )


@dataclass(frozen=True)
class FisherF(Null):
    df1: float
    df2: float

    default_alternative = "greater"
    valid_range = (0.0, np.inf)

    def __str__(self) -> str:
        return f"f:{self.df1:g},{self.df2:g}"

    def lower(self, x: Floats) -> Floats:
        return special.fdtr(self.df1, self.df2, np.maximum(x, 0))

    def upper(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            share = self.df2 / (self.df2 + self.df1 * np.maximum(x, 0))
        return special.betainc(self.df2 / 2, self.df1 / 2, share)

    def from_z(self, z: Floats) -> Floats:
        tail = special.ndtr(-np.abs(z))
        with np.errstate(divide="ignore", over="ignore"):
            right = 1 / special.fdtri(self.df2, self.df1, tail)
        return np.where(z < 0, special.fdtri(self.df1, self.df2, tail), right)


@dataclass(frozen=True)
class PValue(Null):
    default_alternative = "less"
    valid_range = (0.0, 1.0)

    def __str__(self) -> str:
        return "pvalue"

    def lower(self, x: Floats) -> Floats:
        return x.clip(0, 1)

    def upper(self, x: Floats) -> Floats:
        return 1 - self.lower(x)

    def z(self, x: Floats) -> Floats:
        return special.ndtri(self.lower(x))

    def from_z(self, z: Floats) -> Floats:
        return special.ndtr(z)

    def _origin(self, alternative: Alternative) -> float:
        return float(alternative == "greater")


@dataclass(frozen=True)
class NegLog10P(Null):
    default_alternative = "greater"
    valid_range = (0.0, np.inf)

    def __str__(self) -> str:
        return "neglog10p"

    def _log_upper(self, x: Floats) -> Floats:
        return -LOG_10 * x.clip(0, 1e300)

    def lower(self, x: Floats) -> Floats:
        return -np.expm1(self._log_upper(x))

    def upper(self, x: Floats) -> Floats:
        return np.exp(self._log_upper(x))

    def z(self, x: Floats) -> Floats:
        return -special.ndtri_exp(self._log_upper(x))

    def from_z(self, z: Floats) -> Floats:
        return -special.log_ndtr(-z) / LOG_10


@dataclass(frozen=True)
class Frozen(Null):
    """A frozen SciPy distribution, continuous or discrete."""

    distribution: Any

    def __str__(self) -> str:
        frozen = self.distribution
        arguments = [*map(str, frozen.args), *(f"{k}={v}" for k, v in frozen.kwds.items())]
        return f"{frozen.dist.name}({', '.join(arguments)})"

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return hasattr(self.distribution.dist, "pmf")

    @cached_property
    def _is_whole(self) -> bool:
        """SciPy subtracts `loc` first, which can move a value just beside a count onto it."""
        return self.discrete and self.median % 1 == 0 and not hasattr(self.distribution.dist, "xk")

    def lower(self, x: Floats) -> Floats:
        x = np.floor(x) if self._is_whole else x
        with np.errstate(all="ignore"):
            return self._or_limit(self.distribution.cdf(x), x > self.median)

    def upper(self, x: Floats) -> Floats:
        x = np.ceil(x) if self._is_whole else x
        with np.errstate(all="ignore"):
            atom = self.distribution.pmf(x) if self.discrete else 0
            return self._or_limit(np.minimum(self.distribution.sf(x) + atom, 1), x < self.median)

    @staticmethod
    def _or_limit(tail: Floats, limit: Any) -> Floats:
        """Some of SciPy's distributions overflow to NaN far out in a tail."""
        return np.where(np.isnan(tail), limit, tail)

    def from_z(self, z: Floats) -> Floats:
        tail = special.ndtr(-np.abs(z))
        with np.errstate(all="ignore"):
            return np.where(z <= 0, self.distribution.ppf(tail), self.distribution.isf(tail))

    def _origin(self, alternative: Alternative) -> float:
        if self.discrete:
            return 0.0
        low, high = self.distribution.support()
        tested = {"less": [low], "greater": [high], "two-sided": [low, high]}[alternative]
        if finite := [float(end) for end in tested if np.isfinite(end)]:
            return finite[0]
        spread = np.ptp(self.from_z(np.array([-1.0, 1.0])))
        return self.median if abs(self.median) > 2 * spread else 0.0


@dataclass(frozen=True)
class Folded(Null):
    """The absolute value of a statistic that is symmetric about 0."""

    signed: Null

    valid_range = (0.0, np.inf)

    def __str__(self) -> str:
        return f"|{self.signed}|"

    def lower(self, x: Floats) -> Floats:
        return 1 - self.upper(x)

    def upper(self, x: Floats) -> Floats:
        return np.minimum(2 * self.signed.upper(x), 1)

    def from_z(self, z: Floats) -> Floats:
        return self.signed.from_z(-special.ndtri_exp(special.log_ndtr(-z) - np.log(2)))
