"""Many columns of statistics, beside the same values as one long table with `by`.

python -m bench.many_columns [--rows 20000] [--columns 1000]

Files are scored by whole processes, and the others fitted and scored in this one.
"""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import fastmix
from bench.tables import measure

WIDE, LONG = {"column": "z_*"}, {"column": "z", "by": "contrast"}
fit = partial(fastmix.fit, null="normal")


def tables(rows, columns):
    z = fastmix.simulate(rows * columns, rng=0).z.reshape(columns, rows)
    genes = {"gene": [f"g{row}" for row in range(rows)]}
    wide = pl.DataFrame(genes | {f"z_{number}": values for number, values in enumerate(z)})
    return wide, wide.unpivot(index="gene", variable_name="contrast", value_name="z")


def from_file(table, options, path):
    """Seconds, and megabytes of memory."""
    if path.suffix == ".csv":
        table.write_csv(path, float_precision=4)
    else:
        table.write_parquet(path, compression="snappy")
    output, flags = path.with_stem("out"), [f"--{name}={value}" for name, value in options.items()]
    line = [sys.executable, "-m", "fastmix", "score", path, "-o", output, "--null=normal", *flags]
    return min(measure(line, output, {}) for _ in range(2))[:2]


def seconds(function):
    def once():
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    return min(once(), once())


def from_frame(table, options):
    return seconds(lambda: fit(table, **options).annotate(table))


def from_array(z, **options):
    return seconds(lambda: fit(z, **options).score(z, **options))


def show(name, wide, long, memory=""):
    print(f"| {name} | {wide:.1f} against {long:.1f} | {wide / long:.2f} | {memory} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--columns", type=int, default=1000)
    args = parser.parse_args()
    wide, long = tables(args.rows, args.columns)
    print("| Form | Seconds, wide against long | Ratio | Peak MB |\n" + "|---" * 4 + "|")
    for name, file in ("Parquet", "in.parquet"), ("Text", "in.csv"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, file)
            ours, theirs = from_file(wide, WIDE, path), from_file(long, LONG, path)
        show(name, ours[0], theirs[0], f"{ours[1]:,.0f} against {theirs[1]:,.0f}")
    show("polars frame", from_frame(wide, WIDE), from_frame(long, LONG))
    groups = np.arange(args.columns).repeat(args.rows)
    matrix = wide.drop("gene").to_numpy(order="c")
    show("2-D array", from_array(matrix), from_array(long["z"].to_numpy(), by=groups))


if __name__ == "__main__":
    main()
