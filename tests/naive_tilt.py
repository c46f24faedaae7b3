"""The tilt model's formulas as printed, on raw values, with general-purpose optimisers."""

import itertools

import numpy as np
from scipy import optimize


def ratio(t, pi1, alpha, beta, gamma=0.0):
    return 1 - pi1 + pi1 * np.exp(np.clip(alpha + beta * t + gamma * t**2, -300, 300))


def log_likelihood(x, y, *theta):
    """Equation (4.4)."""
    rho, pooled = len(y) / (len(x) + len(y)), np.concatenate([x, y])
    return np.log(ratio(y, *theta)).sum() - np.log(1 - rho + rho * ratio(pooled, *theta)).sum()


def maximise(function, starts, bounds=None):
    options = {"xatol": 1e-7, "fatol": 1e-11, "maxfev": 3000}
    found = min(
        (
            optimize.minimize(
                lambda p: -function(*p), start, method="Nelder-Mead", bounds=bounds, options=options
            )
            for start in starts
        ),
        key=lambda result: result.fun,
    )
    return found.x, -found.fun


def best_on_grid(x, y):
    """A lower bound of the maximum of (4.4), over slopes from nearly flat to nearly a step."""
    pooled, rho = np.concatenate([x, y]), len(y) / (len(x) + len(y))
    knees = np.unique(pooled)[:, None]
    best = 0.0
    for a, beta in itertools.product(np.linspace(0.001, 1, 21), 2.0 ** np.arange(-3, 7)):
        w = a + np.exp(np.clip(beta * (pooled - knees) - 0.5, -300, 300))
        values = np.log(w[:, len(x) :]).sum(axis=1) - np.log(1 - rho + rho * w).sum(axis=1)
        best = max(best, values.max())
    return best


def profile(x, y, pi1, start):
    """The empirical likelihood at pi1, with its Lagrange multiplier solved for."""

    def likelihood(alpha, beta):
        e = np.exp(alpha + beta * np.concatenate([x, y])) - 1
        if not e.min() < 0 < e.max():
            return -1e9
        ends = -(1 - 1e-12) / e.max(), -(1 - 1e-12) / e.min()
        multiplier = optimize.brentq(lambda nu: (e / (1 + nu * e)).sum(), *ends, xtol=1e-14)
        return np.log(ratio(y, pi1, alpha, beta)).sum() - np.log1p(multiplier * e).sum()

    return maximise(likelihood, [start])[1]


def _gradient(t, pi1, alpha, beta):
    e = np.exp(alpha + beta * t)
    return np.array([e - 1, pi1 * e, pi1 * t * e])


def mle_covariance(x, y, *theta):
    """Theorem 4.2, with the fitted masses for f."""
    t = np.concatenate([x, y])
    rho, w1, d = len(y) / len(t), ratio(t, *theta), _gradient(t, *theta)
    w2 = 1 - rho + rho * w1
    f = 1 / (len(t) * w2)
    s, c = (d * f / (w1 * w2)) @ d.T, d @ (f / w2)
    inverse = np.linalg.inv(s)
    return inverse @ (s - np.outer(c, c)) @ inverse / (len(t) * rho * (1 - rho))


def mhde_covariance(t, f, m, n, *theta):
    """Theorem 5.2 with its centring term, for the null masses f at t."""
    d, v = _gradient(t, *theta), np.array([theta[0] - 1, 1 / theta[0], 0])
    delta, delta_bar = (d * f / ratio(t, *theta)) @ d.T, (d * f) @ d.T
    inverse = np.linalg.inv(delta)
    return inverse @ (delta_bar / m + delta / n) @ inverse - (1 / m + 1 / n) * np.outer(v, v)


def mhde(x, y, starts):
    """Equation (5.3), with Silverman's bandwidths and kernels cut at 4, on a fine grid."""
    grid = np.linspace(min(*x, *y) - 15, max(*x, *y) + 15, 4000)

    def density(values):
        iqr = np.subtract(*np.quantile(values, [0.75, 0.25]))
        u = (grid[:, None] - values) / (0.9 * min(values.std(ddof=1), iqr / 1.34))
        u *= len(values) ** 0.2
        heights = (np.exp(-u * u / 2) * (np.abs(u) <= 4)).sum(axis=1)
        return heights / heights.sum()

    f, h = density(x), density(y)

    def closeness(*theta):
        return -((np.sqrt(ratio(grid, *theta) * f) - np.sqrt(h)) ** 2).sum()

    return maximise(closeness, starts, [(0, 1), (None, None), (0, None)])[0]
