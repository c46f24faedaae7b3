"""Simulate the tilt methods' behaviour on pure-null data and the coverage of their intervals.

python -m bench.tilt_calibration [null] [coverage] [--scale 0.1]
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import fastmix

METHODS = ("mle", "mhde")
RESAMPLES = 120


@dataclass(frozen=True)
class Design:
    """F and G are N(0, 1) and N(g, 1), Poisson(2) and Poisson(g), or Exp(1) and Exp(mean g).

    Without controls (m = 0) the null is the known N(0, 1).
    """

    family: str
    g: float
    pi1: float
    m: int
    n: int
    alternative: str = "greater"
    tilt: str = "linear"

    @property
    def beta(self) -> float:
        betas = {"normal": self.g, "Poisson": np.log(self.g / 2), "exponential": 1 - 1 / self.g}
        return float(betas[self.family])

    def fits(self, seed: int) -> list[Any]:
        rng = np.random.default_rng(seed)
        draw, f = {
            "normal": (rng.normal, 0.0),
            "Poisson": (rng.poisson, 2.0),
            "exponential": (rng.exponential, 1.0),
        }[self.family]
        y = draw(np.where(rng.random(self.n) < self.pi1, self.g, f))
        null = {"control": draw(np.full(self.m, f))} if self.m else {"null": "normal"}
        options = {"alternative": self.alternative, "tilt": self.tilt, "threads": 1, **null}
        return [fastmix.fit(y, method=method, **options) for method in METHODS]

    def __str__(self) -> str:
        signal = f" {self.g:g}, pi1 {self.pi1:g}" if self.pi1 else ""
        null = f"m = {self.m:,}" if self.m else "known null"
        options = [
            word for word in (self.alternative, self.tilt) if word not in ("greater", "linear")
        ]
        return ", ".join([self.family + signal, null, f"n = {self.n:,}", *options])


NULLS = [
    Design("normal", 1, 0, 30, 30),
    Design("normal", 1, 0, 1000, 1000),
    Design("normal", 1, 0, 50_000, 1000),
    Design("Poisson", 2, 0, 1000, 1000),
    Design("exponential", 1, 0, 1000, 1000),
    Design("normal", 1, 0, 0, 10_000),
    Design("normal", 1, 0, 0, 10_000, "two-sided"),
    Design("normal", 1, 0, 1000, 1000, "greater", "quadratic"),
    Design("normal", 1, 0, 1000, 1000, "two-sided", "quadratic"),
]
SIGNALS = [
    Design("normal", 1, 0.5, 1000, 1000),
    Design("normal", 2, 0.3, 10_000, 2000),
    Design("normal", 5, 0.05, 2000, 2000),
    Design("Poisson", 4, 0.5, 1000, 1000),
    Design("Poisson", 6, 0.2, 1000, 1000),
    Design("exponential", 4, 0.5, 3000, 3000),
    Design("normal", 2.5, 0.1, 0, 1000, "two-sided"),
    Design("normal", 3, 0.01, 0, 20_000),
]


def null(scale: float) -> Iterator[list[str]]:
    yield ["Data", "Raw MLE above 0.9", "Signal reported", "MLE above 0.3", "MHDE above 0.3"]
    for design in NULLS:
        fits = (design.fits(seed) for seed in range(round(1000 * scale)))
        events = [(a.raw_pi1 > 0.9, a.pi1 > 0, a.pi1 > 0.3, b.pi1 > 0.3) for a, b in fits]
        yield [str(design), *(f"{rate:.1%}" for rate in np.mean(events, axis=0))]


def coverage(scale: float) -> Iterator[list[str]]:
    yield ["Data", "MLE", "MHDE", "MLE, beta", "MHDE, beta", "MLE, profile", "MLE, Wald"]
    for design in SIGNALS:
        truth = np.array([design.pi1] * 2 + [design.beta] * 2 + [design.pi1] * 2)
        covered = []
        for seed in range(round(200 * scale)):
            fits = design.fits(seed)
            bootstraps = [fit.bootstrap(RESAMPLES, rng=seed, threads=1) for fit in fits]
            limits = [b[name].confidence_interval for name in ("pi1", "beta") for b in bootstraps]
            low, high = np.array([*limits, fits[0].profile_interval(), fits[0].wald_interval()]).T
            covered.append((low <= truth) & (truth <= high))
        yield [str(design), *(f"{rate:.1%}" for rate in np.mean(covered, axis=0))]


def main() -> None:
    tables = {"null": null, "coverage": coverage}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="null, coverage, or by default both")
    parser.add_argument("--scale", type=float, default=1.0, help="of the number of data sets")
    args = parser.parse_args()
    for name in args.tables or tables:
        for i, row in enumerate(tables[name](args.scale)):
            print("|", " | ".join(row), "|", flush=True)
            if i == 0:
                print("|---" * len(row) + "|")
        print()


if __name__ == "__main__":
    main()
