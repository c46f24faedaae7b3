"""Kernel estimates as the sums that define them."""

import numpy as np
from scipy import stats

KERNELS = {"gaussian": stats.norm(), "truncated": stats.truncnorm(-4, 4)}


def silverman(x):
    sd, iqr = np.std(x - np.median(x), ddof=1), np.ptp(np.quantile(x, [0.25, 0.75]))
    return 0.9 * (min(sd, iqr / 1.34) if iqr else sd) * len(x) ** -0.2


def pdf(x, at, bandwidth, kernel="gaussian", counts=None):
    order = np.argsort(x)
    x, counts = x[order], np.ones(len(x)) if counts is None else np.asarray(counts, float)[order]
    reach = 4 if kernel == "truncated" else 12
    sums = []
    for t in at:
        near = slice(
            x.searchsorted(t - 13 * bandwidth), x.searchsorted(t + 13 * bandwidth, "right")
        )
        z = (t - x[near]) / bandwidth
        sums.append((counts[near] * np.exp(-z * z / 2))[np.abs(z) <= reach].sum())
    return np.array(sums) * KERNELS[kernel].pdf(0) / (counts.sum() * bandwidth)


def cdf(x, at, bandwidth, kernel="gaussian"):
    return np.array([KERNELS[kernel].cdf((t - x) / bandwidth).mean() for t in at])
