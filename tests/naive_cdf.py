"""The c.d.f. estimator's formulas, on raw values and with no shortcuts."""

import numpy as np
from scipy import special, stats


def ratio(pvalues, alpha):
    return np.array([np.mean(pvalues >= 1 - a) / a for a in alpha])


def _bandwidth(x):
    return 0.9 * len(x) ** -0.2 * min(x.std(ddof=1), np.ptp(np.percentile(x, [25, 75])) / 1.34)


def kernel_cdf(x, t):
    return special.ndtr((t[:, None] - x) / _bandwidth(x)).mean(axis=1)


def kernel_pdf(x, t):
    return stats.norm.pdf(t[:, None], x, _bandwidth(x)).mean(axis=1)


def literal_pi1(control, test, alpha_min):
    """(2.1) of Wu, Abedin and Nettleton (2018)."""
    x = np.linspace(-8, 8, 8001)
    alpha = kernel_cdf(control, x)
    x, alpha = x[alpha >= alpha_min], alpha[alpha >= alpha_min]
    return max(1 - (kernel_cdf(test, x) / alpha).min(), 0)
