"""The asymptotic covariance of a tilt fit."""

import numpy as np

from ...kernels.jit import Floats
from .curve import Affine, TiltCurve
from .model import TiltModel


def asymptotic_covariance(model: TiltModel, curve: TiltCurve, line: Affine) -> Floats:
    """The covariance of (pi1, alpha, beta[, gamma]); NaN where it does not exist.

    To first order each estimator solves mean W(Y) = mean W(X) w(X), with d the gradient of w, and
    W = d / (w w2) for the MLE and the pooled MHDE, or d / w for the literal MHDE. The sandwich is

        A^-1 (Cov_H(W) / n + Cov_F(W w) / m) A^-1,   A = E_F(W d').

    This is Theorem 4.2 of Wu, Abedin and Nettleton (2018), and their Theorem 5.2 with the
    centring that it lacks. A known null adds no variance.
    """
    size = 3 + model.family.quadratic
    missing = np.full((size, size), np.nan)
    if curve.a == 1 or curve.separated:
        return missing
    t, control, test, rho = model.observed[:4]
    m, n, excess = control.sum(), test.sum(), curve.excess(t)
    w = curve.a + excess
    if model.hellinger and model.literal and not model.cells.known:
        f, w2 = control / m, np.ones(len(t))
    else:
        w2 = 1 - rho + rho * w
        f = (control + test) / ((m + n) * w2)
    d = np.array([np.ones(len(t)), excess, excess * curve.slope(t), excess * t * t][:size])
    weight = d / (w * w2)

    shift, slope = line
    jacobian = np.array(  # From (a, b, beta, gamma) on the working scale.
        [
            [-1, 0, 0, 0],
            [1 / (1 - curve.a), 1, shift, shift * shift],
            [0, 0, slope, 2 * shift * slope],
            [0, 0, 0, slope * slope],
        ]
    )[:size, :size]
    with np.errstate(over="ignore", invalid="ignore"):
        try:
            influence = jacobian @ np.linalg.inv((weight * f) @ d.T) @ weight
        except np.linalg.LinAlgError:
            return missing
        covariance = _covariance(influence, f * w) / n
        if not model.cells.known:
            covariance += _covariance(influence * w, f) / m
    return covariance if np.isfinite(covariance).all() else missing


def _covariance(values: Floats, masses: Floats) -> Floats:
    centred = values - (values @ masses / masses.sum())[:, None]
    return (centred * masses) @ centred.T
