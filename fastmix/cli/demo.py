"""`fastmix demo`."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from . import options

HELP = "simulate a million genes, score the file, and compare with the truth"
FDR = 0.05


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-n", "--n", type=options.whole_number, default=1_000_000, help="genes (default: 1e6)")
    add("--pi1", type=float, default=0.1, help="their true non-null share (default: 0.1)")
    add("--rng", "--seed", type=int, default=0, metavar="SEED", help="random seed (default: 0)")
    add("--threads", type=int, metavar="N", help="(default: the cores, up to 8)")
    add("--json", action="store_true", help="print the summary as one JSON object")


def run(args: Namespace) -> None:
    import numpy as np

    from ..api.dominance import score
    from ..datasets.simulation import simulate
    from ..io import open_source

    genes = simulate(args.n, pi1=args.pi1, rng=args.rng)
    with TemporaryDirectory(prefix="fastmix-demo-") as folder:
        stats, scored = Path(folder, "stats.parquet"), Path(folder, "scored.parquet")
        genes.write(stats)
        start = time.perf_counter()
        fit = score(stats, scored, column="z", null="normal", threads=args.threads)
        seconds = time.perf_counter() - start
        names = ["qvalue", "lfdr"]
        batches = [batch for part in open_source(scored).parts for batch in part.batches(names)]
        qvalue, lfdr = (np.concatenate([batch.numbers(n) for batch in batches]) for n in names)

    called = qvalue <= FDR
    false_share = float((called & ~genes.non_null).sum() / max(called.sum(), 1))
    truth = {
        "pi1": float(genes.non_null.mean()),
        "false_discovery_proportion": false_share,
        "lfdr_error": float(np.abs(lfdr - genes.lfdr).mean()),
    }
    if args.json:
        options.print_json(fit.to_dict() | {"truth": truth, "seconds": seconds})
        return
    print(
        f"Simulated {args.n:,} genes, and ran in {seconds:.1f} s (a first run also compiles):\n"
        f"  fastmix score stats.parquet -o scored.parquet --column z --null normal\n\n{fit}\n\n"
        f"Against the truth\n"
        f"  {truth['pi1']:.2%} of the genes are non-null; the estimate is {fit.pi1:.2%}.\n"
        f"  {false_share:.2%} of the discoveries at {FDR:.0%} FDR are false.\n"
        f"  The local FDR is off by {truth['lfdr_error']:.4f} on average."
    )
