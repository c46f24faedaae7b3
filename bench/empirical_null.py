"""Simulate what the empirical null refuses, and its false discovery rate.

python -m bench.empirical_null [sound] [unsound] [fdr] [--scale 0.1]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special, stats

import fastmix
from fastmix.kernels.jit import Floats

SIZES = (100, 300, 1_000, 5_000, 20_000, 100_000, 100_000_000)
Table = Iterator[list[str]]
Cdf = Callable[[Floats], Floats]
Parts = list[tuple[float, Cdf]]


def normal(mean: float, sd: float = 1.0) -> Cdf:
    return lambda x: special.ndtr((x - mean) / sd)


def signal(share: float, *means: float, sd: float = 1.0) -> Parts:
    return [(share / len(means), normal(mean, sd)) for mean in means]


def blend(*parts: tuple[float, Cdf]) -> Cdf:
    return lambda x: sum((share * cdf(x) for share, cdf in parts), np.zeros_like(x))


@dataclass(frozen=True)
class Design:
    """Draws frequency tables on a lattice, so that 1e8 rows cost no more than 1e5."""

    signal: Parts
    null: Cdf = special.ndtr
    step: float = 0.002

    @cached_property
    def values(self) -> Floats:
        return np.arange(-int(30 / self.step), int(30 / self.step) + 1) * self.step

    @cached_property
    def masses(self) -> Floats:
        edges = np.append(self.values - self.step / 2, self.values[-1] + self.step / 2)
        null = (1 - sum(share for share, _ in self.signal)) * self.null(edges)
        masses = np.diff([null, blend(*self.signal)(edges)]).clip(0)
        return masses / masses.sum()

    def draw(self, rng: np.random.Generator, n: int) -> tuple[Floats, Any, Any]:
        """The values that occur, with the counts of null and of other rows."""
        counts = rng.multinomial(n, self.masses.ravel()).reshape(2, -1)
        seen = counts.any(axis=0)
        return self.values[seen], counts[0, seen], counts[1, seen]


SOUND = {
    "No signal": Design([]),
    "5% at ±2.5": Design(signal(0.05, -2.5, 2.5)),
    "10% at +3": Design(signal(0.1, 3)),
    "10% at ±3": Design(signal(0.1, -3, 3)),
    "10% at +2": Design(signal(0.1, 2)),
    "20% at +1.5": Design(signal(0.2, 1.5)),
    "20% at +2": Design(signal(0.2, 2)),
    "20% at +3": Design(signal(0.2, 3)),
    "20% at +5": Design(signal(0.2, 5)),
    "20% at ±2": Design(signal(0.2, -2, 2)),
    "10% at ±2 and 10% at ±4": Design(signal(0.2, -4, -2, 2, 4)),
    "5% at +2 and 5% at +4": Design(signal(0.1, 2, 4)),
    "20% at ±3": Design(signal(0.2, -3, 3)),
    "20% from N(2.5, 0.5)": Design(signal(0.2, 2.5, sd=0.5)),
    "20% from N(2, 1.5)": Design(signal(0.2, 2, sd=1.5)),
    "10% from N(0, 3)": Design(signal(0.1, 0, sd=3)),
    "20% from N(0, 2)": Design(signal(0.2, 0, sd=2)),
    "10% at ±1, ±2, ±3, ±4": Design(signal(0.1, -4, -3, -2, -1, 1, 2, 3, 4)),
    "10% at ±2 and 1% at ±5": Design(signal(0.1, -2, 2) + signal(0.01, -5, 5)),
    "No signal, rounded to 0.1": Design([], step=0.1),
    "10% at +3, rounded to 0.1": Design(signal(0.1, 3), step=0.1),
    "10% at ±3, rounded to 0.5": Design(signal(0.1, -3, 3), step=0.5),
}
FEW = signal(0.02, -4, 4)
UNSOUND = {
    "Absolute z": Design([], stats.halfnorm.cdf),
    "Chi-square, 1 df": Design([], stats.chi2(1).cdf),
    "Chi-square, 4 df": Design([], stats.chi2(4).cdf),
    "Centred gamma(8)": Design([], stats.gamma(8, -(8**0.5), 8**-0.5).cdf),
    "Centred lognormal(0.3)": Design([], stats.lognorm(0.3, -3, 3).cdf),
    "Skew-normal(4), 2% signal": Design(FEW, stats.skewnorm(4, -1.2, 1.6).cdf),
    "Skew-normal(2)": Design([], stats.skewnorm(2).cdf),
    "t(10), 2% signal": Design(FEW, stats.t(10).cdf),
    "t(5), 2% signal": Design(FEW, stats.t(5).cdf),
    "t(3)": Design([], stats.t(3).cdf),
    "Laplace": Design([], stats.laplace.cdf),
    "Logistic": Design([], stats.logistic.cdf),
    "Half with SD 1, half 2": Design([], blend((0.5, normal(0)), (0.5, normal(0, 2)))),
    "Half with SD 1, half 3": Design([], blend((0.5, normal(0)), (0.5, normal(0, 3)))),
    "30% with SD 0.3": Design(FEW, blend((0.7, normal(0)), (0.3, normal(0, 0.3)))),
    "30% with SD 0.3, 10% signal": Design(
        signal(0.1, 0, sd=3.5), blend((0.7, normal(0)), (0.3, normal(0, 0.3)))
    ),
    "Two peaks at ±1.3": Design([], blend(*signal(1, -1.3, 1.3))),
    "Uniform": Design([], stats.uniform(-2, 4).cdf),
    "70% signal at ±4": Design(signal(0.7, -4, 4)),
}
CONTROLLED = ("No signal", "10% at +3", "10% at ±3", "20% at +3", "No signal, rounded to 0.1")


def fits(
    design: Design, n: int, runs: int, rng: np.random.Generator, **options: Any
) -> Iterator[tuple[fastmix.Fit, Floats, Any, Any]]:
    """The fits that are not refused, each with its data."""
    for _ in range(runs):
        z, null, other = design.draw(rng, n)
        try:
            fit = fastmix.fit(z, counts=null + other, null="empirical", threads=1, **options)
        except fastmix.InputError:
            continue
        yield fit, z, null, other


def refusals(designs: dict[str, Design], runs: int, rng: np.random.Generator) -> Table:
    yield [f"Refused, of {runs}", *(f"n = {n:,}" for n in SIZES)]
    for name, design in designs.items():
        accepted = (sum(1 for _ in fits(design, n, runs, rng)) for n in SIZES)
        yield [name, *(f"{1 - count / runs:.1%}" for count in accepted)]


def false_discovery_rates(runs: int, rng: np.random.Generator) -> Table:
    """With pi0 = 1; in brackets, the true hits as a share of those under the true null."""
    yield ["FDR at q <= 0.1 (power)", *(f"n = {n:,}" for n in SIZES)]
    for name in CONTROLLED:
        row, design = [name], SOUND[name]
        for n in SIZES:
            rates, hits, possible = [], 0, 0
            repeats = runs // 10 if design.signal else runs
            for fit, z, null, other in fits(design, n, repeats, rng, pi0=1):
                called = fit.score(z).qvalue <= 0.1
                rates.append(null[called].sum() / max((null + other)[called].sum(), 1))
                if design.signal:
                    known = fastmix.fit(z, counts=null + other, null="normal", pi0=1, threads=1)
                    hits += other[called].sum()
                    possible += other[known.score(z).qvalue <= 0.1].sum()
            row.append(f"{np.mean(rates):.3f}" + (f" ({hits / possible:.0%})" if possible else ""))
        yield row


STUDIES: dict[str, Callable[[np.random.Generator, float], Table]] = {
    "sound": lambda rng, scale: refusals(SOUND, int(300 * scale), rng),
    "unsound": lambda rng, scale: refusals(UNSOUND, int(100 * scale), rng),
    "fdr": lambda rng, scale: false_discovery_rates(int(2_000 * scale), rng),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the repetitions")
    args = parser.parse_args()
    for study in args.studies:
        header, *rows = STUDIES[study](np.random.default_rng(0), args.scale)
        for row in header, ["---"] * len(header), *rows:
            print("| " + " | ".join(row) + " |")
        print(flush=True)


if __name__ == "__main__":
    main()
