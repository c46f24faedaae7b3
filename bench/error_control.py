"""Simulate the default method's false discoveries, calibration, intervals and notes.

python -m bench.error_control [fdr] [null] [controls] [coverage] [notes] [--scale 0.1]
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
        # A small sample that is nearly all signal looks filtered, unless it is said to be whole.
        null["n_tests"] = self.n if pi1 > 0.5 else None
        return fastmix.fit(z, alternative=self.alternative, threads=1, **null), z, non_null

    def detectable(self, pi1: float) -> float:
        """The share that can be told from the null. Folded, signal reaches p = 1 as well."""
        hidden = stats.norm.pdf(0, self.shift, self.sd) / stats.norm.pdf(0)
        return pi1 * (1 - hidden * (self.alternative == "two-sided"))

    def posterior(self, pi1: float, x: Floats) -> Floats:
        """That of the detectable share."""
        signal = pi1 * stats.norm.pdf(x, self.shift, self.sd) / stats.norm.pdf(x)
        return np.maximum(1 - (1 - self.detectable(pi1)) / (1 - pi1 + signal), 0)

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


def few_controls(rng: np.random.Generator, scale: float) -> Table:
    shares = (0.01, 0.03, 0.1)
    yield ["Rows with lfdr < 0.2: mean number, null, claimed", *(f"pi1 = {pi1}" for pi1 in shares)]
    for design in Design(20_000, 200, 3), Design(20_000, 1_000, 3), Design(20_000, 20_000, 3):
        row, repetitions = [str(design)], int(scale * 300)
        for pi1 in shares:
            totals = np.zeros(3)
            for _ in range(repetitions):
                fit, z, non_null = design.fit(rng, pi1)
                lfdr = fit.score(z).lfdr
                totals += np.sum(np.array([np.ones(len(z)), ~non_null, lfdr])[:, lfdr < 0.2], 1)
            rows, null, claimed = totals
            shown = f", {null / rows:.1%}, {claimed / rows:.1%}" if rows else ""
            row.append(f"{rows / repetitions:,.0f}{shown}")
        yield row


def coverage(rng: np.random.Generator, scale: float) -> Table:
    """The width is relative to 3.92 standard deviations of the estimate."""
    effects = [(shift, 1, "greater") for shift in (1, 1.5, 2, 3, 4)]
    effects += [(2, 0.5, "greater"), (2, 1, "two-sided"), (3, 1, "two-sided")]
    names = (
        f"N({shift}, {sd})" + ", two-sided" * (side != "greater") for shift, sd, side in effects
    )
    yield ["95% intervals: cover, width, band covers", *names]
    sizes = (1_000, 1_000), (3_000, 2_000), (1_000, 0), (30_000, 0), (200_000, 0)
    for pi1, (n, m) in zip((0.05, 0.25, 0.5, 0.1, 0.2), sizes, strict=True):
        row = [f"pi1 = {pi1}, {Design(n, m)}"]
        for design in (Design(n, m, *effect) for effect in effects):
            results = []
            for _ in range(int(scale * 300)):
                fit = design.fit(rng, pi1)[0]
                bootstrap = fit.bootstrap(200, rng=rng, threads=1)
                band: Any = bootstrap.posterior_band
                truth = design.posterior(pi1, band.x)
                within = np.mean((band.low <= truth + 1e-9) & (truth <= band.high + 1e-9))
                results.append([fit.pi1, *bootstrap.confidence_interval, within])
            estimate, low, high, within = np.transpose(results)
            share, width = design.detectable(pi1), np.mean(high - low) / (3.92 * estimate.std())
            covered = np.mean((low <= share) & (share <= high))
            row.append(f"{covered:.0%}, {width:.2f}, {within.mean():.0%}")
        yield row


def notes(rng: np.random.Generator, scale: float) -> Table:
    shares = (0.0, 0.02, 0.1, 0.3)
    yield ["Sound data sets with any note", *(f"pi1 = {pi1}" for pi1 in shares)]
    designs = [Design(n, alternative="two-sided") for n in (100, 2_000, 100_000)]
    designs += [Design(5_000, shift=shift) for shift in (1.5, 4)]
    for design in *designs, Design(5_000, 5_000), Design(20_000, step=0.1):
        repetitions = range(int(scale * 300))
        noted = ([bool(design.fit(rng, pi1)[0].notes) for _ in repetitions] for pi1 in shares)
        yield [f"{design}, effects of {design.shift:g}", *(f"{np.mean(x):.1%}" for x in noted)]


STUDIES: dict[str, Callable[[np.random.Generator, float], Table]] = {
    "fdr": false_discovery_rates,
    "null": pure_null,
    "controls": few_controls,
    "coverage": coverage,
    "notes": notes,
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
