"""Error rates and calibration under `by`, in simulations with a known answer.

python -m bench.group_error [DESIGN...] [--replicates 20]

The FDR is of the rows with q <= 0.05 over the file. Calibration is of those with lfdr < 0.2: the
share that is null, against their mean lfdr. "Alone" is each group fitted without the others.
"""

import argparse
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import special

import fastmix

FDR, LFDR = 0.05, 0.2
MOST_ALONE = 3  # Replicates in which the groups are also fitted one by one.


class Table(NamedTuple):
    x: Any
    group: Any
    is_signal: Any
    options: dict[str, Any]


def table(rng, sizes, share, effect, rho=0.0, block=None):
    """z-scores that are correlated by `rho` within a group, or within each `block` of its rows.

    A block is all signal or all null, as linked variants are.
    """
    sizes = np.asarray(sizes)
    group = np.arange(len(sizes)).repeat(sizes)
    position = np.arange(len(group)) - (sizes.cumsum() - sizes)[group]
    unit = group if block is None else np.cumsum(position % block == 0) - 1
    z = np.sqrt(1 - rho) * rng.normal(size=len(group))
    z += np.sqrt(rho) * rng.normal(size=unit[-1] + 1)[unit]
    draws = rng.random(unit[-1] + 1)[unit] if block else rng.random(len(group))
    is_signal = draws < np.broadcast_to(share, sizes.shape)[group]
    z += is_signal * np.broadcast_to(effect, sizes.shape)[group]
    return Table(z, group, is_signal, {"null": "normal"})


def few(rng, groups=2000, size=50, rich=0.05, share=0.2, effect=3.0, **correlation):
    shares = share * (np.arange(groups) < rich * groups)
    return table(rng, [size] * groups, shares, effect, **correlation)


def varied(rng, groups=300):
    sizes = np.exp(rng.uniform(np.log(5), np.log(5000), groups)).astype(int)
    shares = rng.beta(1, 5, groups) * (rng.random(groups) < 0.3)
    return table(rng, sizes, shares, rng.choice([-1, 1], groups) * rng.uniform(2, 4, groups))


def tiny(rng, groups=10_000):
    return table(rng, rng.integers(1, 5, groups), 0.8 * (rng.random(groups) < 0.05), 3.0)


def as_pvalues(data, change=lambda p: p, **options):
    pvalues = change(2 * special.ndtr(-np.abs(data.x)))
    return data._replace(x=pvalues, options={"null": "pvalue", **options})


def shifted(rng, groups=100, size=500):
    data = few(rng, groups, size, 0.2, 0.05, 4.0)
    centres, scales = rng.normal(0, 0.3, groups), rng.uniform(0.8, 1.5, groups)
    x = centres[data.group] + scales[data.group] * data.x
    return data._replace(x=x, options={"null": "empirical"})


def own_controls(rng, groups=100, size=100, controls=2000):
    data, scales = few(rng, groups, size, 0.2, 0.5), rng.uniform(0.5, 2, groups)
    owner = np.arange(groups).repeat(controls)
    control = pa.table({"x": rng.normal(size=len(owner)) * scales[owner], "group": owner})
    options = {"control": control, "alternative": "greater"}
    return data._replace(x=data.x * scales[data.group], options=options)


def shared_controls(rng, groups=1000, controls=2000):
    options = {"control": rng.normal(size=controls), "alternative": "less"}
    return few(rng, groups, 5, 0.1, 0.8, -3.0)._replace(options=options)


def top_hits(rng, groups=1000, size=500, limit=1e-3):
    """Most groups without signal have no row at all."""
    data = as_pvalues(few(rng, groups, size, 0.05, 0.02, 4.0), n_tests=size)
    return Table(*(column[data.x < limit] for column in data[:3]), data.options)


def one_cut_off(rng):
    """One group of ten lacks its p-values above 0.6."""
    data = as_pvalues(few(rng, 10, 2000, 0.3, 0.1))
    kept = (data.group < 9) | (data.x < 0.6)
    return Table(*(column[kept] for column in data[:3]), data.options)


