"""The multinomial estimator: 1 - the least ratio of test to null mass, over a few regions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from ..base.resampling import Interval, percentile_interval
from ..kernels.jit import Floats, Ints
from ..kernels.multinomial import region_ratios
from .cells import usable_edges
from .estimators import MAX_CELLS
from .problem import Estimate, Problem, Refitter
from .screening import believable


@dataclass(frozen=True, eq=False)
class Partition:
    """Cells between `edges`, and the region of each. A two-sided region has a cell on each side.

    `null` holds the cells' control counts if it is `sampled`, or else their exact masses.
    """

    edges: Floats
    regions: Ints
    null: Floats
    sampled: bool
    literal: bool

    def ratios(self, test: Floats, null: Floats) -> tuple[Floats, Floats]:
        """The regions' ratios and their standard errors, for each row of counts."""
        ratios, errors = np.zeros((2, len(test), self.regions.max() + 1))
        test, null = np.ascontiguousarray(test), np.ascontiguousarray(null)
        region_ratios(test, null, self.regions, self.sampled, not self.literal, ratios, errors)
        return ratios, errors

    def null_ratios(self, test: Floats, null: Floats, ratios: Floats) -> Floats:
        """f / h in each cell, for each row of counts and its regions' `ratios`.

        By default a cell without controls is not free of nulls. And the cells that gave pi0 are
        taken together, as they were for it, or a spike at p = 1 would pass for signal.
        """
        least = self.sampled and not self.literal
        f = np.maximum(null, least) / null.sum(axis=1, keepdims=True)
        in_cells: Floats = f * test.sum(axis=1, keepdims=True) / np.maximum(test, 0.5)
        if self.literal:
            return in_cells
        pi0 = np.maximum(ratios.min(axis=1), 0.5 / test.sum(axis=1))[:, None]
        return np.where(self.regions <= ratios.argmin(axis=1)[:, None], 1 / pi0, in_cells)


@dataclass(frozen=True, eq=False)
class MultinomialEstimate(Estimate):
    partition: Partition
    counts: Floats
    pi1: float
    ratios: Floats
    errors: Floats
    notes: tuple[str, ...] = ()

    def null_ratio(self, x: Floats) -> Floats:
        rows = (each[None] for each in (self.counts, self.partition.null, self.ratios))
        (in_cells,) = self.partition.null_ratios(*rows)
        return in_cells[self.partition.edges.searchsorted(x)]

    def refitter(self, points: Floats) -> Refitter:
        edges = self.partition.edges
        refit = partial(_refit, self.partition, self.ratios, edges.searchsorted(points))
        return Refitter(edges, refit, ("pi1", "shortfall"))

    def interval(
        self, name: str, replicates: Mapping[str, Floats], confidence_level: float
    ) -> Interval:
        """Taking the least ratio biases replicates upward, so the lower limit is not theirs.

        It comes from upper limits that hold for all the ratios at once (a bootstrap-t band). The
        upper limit adds the signal that may hide in the first region: what is left there if the
        ratio's rise to the middle region follows the square root of the null mass.
        """
        level = (1 + confidence_level) / 2
        critical = max(np.quantile(replicates["shortfall"], level), special.ndtri(level))
        low = max(1 - (self.ratios + critical * self.errors).min(), 0.0)
        if self.notes:  # pi1 was capped, and these ratios are not to be believed.
            low = 0.0
        middle = max((len(self.ratios) + 1) // 2, 2)
        hidden = (self.ratios[middle - 1] - self.ratios.min()) / (np.sqrt(middle) - 1)
        high = max(percentile_interval(replicates[name], confidence_level)[1], self.pi1) + hidden
        return float(low), float(min(high, 1))

    def details(self) -> dict[str, Any]:
        return {"cells": len(self.ratios)}


def fit_multinomial(problem: Problem, literal: bool, cells: int | None) -> MultinomialEstimate:
    """Estimate pi1 on `cells` regions of equal null mass, which never split ties.

    The default accumulates the regions from the least extreme, which tames the noise in their
    ratios. `literal` takes each by itself, as in (3.5) of Wu, Abedin and Nettleton (2018).
    """
    if cells is None:
        size = min(problem.test.n, (problem.control or problem.test).n)
        cells = min(max(3, round((size / 2) ** (1 / 3))), MAX_CELLS)
    partition = _partition(problem, int(cells), literal)
    counts = problem.test.count_cells(partition.edges)
    ratios, errors = partition.ratios(counts[None], partition.null[None])
    pi1 = float(_pi1(ratios)[0])
    if literal or (capped := believable(pi1, problem)) == pi1:
        return MultinomialEstimate(partition, counts, pi1, *ratios, *errors)
    note = (
        f"The null is not exact, and the multinomial pi1 of {pi1:.2g} rests on its shape. "
        "So pi1 is that of the method 'cdf'."
    )
    return MultinomialEstimate(partition, counts, capped, ratios[0], errors[0], (note,))


def _pi1(ratios: Floats) -> Floats:
    return np.maximum(1 - ratios.min(axis=1), 0)


def _refit(
    partition: Partition, observed: Floats, at: Ints, test: Floats, control: Floats | None = None
) -> Floats:
    null = np.tile(partition.null, (len(test), 1)) if control is None else control
    ratios, errors = partition.ratios(test, null)
    pi1, used = _pi1(ratios), np.isfinite(observed)
    shortfall = ((observed[used] - ratios[:, used]) / errors[:, used]).max(axis=1).clip(0)
    lfdr = np.minimum((1 - pi1[:, None]) * partition.null_ratios(test, null, ratios)[:, at], 1)
    return np.column_stack([pi1, shortfall, 1 - lfdr])


def _partition(problem: Problem, cells: int, literal: bool) -> Partition:
    """Cut outwards from the least extreme end, or from the middle. Ties go to the inner cell."""
    steps, none = np.arange(1, cells), np.empty(0, np.int64)
    left, right = {
        "greater": (none, 2 * steps),
        "less": (2 * steps[::-1], none),
        "two-sided": (cells + steps[::-1], cells + steps),
    }[problem.alternative]
    # In units of 1 / (2 cells): the null's least mass from a left cut up, and up to a right cut.
    null, control = problem.null, problem.control
    if control is None:
        lows = null.from_z(-special.ndtri(left / (2 * cells)))
        highs = null.from_z(special.ndtri(right / (2 * cells)))
    else:
        from_top, from_bottom = (side * float(control.n) / (2 * cells) for side in (left, right))
        lows = control.low[control.below.searchsorted(control.n - from_top, "right") - 1]
        highs = control.high[control.below.searchsorted(from_bottom) - 1]
    edges = np.concatenate([np.nextafter(lows, -np.inf), highs])
    edges = usable_edges(problem, np.concatenate([[-np.inf], edges, [np.inf]]))[1:-1]
    if control is None:
        lows, highs = np.nextafter(edges[: len(lows)], np.inf), edges[len(lows) :]
        masses = np.diff(np.concatenate([[0], 1 - null.upper(lows), null.lower(highs), [1]]))
    else:
        masses = control.count_cells(edges)
    regions = np.abs(np.arange(len(edges) + 1) - len(lows))
    return Partition(edges, regions, masses.clip(0), control is not None, literal)
