"""Score the column `p` of a table with NumPy, between a peer's reader and writer.

python bench/table_peers.py {polars,DuckDB} IN OUT
"""

import sys

import numpy as np

CELLS = 256


def scores(p):
    """Storey's q-values, and a local FDR from a histogram whose cells are narrow near 0."""
    n = len(p)
    pi0, order = min(2 * np.count_nonzero(p > 0.5) / n, 1), np.argsort(p)
    ranked = p[order] * (pi0 * n / np.arange(1, n + 1))
    qvalue = np.empty(n)
    qvalue[order] = np.minimum.accumulate(ranked[::-1])[::-1]
    cell = np.minimum((CELLS * np.sqrt(np.sqrt(p))).astype(np.intp), CELLS - 1)
    expected = pi0 * n * np.diff(np.linspace(0, 1, CELLS + 1) ** 4)
    lfdr = np.minimum(expected / np.maximum(np.bincount(cell, minlength=CELLS), 1), 1)[cell]
    return {"qvalue": qvalue, "lfdr": lfdr, "posterior": 1 - lfdr}


def with_polars(source, output):
    import polars as pl

    is_parquet = source.endswith(".parquet")
    frame = pl.read_parquet(source) if is_parquet else pl.read_csv(source, separator="\t")
    frame = frame.with_columns(**scores(frame["p"].to_numpy()))
    if output.endswith(".parquet"):
        frame.write_parquet(output, compression="snappy")
    else:
        frame.write_csv(output, separator="\t")


def with_duckdb(source, output):
    import duckdb

    database = duckdb.connect()
    held = "view" if source.endswith(".parquet") else "table"  # Text is parsed only once.
    database.execute(f"create {held} input as from '{source}'")
    database.register("scores", scores(database.sql("select p from input").fetchnumpy()["p"]))
    form = "format parquet, compression snappy" if output.endswith(".parquet") else "delimiter '\t'"
    database.execute(f"copy (from input positional join scores) to '{output}' ({form})")


PEERS = {"polars": with_polars, "DuckDB": with_duckdb}

if __name__ == "__main__":
    PEERS[sys.argv[1]](*sys.argv[2:])
