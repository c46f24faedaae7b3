"""A fitted density ratio h / f, on the working scale t."""

import math
from typing import NamedTuple

import numpy as np

from ...kernels.jit import Floats
from ...kernels.tilt import MAX_EXPONENT, Objective


class Affine(NamedTuple):
    """t = shift + slope r, where r is on the user's scale."""

    shift: float
    slope: float


class TiltCurve(NamedTuple):
    """w = a + E, where E = exp(b + beta t + gamma t^2), or exp(b) cosh(beta t) if `folded`.

    With infinite beta it is a step: E is 0 below `cut`, exp(b) at it, and infinite beyond.
    """

    a: float
    b: float
    beta: float
    gamma: float
    folded: bool = False
    cut: float = math.nan

    @property
    def separated(self) -> bool:
        return self.beta == math.inf

    def excess(self, t: Floats) -> Floats:
        """E, kept positive and finite."""
        t = np.abs(t) if self.folded else t
        if self.separated:
            exponent = np.where(t == self.cut, self.b, np.copysign(np.inf, t - self.cut))
        elif self.folded:
            exponent = self.b + self.beta * t + np.log((1 + np.exp(-2 * self.beta * t)) / 2)
        else:
            exponent = self.b + t * (self.beta + self.gamma * t)
        return np.exp(np.minimum(np.maximum(exponent, -MAX_EXPONENT), MAX_EXPONENT))

    def ratio(self, t: Floats) -> Floats:
        return self.a + self.excess(t)

    def slope(self, t: Floats) -> Floats:
        """The derivative of log E by beta."""
        return t * np.tanh(self.beta * t) if self.folded else t

    def masses(self, objective: Objective) -> tuple[Floats, Floats]:
        """The fitted F and H: the pooled counts, shared between the samples as the curve says."""
        t, control, test, rho = objective[:4]
        w = self.ratio(t)
        f = (control + test) / (1 - rho + rho * w)
        h = f * w
        return f / f.sum(), h / h.sum()

    def parameters(self, line: Affine) -> tuple[float, float, float, float]:
        """pi1, and the alpha, beta and gamma of r."""
        pi1, (shift, slope) = 1 - self.a, line
        if pi1 == 0:
            return 0.0, math.nan, math.nan, math.nan
        if self.separated:
            return pi1, math.copysign(math.inf, shift - self.cut), math.inf * slope, math.nan
        alpha = self.b - math.log(pi1) + shift * (self.beta + self.gamma * shift)
        return pi1, alpha, (self.beta + 2 * self.gamma * shift) * slope, self.gamma * slope * slope


NO_SIGNAL = TiltCurve(1.0, -math.inf, 0.0, 0.0)
