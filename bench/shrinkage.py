"""Compare the errors of `fastmix.shrink` with those of R's ashr, on the same draws.

python -m bench.shrinkage [--cells] [--run-peer SCENARIO...] [--error-rates]

ashr's errors are stored in peers/ashr.csv; --run-peer measures some again with Rscript.
"""

import argparse
import csv
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from scipy import stats

import fastmix
from fastmix.kernels.jit import Floats
from tests.naive_shrinkage import svalues

from .effect_panels import PANELS, REPETITIONS, SCENARIOS, Drawn, draw

STORED = Path(__file__).with_name("peers") / "ashr.csv"
HEADER = "scenario", "n", "excess_risk", "lfsr_error", "false_sign_rate"
Stored = dict[tuple[str, int], Floats]


def run_ashr(samples: Sequence[Drawn]) -> Iterator[tuple[float, Floats, Floats]]:
    """Its seconds, posterior means and lfsr."""
    with tempfile.TemporaryDirectory() as folder:
        data, results = Path(folder, "data"), Path(folder, "results")
        np.concatenate([x for d in samples for x in ([len(d.se)], d.beta, d.se)]).tofile(data)
        subprocess.run(["Rscript", STORED.with_suffix(".R"), data, results], check=True)
        ends = np.cumsum([1 + 2 * len(d.se) for d in samples])
        for found in np.split(np.fromfile(results), ends[:-1]):
            yield found[0], *found[1:].reshape(2, -1)


def ashr_errors(name: str, n: int) -> Floats:
    samples = [draw(name, n, repetition) for repetition in range(REPETITIONS[n])]
    runs = zip(samples, run_ashr(samples), strict=True)
    return np.mean([d.errors(mean, lfsr, svalues(lfsr))[:3] for d, (_, mean, lfsr) in runs], axis=0)


def our_errors(name: str, n: int, repetitions: int) -> Floats:
    errors = []
    for drawn in (draw(name, n, repetition) for repetition in range(repetitions)):
        scores = fastmix.shrink(drawn.beta, se=drawn.se).score(drawn.beta, se=drawn.se)
        errors.append(drawn.errors(scores.posterior_mean, scores.lfsr, scores.svalue))
    return np.mean(errors, axis=0)


def load() -> Stored:
    _, *rows = csv.reader(STORED.read_text().splitlines())
    return {(name, int(n)): np.array(errors, float) for name, n, *errors in rows}


def save(stored: Stored) -> None:
    rows = [HEADER, *((*map(str, key), *(f"{e:.6g}" for e in stored[key])) for key in stored)]
    STORED.write_text("".join(",".join(row) + "\n" for row in rows))


def compare(stored: Stored, each_cell: bool) -> None:
    """Ratios to ashr: the geometric mean over a panel's scenarios, and the worst."""
    print("| Panel | n | Excess risk | lfsr error | Total risk | False signs | ashr | Oracle |")
    for (panel, names), n in product(PANELS.items(), REPETITIONS):
        rows = {}
        for name in (name for name in names if (name, n) in stored):
            ours, theirs = our_errors(name, n, REPETITIONS[n]), stored[name, n]
            total = (ours[3] + ours[0]) / (ours[3] + theirs[0])
            rows[name] = [*ours[:2] / theirs[:2], total, ours[2], theirs[2], ours[4]]
        for name, row in rows.items() if each_cell else ():
            print(f"| {name} | {n:,} |", *(f"{x:.3f} |" for x in row))
        if rows:
            table = np.array(list(rows.values()))
            means = [*stats.gmean(table[:, :3]), *table[:, 3:].mean(axis=0)]
            cells = (f"{a:.3f} ({b:.3f}) |" for a, b in zip(means, table.max(axis=0), strict=True))
            print(f"| {panel} | {n:,} |", *cells, flush=True)


def t_statistics(df: int, is_moderated: bool, seed: int) -> tuple[Floats, Floats, Floats]:
    """Estimates, errors and true effects. Moderated errors have half of their df from a prior."""
    rng, n = np.random.default_rng([df, seed]), 20_000
    if is_moderated:
        sigma = np.sqrt(df / 2 / rng.chisquare(df / 2, n))
        se = np.sqrt((df / 2 + sigma**2 * rng.chisquare(df / 2, n)) / df)
    else:
        sigma = np.exp(0.5 * rng.standard_normal(n))
        se = sigma * np.sqrt(rng.chisquare(df, n) / df)
    effect = rng.normal(0, 4, n) * (rng.random(n) < 0.1)
    return rng.normal(effect, sigma), se, effect


def error_rates() -> None:
    for name in SCENARIOS:
        errors = our_errors(name, 20_000, 40)
        print(f"{name}, 40 times 20,000 rows: false signs {errors[2]:.3f}, oracle {errors[4]:.3f}")
    for n in 100, 1_000, 20_000:
        print(f"Null data, {n:,} rows: a call in {our_errors('null', n, 200)[2]:.1%} of 200")
    for df, is_moderated, is_given in product((4, 10, 30), (False, True), (False, True)):
        calls = wrong = 0
        for beta, se, effect in (t_statistics(df, is_moderated, seed) for seed in range(10)):
            options = {"se": se, "df": df if is_given else None}
            scores = fastmix.shrink(beta, **options).score(beta, **options)
            called = scores.svalue <= 0.05
            calls += called.sum()
            wrong += (scores.posterior_mean * effect <= 0)[called].sum()
        case = f"df {df}, {'moderated' if is_moderated else 'plain'}, given {is_given}"
        print(f"{case}: {calls / 10:.0f} calls, false signs {wrong / max(calls, 1):.3f}")
    for name in "big-normal", "bimodal", "unequal-se", "spiky":
        covered = []
        for drawn in (draw(name, 5_000, 4 * repetition) for repetition in range(40)):
            resampled = fastmix.shrink(drawn.beta, se=drawn.se).bootstrap(100, rng=0)
            weights, means, sds = drawn.scenario.components
            truths = {"pi1": 0.5, "effect_rms": np.sqrt(weights @ (means**2 + sds**2) / 2)}
            ends = {n: resampled[n].confidence_interval for n in truths}
            covered.append([ends[n][0] <= truth <= ends[n][1] for n, truth in truths.items()])
        print(f"{name}: 95% intervals cover pi1 and effect_rms in", np.mean(covered, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", action="store_true", help="also print every scenario")
    parser.add_argument("--run-peer", nargs="+", default=[], choices=SCENARIOS, metavar="SCENARIO")
    parser.add_argument("--error-rates", action="store_true", help="null data, df and coverage")
    args = parser.parse_args()
    for cell in product(args.run_peer, (1_000, 20_000)):
        save(load() | {cell: ashr_errors(*cell)})
    if args.error_rates:
        error_rates()
    else:
        compare(load(), args.cells)


if __name__ == "__main__":
    main()
