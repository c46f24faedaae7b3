"""Simulate the default method's false discoveries, null behaviour and interval coverage.

python -m bench.error_control [fdr] [null] [coverage] [--scale 0.1]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

import fastmix
from fastmix.kernels.jit import Floats


@dataclass(frozen=True)
class Design:
    """N(0, 1) nulls and N(shift, sd) effects, against `m` controls or the known null."""

    n: int
    m: int = 0
    shift: float = 2.5
    sd: float = 1.0
    alternative: str = "greater"
    step: float = 0.0  # Values are rounded to multiples of this.
    block: int = 1
    correlation: float = 0.0

    def __str__(self) -> str:
        parts = [f"n = {self.n:,}", f"{self.m:,} controls" if self.m else "known null"]
        parts += ["two-sided"] * (self.alternative == "two-sided")
        parts += [f"rounded to {self.step:g}"] * (self.step > 0)
        parts += [f"blocks of {self.block} at r = {self.correlation}"] * (self.block > 1)
        return ", ".join(parts)

    def fit(self, rng: np.random.Generator, pi1: float) -> tuple[fastmix.Fit, Floats, Any]:
        """Draw a data set; return its fit, its values, and which of them are non-null."""
        shared = rng.normal(size=self.n // self.block).repeat(self.block)
        z = self.correlation**0.5 * shared + (1 - self.correlation) ** 0.5 * rng.normal(size=self.n)
        non_null = rng.random(self.n) < pi1
        z = self._rounded(np.where(non_null, self.shift + self.sd * z, z))
        null: dict[str, Any] = {"null": "normal"}
        if self.m:
            null = {"control": self._rounded(rng.normal(size=self.m))}
        fit = fastmix.fit(z, alternative=self.alternative, n_tests=self.n, threads=1, **null)
        return fit, z, non_null

    def _rounded(self, z: Floats) -> Floats:
        return (z / self.step).round() * self.step if self.step else z


DESIGNS = [
    Design(30),
    Design(100, alternative="two-sided"),
    Design(1_000),
    Design(10_000, alternative="two-sided"),
    Design(30, 30),
    Design(1_000, 50),
    Design(1_000, 1_000, alternative="two-sided"),
    Design(1_000, 1_000, step=1),
    Design(2_000, block=10, correlation=0.5),
    Design(2_000, block=50, correlation=0.5, alternative="two-sided"),
    Design(2_000, block=20, correlation=0.9),
]
Table = Iterator[list[str]]


def false_discovery_rates(rng: np.random.Generator, scale: float) -> Table:
    shares = (0.0, 0.1, 0.5, 0.9)
    yield ["FDR at q <= 0.1 (SE)", *(f"pi1 = {pi1}" for pi1 in shares)]
    for design in DESIGNS:
        row = [str(design)]
        for pi1 in shares:
            proportions = []
            for _ in range(int(scale * (1_000 if pi1 else 4_000))):
                fit, z, non_null = design.fit(rng, pi1)
                called = fit.score(z).qvalue <= 0.1
                proportions.append((called & ~non_null).sum() / max(called.sum(), 1))
            row.append(f"{np.mean(proportions):.3f} ({stats.sem(proportions):.3f})")
        yield row


def pure_null(rng: np.random.Generator, scale: float) -> Table:
    yield ["Share of null data sets", "any posterior > 0.9", "pi1 > 0.3", "lower bound > 0"]
    for design in [*DESIGNS, Design(100_000, alternative="two-sided")]:
        events = []
        for _ in range(int(scale * 2_000)):
            fit, z, _ = design.fit(rng, 0)
            extremes = fit.score([z.min(), z.max()]).posterior
            events.append([extremes.max() > 0.9, fit.pi1 > 0.3, fit.pi1_lower > 0])
        yield [str(design), *(f"{share:.1%}" for share in np.mean(events, axis=0))]


def coverage(rng: np.random.Generator, scale: float) -> Table:
    effects = [(1, 1), (2, 1), (4, 1), (2, 0.5)]
    yield ["95% intervals: cover (width)", *(f"N({shift}, {sd})" for shift, sd in effects)]
    for pi1, n, m in (0.05, 1_000, 1_000), (0.25, 3_000, 2_000), (0.5, 1_000, 0), (0.1, 30_000, 0):
        row = [f"pi1 = {pi1}, {Design(n, m)}"]
        for shift, sd in effects:
            fits = (Design(n, m, shift, sd).fit(rng, pi1)[0] for _ in range(int(scale * 300)))
            bootstraps = (fit.bootstrap(200, rng=rng, threads=1) for fit in fits)
            low, high = np.transpose([bootstrap.confidence_interval for bootstrap in bootstraps])
            row.append(f"{np.mean((low <= pi1) & (pi1 <= high)):.1%} ({np.mean(high - low):.3f})")
        yield row


STUDIES: dict[str, Callable[[np.random.Generator, float], Table]] = {
    "fdr": false_discovery_rates,
    "null": pure_null,
    "coverage": coverage,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the repetitions")
    args = parser.parse_args()
    for study in args.studies:
        for number, row in enumerate(STUDIES[study](np.random.default_rng(0), args.scale)):
            print(
                "| " + " | ".join(row) + " |" + ("" if number else "\n" + "|---" * len(row) + "|")
            )
        print(flush=True)


if __name__ == "__main__":
    main()
