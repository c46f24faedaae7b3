"""Simulate error control on real tests, beside Benjamini and Hochberg's rule.

python -m bench.imperfect_nulls [WORD...] [--method cdf] [--scale 1] [--cells]

A row sums up a test over n = 100 to 1e6 and pi1 = 0 and 0.1. Words pick the tests.
"""

import argparse
import zlib
from typing import NamedTuple

import numpy as np
from scipy import stats

import fastmix

from .real_tests import TESTS

LEVEL = 0.05
REPETITIONS = {100: 400, 1_000: 200, 10_000: 40, 100_000: 6, 1_000_000: 2}
SHARES = (0.0, 0.1)


class Outcome(NamedTuple):
    """Means over the data sets that were not refused."""

    fdr: float
    bh_fdr: float
    hits: float
    bh_hits: float
    confident_nulls: float  # The share of rows that are null, with a posterior above 0.9.
    pi1_excess: float
    bound_above: float
    fdr_error: float  # The standard error of the FDR's excess over its limit.
    refused: float


def measure(name: str, n: int, pi1: float, repetitions: int, method: str = "cdf") -> Outcome:
    test, rng = TESTS[name], np.random.default_rng(zlib.crc32(f"{name} {n} {pi1}".encode()))
    rows = []
    for _ in range(repetitions):
        values, non_null = test.sample(rng, n, pi1)
        try:
            fit = fastmix.fit(values, method=method, threads=1, **test.options)
            scores = fit.score(values, threads=1)
        except fastmix.InputError:
            continue
        calls = scores.qvalue <= LEVEL, stats.false_discovery_control(scores.pvalue) <= LEVEL
        truth = non_null.mean() if test.is_cut else pi1
        rows.append(
            [
                *((called & ~non_null).sum() / max(called.sum(), 1) for called in calls),
                *((called & non_null).sum() for called in calls),
                ((scores.posterior > 0.9) & ~non_null).mean(),
                fit.pi1 - truth,
                fit.pi1_lower > truth,
            ]
        )
    if len(rows) < 2:
        return Outcome(*[0.0] * 8, refused=1 - len(rows) / repetitions)
    table = np.array(rows, float)
    fdr, bh_fdr = table.T[:2]
    error = stats.sem(fdr - bh_fdr if bh_fdr.mean() > LEVEL else fdr)
    return Outcome(*table.mean(axis=0), error, 1 - len(rows) / repetitions)


def row(label: str, cells: dict[tuple[int, float], Outcome]) -> str:
    """Rare events are pooled over the data sets of all sizes. The rest is the worst cell."""

    def pooled(name: str, shares: tuple[float, ...] = SHARES) -> float:
        chosen = {key: cell for key, cell in cells.items() if key[1] in shares}
        weights = [
            REPETITIONS[n] * (name == "refused" or 1 - o.refused) for (n, _), o in chosen.items()
        ]
        values = [getattr(cell, name) for cell in chosen.values()]
        return float(np.dot(weights, values) / max(sum(weights), 1e-9))

    signal = [o for (_, pi1), o in cells.items() if pi1] or list(cells.values())
    worst = max(signal, key=lambda o: o.fdr - max(LEVEL, o.bh_fdr) - 2 * o.fdr_error)
    power = min((o.hits / o.bh_hits for o in signal if o.bh_hits >= 1), default=np.nan)
    most = Outcome(*np.max(list(cells.values()), axis=0))
    return (
        f"| {label} | {pooled('fdr', (0,)):.3f} ({pooled('bh_fdr', (0,)):.3f}) "
        f"| {worst.fdr:.3f} ({worst.bh_fdr:.3f}) | {power:.2f} | {most.confident_nulls:.2%} "
        f"| {most.pi1_excess:.3f} | {pooled('bound_above'):.1%} | {pooled('refused'):.0%} |"
    ).replace("nan", "-")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--method", default="cdf")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the repetitions")
    parser.add_argument("--largest", type=float, default=1e6, help="the largest n")
    parser.add_argument("--cells", action="store_true", help="also print every size and share")
    args = parser.parse_args()
    print(
        "| Test | FDR, no signal (BH's) | FDR, 10% (BH's) | Hits / BH's | Confident nulls "
        "| pi1 - truth | Bound too high | Refused |\n" + "|---" * 8 + "|"
    )
    for name in TESTS:
        if not any(word in name for word in args.words):
            continue
        cells = {
            (n, pi1): measure(name, n, pi1, max(int(args.scale * repetitions), 2), args.method)
            for n, repetitions in REPETITIONS.items()
            for pi1 in SHARES
            if n <= args.largest
        }
        for (n, pi1), outcome in cells.items() if args.cells else ():
            print(row(f"  n = {n:,}, pi1 = {pi1}", {(n, pi1): outcome}))
        print(row(name, cells), flush=True)


if __name__ == "__main__":
    main()
