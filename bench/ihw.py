"""Discoveries beside R's IHW: on the simulated panel, and on public data if a folder has them.

python -m bench.ihw [--data FOLDER] [--repetitions 5]
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fastmix

from .covariate_panel import PANEL, oracle
from .covariates import LEVEL

PUBLIC = {
    "airway": "log_mean",
    "bottomly": "log_mean",
    "pasilla": "log_mean",
    "proteomics": "peptides",
    "estrogen": "rank_high",
}


def has_ihw() -> bool:
    line = ["Rscript", "-e", "library(IHW)"]
    return bool(shutil.which("Rscript")) and not subprocess.call(line, stderr=subprocess.DEVNULL)


def ihw(samples: list[tuple[Any, Any]]) -> list[tuple[Any, float]]:
    """Each sample's calls, and the seconds that they took."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(number)) for number in range(len(samples))]
        for path, sample in zip(paths, samples, strict=True):
            np.concatenate(sample, dtype=np.float64).tofile(path)
        line = ["Rscript", str(Path(__file__).with_suffix(".R")), str(LEVEL), *map(str, paths)]
        seconds = map(float, subprocess.check_output(line).split())
        return [(np.fromfile(path) <= LEVEL, s) for path, s in zip(paths, seconds, strict=True)]


def calls(p: Any, x: Any, **options: Any) -> Any:
    return (
        fastmix.fit(p, null="pvalue", covariate=x, **options).score(p, covariate=x).qvalue <= LEVEL
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path)
    parser.add_argument("--repetitions", type=int, default=5)
    args = parser.parse_args()
    if not has_ihw():
        raise SystemExit("Rscript has no IHW (Debian: r-bioc-ihw)")
    print("| Case | fastmix | IHW |\n|---|---|---|")
    for name in (name for name in PANEL if "no signal" not in name):
        draws = [PANEL[name].draw(name, 20_000, each) for each in range(args.repetitions)]
        hits = np.zeros(3)
        for draw, (theirs, _) in zip(draws, ihw([draw[:2] for draw in draws]), strict=True):
            lists = calls(*draw[:2]), theirs, oracle(draw.lfdr, LEVEL)
            hits += [(called & draw.non_null).sum() for called in lists]
        print(f"| {name} | {hits[0] / hits[2]:.1%} | {hits[1] / hits[2]:.1%} |", flush=True)
    if args.data:
        print("\n| Data | BH | No covariate | fastmix | IHW |\n|---|---|---|---|---|")
        for name, column in PUBLIC.items():
            table = pd.read_csv(args.data / f"{name}_p.csv.gz")
            p, x = table.p.to_numpy(), table[column].to_numpy()
            lists = calls(p, None, pi0=1), calls(p, None), calls(p, x), ihw([(p, x)])[0][0]
            print(f"| {name} |", " | ".join(f"{each.sum():,}" for each in lists), "|", flush=True)


if __name__ == "__main__":
    main()
