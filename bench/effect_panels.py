"""Simulated effects and standard errors, with the answers of one who knows the prior."""

import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmix.kernels.jit import Floats
from tests import naive_shrinkage as naive

REPETITIONS = {1_000: 20, 20_000: 4, 1_000_000: 1}
PI0_CYCLE = (0.5, 0.8, 0.2, 0.95)  # By repetition, where a scenario does not say.
Errors = Callable[[np.random.Generator, int], Floats]


def lognormal(sd: float) -> Errors:
    return lambda rng, n: np.exp(sd * rng.standard_normal(n))


class Scenario(NamedTuple):
    """An effect is 0 with probability pi0, and else se**alpha times a draw from these normals."""

    weights: Any
    means: Any
    sds: Any
    pi0: float | Callable[[Floats], Floats] | None = None
    se: Errors = lambda rng, n: np.ones(n)
    alpha: float = 0.0

    @property
    def components(self) -> tuple[Floats, Floats, Floats]:
        weights, means, sds = np.broadcast_arrays(*(np.asarray(x, float) for x in self[:3]))
        return weights / weights.sum(), means, sds


PANELS = {
    # Those of Stephens (2017), "False discovery rates: a new deal".
    "ashr's": {
        "spiky": Scenario([0.4, 0.2, 0.2, 0.2], 0, [0.25, 0.5, 1, 2]),
        "near-normal": Scenario([2, 1], 0, [1, 2]),
        "flat-top": Scenario(1, np.linspace(-1.5, 1.5, 7), 0.5),
        "skew": Scenario([3, 3, 4, 2], [-2, -1, 0, 1], [2, 1.5, 1, 1]),
        "big-normal": Scenario(1, 0, [4]),
        "bimodal": Scenario(1, [-2, 2], 1),
    },
    "others": {
        "shifted": Scenario(1, [-3, 3], 0, 0.8),
        "one-sided": Scenario(1, [2.5], 0.5, 0.9),
        "unequal-se": Scenario([2, 1], 0, [1, 2], None, lognormal(0.8)),
        "root-se": Scenario([2, 1], 0, [1, 3], 0.9, lognormal(0.8), 0.5),
        "scaled-se": Scenario([2, 1], 0, [1.5, 3], 0.7, lognormal(0.8), 1.0),
        "wide-se": Scenario([2, 1], 0, [1, 2], 0.5, lambda rng, n: 10 ** rng.uniform(-3, 3, n)),
        "share-by-se": Scenario(
            [2, 1], 0, [1, 2], lambda se: np.where(se > 1.2, 0.97, 0.5), lognormal(0.7)
        ),
    },
    # Written once the method's constants were fixed. Do not tune on these.
    "unseen": {
        "long-tailed": Scenario([16, 8, 4, 2, 1], 0, [0.5, 1, 2, 4, 8], 0.85, lognormal(0.6)),
        "knock-out": Scenario([3, 1], [-1.5, -5], [1, 1.5], 0.85, lognormal(0.5), 0.3),
        "fold-change": Scenario([1, 1], [-1, 1.2], 0.4, 0.75, lambda r, n: r.uniform(0.1, 1.5, n)),
        "rare-variants": Scenario(
            [4, 1], 0, [1, 4], 0.9, lambda r, n: r.uniform(0.002, 0.5, n) ** -0.5 / 2, 0.6
        ),
        "low-counts": Scenario(
            [1, 1], [-0.5, 0.8], 1.5, lambda se: 1 - 0.5 * np.exp(-se), lognormal(0.9), 0.1
        ),
        "middle-share": Scenario(
            1, 0, [3], lambda se: 1 - 0.5 * np.exp(-4 * np.log(se) ** 2), lognormal(0.7), 0.8
        ),
        "three-batches": Scenario(
            [1, 2], [-2, 0.5], [0.5, 1], 0.6, lambda r, n: r.choice([0.4, 1, 2.5], n)
        ),
    },
}
SCENARIOS = {name: each for panel in PANELS.values() for name, each in panel.items()}
SCENARIOS["null"] = Scenario(1, 0, [1], 1.0, lognormal(0.8))


class Drawn(NamedTuple):
    beta: Floats
    se: Floats
    effect: Floats
    pi0: Floats
    scenario: Scenario

    def oracle(self) -> tuple[Floats, Floats]:
        """The true posterior mean and lfsr."""
        weights, means, sds = self.scenario.components
        found = []
        for rows in np.array_split(np.arange(len(self.se)), 1 + len(self.se) // 50_000):
            scale, share = self.se[rows, None] ** self.scenario.alpha, 1 - self.pi0[rows, None]
            prior = share * weights, scale * means, scale * sds
            scores = naive.posterior(self.beta[rows], self.se[rows], *prior)
            found.append([scores["posterior_mean"], scores["lfsr"]])
        return tuple(np.hstack(found))

    def errors(self, mean: Floats, lfsr: Floats, svalue: Floats) -> tuple[float, ...]:
        """Excess risk, lfsr error, false signs at s <= 0.05; the oracle's risk and false signs."""
        best, best_lfsr = self.oracle()

        def false_signs(mean: Floats, svalue: Floats) -> float:
            wrong = np.sign(mean) * np.sign(self.effect) <= 0
            return wrong[svalue <= 0.05].sum() / max((svalue <= 0.05).sum(), 1)

        return (
            np.mean(((mean - best) / self.se) ** 2),
            np.abs(lfsr - best_lfsr).mean(),
            false_signs(mean, svalue),
            np.mean(((self.effect - best) / self.se) ** 2),
            false_signs(best, naive.svalues(best_lfsr)),
        )


def draw(name: str, n: int, repetition: int = 0) -> Drawn:
    scenario = SCENARIOS[name]
    rng = np.random.default_rng([zlib.crc32(name.encode()), n, repetition])
    weights, means, sds = scenario.components
    se = scenario.se(rng, n)
    pi0 = PI0_CYCLE[repetition % len(PI0_CYCLE)] if scenario.pi0 is None else scenario.pi0
    pi0 = pi0(se) if callable(pi0) else np.full(n, pi0)
    which = np.minimum(weights.cumsum().searchsorted(rng.random(n)), len(weights) - 1)
    effect = se**scenario.alpha * (means[which] + sds[which] * rng.standard_normal(n))
    effect[rng.random(n) < pi0] = 0
    return Drawn(effect + se * rng.standard_normal(n), se, effect, pi0, scenario)
