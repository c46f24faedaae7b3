"""The fastest pipelines that we could assemble from existing parts.

Run as a script to score a file: `python bench/baselines.py PIPELINE IN OUT`.
"""

import sys

import numpy as np


def score_array(z):
    """Storey's pi0, q-values by argsort, and a local FDR from KDEpy's FFT estimate on a grid."""
    from KDEpy import FFTKDE
    from scipy import special

    n = len(z)
    p = 2 * special.ndtr(-np.abs(z))
    pi0 = min(2 * np.count_nonzero(p > 0.5) / n, 1)
    order = np.argsort(p)
    q = np.empty(n)
    q[order] = np.minimum.accumulate((pi0 * n * p[order] / np.arange(1, n + 1))[::-1])[::-1]
    grid, density = FFTKDE(bw=0.9 * z.std() * n**-0.2).fit(z).evaluate(1024)
    curve = np.minimum(pi0 * np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi) / density, 1)
    # The grid is even, so arithmetic finds the cell faster than numpy.interp's search would.
    position = (z - grid[0]) / (grid[1] - grid[0])
    cell = position.astype(np.intp)
    lfdr = curve[cell] + (position - cell) * np.diff(curve, append=0)[cell]
    return {"pvalue": p, "qvalue": q, "lfdr": lfdr, "posterior": 1 - lfdr}


def polars_pipeline(source, output):
    import polars as pl

    frame = pl.read_parquet(source)
    scores = score_array(frame["z"].to_numpy())
    del scores["pvalue"]
    frame.with_columns(**scores).write_parquet(output)


def pyarrow_copy(source, output):
    """No statistics at all: read a scored file, and write it again."""
    import pyarrow.parquet as pq

    pq.write_table(pq.read_table(source), output)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
