"""A finite-sample lower confidence bound for pi1."""

import numpy as np

from .cdf import ratio_curve
from .problem import Problem


def lower_bound(problem: Problem, confidence_level: float = 0.95) -> float:
    """From Dvoretzky-Kiefer-Wolfowitz bands on both distribution functions."""
    alpha, ratio = ratio_curve(problem)
    m = np.inf if problem.control is None else problem.control.n
    slack = np.log(4 / (1 - confidence_level)) / 2
    least_alpha = np.maximum(alpha - np.sqrt(slack / m), 1e-300)
    upper = (alpha * ratio + np.sqrt(slack / problem.test.n)) / least_alpha
    return float(max(0, 1 - upper.min()))
