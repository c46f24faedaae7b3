"""Score tables shaped like real results, file to file, beside the faster of polars and DuckDB.

`python -m bench.tables --rows 1e7` prints a Markdown table. Each time is the median of whole
processes, which take turns. The wide table has three tenths of the rows.
"""

import argparse
import gzip
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy import special

from bench import table_peers
from bench.process import MEASURE

CASES = {
    "eQTL Parquet, 9 columns": ("eqtl.parquet", "out.parquet"),
    "Parquet, 50 columns": ("wide.parquet", "out.parquet"),
    "GWAS text to text, 10 columns": ("gwas.tsv", "out.tsv"),
    "The same, gzipped, to text": ("gwas.tsv.gz", "out.tsv"),
    "The same, gzipped, to Parquet": ("gwas.tsv.gz", "out.parquet"),
}
VARIANTS_PER_GENE = 5000
# NumPy's AVX-512 sort is the slower one on some processors, and the faster on others.
SORTS = ({}, {"NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR"})


def associations(n, rng):
    """What a scan of variants finds, if a tenth have an effect."""
    z = rng.normal(size=n) + np.where(rng.random(n) < 0.1, rng.normal(0, 3, n), 0)
    se, gene = 0.03 + rng.gamma(2, 0.04, n), np.arange(n) // VARIANTS_PER_GENE
    position = 40_000 * gene + np.cumsum(rng.integers(1, 800, n)) % 2_000_000
    alleles = {name: pl.Series(list("ACGT"))[rng.integers(4, size=n)] for name in ("ref", "alt")}
    found = {"p": 2 * special.ndtr(-np.abs(z)), "beta": z * se, "se": se}
    return pl.DataFrame(found | {"gene": gene, "position": position} | alleles)


def eqtl(n, rng):
    return associations(n, rng).select(
        phenotype_id=pl.format("ENSG00000{}.7", pl.col("gene") + 100_000),
        variant_id=pl.format("chr1_{}_{}_{}_b38", "position", "ref", "alt"),
        start_distance=rng.integers(-1_000_000, 1_000_000, n, np.int32),
        af=np.float32(rng.integers(8, 830, n) / 1676),
        ma_samples=rng.integers(8, 600, n, np.int32),
        ma_count=rng.integers(8, 830, n, np.int32),
        p="p",
        slope=pl.col("beta").cast(pl.Float32),
        slope_se=pl.col("se").cast(pl.Float32),
    )


def gwas(n, rng):
    return associations(n, rng).select(
        chromosome=1 + 22 * np.arange(n) // n,
        base_pair_location="position",
        effect_allele="ref",
        other_allele="alt",
        beta=pl.col("beta").round(6),
        standard_error=pl.col("se").round(6),
        effect_allele_frequency=rng.random(n).round(4),
        p=pl.col("p").round_sig_figs(4),
        rsid=pl.format("rs{}", pl.Series(rng.integers(10**9, size=n))),
        n=rng.integers(400_000, 400_100, n),
    )


def wide(n, rng):
    def column(index):
        if index % 3:
            return rng.normal(size=n).round(3)
        return pl.Series(rng.integers(100_000, size=n)).cast(pl.String)

    return associations(n, rng).select("p", **{f"c{index}": column(index) for index in range(49)})


def make(path, n):
    rng = np.random.default_rng(0)
    if path.exists():
        return
    if path.name == "eqtl.parquet":
        eqtl(n, rng).write_parquet(path, compression="snappy")
    elif path.name == "wide.parquet":
        wide(n, rng).write_parquet(path, compression="zstd")
    elif path.suffix == ".tsv":
        gwas(n, rng).write_csv(path, separator="\t")
    else:
        make(plain := path.with_suffix(""), n)
        with open(plain, "rb") as text, gzip.open(path, "wb", compresslevel=6) as packed:
            shutil.copyfileobj(text, packed)


def faster_sort():
    def seconds(settings):
        sort = "import numpy; numpy.random.default_rng(0).random(3_000_000).argsort()"
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", sort], env=os.environ | settings, check=True)
        return time.perf_counter() - start

    return min(SORTS, key=lambda settings: min(seconds(settings) for _ in range(2)))


def measure(command, output, settings):
    """Seconds, and megabytes of memory and of output."""
    os.sync()  # An earlier run must not leave the disk busy.
    line, start = [sys.executable, "-S", "-c", MEASURE, *map(str, command)], time.perf_counter()
    kilobytes = int(subprocess.check_output(line, env=os.environ | settings))
    seconds, size = time.perf_counter() - start, output.stat().st_size
    output.unlink()
    return seconds, kilobytes * 1024 / 1e6, size / 1e6


def compare(source, output, rounds, sort):
    ours = ["-m", "fastmix", "score", source, "-o", output, "--column", "p", "--null", "pvalue"]
    peers = {name: [table_peers.__file__, name, source, output] for name in table_peers.PEERS}
    measure([sys.executable, *ours], output, {})  # This compiles the kernels.
    runs = {name: [] for name in ["fastmix", *peers]}
    for _ in range(rounds):
        for name, results in runs.items():
            settings = sort if name in peers else {}
            results.append(measure([sys.executable, *peers.get(name, ours)], output, settings))
    return {name: [*map(statistics.median, zip(*runs[name], strict=True))] for name in runs}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=float, default=1e7)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="the tables whose titles have this text")
    args, sort = parser.parse_args(), faster_sort()
    print("| Table | Rows | Faster peer | Speed-up | Seconds | Peak MB | Output MB |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for title, (source, output) in CASES.items():
            if args.only not in title:
                continue
            n = round(args.rows * (0.3 if source.startswith("wide") else 1))
            make(Path(folder, source), n)
            results = compare(Path(folder, source), Path(folder, output), args.rounds, sort)
            ours, peer = results.pop("fastmix"), min(results, key=results.get)
            pairs = zip(ours, results[peer], (2, 0, 0), strict=True)
            cells = [f"{a:,.{digits}f} against {b:,.{digits}f}" for a, b, digits in pairs]
            row = [title, f"{n:,}", peer, f"{results[peer][0] / ours[0]:.1f}x", *cells]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
