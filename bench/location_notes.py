"""How often location fits get a note, and which K is chosen.

python -m bench.location_notes [sound] [weak] [unsound] [auto] [--runs 100]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fastmix import fit_location
from fastmix.kernels.jit import Floats
from fastmix.results.location import LocationFit

SIZES = (200, 2_000, 100_000)
SHAPES: dict[str, Callable[[np.random.Generator, int], Floats]] = {
    "normal": lambda rng, n: rng.normal(size=n),
    "Laplace": lambda rng, n: rng.laplace(size=n),
    "t3": lambda rng, n: rng.standard_t(3, n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "uniform": lambda rng, n: rng.uniform(-1.7, 1.7, n),
    "gamma": lambda rng, n: rng.gamma(2, 0.7, n) - 1.2,
    "lognormal": lambda rng, n: rng.lognormal(size=n) - 1,
}


@dataclass(frozen=True)
class Design:
    shape: str
    locations: tuple[float, ...] = (0,)
    weights: tuple[float, ...] = (1,)
    scales: tuple[float, ...] = ()
    step: float = 0.0

    def __str__(self) -> str:
        parts = ", ".join(
            f"{w:g} at {x:g}" for w, x in zip(self.weights, self.locations, strict=True)
        )
        scales = f", scales {self.scales}" if self.scales else ""
        return f"{self.shape}: {parts}{scales}" + (f", rounded to {self.step:g}" * (self.step > 0))

    def fits(self, n: int, runs: int, k: int | str = 0) -> Iterator[LocationFit]:
        rng = np.random.default_rng([n, *str(self).encode()])
        for _ in range(runs):
            label = rng.choice(len(self.weights), n, p=self.weights)
            scale = np.take(self.scales, label) if self.scales else 1
            x = np.take(self.locations, label) + scale * SHAPES[self.shape](rng, n)
            x = (x / self.step).round() * self.step if self.step else x
            yield fit_location(x, k or len(self.weights), threads=1)

    def is_far(self, fit: LocationFit) -> bool:
        return bool(np.abs(fit.locations - self.locations).max() > 1)


UNEQUAL, EQUAL = (0.3, 0.7), (0.5, 0.5)
SOUND = [
    *(Design(shape) for shape in ("normal", "Cauchy", "uniform")),
    Design("normal", step=0.5),
    *(Design(shape, (-2, 2), UNEQUAL) for shape in ("normal", "Laplace", "t3", "uniform")),
    Design("Cauchy", (-4, 4), UNEQUAL),
    Design("normal", (-2.1, 2.2), UNEQUAL, step=0.5),
    Design("normal", (0, 6), (0.1, 0.9)),
    *(Design(shape, (-3, 3), EQUAL) for shape in ("normal", "t3")),
    Design("normal", (-3, 3), (0.45, 0.55), step=1),
    Design("Laplace", (-6, 0, 8), (0.2, 0.5, 0.3)),
    Design("normal", (-6, 0, 6), (0.3, 0.4, 0.3)),
    Design("normal", (0, 8, 16, 24), (0.25,) * 4),
]
# The model holds, but the components overlap so much that small samples cannot place them.
WEAK = [Design(shape, (-1, 1), UNEQUAL) for shape in ("normal", "Laplace", "t3", "Cauchy")]
UNSOUND = [
    Design("normal", (-2.4, 0), (0.1, 0.9), (1, 0.35)),
    Design("normal", (-4, 4), EQUAL, (1, 2)),
    Design("normal", (-3, 3), UNEQUAL, (0.4, 1)),
    Design("normal", (-8, 0, 8), (0.3, 0.4, 0.3), (0.5, 1.5, 0.5)),
    Design("gamma", (-3, 3), UNEQUAL),
    Design("lognormal"),
]


def noted(design: Design, n: int, runs: int) -> str:
    return f"{np.mean([bool(fit.notes) for fit in design.fits(n, runs)]):.0%}"


def noted_and_missed(design: Design, n: int, runs: int) -> str:
    """In brackets: the fits with a location off by over 1, and those of them with no note."""
    notes, far = np.array([(bool(f.notes), design.is_far(f)) for f in design.fits(n, runs)]).T
    return f"{notes.mean():.0%} ({far.mean():.0%}, {(far & ~notes).mean():.0%})"


def chosen(design: Design, n: int, runs: int) -> str:
    return f"{np.mean([fit.k == len(design.weights) for fit in design.fits(n, runs, 'auto')]):.0%}"


STUDIES = {
    "sound": ("With a note", SOUND, noted),
    "weak": ("With a note (far off, far off with no note)", WEAK, noted_and_missed),
    "unsound": ("With a note", UNSOUND, noted),
    "auto": ("The true K is chosen", SOUND, chosen),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
    parser.add_argument("--runs", type=int, default=100)
    args = parser.parse_args()
    for title, designs, measure in map(STUDIES.__getitem__, args.studies):
        print(f"| {title}, of {args.runs} | " + " | ".join(f"n = {n:,}" for n in SIZES) + " |")
        print("|---" * (1 + len(SIZES)) + "|")
        for design in designs:
            cells = (measure(design, n, args.runs) for n in SIZES)
            print(f"| {design} | " + " | ".join(cells) + " |", flush=True)
        print()


if __name__ == "__main__":
    main()
