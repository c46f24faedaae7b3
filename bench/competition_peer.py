"""Target-decoy competition as a polars group-by, with exact q-values and no local FDR.

python bench/competition_peer.py IN OUT KEY[,KEY...]
"""

import sys

import polars as pl


def compete(source, output, key):
    is_parquet = source.endswith(".parquet")
    frame = pl.read_parquet(source) if is_parquet else pl.read_csv(source, separator="\t")
    rows = frame.with_row_index()
    best = rows.group_by(key).agg(pl.col("index").get(pl.col("score").arg_max()))["index"]
    winners = rows.select("index", "score", is_target=pl.col("Label") == 1)[best]
    winners = winners.sort("score", descending=True)
    rate = ((~pl.col("is_target")).cum_sum() + 1) / pl.col("is_target").cum_sum()
    scored = winners.with_columns(q=rate.cum_min(reverse=True).clip(0, 1)).filter("is_target")
    qvalue = pl.repeat(None, len(frame), dtype=pl.Float64, eager=True)
    frame = frame.with_columns(qvalue=qvalue.scatter(scored["index"], scored["q"]))
    if is_parquet:
        frame.write_parquet(output, compression="snappy")
    else:
        frame.write_csv(output, separator="\t")


if __name__ == "__main__":
    compete(sys.argv[1], sys.argv[2], sys.argv[3].split(","))
