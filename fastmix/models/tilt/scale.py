"""The scale on which a tilt is fitted: transformed, standardised, and rising towards the signal."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from ...base.errors import InputError
from ...kernels.jit import Floats
from ..problem import Problem
from .curve import Affine

Transform = Callable[[Floats], Floats]

TRANSFORMS: dict[str, Transform] = {
    "identity": np.positive,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}
LIMIT = 1000.0  # Values count as at most this many null spreads from the centre.
QUARTILES = np.array([0.25, 0.5, 0.75])
NORMAL_IQR = 1.349


@dataclass(frozen=True, eq=False)
class Scale:
    """t = (transform(x) - centre) / unit, or its absolute value if `folded`.

    The centre is the null's median, and the size of the unit its spread.
    """

    transform: Transform
    centre: float
    unit: float
    folded: bool
    median: float  # The null's, before the transform.
    rising: bool  # Whether the transform is.

    @classmethod
    def of(cls, problem: Problem, transform: str | Transform | None, folded: bool) -> "Scale":
        null, control = problem.null, problem.control
        toward = -1.0 if problem.alternative == "less" else 1.0
        if transform is None and not null.discrete:
            return cls(null.z, 0.0, toward, folded, null.median, True)
        if control is None:
            quartiles = null.from_z(special.ndtri(QUARTILES))
        else:
            quartiles = control.points[control.below[1:-1].searchsorted(QUARTILES * control.n)]
        function = _look_up(transform)
        rising = transform is None or _rises(function, _seen(problem, quartiles))
        with np.errstate(all="ignore"):
            low, centre, high = np.asarray(function(quartiles), float).tolist()
            spread = abs(high - low) / NORMAL_IQR
            if not 0 < spread < math.inf:
                centre, spread = _among_distinct(function(_seen(problem, quartiles)), centre)
        unit = spread * toward * (1 if rising else -1)
        return cls(function, centre, unit, folded, float(quartiles[1]), rising)

    def __call__(self, x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            r = np.asarray(self.transform(x), float)
            if (undefined := np.isnan(r)).any():  # Past an end of the domain, which the data fit.
                ends = np.where((x > self.median) == self.rising, np.inf, -np.inf)
                r = np.where(undefined, ends, r)
            t = (r - self.centre) / self.unit
        return np.minimum(np.abs(t) if self.folded else np.maximum(t, -LIMIT), LIMIT)

    @property
    def line(self) -> Affine:
        """t as a function of the transformed value; if folded, of its distance from the centre."""
        if self.folded:
            return Affine(0.0, 1 / abs(self.unit))
        return Affine(-self.centre / self.unit, 1 / self.unit)


def _look_up(transform: str | Transform | None) -> Transform:
    if callable(transform):
        return transform
    if transform is not None and (not isinstance(transform, str) or transform not in TRANSFORMS):
        raise InputError(
            f"transform must be one of {', '.join(TRANSFORMS)} or a function, not {transform!r}"
        )
    return TRANSFORMS[transform or "identity"]


def _seen(problem: Problem, quartiles: Floats) -> Floats:
    """The distinct values of both samples, in order; for a known null, a range of quantiles."""
    if problem.control is None:
        quantiles = problem.null.from_z(np.linspace(-5, 5, 21))
        return np.unique(np.concatenate([problem.test.points, quartiles, quantiles]))
    return np.union1d(problem.test.points, problem.control.points)


def _rises(transform: Transform, values: Floats) -> bool:
    """Check that the transform is defined and monotone on the sorted values; give its direction."""
    try:
        with np.errstate(all="ignore"):
            mapped = np.asarray(transform(values), float)
    except (TypeError, ValueError) as error:
        raise InputError(f"transform must take an array of numbers: {error}") from None
    if mapped.shape != values.shape:
        raise InputError("transform must return one number for each value of an array")
    if (undefined := np.isnan(mapped)).any():
        raise InputError(f"the transform is not defined at {values[undefined.argmax()]:g}")
    rising = bool((mapped[1:] >= mapped[:-1]).all())
    if not rising and not (mapped[1:] <= mapped[:-1]).all():
        raise InputError("transform must be monotone, but it both rises and falls on the data")
    return rising


def _among_distinct(values: Floats, centre: float) -> tuple[float, float]:
    """A centre and a spread for a null whose quartiles are tied or infinite."""
    finite = values[np.isfinite(values)]
    if not math.isfinite(centre):
        centre = float(np.median(finite)) if len(finite) else 0.0
    distances = np.abs(finite[finite != centre] - centre)
    return centre, float(np.quantile(distances, 0.25, method="lower")) if len(distances) else 1.0
