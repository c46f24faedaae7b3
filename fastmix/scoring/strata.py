"""The scores of strata by cells. Rows are ranked by their local FDR, whatever their stratum.

If stratum s has n_s rows, of which about n0_s are null, and a list takes its p-values up to t_s:

    expected nulls = min(sum n0_s t_s + one more row's worth, sum n_s t_s)

A q-value is the running minimum of that over the length of the list.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..base.observations import Observations
from ..kernels import strata as kernels
from ..kernels.jit import Floats
from ..tally.strata import Axis, StrataLayout
from .mixture import COLUMNS, MixtureScorer, _add_call


class Nulls(NamedTuple):
    """What each stratum's null rows are expected to do; the arrays broadcast to the table.

    `shares` of them lie in a cell or beyond. Since they are counted, a list is charged for the
    largest `spare` among its cells too: the worth of one more null row, or of one more control.
    With the chance `doubts`, all of a stratum's rows are null.
    """

    shares: Floats
    rows: Floats
    spare_row: Floats
    spare_control: Floats
    doubts: Floats


def qvalues(
    evidence: Floats, counts: Floats, nulls: Nulls, least: float, most: float
) -> tuple[Floats, Floats]:
    """The q-values, and those of Benjamini and Hochberg's kind, which take every row to be null.

    The first are between `least` and `most` times the second.
    """
    order = (-evidence).ravel().argsort(kind="stable")
    ranked = evidence.ravel().take(order)
    last_of_ties = np.flatnonzero(np.append(ranked[1:] < ranked[:-1], True))

    def running(table: Floats, how: np.ufunc = np.add) -> Floats:
        in_order = np.broadcast_to(table, evidence.shape).ravel().take(order)
        return how.accumulate(in_order)[last_of_ties]

    def spread(expected: Floats) -> Floats:
        lowest, out = np.minimum.accumulate((expected / found)[::-1])[::-1], np.empty(evidence.size)
        out[order] = lowest.repeat(np.diff(last_of_ties, prepend=-1))
        return out.reshape(evidence.shape)

    mass, found = np.diff(nulls.shares, prepend=0), np.maximum(running(counts), 1)
    spare = running(nulls.spare_control, np.maximum) if nulls.spare_control.any() else 0.0
    if_all_null = running(counts.sum(axis=-1, keepdims=True) * mass) + spare
    expected = running(nulls.rows * mass) + running(nulls.spare_row, np.maximum) + spare
    expected = expected.clip(least * if_all_null, most * if_all_null)
    if nulls.doubts.any():
        doubtful = running(nulls.doubts * counts)
        expected, if_all_null = (
            x + doubtful * (1 - x / found).clip(0) for x in (expected, if_all_null)
        )
    return spread(expected), spread(if_all_null)


def level_pvalues(counts: Floats, pvalues: Floats, is_own: NDArray[np.bool_]) -> Floats:
    """Simes' test that a level has no signal, by Bonferroni's rule over all; 0 for other strata."""
    beyond = counts.cumsum(axis=-1)
    simes = (beyond[..., -1:] * pvalues / np.maximum(beyond, 1)).min(
        -1, where=beyond > 0, initial=1
    )
    is_tested = is_own & (beyond[..., -1] > 0)
    return (np.minimum(simes * is_tested.sum(), 1) * is_tested)[..., None]


@dataclass(frozen=True, eq=False)
class StrataTable:
    """The q-value and the local FDR of each entry of the layout."""

    axes: tuple[Axis, ...]
    layout: StrataLayout
    scores: Floats

    @classmethod
    def of(
        cls, axes: tuple[Axis, ...], layout: StrataLayout, qvalue: Floats, lfdr: Floats
    ) -> "StrataTable":
        scores = np.full((*layout.shape, 2), np.nan)
        scores[..., :-1, 0], scores[..., :-1, 1] = qvalue, lfdr
        return cls(axes, layout, scores.reshape(-1, 2))

    def score(self, rows: Observations) -> dict[str, Floats]:
        scores = dict(zip(COLUMNS.usual, np.empty((3, len(rows.values))), strict=True))
        self.fill(rows, *scores.values())
        return scores

    def fill(self, rows: Observations, qvalue: Floats, lfdr: Floats, posterior: Floats) -> None:
        for axis, values in zip(self.axes, rows.beside, strict=True):
            axis.check(values, rows.names)
        for part, entries in self.layout.entries(rows):
            kernels.look_up(entries, self.scores, qvalue[part], lfdr[part], posterior[part])


@dataclass(frozen=True, eq=False)
class StrataScorer:
    table: StrataTable
    plain: MixtureScorer | None  # For the p-values, if they are needed.
    threshold: float | None
    identity: object

    needs_labels = False

    def __call__(self, rows: Observations) -> dict[str, Floats]:
        scores = self.table.score(rows)
        if self.plain is not None:
            scores["pvalue"] = self.plain(rows)["pvalue"]
        return _add_call(scores, self.threshold)
