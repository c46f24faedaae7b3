"""The score table of many plain groups at once. It equals that of their rules, one by one."""

from collections.abc import Mapping

import numpy as np

from ..kernels import groups as kernels
from ..kernels.jit import Floats
from ..kernels.qvalues import step_up
from ..models.cdf.estimate import NUMBERS
from ..models.plain import PlainModel
from ..tally.keyed import Exact
from .lookup import BY_GROUP, END_ROW, NARROW, ScoreTable, are_pvalues
from .qvalues import guarded, storey_of_counts
from .rule import ScoreRule


def plain_table(
    model: PlainModel,
    groups: Exact,
    estimates: Floats,
    fixed_pi0: float | None,
    rules: Mapping[int, ScoreRule],
    with_pvalue: bool,
) -> ScoreTable:
    """The `rules` are needed only for values that were not fitted."""
    low, below, starts = groups
    n, bins = groups.n.astype(np.float64), np.diff(starts)
    pvalues = np.array(model.null.pvalue(low, model.alternative))
    order, ranks = np.empty((2, len(low)), np.int64)
    cuts, within = np.full(len(n), 0.5), np.empty(len(n), np.int64)
    kernels.rank(pvalues, below, starts, order, ranks, cuts, within)
    ranked, adjusted = pvalues.take(order), np.empty(len(low))
    step_up(ranked, ranked, ranks, starts, n, 1.0, adjusted)
    if fixed_pi0:
        qvalues, pi0 = fixed_pi0 * adjusted, np.full(len(n), float(fixed_pi0))
    else:
        factors = storey_of_counts(within, cuts, 1.0, np.maximum(n, 1), 0.0).repeat(bins)
        simes = adjusted.take(starts[:-1], mode="clip").repeat(bins)
        qvalues, pi0 = guarded(factors * adjusted, adjusted, ranked, simes), 1 - estimates[:, 0]

    as_given = are_pvalues(model.null, model.alternative)
    rows = np.empty((len(low) + len(n), NARROW + (with_pvalue and not as_given)))
    knots, cell, factor = model.cells.knots
    ratios = estimates[:, NUMBERS:].take(cell, axis=1) * factor
    kernels.fill_table(low, starts, pvalues, order, qvalues, pi0, knots, ratios, rows)
    starts = starts + np.arange(len(starts))
    rows[starts[1:] - 1] = END_ROW[: rows.shape[1]]
    return ScoreTable(rules, rows, BY_GROUP, starts.astype(np.int32), as_given)
