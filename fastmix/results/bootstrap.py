"""The result of a bootstrap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..base.resampling import Band, Interval, Replicates, percentile_interval
from ..kernels.jit import Floats


@dataclass(frozen=True, eq=False)
class Spread:
    """The bootstrap distribution of one parameter."""

    estimate: float
    confidence_interval: Interval
    distribution: Floats = field(repr=False)

    @property
    def standard_error(self) -> float:
        """The replicates' standard deviation; infinite if one of them is."""
        values = self.distribution[~np.isnan(self.distribution)]
        if np.isinf(values).any():
            return np.inf
        if len(values) < 2:
            return np.nan
        unit = np.abs(values).max() or 1.0  # Squares of the values themselves may overflow.
        return float(unit * (values / unit).std(ddof=1))


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """Intervals and standard errors.

    `confidence_interval`, `standard_error` and `distribution` are those of the first parameter
    (`pi1` in a dominance fit); `result["beta"]` has the same three for any other.
    """

    parameters: Mapping[str, Spread]
    confidence_level: float
    n_failed: int
    posterior_band: Band | None = None
    notes: tuple[str, ...] = ()
    target: str | None = None  # What the first interval is for, if that needs saying.
    share_bands: Mapping[str, Band] = field(default_factory=dict)  # Against each covariate.

    @classmethod
    def of_percentiles(
        cls,
        estimates: Mapping[str, float],
        replicates: Replicates,
        notes: Sequence[str],
        level: float,
    ) -> "Bootstrap":
        columns = replicates.columns
        spreads = {
            name: Spread(estimate, percentile_interval(columns[name], level), columns[name])
            for name, estimate in estimates.items()
        }
        return cls(spreads, level, replicates.n_failed, notes=tuple(notes))

    @property
    def replicates(self) -> dict[str, Floats]:
        """Each parameter's replicates, as the columns of a table."""
        return {name: spread.distribution for name, spread in self.parameters.items()}

    def __getitem__(self, name: str) -> Spread:
        return self.parameters[name]

    @property
    def _first(self) -> Spread:
        return next(iter(self.parameters.values()))

    @property
    def confidence_interval(self) -> Interval:
        return self._first.confidence_interval

    @property
    def standard_error(self) -> float:
        return self._first.standard_error

    @property
    def distribution(self) -> Floats:
        return self._first.distribution

    @property
    def n_resamples(self) -> int:
        return len(self.distribution) + self.n_failed

    def plot(self, ax: Any = None, parameter: str | None = None) -> Any:
        """Draw a parameter's replicates, estimate and interval; return the axes."""
        from ..plots import plot_bootstrap

        return plot_bootstrap(self, ax, parameter)

    def to_dict(self) -> dict[str, Any]:
        return {
            "n_resamples": self.n_resamples,
            "n_failed": self.n_failed,
            "confidence_level": self.confidence_level,
            "confidence_interval": list(self.confidence_interval),
            "standard_error": self.standard_error,
            "target": self.target,
            "parameters": {
                name: {
                    "estimate": spread.estimate,
                    "standard_error": spread.standard_error,
                    "confidence_interval": list(spread.confidence_interval),
                }
                for name, spread in self.parameters.items()
            },
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        failed = f", of which {self.n_failed:,} failed" if self.n_failed else ""
        lines = [f"Bootstrap of {self.n_resamples:,} resamples{failed}"]
        for name, spread in self.parameters.items():
            low, high = spread.confidence_interval
            lines.append(
                f"  {name:<11} {spread.estimate:.4g}, {100 * self.confidence_level:g}% interval "
                f"{low:.4g} to {high:.4g}, standard error {spread.standard_error:.3g}"
            )
        if self.target:
            lines.append(f"  {'':<11} The interval is for {self.target}.")
        return "\n".join([*lines, *(f"  Note: {note}" for note in self.notes)])
