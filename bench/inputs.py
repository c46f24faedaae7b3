"""Simulated inputs of every shape that the benchmarks use."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

import fastmix

STEP = 1_000_000
GROUP_SIZE = 500


def values(n, shape="plain", seed=1):
    z = fastmix.simulate(n, rng=seed).z
    rng = np.random.default_rng(seed + 1)
    if shape == "sorted":
        return np.sort(z)
    if shape == "tied":
        return z.round(2)
    if shape == "heavy-tailed":
        return z / np.abs(rng.standard_normal(n))
    if shape == "float32":
        return z.astype(np.float32)
    if shape == "a tenth missing":
        return np.where(rng.random(n) < 0.1, np.nan, z)
    return z


def rows(n, shape, start=0):
    """A string id and z, and whatever else the shape needs."""
    numbers = pa.array(np.arange(start, start + n)).cast(pa.string())
    columns = {
        "id": pc.binary_join_element_wise("rs", numbers, ""),
        "z": pa.array(values(n, shape, start + 1), from_pandas=True),
    }
    if shape == "50 columns":
        extra = np.random.default_rng(start).random((48, n), np.float32)
        columns |= {f"x{k}": column for k, column in enumerate(extra)}
    return pa.table(columns)


def groups(n, shuffled=False):
    labels = np.arange(n) // GROUP_SIZE
    return np.random.default_rng(0).permutation(labels) if shuffled else labels


def write(folder, n, shape):
    path = folder / f"{shape.replace(' ', '-')}-{n}.parquet"
    if shape in ("1,000 files", "parts"):
        path = path.with_suffix("")
        path.mkdir()
        size = max(n // 1000, 1) if shape == "1,000 files" else min(n // 8, 5 * STEP)
        for start in range(0, n, size):
            part = rows(size, shape, start)
            pq.write_table(part, path / f"{start}.parquet", use_dictionary=False)
    elif shape == "gzipped text":
        path = path.with_suffix(".tsv.gz")
        with pa.output_stream(path, compression="gzip") as stream:
            options = csv.WriteOptions(delimiter="\t", quoting_style="none", quoting_header="none")
            csv.write_csv(rows(n, shape), stream, options)
    elif shape == "one row group":
        chunks = [rows(min(STEP, n), shape, start) for start in range(0, n, STEP)]
        pq.write_table(pa.concat_tables(chunks), path, row_group_size=n)
    elif shape in ("many groups", "many shuffled groups"):
        labels = pa.array(groups(n, "shuffled" in shape)).cast(pa.string())
        pq.write_table(rows(n, shape).append_column("gene", labels), path)
    elif shape == "sorted":
        pq.write_table(rows(n, shape), path)
    else:
        with pq.ParquetWriter(path, rows(1, shape).schema) as writer:
            for start in range(0, n, STEP):
                writer.write_table(rows(min(STEP, n - start), shape, start))
    return path
