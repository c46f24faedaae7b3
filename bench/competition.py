"""Time and peak memory of `--compete`, beside the plain run and a polars group-by. Whole process.

python -m bench.competition [WORD...] [--rows 1e6 2e7] [--folder DIR]

Each spectrum has a target and a decoy, anywhere in the table.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from bench import competition_peer

# The format, and the key.
CASES = {
    "Parquet, two numbers": ("parquet", "run,scan"),
    "Parquet, text": ("parquet", "spectrum"),
    "TSV, two numbers": ("tsv", "run,scan"),
}
SCANS_PER_RUN = 100_000
FLAGS = ["--column", "score", "--control-where", "Label=-1", "--alternative", "greater"]


def write_table(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    spectrum, is_decoy = np.divmod(rng.permutation(rows), 2)
    is_right = (rng.random(rows) < 0.5) & (is_decoy == 0)
    score = np.where(is_right, rng.gumbel(2.5, 0.6, rows), rng.gumbel(1, 0.25, rows))
    run, scan = np.divmod(spectrum, SCANS_PER_RUN)
    frame = pl.DataFrame({"run": run, "scan": scan, "Label": 1 - 2 * is_decoy, "score": score})
    frame = frame.with_columns(spectrum=pl.format("yeast_{}.scan={}", "run", "scan"))
    if path.suffix == ".parquet":
        frame.write_parquet(path, compression="snappy", row_group_size=1 << 20)
    else:
        frame.write_csv(path, separator="\t", float_precision=6)


def measure(arguments: list[str]) -> str:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed")
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} s, {cpu:.1f} s of CPU, {usage.ru_maxrss / 1024:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="parts of the cases' names")
    parser.add_argument("--rows", type=float, nargs="+", default=[1e6, 2e7])
    parser.add_argument("--folder", help="keeps the tables for another run")
    args = parser.parse_args()
    print("| Rows | Format, key | `--compete` | Without it | polars |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as temporary:
        for rows in map(int, args.rows):
            for name, (suffix, key) in CASES.items():
                if not any(word in name for word in args.words):
                    continue
                path = Path(args.folder or temporary, f"psms-{rows}.{suffix}")
                if not path.exists():  # A child starts with its parent's peak memory.
                    with ProcessPoolExecutor(1) as pool:
                        pool.submit(write_table, path, rows).result()
                output = str(path.with_stem("out"))
                plain = ["-m", "fastmix", "score", str(path), "-o", output, *FLAGS]
                peer = [competition_peer.__file__, str(path), output, key]
                cells = map(measure, ([*plain, "--compete", key], plain, peer))
                print(f"| {' | '.join([f'{rows:,}', name, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
