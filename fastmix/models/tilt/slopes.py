"""The flattest and the steepest linear tilt that the likelihood accepts.

Where few controls overlap the signal, resampling cannot produce the controls that were not seen,
so every replicate is too steep; after separation, all of them are infinite.
"""

import math

import numpy as np
from scipy import special

from ...kernels.tilt import BETA, Objective
from ...kernels.tilt_search import search
from .curve import TiltCurve
from .model import STEEPEST, TiltModel

FLATTEST = 1e-6
HALVINGS = 24


def extreme_slopes(model: TiltModel, confidence_level: float) -> list[TiltCurve]:
    """The best curves at the two ends of the likelihood interval of beta."""
    objective = model.observed
    best, value = model.maximise(objective)
    # Near separation the evidence is a count of about zero controls, whose limit is Poisson's.
    floor = value + math.log((1 - confidence_level) / 2)
    if _with_slope(model, objective, STEEPEST)[1] < floor:
        floor = value - special.chdtri(1, 1 - confidence_level) / 2
    curves = []
    for outside in FLATTEST, STEEPEST:
        inside, accepted = min(best.beta, STEEPEST), best
        for _ in range(HALVINGS):
            curve, value = _with_slope(model, objective, math.sqrt(inside * outside))
            if value < floor:
                outside = curve.beta
            else:
                inside, accepted = curve.beta, curve
        curves.append(accepted)
    return curves


def _with_slope(model: TiltModel, objective: Objective, beta: float) -> tuple[TiltCurve, float]:
    bounds, found = model.family.bounds.copy(), np.empty((2, 5))
    bounds[:, BETA] = beta
    search(objective, np.array([[beta, 0.0]]), bounds, found)
    a, b, _, _, value = found[1].tolist()
    return TiltCurve(a, b, beta, 0.0, model.folded), value
