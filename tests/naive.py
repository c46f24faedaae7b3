"""Slow, obvious versions of what fastmix computes from tallies."""

import numpy as np
from scipy import stats


def pvalues(x, distribution, alternative):
    lower, upper = distribution.cdf(x), distribution.sf(x)
    if hasattr(distribution.dist, "pmf"):
        upper = upper + distribution.pmf(x)
    return _choose(lower, upper, alternative)


def control_pvalues(x, control, alternative):
    control = np.sort(control)
    lower = (1 + np.searchsorted(control, x, "right")) / (len(control) + 1)
    upper = (1 + len(control) - np.searchsorted(control, x, "left")) / (len(control) + 1)
    return _choose(lower, upper, alternative)


def _choose(lower, upper, alternative):
    both = np.minimum(2 * np.minimum(lower, upper), 1)
    return np.minimum({"less": lower, "greater": upper, "two-sided": both}[alternative], 1)


def benjamini_hochberg(p, n_tests=None):
    padding = np.ones((n_tests or len(p)) - len(p))
    return stats.false_discovery_control(np.concatenate([p, padding]))[: len(p)]


def mixture(n, pi1=0.1, shift=3.0, seed=0):
    """Normal scores, the first share of which are shifted up."""
    z = np.random.default_rng(seed).standard_normal(n)
    z[: round(pi1 * n)] += shift
    return z
