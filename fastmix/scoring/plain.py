"""The scores of many plain groups at once. They equal those of their rules, one by one."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..kernels import plain as kernels
from ..kernels.jit import Floats, Ints, read_only
from ..models.borrowing import Prior
from ..models.cdf.estimate import NUMBERS
from ..models.cells import Cells
from ..models.plain import PlainModel
from ..tally.keyed import Exact
from .lookup import Codes, evaluate_misses
from .qvalues import storey_of_counts
from .rule import ScoreRule


class Tested(NamedTuple):
    """The q-value of each distinct value, and each group's p-value by Simes' test."""

    groups: Exact
    qvalues: Floats
    simes: Floats

    @classmethod
    def of(cls, groups: Exact, pvalues: Floats, fixed_pi0: float | None) -> "Tested":
        (_, below, starts), qvalues = groups, np.empty(len(pvalues))
        kernels.adjust(pvalues, below, starts, qvalues, found := np.empty((4, len(starts) - 1)))
        simes, top, cut, within = found
        if fixed_pi0:
            qvalues *= fixed_pi0
        else:
            factors = storey_of_counts(within, cut, 1.0, np.maximum(groups.n, 1), 0.0)
            kernels.guard(pvalues, starts, np.where(top > 0.5, factors, 1), simes, qvalues)
        return cls(groups, qvalues, simes)

    def discoveries(self, fdr: float) -> Ints:
        return self.groups.count_at_most(self.qvalues, fdr)


def plain_lfdr(
    model: PlainModel,
    groups: Exact,
    estimates: Floats,
    fixed_pi0: float | None,
    priors: Iterable[tuple[Prior, Ints]],
) -> Floats:
    """That of each distinct value. Each of the `priors` comes with the groups that borrow it."""
    lfdr, own = np.zeros(len(groups.low)), np.ones(len(estimates))

    def add(members: Ints, cells: Cells, curves: Floats, scales: Floats, weights: Floats) -> None:
        knots = cells.knots
        kernels.add_curves(
            groups.low, groups.starts, members, *knots, curves, scales, weights, lfdr
        )

    for prior, members in priors:
        curves, pull = prior.borrow(groups.count_cells(prior.cells.edges)[members])
        own[members], some = 1 - pull, pull > 0
        add(members[some], prior.cells, curves[some], np.ones(some.sum()), pull[some])
    pi0 = np.full(len(own), fixed_pi0) if fixed_pi0 else 1 - estimates[:, 0]
    add(np.arange(len(own)), model.cells, estimates[:, NUMBERS:].copy(), pi0, own)
    return lfdr


def look_up(
    groups: Exact,
    columns: Mapping[str, Floats],
    values: Floats,
    places: Codes,
    rule_of: Callable[[int], ScoreRule],
) -> dict[str, Floats]:
    """Value i belongs to the group `places[i]`. Rules are needed only for those not fitted."""
    low, _, starts = groups
    slots = np.zeros(kernels.SLOTS * (len(low) + len(starts)), np.uint16)
    found = np.empty(len(values), np.int64)
    misses = kernels.find(low, starts, read_only(values), read_only(places), slots, found)
    scores = {name: column.take(found, mode="clip") for name, column in columns.items()}
    if misses:
        for column in scores.values():
            column[found < 0] = np.nan
        evaluate_misses(rule_of, values, places, scores)
    return scores
