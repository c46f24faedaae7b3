"""Time and peak memory with many groups, beside the same table without them. Whole process.

python -m bench.many_groups [CASE...] [--rows 2e8] [--size 8000] [--folder DIR]

The table has a gene, a position and a z-score. `--size` is the rows in each gene.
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
import pyarrow as pa
import pyarrow.parquet as pq

import fastmix

ROW_GROUP = 1 << 20
SCORE, BY = ["score", "-o", "out.parquet"], ["--by", "gene"]
BLOCK = ["--block", "gene", "--bootstrap", "100"]
# The order of the rows, the command, and what is added to it.
CASES = {
    "by, contiguous": ("contiguous", SCORE, BY),
    "by, interleaved": ("interleaved", SCORE, BY),
    "block, contiguous": ("contiguous", SCORE, BLOCK),
    "block, interleaved": ("interleaved", SCORE, BLOCK),
    "by, contiguous, 2 Dask workers": ("contiguous", [*SCORE, "--workers", "2"], BY),
    "by, interleaved, 2 Dask workers": ("interleaved", [*SCORE, "--workers", "2"], BY),
}


def write_table(path: Path, order: str, rows: int, size: int) -> None:
    genes = pa.array([f"ENSG{i:011}" for i in range(rows // size + 1)])
    schema = pa.schema({"gene": pa.string(), "position": pa.int32(), "z": pa.float64()})
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, rows, ROW_GROUP):
            row = np.arange(start, min(start + ROW_GROUP, rows))
            gene = row // size if order == "contiguous" else row % (rows // size)
            z = fastmix.simulate(len(row), rng=start).z
            writer.write_table(pa.table([genes.take(gene), row % size, z], schema=schema))


def measure(folder: str, arguments: list[str]) -> tuple[float, float, float]:
    """Seconds, CPU seconds, and the peak MB of the largest process."""
    line = [sys.executable, "-m", "fastmix", *arguments, "--column", "z", "--null", "normal"]
    start = time.perf_counter()
    process = subprocess.Popen(line, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(line)} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="parts of the cases' names")
    parser.add_argument("--rows", type=float, default=2e8)
    parser.add_argument("--size", type=int, default=8_000)
    parser.add_argument("--folder", help="keeps the tables for another run")
    args = parser.parse_args()
    print("| Case | Seconds | Over ungrouped | CPU over ungrouped | Peak MB |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as temporary:
        folder, plain = args.folder or temporary, {}
        for name, (order, command, extra) in CASES.items():
            if not any(name.endswith(word) or word in name.split(", ") for word in args.words):
                continue
            path = Path(folder, f"{order}-{args.rows:g}-{args.size}.parquet").resolve()
            if not path.exists():
                with ProcessPoolExecutor(
                    1
                ) as pool:  # A child starts with its parent's peak memory.
                    pool.submit(write_table, path, order, int(args.rows), args.size).result()
            line = (*command, str(path))
            if line not in plain:
                plain[line] = measure(folder, list(line))
            seconds, cpu, memory = measure(folder, [*line, *extra])
            ratios = f"{seconds / plain[line][0]:.2f} | {cpu / plain[line][1]:.2f}"
            print(f"| {name} | {seconds:.1f} | {ratios} | {memory:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
