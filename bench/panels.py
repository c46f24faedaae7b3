"""The simulated p-values on which accuracy is measured, with their true local FDR."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import stats

from fastmix.kernels.jit import Floats


@dataclass(frozen=True)
class Shape:
    """A null, and an equal blend of alternatives that lie on its `tail`."""

    null: Any
    parts: tuple[Any, ...]
    tail: str = "upper"

    def sample(self, rng: np.random.Generator, n: int, pi1: float) -> tuple[Floats, Floats]:
        """Draw p-values; return them and their true local FDR."""
        sizes = rng.multinomial(n, [1 - pi1, *[pi1 / len(self.parts)] * len(self.parts)])
        sources = zip((self.null, *self.parts), sizes, strict=True)
        x = np.concatenate([source.rvs(size, random_state=rng) for source, size in sources])
        sides = (x, -x) if self.tail == "both" else (x,)
        g = np.mean([part.pdf(side) for part in self.parts for side in sides], axis=0)
        f = (1 - pi1) * self.null.pdf(x)
        if self.tail == "both":
            return 2 * self.null.sf(np.abs(x)), f / (f + pi1 * g)
        return self.null.sf(x) if self.tail == "upper" else self.null.cdf(x), f / (f + pi1 * g)


def z_test(*parts: Any, tail: str = "upper") -> Shape:
    return Shape(stats.norm(), parts, tail)


def p_values(*parts: Any) -> Shape:
    return Shape(stats.uniform(), parts, "lower")


STANDARD = {
    "shift 1": z_test(stats.norm(1)),
    "shift 2.5": z_test(stats.norm(2.5)),
    "shift 5": z_test(stats.norm(5)),
    "two-sided 3": z_test(stats.norm(3), tail="both"),
    "spread 2": z_test(stats.norm(0, 5**0.5), tail="both"),
    "beta 0.3 4": p_values(stats.beta(0.3, 4)),
}
SHAPES = {
    "narrow 1.5 0.7": z_test(stats.norm(1.5, 0.7)),
    "narrow 2 0.5": z_test(stats.norm(2, 0.5)),
    "narrow 3 0.3": z_test(stats.norm(3, 0.3)),
    "narrow two-sided 2.5 0.7": z_test(stats.norm(2.5, 0.7), tail="both"),
    "flat below 0.05": p_values(stats.uniform(0, 0.05)),
    "beta 1 10": p_values(stats.beta(1, 10)),
    "wide 2.5 1.5": z_test(stats.norm(2.5, 1.5)),
    "heavy t3 at 3": z_test(stats.t(3, 3)),
    "heavy two-sided Laplace": z_test(stats.laplace(0, 3), tail="both"),
    "t6 noncentral 3": Shape(stats.t(6), (stats.nct(6, 3),), "both"),
    "chi2 4 noncentral 10": Shape(stats.chi2(4), (stats.ncx2(4, 10),)),
    "chi2 3 scaled 4": Shape(stats.chi2(3), (stats.chi2(3, scale=4),)),
    "blend 1.5 and 4": z_test(stats.norm(1.5), stats.norm(4)),
    "blend narrow and wide": z_test(stats.norm(2, 0.5), stats.norm(4, 2)),
}
FURTHER = {
    "shift 1.8": z_test(stats.norm(1.8)),
    "two-sided 2": z_test(stats.norm(2), tail="both"),
    "narrow 2.5 0.8": z_test(stats.norm(2.5, 0.8)),
    "narrow 1 0.5": z_test(stats.norm(1, 0.5)),
    "gamma 4": z_test(stats.gamma(4, scale=0.75)),
    "uniform 1 to 4": z_test(stats.uniform(1, 3)),
    "beta 0.2 1": p_values(stats.beta(0.2, 1)),
    "beta 0.5 20": p_values(stats.beta(0.5, 20)),
    "heavy Cauchy at 4": z_test(stats.cauchy(4, 0.5), tail="both"),
    "chi2 10 noncentral 20": Shape(stats.chi2(10), (stats.ncx2(10, 20),)),
    "F 3 12 scaled 6": Shape(stats.f(3, 12), (stats.f(3, 12, scale=6),)),
    "blend of three": z_test(*map(stats.norm, (-2, 3, 6)), tail="both"),
}
CENTRED = {
    "spread 2": STANDARD["spread 2"],
    "heavy two-sided Laplace": SHAPES["heavy two-sided Laplace"],
    "two-sided 3": STANDARD["two-sided 3"],
}


@dataclass(frozen=True)
class Cell:
    """One row of a panel."""

    alternative: str
    shape: Shape
    pi1: float
    n: int
    repetitions: int

    def samples(self) -> Iterator[tuple[Floats, Floats]]:
        """The same data sets on every run."""
        rng = np.random.default_rng(zlib.crc32(f"{self.alternative} {self.pi1} {self.n}".encode()))
        return (self.shape.sample(rng, self.n, self.pi1) for _ in range(self.repetitions))


def grid(shapes: dict[str, Shape], shares: list[float], sizes: dict[int, int]) -> list[Cell]:
    """Every shape at every pi1 and size; `sizes` maps n to repetitions."""
    return [
        Cell(name, shapes[name], pi1, n, sizes[n])
        for n, name, pi1 in product(sizes, shapes, shares)
    ]


def drawn(seed: int, rounds: int) -> list[Cell]:
    """Shapes, shares and sizes at random, from eleven kinds of alternative."""
    rng = np.random.default_rng(seed)
    between, cells = rng.uniform, []
    for number in range(rounds):
        tail, df = rng.choice(["upper", "both"]), rng.integers(1, 9)
        weak = stats.norm(between(1, 2.5), between(0.4, 1.1))
        kinds = {
            "shift": z_test(stats.norm(between(1, 4.5)), tail=tail),
            "narrow": z_test(stats.norm(between(1.3, 4), between(0.3, 0.9)), tail=tail),
            "wide": z_test(stats.norm(between(2, 4), between(1.1, 2)), tail=tail),
            "heavy": z_test(stats.t(between(2, 6), between(2, 4.5)), tail=tail),
            "blend": z_test(weak, stats.norm(between(3, 5)), tail=tail),
            "spread": z_test(stats.norm(0, between(2, 5)), tail="both"),
            "gamma": z_test(stats.gamma(between(1, 5), between(0, 1.5), between(0.4, 1.2))),
            "lognormal": z_test(stats.lognorm(between(0.2, 0.6), scale=between(1.6, 4))),
            "uniform": z_test(stats.uniform(between(0.5, 2.5), between(1, 4))),
            "beta": p_values(stats.beta(between(0.1, 1), np.exp(between(0.5, 3.5)))),
            "chi2": Shape(stats.chi2(df), (stats.ncx2(df, between(4, 20)),)),
        }
        for kind, shape in kinds.items():
            pi1, n = rng.choice([0.02, 0.05, 0.1, 0.2, 0.4]), rng.choice([500, 2000, 10000, 50000])
            cells.append(Cell(f"{kind} #{number}", shape, float(pi1), int(n), 30))
    return cells


STANDARD_SIZES = {5_000: 100, 200_000: 30}
PANELS = {
    "standard": [
        *grid({"shift 1": STANDARD["shift 1"]}, [0.0], STANDARD_SIZES),
        *grid(STANDARD, [0.02, 0.1, 0.4], STANDARD_SIZES),
    ],
    "shapes": grid(SHAPES, [0.03, 0.15, 0.5], {1_000: 60, 30_000: 30}),
    "further": grid(FURTHER, [0.01, 0.07, 0.3], {300: 60, 10_000: 30, 100_000: 12}),
    "random": drawn(seed=2027, rounds=10),
    "unseen": drawn(seed=2028, rounds=10),  # Never used to choose the estimator's constants.
    "centred": grid(CENTRED, [0.1, 0.4], {5_000: 15}),
}
