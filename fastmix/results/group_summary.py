"""The table with a row for each group, and its totals."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.workers import Workers, report
from ..io.columns import from_numpy, from_strings
from ..kernels.jit import Floats, Ints
from ..passes.selection import Selection
from ..scoring.overall import Pool
from ..scoring.qvalues import benjamini_hochberg
from .fit import NEGLIGIBLE, Fit
from .fitter import column_of, groups_by_column
from .keyed import KeyedFits
from .plain_summary import Rankings
from .pooling import FDR

OWN = ("n", "n_missing", "pi1", "pi1_lower", "inflation")
NUMBERS = (*OWN, "discoveries", "discoveries_overall", "pvalue")
WHOLE = ("n", "n_missing", "discoveries", "discoveries_overall")

Columns = dict[str, Any]  # Of NumPy arrays.


class Totals(NamedTuple):
    """At an FDR of 5%: the rows that are called within their groups and overall, and the groups."""

    n: int
    discoveries: int
    discoveries_overall: int | None
    groups_with_signal: int

    @classmethod
    def of(
        cls, fits: Mapping[Hashable, Fit], selection: Selection, pools: Mapping[Hashable, Pool]
    ) -> "Totals":
        """`pools` are those of the `fits`."""
        if isinstance(fits, KeyedFits):
            groups, facts = fits.tallies.labels, fits.facts
            n = np.delete(facts["n"], [fits.tallies.numbers[group] for group in fits.failures])
            found, pvalues = facts["discoveries"], facts["simes"]
        else:
            groups, n = list(fits), np.array([fit.n for fit in fits.values()])
            found, pvalues = np.array([_tests(fit) for fit in fits.values()]).T
        if any(pool.refusal for pool in pools.values()):
            refused = np.array([bool(refusal(selection, pools, group)) for group in groups])
            found, pvalues = found * ~refused, np.where(refused, np.nan, pvalues)
        overall = sum(pool.discoveries(FDR) for pool in pools.values()) if pools else None
        chosen = _qvalues(selection, pools, groups, pvalues) <= FDR
        return cls(int(n.sum()), int(found.sum()), overall, int(chosen.sum()))


def _tests(fit: Fit) -> tuple[int, float]:
    if fit.refusal:
        return 0, np.nan
    fit = fit if "rule" in vars(fit) else replace(fit)  # The copy takes its work arrays with it.
    return fit.discoveries(FDR).count, fit.rule.global_pvalue


def refusal(selection: Selection, pools: Mapping[Hashable, Pool], group: Hashable) -> str | None:
    """Why a group cannot be scored among the others, though it may look sound on its own."""
    pool = pools.get(column_of(selection, group))
    return None if pool is None or group in pool.apart else pool.refusal


def overall_discoveries(
    selection: Selection, pools: Mapping[Hashable, Pool], group: Hashable, fit: Fit
) -> int | None:
    pool = pools.get(column_of(selection, group))
    if pool is None or fit.refusal or refusal(selection, pools, group):
        return None
    return pool.discoveries_in(group, fit.rule, FDR)


def _qvalues(
    selection: Selection,
    pools: Mapping[Hashable, Pool],
    groups: Sequence[Hashable],
    pvalues: Floats,
) -> Floats:
    qvalues = np.empty(len(groups))
    for column, own in groups_by_column(selection, groups).items():
        unseen = pools[column].n_absent if column in pools else 0
        qvalues[own] = benjamini_hochberg(pvalues[own], unseen)
    return qvalues


def summary_columns(fits: Iterable[Fit | str]) -> dict[str, pa.Array]:
    """A row for each fit, or for the reason that there is none."""
    columns = _of_rows([{"error": fit} if isinstance(fit, str) else _row(fit) for fit in fits])
    del columns["discoveries_overall"]
    return _to_arrow(columns, benjamini_hochberg(columns["pvalue"]))


def group_columns(
    groups: Sequence[Hashable],
    fits: Mapping[Hashable, Fit],
    failures: Mapping[Hashable, str],
    selection: Selection,
    pools: Mapping[Hashable, Pool],
) -> dict[str, pa.Array]:
    """A row for each of the `groups`, which are all that were fitted and all that failed."""
    columns, is_done = _of_rows([{}], len(groups)), np.zeros(len(groups), bool)
    if isinstance(fits, KeyedFits) and fits.model and not any(p.refusal for p in pools.values()):
        numbers = np.fromiter(map(fits.tallies.numbers.__getitem__, groups), np.int64)
        places = numbers.argsort()
        batches = fits.tallies.in_batches(np.flatnonzero(fits.facts["is_plain"]))
        sizes = list(map(len, batches))
        for done, found in Workers.of().map(partial(_plain, fits), batches, "summary", sizes):
            is_done[places[done]] = True
            for name, values in found.items():
                columns[name][places[done]] = values

    def row(group: Hashable) -> dict[str, Any]:
        if group in failures:
            return {"error": failures[group]}
        fit = replace(fits[group])  # The copy takes its work arrays with it.
        own = _row(fit, refusal(selection, pools, group))
        return own | {"discoveries_overall": overall_discoveries(selection, pools, group, fit)}

    rest = np.flatnonzero(~is_done)
    for name, values in _of_rows([row(groups[place]) for place in rest.tolist()]).items():
        columns[name][rest] = values
    if not pools:
        del columns["discoveries_overall"]
    return _to_arrow(columns, _qvalues(selection, pools, groups, columns["pvalue"]))


def _plain(fits: KeyedFits, groups: Ints) -> tuple[Ints, Columns]:
    """Those of some plain groups that have no notes, and their columns."""
    assert fits.model is not None
    tallies, facts, fixed = fits.tallies, fits.facts[groups], fits.fitter.analysis.pi0
    exact = tallies.exact(groups)
    rankings = Rankings.of(fits.model, exact)
    pi1 = np.where(facts["pi1"] > NEGLIGIBLE, facts["pi1"], 0)
    columns = {
        "n": facts["n"],
        "n_missing": tallies.starts[groups + 1] - tallies.starts[groups] - facts["n"],
        "pi1": np.full(len(groups), 1 - fixed) if fixed else pi1,
        "pi1_lower": np.minimum(rankings.lower_bound(), 1 if fixed else pi1),
        "inflation": rankings.inflation(rankings.n)[:, 0],
        "discoveries": facts["discoveries"],
        "discoveries_overall": np.full(len(groups), np.nan),
        "pvalue": rankings.simes(),
    }
    labels = [tallies.labels[group] for group in groups.tolist()]
    for column, own in groups_by_column(fits.fitter.selection, labels).items():
        if column in fits.pools:
            called = exact.count_cells(fits.pools[column].edges(FDR))[own]
            columns["discoveries_overall"][own] = called[:, 0] + called[:, -1]
    is_quiet = ~rankings.may_have_notes(fits.model.alternative == "two-sided")
    report(len(groups))
    return groups[is_quiet], {name: values[is_quiet] for name, values in columns.items()}


def _row(fit: Fit, refused: str | None = None) -> dict[str, Any]:
    row = {name: getattr(fit, name) for name in OWN}
    row |= {"notes": " ".join(fit.notes) or None, "error": fit.refusal or refused}
    if row["error"] is None:
        row["discoveries"], row["pvalue"] = _tests(fit)
    return row


def _of_rows(rows: Sequence[Mapping[str, Any]], times: int = 1) -> Columns:
    kinds = dict.fromkeys(NUMBERS, "f8") | {"notes": "O", "error": "O"}
    return {n: np.array([row.get(n) for row in rows], k).repeat(times) for n, k in kinds.items()}


def _to_arrow(columns: Columns, qvalues: Floats) -> dict[str, pa.Array]:
    numbers = {name: columns[name] for name in NUMBERS if name in columns} | {"qvalue": qvalues}
    arrays = {n: from_numpy(x, pa.int64() if n in WHOLE else None) for n, x in numbers.items()}
    return arrays | {name: from_strings(columns[name].tolist()) for name in ("notes", "error")}
