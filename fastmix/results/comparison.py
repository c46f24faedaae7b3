"""The difference between two fits' non-null shares."""

import math
from dataclasses import dataclass, field
from typing import Any

from ..base.errors import InputError
from ..base.resampling import Interval, Seed, generator
from ..kernels.jit import Floats
from .fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The first fit's pi1 less the second's; see `fastmix.compare`."""

    difference: float
    confidence_interval: Interval
    confidence_level: float
    distribution: Floats = field(repr=False)

    @property
    def standard_error(self) -> float:
        return float(self.distribution.std(ddof=1))

    def to_dict(self) -> dict[str, Any]:
        return {
            "difference": self.difference,
            "confidence_interval": list(self.confidence_interval),
            "confidence_level": self.confidence_level,
            "standard_error": self.standard_error,
        }

    def __repr__(self) -> str:
        low, high = self.confidence_interval
        return (
            f"Difference in pi1 {self.difference:.4g}, {100 * self.confidence_level:g}% interval "
            f"{low:.4g} to {high:.4g}, standard error {self.standard_error:.3g}"
        )


def compare(
    fit_a: Fit,
    fit_b: Fit,
    n_resamples: int = 1000,
    *,
    confidence_level: float = 0.95,
    rng: Seed = None,
    threads: int | None = None,
    client: Any = None,
) -> Comparison:
    """Estimate pi1 of `fit_a` less that of `fit_b`, which must be of independent rows.

    Each fit is bootstrapped, and the distances to the ends of their intervals add in quadrature
    (Zou and Donner, 2008). So the result keeps each interval's allowance for weak effects. A
    difference in power, as from sample size, also changes the share that can be detected.

    Examples
    --------
    >>> import fastmix
    >>> a, b = (fastmix.simulate(20_000, pi1=pi1, rng=i).z for i, pi1 in enumerate([0.3, 0.1]))
    >>> result = fastmix.compare(*(fastmix.fit(z, null="normal") for z in (a, b)), rng=0)
    >>> round(result.difference, 1), result.confidence_interval[0] > 0
    (0.2, True)
    """
    for fit in fit_a, fit_b:
        if not isinstance(fit, Fit):
            raise InputError(
                f"compare takes two fits, such as fits['liver'], not a {type(fit).__name__}"
            )
    if fit_a.tally is fit_b.tally:
        raise InputError("compare needs fits of independent rows, but these are of the same")
    rng = generator(rng)
    a, b = (
        fit.bootstrap(
            n_resamples, confidence_level=confidence_level, rng=rng, threads=threads, client=client
        )
        for fit in (fit_a, fit_b)
    )
    (a_low, a_high), (b_low, b_high) = a.confidence_interval, b.confidence_interval
    difference, size = fit_a.pi1 - fit_b.pi1, min(len(a.distribution), len(b.distribution))
    low = difference - math.hypot(fit_a.pi1 - a_low, b_high - fit_b.pi1)
    high = difference + math.hypot(a_high - fit_a.pi1, fit_b.pi1 - b_low)
    distribution = a.distribution[:size] - b.distribution[:size]
    return Comparison(difference, (max(low, -1.0), min(high, 1.0)), confidence_level, distribution)
