"""The c.d.f. estimator's formulas, on raw values and with no shortcuts."""

import numpy as np
from scipy import optimize, special, stats

SCORES = np.union1d(np.arange(-2, 8.1, 0.25), np.arange(0, 4, 0.125))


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


def default_fit(z, alternative, control=None):
    """The default estimator of docs/accuracy.md, on z-scores without ties: pi1, edges and f / h."""
    edges, found, mass, noise, side = _cells(z, alternative, control)
    n, expected = len(z), len(z) * mass
    beyond = np.where(side > 0, mass[::-1].cumsum()[::-1], mass.cumsum()) - mass / 2
    pvalue = beyond * (2 if alternative == "two-sided" else 1)
    level = np.unique((pvalue[:, None] < special.ndtr(-SCORES)).sum(axis=1), return_inverse=True)[1]
    y, e = np.bincount(level, found), np.bincount(level, expected)

    pi0, curve = _smooth(y, e, noise)
    excess = np.maximum(curve - pi0, 0)[level]
    if alternative == "two-sided":
        excess = _unfold(found, expected, level, side, pi0, excess)
    ratios = np.minimum(pi0 + excess, 1 / _doubt(y, e, noise))
    for own, rising in (side > 0, True), (side < 0, False):
        if own.any():
            ratios[own] = optimize.isotonic_regression(
                ratios[own], weights=expected[own], increasing=rising
            ).x
    return 1 - pi0, edges, 1 / (ratios.clip(pi0) + 0.05 / (n * pvalue))


def _cells(z, alternative, control):
    outward = stats.norm.isf(special.ndtr(-SCORES) / 2)
    scores = {"greater": SCORES, "less": -SCORES, "two-sided": np.append(-outward, outward)}
    edges = np.sort(scores[alternative])
    if control is None:
        noise, ends = 0, np.concatenate([[-np.inf], edges, [np.inf]])
        mass = np.where(ends[1:] < 0, np.diff(stats.norm.cdf(ends)), -np.diff(stats.norm.sf(ends)))
    else:
        # A control on an edge counts on its less extreme side.
        is_lower = (edges < 0) if alternative == "two-sided" else alternative == "less"
        shares, second = special.ndtr(edges), 1.5 / len(control)
        shares = np.where(is_lower, shares.clip(second), shares.clip(max=1 - second))
        edges = np.quantile(control, shares, method="inverted_cdf")
        edges = np.unique(np.where(is_lower, np.nextafter(edges, -np.inf), edges))
        counts = np.bincount(edges.searchsorted(control), minlength=len(edges) + 1) + 1e-9
        counts[[0, -1]] += [alternative != "greater", alternative != "less"]
        noise, mass = len(z) / counts.sum(), counts / counts.sum()
    side = np.full(len(mass), -1 if alternative == "less" else 1)
    if alternative == "two-sided":
        side[mass.cumsum() - mass / 2 < 0.5 - 1e-9] = -1
    return edges, np.bincount(edges.searchsorted(z), minlength=len(mass)), mass, noise, side


def _smooth(y, e, noise):
    n, alpha, r = y.sum(), e.cumsum() / y.sum(), y.cumsum() / e.cumsum()
    middle = np.argmax(alpha >= 0.5 - 1e-6)
    half = (y.cumsum()[middle] + 1) / e.cumsum()[middle]
    variance = half * (1 + noise * half)
    c = 0.4 * np.log(1 + n / (1 + noise))
    star = np.argmin(r + c * np.sqrt(variance / n) / alpha)
    raw = np.where(np.arange(len(y)) <= star, r[star], y / e)
    pilot = np.maximum(optimize.isotonic_regression(raw, weights=e).x, half)
    w, judged = (e**2 / (e * pilot * (1 + noise * b) + 1) for b in (np.sqrt(pilot * half), pilot))

    fits = [(r[star], raw, np.count_nonzero(y[star + 1 :]))]
    for shapes in _families(e / n):
        price = 1.5 * np.sqrt(n / (1 + noise)) * np.append(0, np.minimum(shapes[1:], 1) @ e / n)
        weights = _priced_least_squares(shapes * np.sqrt(w), y / e * np.sqrt(w), price)
        fits.append((weights[0], weights @ shapes, np.count_nonzero(weights[1:])))
    floors, curves, parameters = map(np.array, zip(*fits, strict=True))
    evidence = special.softmax(-((y / e - curves) ** 2 @ judged + 3 * parameters) / 3)
    pi0 = min(evidence @ floors, r[star] * (1 + np.sqrt(variance / n / alpha[star])))
    least = ((np.sqrt(raw * e) - c / 2).clip(0) / (np.sqrt(e) + c / 2 * np.sqrt(noise))) ** 2
    return np.clip(pi0, 0.5 / n, 1), np.maximum(evidence @ curves, least)


def _families(mass):
    """The null, and then g / f of each normal curve, by level."""
    p = np.append(mass[::-1].cumsum()[::-1][1:], 0)
    one_sided = [(1, 1, sd) for sd in (1, 1 / 1.5, 1 / 1.5**2)]
    two_sided = [(2, 2, sd) for sd in (1.5, 1, 1 / 1.5, 1 / 1.5**2, 1 / 1.5**3)]
    for sides, weakest, sd in one_sided + two_sided:
        z = stats.norm.isf(p[:-1] / sides)
        means = np.arange(np.sqrt(weakest), np.sqrt(8), sd / 5)[:, None] ** 2
        beyond = stats.norm.sf(z, means, sd) + (sides == 2) * stats.norm.cdf(-z, means, sd)
        shapes = -np.diff(beyond, prepend=1, append=0) / mass
        shapes = np.maximum(shapes - (sides == 2) * shapes[:, :1], 0)
        off_the_scale = (p == 0) / mass
        yield np.vstack([np.ones(len(mass)), shapes / (shapes @ mass)[:, None], off_the_scale])


def _priced_least_squares(shapes, target, price):
    """The minimum of |target - x shapes|^2 / 2 + price x over x >= 0.

    A row with a tiny slope and a huge target turns the linear term into a square.
    """
    scale, tiny = np.linalg.norm(shapes, axis=1), 1e-6
    design = np.vstack([shapes.T, tiny * price]) / scale
    return optimize.nnls(design, np.append(target, -1 / tiny), maxiter=10_000)[0] / scale


def _unfold(found, expected, level, side, pi0, excess):
    """Share each level's excess between its sides, by reweighted, penalised least squares."""
    levels, shared = level.max() + 1, excess
    changes = np.diff(np.eye(levels), axis=0)
    penalty = 300 * changes.T @ changes + np.eye(levels) / levels
    for _ in range(3):
        error = np.sqrt(expected * (pi0 + shared.clip(0)))
        design = (side * excess * expected / error)[:, None] * np.eye(levels)[level]
        residual = (found - expected * (pi0 + excess)) / error
        lean = np.linalg.solve(design.T @ design + penalty, design.T @ residual)
        shared = (1 + side * lean[level]) * excess
    return shared


def _doubt(y, e, noise):
    seen, null = y[::-1].cumsum(), e[::-1].cumsum()
    simes, vouched = (((null + extra)[seen > 0] / seen[seen > 0]).min() for extra in (0, 3 * noise))
    is_small = seen[seen > 5 * null].max(initial=0) <= max(0.05 * y.sum(), 2)
    floor = 0.2 * min(min(simes, 1) / 0.025 / (1 + noise), 1) * is_small
    return max(floor, min(vouched, 1) if noise else 1e-300)
