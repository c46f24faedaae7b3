"""Simulate target-decoy competition: false discoveries, the share, the local FDR and the notes.

python -m bench.competition_errors [WORD...] [--scale 0.1]

A spectrum has a best wrong target and a decoy, which are exchangeable, and perhaps a right target.
The search reports the better of its targets.
"""

import argparse
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

import fastmix

LEVELS = (0.01, 0.05, 0.1)
BANDS = ((0, 0.05), (0.05, 0.3), (0.3, 0.7))
ROWS_PER_DESIGN = 4_000_000
BOOTSTRAPS = 200  # The runs of each design that get an interval.


@dataclass(frozen=True)
class Search:
    """Wrong scores are Gumbel. `quality` is the spread of what a spectrum adds to all of its."""

    n: int
    present: float = 0.5
    shift: float = 6.0
    quality: float = 0.0
    step: float = 0.0  # Scores are rounded to multiples of this.
    peptides: int = (
        0  # If given, the key is the peptide, and only each spectrum's winner is listed.
    )

    def draw(self, rng: np.random.Generator) -> tuple[pa.Table, Any]:
        """The table, and which of its rows are wrong."""
        n = self.n
        wrong, decoy = rng.gumbel(size=(2, n))
        right = np.where(rng.random(n) < self.present, rng.gumbel(self.shift, 2.5, n), -np.inf)
        score = np.append(np.maximum(wrong, right), decoy)
        score += np.tile(self.quality * rng.normal(size=n), 2)
        score = np.round(score / self.step) * self.step if self.step else score
        is_decoy, is_wrong = np.arange(2 * n) >= n, np.append(wrong > right, np.ones(n, bool))
        key, rows = np.tile(rng.permutation(100 * n)[:n], 2), np.arange(2 * n)
        if self.peptides:
            absent = self.peptides + 2 * rng.integers(n, size=2 * n) + is_decoy
            key = np.where(is_wrong, absent, rng.integers(self.peptides, size=2 * n))
            rows = np.arange(n) + n * (score[n:] > score[:n])
        return pa.table({"key": key, "decoy": is_decoy, "x": score}).take(rows), is_wrong[rows]


DESIGNS = {
    "200 spectra": Search(200),
    "2,000 spectra": Search(2000),
    "20,000 spectra": Search(20_000),
    "400,000 spectra": Search(400_000),
    "no signal, 200": Search(200, present=0),
    "no signal, 2,000": Search(2000, present=0),
    "5% present": Search(20_000, present=0.05),
    "95% present, strong": Search(2000, present=0.95, shift=8),
    "weak": Search(20_000, shift=2),
    "spectra differ": Search(20_000, quality=1.5),
    "many ties": Search(20_000, quality=1, step=1),
    "peptides": Search(20_000, peptides=3000),
}


def trial(design: Search, rng: np.random.Generator, resamples: int = 0) -> dict[str, Any]:
    table, is_wrong = design.draw(rng)
    options: Any = {"control_where": "decoy=true", "alternative": "greater", "threads": 1}
    fit = fastmix.fit(table, column="x", compete="key", **options)
    scored = fit.annotate(table, threads=1)
    qvalue, lfdr = (scored[name].to_numpy() for name in ("qvalue", "lfdr"))
    called = [is_wrong[qvalue <= level] for level in LEVELS]
    bands = [(low <= lfdr) & (lfdr < high) for low, high in BANDS]
    found = {
        "fdp": [each.sum() / max(len(each), 1) for each in called],
        "pi1": [fit.pi1, 1 - is_wrong[~np.isnan(qvalue)].mean(), fit.pi1_lower],
        "bands": [[lfdr[band].sum(), is_wrong[band].sum(), band.sum()] for band in bands],
        "noted": any("worst scores" in note for note in fit.notes),
    }
    if resamples:
        found["interval"] = fit.bootstrap(resamples, rng=rng, threads=1).confidence_interval
    return found


def row(design: Search, scale: float) -> list[str]:
    rng, runs = np.random.default_rng(0), max(int(scale * min(ROWS_PER_DESIGN / design.n, 1500)), 3)
    trials = [trial(design, rng, 200 * (run < BOOTSTRAPS)) for run in range(runs)]
    fdp, pi1, bands, noted = (
        np.array([each[name] for each in trials]) for name in ("fdp", "pi1", "bands", "noted")
    )
    low, high = np.array([each["interval"] for each in trials[:BOOTSTRAPS]]).T
    (estimate, truth, bound), errors = pi1.T, fdp.std(axis=0, ddof=1) / np.sqrt(runs)
    return [
        f"{runs:,}",
        *(
            f"{rate:.4f} ({error:.4f})"
            for rate, error in zip(fdp.mean(axis=0), errors, strict=True)
        ),
        f"{estimate.mean():.3f} / {truth.mean():.3f}",
        f"{np.mean(bound <= truth):.2f}",
        f"{np.mean((low <= truth.mean()) & (truth.mean() <= high)):.2f}",
        *(f"{said / n:.3f} / {real / n:.3f}" if n else "" for said, real, n in bands.sum(axis=0)),
        f"{noted.mean():.3f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="parts of the designs' names")
    parser.add_argument("--scale", type=float, default=1.0, help="of the number of runs")
    args = parser.parse_args()
    header = ["Design", "Runs", *(f"FDR at {level} (SE)" for level in LEVELS), "pi1 / truth"]
    header += ["Bound holds", "Interval covers"]
    header += [*(f"lfdr {low} to {high} / truth" for low, high in BANDS), "Noted"]
    print(f"| {' | '.join(header)} |\n" + "|---" * len(header) + "|")
    for name, design in DESIGNS.items():
        if any(word in name for word in args.words):
            print(f"| {' | '.join([name, *row(design, args.scale)])} |", flush=True)


if __name__ == "__main__":
    main()
