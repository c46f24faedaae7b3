"""Slow, obvious versions of shrinkage."""

import numpy as np
from scipy import special, stats


def posterior(beta, se, weights, means, sds):
    """Each row has its own non-null normals, in the effects' units. The rest is at zero."""
    beta, se = beta[:, None], se[:, None]
    null = np.maximum(1 - weights.sum(axis=1, keepdims=True), 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(weights) + stats.norm.logpdf(beta, means, np.hypot(se, sds))
        logs = np.hstack([np.log(null) + stats.norm.logpdf(beta, 0, se), logs])
        lfdr, shares = np.split(special.softmax(logs, axis=1), [1], axis=1)
        kept = sds**2 / (sds**2 + se**2)
        centres, spreads = means + kept * (beta - means), se * np.sqrt(kept)
        tails = [(shares * special.ndtr(side * centres / spreads)).sum(axis=1) for side in (1, -1)]
    mean = (shares * centres).sum(axis=1, keepdims=True)
    variance = (shares * (spreads**2 + (centres - mean) ** 2)).sum(axis=1) + (lfdr * mean**2)[:, 0]
    return {
        "posterior_mean": mean[:, 0],
        "posterior_sd": np.sqrt(variance),
        "lfsr": lfdr[:, 0] + np.minimum(*tails),
        "lfdr": lfdr[:, 0],
    }


def svalues(lfsr):
    ordered = np.sort(lfsr)
    ranks = ordered.searchsorted(lfsr, "right")
    return ordered.cumsum()[ranks - 1] / ranks


def mixing_weights(likelihoods, counts, steps):
    """By EM. `likelihoods` is components by cells."""
    weights = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(steps):
        weights *= likelihoods @ (counts / (weights @ likelihoods)) / counts.sum()
    return weights
