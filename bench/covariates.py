"""Simulate the false discoveries and the power of `covariate` and `directional`.

python -m bench.covariates [PATTERN] [--sizes 200 1000 20000] [--scale 0.1]
"""

import argparse
import re

import numpy as np

import fastmix

from .covariate_panel import CASES, oracle

LEVEL = 0.1


def one(name: str, n: int, repetition: int) -> list[float]:
    """The false shares and true hits, with and without; the oracle's hits; the lfdr's errors."""
    values, covariate, options, non_null, lfdr = CASES[name].draw(name, n, repetition)
    try:
        fit = fastmix.fit(values, covariate=covariate, threads=1, **options)
        scores, plain = fit.score(values, covariate=covariate), fit.plain.score(values)
    except fastmix.InputError:
        return [np.nan] * 7
    lists = [each.qvalue <= LEVEL for each in (scores, plain)]
    best = non_null if lfdr is None else oracle(lfdr, LEVEL)
    hits = [(each & non_null).sum() for each in (*lists, best)]
    errors = [0 if lfdr is None else np.abs(s.lfdr - lfdr).mean() for s in (scores, plain)]
    return [*((each & ~non_null).sum() / max(each.sum(), 1) for each in lists), *hits, *errors]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 1000, 20_000])
    parser.add_argument("--scale", type=float, default=1.0)
    args = parser.parse_args()
    print(
        f"| Case | n | FDR at {LEVEL} (plain) | Hits | Over plain | Of the oracle's "
        "| lfdr error (plain) | Refused |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for name in filter(re.compile(args.pattern).search, CASES):
        for n in args.sizes:
            repetitions = int(args.scale * (1000 if n <= 1000 else 200))
            runs = np.array([one(name, n, repetition) for repetition in range(repetitions)])
            kept = runs[~np.isnan(runs[:, 0])]
            fdr, plain_fdr, hits, plain, best, error, plain_error = kept.mean(axis=0)
            cells = [
                name,
                f"{n:,}",
                f"{fdr:.3f} ± {kept[:, 0].std() / len(kept) ** 0.5:.3f} ({plain_fdr:.3f})",
            ]
            cells += [f"{hits:.1f}", f"{hits / plain:.2f}" if plain else ""]
            cells += [f"{hits / best:.3f}" if best and error else ""]
            cells += [f"{error:.3f} ({plain_error:.3f})" if error else ""]
            print("|", " | ".join([*cells, f"{1 - len(kept) / len(runs):.1%}"]), "|", flush=True)


if __name__ == "__main__":
    main()