DESIGNS: dict[str, Callable[[Any], Table]] = {
    "2,000 groups of 50, 100 with signal": few,
    "All groups alike": lambda rng: few(rng, 1000, 50, 1, 0.1, 2.5),
    "5 to 5,000 rows, effects that differ": varied,
    "1 to 4 rows": tiny,
    "4 groups of 5,000": lambda rng: table(rng, [5000] * 4, [0, 0.02, 0.1, 0.3], [0, 4, -3, 2]),
    "6 groups of 50": lambda rng: table(rng, [50] * 6, [0, 0, 0, 0.1, 0.2, 0.4], 3.0),
    "No signal": lambda rng: few(rng, 1000, rich=0),
    "Blocks of 10, correlation 0.8": lambda rng: few(rng, rho=0.8, block=10),
    "Blocks of 20 in groups of 2,000": lambda rng: few(
        rng, 200, 2000, 0.2, 0.02, 4.0, rho=0.8, block=20
    ),
    "Whole groups, correlation 0.5": lambda rng: few(rng, rho=0.5),
    "Whole groups, correlation 0.9": lambda rng: few(rng, rho=0.9),
    "Whole groups of 300, correlation 0.9": lambda rng: few(rng, 500, 300, rho=0.9),
    "Whole groups, 0.8, no signal": lambda rng: few(rng, 1000, rich=0, rho=0.8),
    "p-values rounded to 3 decimals": lambda rng: as_pvalues(
        few(rng, 200, 200, 0.2), lambda p: p.round(3)
    ),
    "Conservative p-values": lambda rng: as_pvalues(few(rng, 500, 50, 0.2), lambda p: p**0.8),
    "One group cut off at p = 0.6": one_cut_off,
    "Top hits, with n_tests": top_hits,
    "An empirical null in each group": shifted,
    "Controls in each group": own_controls,
    "Shared controls, groups of 5": shared_controls,
}


def score(data: Table) -> tuple[Any, Any]:
    frame = pa.table({"x": data.x, "group": data.group})
    fits = fastmix.fit(frame, column="x", by="group", **data.options)
    return fits, fits.score(data.x, by=data.group)


def calls(is_called: Any, is_signal: Any) -> tuple[float, int]:
    """The false share, and the true calls."""
    return (is_called & ~is_signal).sum() / max(is_called.sum(), 1), (is_called & is_signal).sum()


def calibration(lfdr: Any, is_signal: Any) -> Any:
    """The rows below `LFDR`, the nulls among them, and how many are claimed."""
    is_low = lfdr < LFDR
    return np.array([is_low.sum(), (is_low & ~is_signal).sum(), lfdr[is_low].sum()])


def alone(fits: Any, data: Table) -> Any:
    lfdr, ends = np.ones(len(data.x)), np.flatnonzero(np.diff(data.group, prepend=-1, append=-1))
    for start, stop in pairwise(ends):
        if (fit := fits.get(int(data.group[start]))) is not None:
            lfdr[start:stop] = fit.pi0 * fit.estimate.null_ratio(data.x[start:stop])
    return lfdr


def measure(make: Callable[[Any], Table], replicates: int) -> list[str]:
    rows, borrowed, own = [], np.zeros(3), np.zeros(3)
    for seed in range(replicates):
        data = make(np.random.default_rng(seed))
        fits, scores = score(data)
        ungrouped = np.nan
        if make not in (shifted, own_controls, top_hits):
            qvalues = fastmix.fit(data.x, **data.options).score(data.x).qvalue
            ungrouped = calls(qvalues <= FDR, data.is_signal)[1]
        summary = fits.summary
        has_signal = np.bincount(data.group, data.is_signal)[summary["group"].to_numpy()] > 0
        rows.append(
            [
                calls(scores.qvalue <= FDR, data.is_signal)[0],
                *calls(scores.qvalue_overall <= FDR, data.is_signal),
                ungrouped,
                *calls(summary["qvalue"].to_numpy() <= FDR, has_signal),
            ]
        )
        borrowed += calibration(scores.lfdr, data.is_signal)
        own += calibration(alone(fits, data), data.is_signal) if seed < MOST_ALONE else 0
    within, overall, found, ungrouped, of_groups, groups = np.mean(rows, axis=0)
    error = np.std(rows, axis=0)[1] / np.sqrt(replicates)
    cells = [f"{within:.2f}", f"{overall:.3f} ± {error:.3f}", f"{found:,.0f}"]
    cells += ["" if np.isnan(ungrouped) else f"{ungrouped:,.0f}", f"{of_groups:.3f}"]
    cells += [f"{groups:,.0f}", f"{borrowed[0] / replicates:,.1f}"]
    return cells + [
        f"{x[1] / x[0]:.2f} / {x[2] / x[0]:.2f}" if x[0] else "" for x in (borrowed, own)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="parts of the designs' names")
    parser.add_argument("--replicates", type=int, default=20)
    args = parser.parse_args()
    header = ["Design", "FDR, `qvalue`", "FDR, `qvalue_overall`", "True calls", "Ungrouped"]
    header += ["FDR of groups", "True groups", "Rows with lfdr < 0.2", "Null / claimed", "Alone"]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for name, make in DESIGNS.items():
        if any(word in name for word in args.words):
            print(f"| {name} | {' | '.join(measure(make, args.replicates))} |", flush=True)


if __name__ == "__main__":
    main()
