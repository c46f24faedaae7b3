"""The result of the methods "mle" and "mhde"."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..base.resampling import Interval, Seed
from ..base.workers import Workers
from ..kernels.jit import Floats
from ..models.tilt.estimate import TiltEstimate
from ..models.tilt.goodness import GoodnessOfFit
from .fit import Fit

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, eq=False, repr=False)
class TiltFit(Fit):
    """A `Fit` whose non-null component is an exponential tilt of the null."""

    estimate: TiltEstimate

    @property
    def alpha(self) -> float:
        """The tilt is g(y) / f(y) = exp(alpha + beta y + gamma y**2)."""
        return self.estimate.alpha

    @property
    def beta(self) -> float:
        return self.estimate.beta

    @property
    def gamma(self) -> float:
        return self.estimate.gamma

    @property
    def status(self) -> str:
        """Whether the fit is interior, on a boundary, or no evidence of a second component."""
        return self.estimate.status

    @property
    def raw_pi1(self) -> float:
        """pi1 before the test for signal."""
        return self.estimate.raw_pi1

    @property
    def likelihood_ratio(self) -> float:
        """That test's statistic."""
        return self.estimate.likelihood_ratio

    @property
    def covariance(self) -> Floats:
        """The asymptotic covariance of the fit's pi1, alpha, beta and, if fitted, gamma."""
        return self.estimate.covariance

    def wald_interval(self, confidence_level: float = 0.95, parameter: str = "pi1") -> Interval:
        """The normal-theory interval of the fit's parameter."""
        return self.estimate.wald_interval(confidence_level, parameter)

    def profile_interval(self, confidence_level: float = 0.95) -> Interval:
        """The profile-likelihood interval of the MLE's pi1."""
        return self.estimate.profile_interval(confidence_level)

    def goodness_of_fit(
        self,
        n_resamples: int = 1000,
        *,
        rng: Seed = None,
        threads: int | None = None,
        client: "Client | None" = None,
    ) -> GoodnessOfFit:
        """Test the fit by Kolmogorov-Smirnov; the result has `statistic` and `pvalue`."""
        return self.estimate.goodness_of_fit(n_resamples, rng, Workers.of(threads, client))
