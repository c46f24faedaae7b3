"""Compare the default method's errors with those of R's qvalue, fdrtool and ashr.

python -m bench.accuracy [PANEL...] [--cells] [--run-peers]

The peers' errors are stored in peers/accuracy.csv; --run-peers measures them again with Rscript.
"""

import argparse
import csv
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import special, stats

import fastmix
from fastmix.kernels.jit import Floats

from .panels import PANELS, Cell

STORED = Path(__file__).with_name("peers") / "accuracy.csv"
Stored = dict[tuple[str, str, float, int, str], tuple[float, float]]


def peers_of(panel: str) -> list[str]:
    return ["ashr"] if panel == "centred" else ["qvalue", "fdrtool"]


def samples(panel: str, cell: Cell) -> Iterator[tuple[Floats, Floats]]:
    """Statistics and their true local FDR: p-values, or for ashr z-scores of alternating sign."""
    for p, lfdr in cell.samples():
        yield special.ndtri(p / 2) * (-1) ** np.arange(cell.n) if panel == "centred" else p, lfdr


def summarise(errors: Floats) -> tuple[float, float]:
    """The RMSE of pi1 and the mean error of the local FDR, over the runs that gave an answer."""
    return np.sqrt(np.nanmean(errors[:, 0] ** 2)), np.nanmean(errors[:, 1])


def our_errors(panel: str, cell: Cell) -> tuple[float, float]:
    errors = []
    for values, lfdr in samples(panel, cell):
        null = "normal" if panel == "centred" else "pvalue"
        fit = fastmix.fit(values, null=null, threads=1)
        errors.append([fit.pi1 - cell.pi1, np.abs(fit.score(values, threads=1).lfdr - lfdr).mean()])
    return summarise(np.array(errors))


def run_peers(panel: str) -> Stored:
    cells, peers = PANELS[panel], peers_of(panel)
    with tempfile.NamedTemporaryFile() as data:
        for cell in cells:
            for values, lfdr in samples(panel, cell):
                data.write(np.concatenate([[cell.n, cell.pi1], values, lfdr]).tobytes())
        data.flush()
        command = ["Rscript", str(STORED.with_suffix(".R")), data.name, *peers]
        lines = subprocess.check_output(command, text=True).replace("NA", "nan").splitlines()
    by_cell = np.split(np.loadtxt(lines), np.cumsum([cell.repetitions for cell in cells[:-1]]))
    return {
        (panel, cell.alternative, cell.pi1, cell.n, peer): summarise(errors[:, 2 * i :])
        for cell, errors in zip(cells, by_cell, strict=True)
        for i, peer in enumerate(peers)
    }


def load() -> Stored:
    _, *rows = csv.reader(STORED.read_text().splitlines())
    return {
        (panel, alternative, float(pi1), int(n), peer): (float(rmse), float(mae))
        for panel, alternative, pi1, n, peer, rmse, mae in rows
    }


def save(stored: Stored) -> None:
    rows = [",".join([*map(str, key), *(f"{e:.4g}" for e in stored[key])]) for key in stored]
    STORED.write_text("\n".join(["panel,alternative,pi1,n,peer,rmse,lfdr_mae", *rows, ""]))


def report(panel: str, stored: Stored, each_cell: bool) -> None:
    """Print fastmix's errors over each peer's, as geometric means over the cells."""
    cells = PANELS[panel]
    ours = np.array([our_errors(panel, cell) for cell in cells])
    labels = [f"{cell.alternative}, pi1 = {cell.pi1}, n = {cell.n:,}" for cell in cells]
    for peer in peers_of(panel):
        ratios = ours / [stored[panel, cell.alternative, cell.pi1, cell.n, peer] for cell in cells]
        for label, (rmse, mae) in zip(labels, ratios, strict=True) if each_cell else ():
            print(f"| {label} | {peer} | {rmse:.2f} | {mae:.2f} | | |")
        (rmse, mae), (worst_rmse, worst_mae) = stats.gmean(ratios), ratios.argmax(axis=0)
        print(
            f"| {panel}, {len(cells)} cells | {peer} | {rmse:.3f} | {mae:.3f} "
            f"| {ratios[worst_rmse, 0]:.2f} ({labels[worst_rmse]}) "
            f"| {ratios[worst_mae, 1]:.2f} ({labels[worst_mae]}) |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panels", nargs="*", default=list(PANELS), help=", ".join(PANELS))
    parser.add_argument("--cells", action="store_true", help="also print every cell")
    parser.add_argument("--run-peers", action="store_true")
    args = parser.parse_args()
    print("| Panel | Peer | RMSE of pi1 | Local FDR error | Worst RMSE | Worst local FDR error |")
    print("|---|---|---|---|---|---|")
    for panel in args.panels:
        if args.run_peers:
            measured = run_peers(panel)
            save(load() | measured)
        report(panel, load(), args.cells)


if __name__ == "__main__":
    main()
