"""The result of fitting a normal mixture."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import as_numbers
from ..base.resampling import Seed, check_level, replicate
from ..base.workers import Workers
from ..kernels.jit import Floats
from ..models.location.inference import parameters
from ..models.location.normal import normal_resampler
from ..passes.origin import Origin
from ..tally.bins import Tally
from .bootstrap import Bootstrap
from .location import align, describe_components

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, eq=False, repr=False)
class NormalMixtureFit:
    """Normal components with a common `variance`; see `fastmix.fit_normal_mixture`."""

    locations: Floats
    weights: Floats
    variance: float
    log_likelihood: float
    tally: Tally
    origin: Origin

    @property
    def n(self) -> int:
        return self.tally.n

    @property
    def n_missing(self) -> int:
        return self.tally.missing

    def _log_joint(self, x: ArrayLike) -> Floats:
        residuals = as_numbers(x, "the points")[..., None] - self.locations
        log_density = -(residuals**2 / self.variance + np.log(2 * np.pi * self.variance)) / 2
        return np.log(self.weights) + log_density

    def mixture_pdf(self, x: ArrayLike) -> Floats:
        """The fitted density of the data at `x`."""
        return np.exp(self._log_joint(x)).sum(axis=-1)

    def posterior(self, x: ArrayLike) -> Floats:
        """The probability that each value comes from each component, along a last axis of K."""
        log_joint = self._log_joint(x)
        joint = np.exp(log_joint - log_joint.max(axis=-1, keepdims=True))
        return joint / joint.sum(axis=-1, keepdims=True)

    def bootstrap(
        self,
        n_resamples: int = 1000,
        confidence_level: float = 0.95,
        rng: Seed = None,
        threads: int | None = None,
        client: "Client | None" = None,
    ) -> Bootstrap:
        """As `LocationFit.bootstrap`; each refit starts afresh from the same scattered points."""
        check_level(confidence_level)
        estimates = parameters(self.locations, self.weights, self.variance)
        resampler = normal_resampler(self.tally, len(self.weights), tuple(estimates))
        replicates = replicate(resampler, n_resamples, rng, Workers.of(threads, client))
        return Bootstrap.of_percentiles(estimates, replicates, [], confidence_level)

    def to_dict(self) -> dict[str, Any]:
        return {
            "locations": self.locations.tolist(),
            "weights": self.weights.tolist(),
            "variance": self.variance,
            "log_likelihood": self.log_likelihood,
            "n": self.n,
            "n_missing": self.n_missing,
        }

    def __repr__(self) -> str:
        lines = describe_components(self, np.sqrt(self.variance))
        lines.append(("Variance", f"{self.variance:.4g}"))
        lines.append(("Likelihood", f"log {self.log_likelihood:.8g}, with normal components"))
        return "\n".join([*self.origin.lines(12), *align(lines)])
