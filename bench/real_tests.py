"""p-values and statistics as real tests make them: discrete, conservative, rounded or cut short.

Each test takes a generator and which rows are non-null. It returns a value for each row, or NaN if
the row would not reach the file.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special, stats

from fastmix.kernels.jit import Floats

Draw = Callable[[np.random.Generator, Any], Floats]


@dataclass(frozen=True)
class RealTest:
    draw: Draw
    options: dict[str, Any] = field(default_factory=lambda: {"null": "pvalue"})
    is_cut: bool = False  # Rows were left out, so it may be refused.

    def sample(self, rng: np.random.Generator, n: int, pi1: float) -> tuple[Floats, Any]:
        non_null = rng.random(n) < pi1
        values = self.draw(rng, non_null)
        return values[~np.isnan(values)], non_null[~np.isnan(values)]


def two_sided(z: Floats) -> Floats:
    return 2 * special.ndtr(-np.abs(z))


def z_score(rng: np.random.Generator, hit: Any, sd: Any = 1.0, shift: float = 4.0) -> Floats:
    return np.where(hit, shift + rng.normal(size=len(hit)), sd * rng.normal(size=len(hit)))


def groups(rng: np.random.Generator, hit: Any, size: int, count: int, shift: float) -> Floats:
    """Samples of one size, of which the first is shifted in the non-null rows."""
    values = rng.normal(size=(len(hit), count, size))
    values[:, 0] += shift * hit[:, None]
    return values


def rank_sums(values: Floats) -> Floats:
    ranks = values.reshape(len(values), -1).argsort(axis=1).argsort(axis=1) + 1
    return ranks.reshape(values.shape).sum(axis=2)


def rank_sum_z(rng: np.random.Generator, hit: Any, size: int, shift: float) -> Floats:
    total = rank_sums(groups(rng, hit, size, 2, shift))[:, 0]
    return (total - size * (2 * size + 1) / 2) / np.sqrt(size**2 * (2 * size + 1) / 12)


def kruskal_wallis(rng: np.random.Generator, hit: Any) -> Floats:
    sums = rank_sums(groups(rng, hit, 8, 3, 3.0))
    return 12 / (24 * 25) * (sums**2 / 8).sum(axis=1) - 75


def sign_test(rng: np.random.Generator, hit: Any, trials: int, mid: bool = False) -> Floats:
    k = rng.binomial(trials, np.where(hit, 0.97, 0.5))
    values = np.arange(trials + 1)
    tail = stats.binom.cdf(values, trials, 0.5) - mid * stats.binom.pmf(values, trials, 0.5) / 2
    return np.minimum(2 * tail, 1)[np.minimum(k, trials - k)]


def carriers(rng: np.random.Generator, hit: Any, size: int = 60) -> tuple[Any, Any]:
    """Of a variant, among so many cases and as many controls."""
    rate = rng.uniform(0.02, 0.3, len(hit))
    return rng.binomial(size, rate + 0.35 * hit), rng.binomial(size, rate)


def fisher(rng: np.random.Generator, hit: Any, sides: int = 2, mid: bool = False) -> Floats:
    a, b = np.mgrid[:61, :61]
    larger = np.maximum(a, b) if sides == 2 else a
    table = stats.hypergeom(120, a + b, 60)
    tail = table.sf(larger - 1) - mid * table.pmf(larger) / 2
    return np.minimum(sides * tail, 1)[carriers(rng, hit)]


def pearson(rng: np.random.Generator, hit: Any) -> Floats:
    a, b = carriers(rng, hit)
    return 120 * (a - b) ** 2 / np.maximum((a + b) * (120 - a - b), 1)


def low_counts(rng: np.random.Generator, hit: Any) -> tuple[Floats, Floats]:
    """A log fold change between two Poisson counts, most of them small, and its standard error."""
    mean = np.exp(rng.normal(np.where(hit, 3, 1), np.where(hit, 0.7, 2)))
    a, b = rng.poisson(mean * np.where(hit, 3, 1)) + 0.5, rng.poisson(mean) + 0.5
    return np.log(a / b), np.sqrt(1 / a + 1 / b)


def wald(rng: np.random.Generator, hit: Any, least_change: float = 0.0) -> Floats:
    change, error = low_counts(rng, hit)
    return np.where(np.abs(change) >= least_change, change / error, np.nan)


def sparse_score(rng: np.random.Generator, hit: Any) -> Floats:
    """A single count gives p = 0.317, as in rank tests on single cells."""
    total = 1 + rng.poisson(np.where(hit, 30, np.exp(rng.normal(0, 2, len(hit)))))
    return (2 * rng.binomial(total, np.where(hit, 0.9, 0.5)) - total) / np.sqrt(total)


def permutation(rng: np.random.Generator, hit: Any, draws: int, added: int) -> Floats:
    return (rng.binomial(draws, two_sided(z_score(rng, hit))) + added) / (draws + added)


def averaged(rng: np.random.Generator, hit: Any) -> Floats:
    """The mean p-value over several imputations or splits."""
    shared = np.sqrt(0.4) * rng.normal(size=len(hit)) + 6 * hit
    return sum(two_sided(shared + np.sqrt(0.6) * rng.normal(size=len(hit))) for _ in range(32)) / 32


def welch(rng: np.random.Generator, hit: Any) -> Floats:
    values = groups(rng, hit, 3, 2, 10.0)
    return stats.ttest_ind(values[:, 0], values[:, 1], axis=1, equal_var=False).pvalue


def allele_balance(rng: np.random.Generator, hit: Any) -> Floats:
    """Exact binomial tests, each with its own depth."""
    depth = 1 + rng.geometric(np.where(hit, 0.02, 0.1))
    k = rng.binomial(depth, np.where(hit, 0.85, 0.5))
    return np.minimum(2 * stats.binom.cdf(np.minimum(k, depth - k), depth, 0.5), 1)


def enrichment(rng: np.random.Generator, hit: Any) -> Floats:
    """Gene sets of many sizes, of which only those that overlap the hits are reported."""
    mean = np.exp(rng.normal(0, 1, len(hit)))
    overlap = rng.poisson(mean + (4 + 2 * mean) * hit)
    return np.where(overlap > 0, stats.poisson.sf(overlap - 1, mean), np.nan)


def significant_digits(p: Floats, digits: int) -> Floats:
    unit = 10.0 ** (np.floor(np.log10(p)) - digits + 1)
    return np.minimum((p / unit).round() * unit, 1)


def filled(rng: np.random.Generator, hit: Any, values: Floats, default: float) -> Floats:
    """A third of the nulls could not be tested, and were given one value."""
    return np.where((rng.random(len(hit)) < 1 / 3) & ~hit, default, values)


def below(p: Floats, top: float) -> Floats:
    return np.where(p <= top, p, np.nan)


def z_test(rng: np.random.Generator, hit: Any) -> Floats:
    return two_sided(z_score(rng, hit))


NORMAL, UPPER = {"null": "normal"}, {"null": "normal", "alternative": "greater"}
TESTS = {
    "rank sum 5 v 5": RealTest(lambda r, h: two_sided(rank_sum_z(r, h, 5, 3))),
    "rank sum 9 v 9": RealTest(lambda r, h: two_sided(rank_sum_z(r, h, 9, 2.5))),
    "rank sum 7 v 7, as z": RealTest(lambda r, h: rank_sum_z(r, h, 7, 3), NORMAL),
    "rank sum 7 v 7, one-sided": RealTest(lambda r, h: rank_sum_z(r, h, 7, 3), UPPER),
    "Kruskal-Wallis, as chi-square": RealTest(kruskal_wallis, {"null": "chi2:2"}),
    "sign test": RealTest(lambda r, h: sign_test(r, h, 14)),
    "sign test, ones dropped": RealTest(
        lambda r, h: below(sign_test(r, h, 14), 1 - 1e-9), is_cut=True
    ),
    "sign test, mid-p": RealTest(lambda r, h: sign_test(r, h, 15, mid=True)),
    "Fisher": RealTest(fisher),
    "Fisher, ones dropped": RealTest(lambda r, h: below(fisher(r, h), 1 - 1e-9), is_cut=True),
    "Fisher, one-sided mid-p": RealTest(lambda r, h: fisher(r, h, 1, mid=True)),
    "Pearson, small counts": RealTest(pearson, {"null": "chi2:1"}),
    "Wald, low counts": RealTest(wald, NORMAL),
    "Wald, filtered by fold change": RealTest(lambda r, h: wald(r, h, 0.7), NORMAL, is_cut=True),
    "score test, sparse counts": RealTest(lambda r, h: two_sided(sparse_score(r, h))),
    "Welch 3 v 3": RealTest(welch),
    "permutation, (b + 1) / 1,000": RealTest(lambda r, h: permutation(r, h, 999, 1)),
    "permutation, b / 100": RealTest(lambda r, h: permutation(r, h, 100, 0)),
    "permutation, b / 1,000": RealTest(lambda r, h: permutation(r, h, 1000, 0)),
    "p to 2 decimals": RealTest(lambda r, h: z_test(r, h).round(2)),
    "p to 3 decimals": RealTest(lambda r, h: z_test(r, h).round(3)),
    "z to 1 decimal": RealTest(lambda r, h: z_score(r, h).round(1), NORMAL),
    "-log10 p to 1 decimal": RealTest(
        lambda r, h: np.abs(np.log10(z_test(r, h))).round(1), {"null": "neglog10p"}
    ),
    "capped at 0.25 and 0.001": RealTest(lambda r, h: z_test(r, h).clip(0.001, 0.25)),
    "capped at 0.9": RealTest(lambda r, h: z_test(r, h).clip(max=0.9)),
    "cut at 0.6": RealTest(lambda r, h: below(z_test(r, h), 0.6), is_cut=True),
    "cut at 0.95": RealTest(lambda r, h: below(z_test(r, h), 0.95), is_cut=True),
    "SD 0.4, one-sided": RealTest(lambda r, h: special.ndtr(-z_score(r, h, 0.4))),
    "SD 0.9, one-sided": RealTest(lambda r, h: z_score(r, h, 0.9), UPPER),
    "SD 0.7, two-sided": RealTest(lambda r, h: z_score(r, h, 0.7), NORMAL),
    "SD 0.3 or 1, one-sided": RealTest(
        lambda r, h: z_score(r, h, r.choice([0.3, 1], len(h))), UPPER
    ),
    "averaged": RealTest(averaged),
    "binomial, mixed depths": RealTest(allele_balance),
    "enrichment, overlaps only": RealTest(enrichment, is_cut=True),
    "likelihood ratio on a boundary": RealTest(
        lambda r, h: z_score(r, h).clip(0) ** 2, {"null": "chi2:1"}
    ),
    "larger of two p-values": RealTest(lambda r, h: np.maximum(z_test(r, h), z_test(r, h))),
    "one-sided, effects both ways": RealTest(
        lambda r, h: z_score(r, h) - 3 * (~h & (r.random(len(h)) < 0.2)), UPPER
    ),
    "one-sided, nulls below 0": RealTest(lambda r, h: z_score(r, h) - 0.5 * ~h, UPPER),
    "positive z only": RealTest(lambda r, h: -below(-z_score(r, h), 0), UPPER, is_cut=True),
    "z beyond 0.5 only": RealTest(
        lambda r, h: np.where(np.abs(z := z_score(r, h)) > 0.5, z, np.nan), NORMAL, is_cut=True
    ),
    "z as whole numbers": RealTest(lambda r, h: z_score(r, h).round(), NORMAL),
    "p to 1 significant digit": RealTest(lambda r, h: significant_digits(z_test(r, h), 1)),
    "p to 2 significant digits": RealTest(lambda r, h: significant_digits(z_test(r, h), 2)),
    "p as thresholds": RealTest(lambda r, h: 10 ** np.ceil(np.log10(z_test(r, h))).clip(-4)),
    "untested rows as p = 0.5": RealTest(lambda r, h: filled(r, h, z_test(r, h), 0.5)),
    "untested rows as z = 0": RealTest(lambda r, h: filled(r, h, z_score(r, h), 0), NORMAL),
    "Bonferroni over 5": RealTest(lambda r, h: np.minimum(5 * z_test(r, h), 1)),
}
