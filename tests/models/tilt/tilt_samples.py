"""Samples for the tests of the tilt model."""

import numpy as np
from scipy import stats

import fastmix

GRID = np.arange(-8, 11, 0.004)


def shifted(pi1, shift, m, n, seed=0):
    """Controls from N(0, 1), and a test sample in which a share pi1 is shifted."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=m), rng.normal(size=n) + shift * (rng.random(n) < pi1)


def poisson(pi1, mean, m, n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(2, m) * 1.0, rng.poisson(np.where(rng.random(n) < pi1, mean, 2)) * 1.0


def grid_masses(shift):
    density = stats.norm.pdf(GRID - shift)
    return density / density.sum()


def fit(x, y, method="mle", alternative="greater", **options):
    """Against the controls x or, if there are none, against the standard normal."""
    null = {"control": x} if len(x) else {"null": "normal"}
    return fastmix.fit(y, method=method, alternative=alternative, **null, **options)


def fit_table(table, method="mle", **options):
    counts = {"counts": table.counts, "control_counts": table.control_counts}
    return fit(table.levels, table.levels, method, **counts, **options)


def fit_huge(pi1, shift, n, known, method="mle", **options):
    """As `shifted`, from frequency tables."""
    rng = np.random.default_rng(0)
    counts = rng.multinomial(n, (1 - pi1) * grid_masses(0) + pi1 * grid_masses(shift))
    if known:
        return fit([], GRID, method, counts=counts, **options)
    controls = rng.multinomial(n, grid_masses(0))
    return fit(GRID, GRID, method, counts=counts, control_counts=controls, **options)
