"""The empirical maximum likelihood estimator of the tilt model."""

from .problem import Problem
from .tilt import TiltEstimate
from .tilt_model import Model
from .tilt_scale import Transform


def fit_mle(
    problem: Problem,
    *,
    literal: bool = False,
    tilt: str = "linear",
    transform: str | Transform | None = None,
) -> TiltEstimate:
    """Maximise sum log w(Y) - sum log(1 - rho + rho w(T)) over the pooled values T.

    Here w = 1 - pi1 + pi1 exp(alpha + beta r), r is the transformed value and rho = n / (m + n).
    By default pi1 is 0 unless the likelihood ratio rejects H = F, and far outliers have a bounded
    effect; `literal` gives the bare maximum of Wu, Abedin and Nettleton (2018).
    """
    return TiltEstimate.of(problem, *Model.of(problem, literal, tilt, transform))
