"""A stratified fit as it looks along one covariate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..base.resampling import (
    CURVE_REPLICATES,
    Band,
    Independent,
    Resampler,
    Seed,
    replicate,
)
from ..base.workers import Workers
from ..kernels.jit import Floats
from ..models.covariates.estimate import STEPS, Likelihood, null_shares
from ..models.covariates.smoothing import IGNORED, Widths, margin
from ..scoring.discoveries import discoveries
from ..scoring.stratified import StratifiedRule
from ..tally.strata import Axis

SIDES = ["lower", "upper"]


@dataclass(frozen=True, eq=False)
class Profile:
    """Each stratum of the table's axis `index`, with the other axes taken together."""

    name: str
    index: int
    rule: StratifiedRule

    @property
    def axis(self) -> Axis | None:
        """None for the sides."""
        axes = self.rule.strata.axes
        return axes[self.index] if self.index < len(axes) else None

    @property
    def is_used(self) -> bool:
        return self.rule.widths[self.index] < IGNORED

    @property
    def why_not(self) -> str | None:
        return None if self.is_used else self.rule.strata.why_ignored(self.index)

    @property
    def labels(self) -> list[str]:
        return SIDES if self.axis is None else self.axis.labels

    @property
    def medians(self) -> Floats:
        """Of the covariate; NaN where it is not a number."""
        numbers = np.empty(0) if self.axis is None else self.axis.median
        return np.append(numbers, np.full(len(self.labels) - len(numbers), np.nan))

    @cached_property
    def _sizes(self) -> Floats:
        return self.rule.strata.tests.sum(axis=-1).astype(np.float64)

    @property
    def sizes(self) -> Floats:
        return margin(self._sizes, self.index)

    @property
    def shares(self) -> Floats:
        """That are not null; NaN where there are no rows."""
        if self.rule.is_plain:
            return np.where(self.sizes > 0, 1 - self.rule.plain.pi0, np.nan)
        return _mean(1 - self.rule.mixture.pi0, self._sizes, self.index)

    def plain_threshold(self, fdr: float) -> float:
        """The largest p-value that would be called without the strata."""
        return discoveries(self.rule.plain, fdr).pvalue or 0.0

    def called(self, fdr: float) -> tuple[Floats, Floats]:
        """The rows with q <= `fdr`, and the mean of the largest p-values that give a row that.

        A fit that ignores its strata cuts through a cell, whose rows are then not counted here.
        """
        strata = self.rule.strata
        if self.rule.is_plain:
            is_called = strata.pvalues <= self.plain_threshold(fdr)
        else:
            is_called = self.rule.qvalues <= fdr
        found = margin((strata.tests * is_called).sum(axis=-1), self.index)
        return found, _mean((strata.pvalues * is_called).max(axis=-1), self._sizes, self.index)

    def histograms(self, edges: Floats) -> Floats:
        """Each stratum's rows between these p-values. A cell that an edge cuts is shared."""
        strata = self.rule.strata
        below = self._at(edges, strata.tests.cumsum(axis=-1)) * (edges > 0)
        return np.diff(_along(below, self.index))

    def lfdr(self, pvalues: Floats) -> Floats:
        """Each stratum's mean at these p-values."""
        weighted = self._at(pvalues, self.rule.lfdr) * self._sizes[..., None]
        return _along(weighted, self.index) / np.maximum(self.sizes, 1)[:, None]

    def _at(self, pvalues: Floats, table: Floats) -> Floats:
        ends, table = np.broadcast_arrays(self.rule.strata.pvalues, table, self.rule.strata.tests)[
            :2
        ]
        out = np.zeros((*table.shape[:-1], len(pvalues)))
        for at in zip(*self._sizes.nonzero(), strict=True):
            out[at] = np.interp(pvalues, ends[at], table[at])
        return out

    def columns(self, fdr: float) -> dict[str, Any]:
        found, thresholds = self.called(fdr)
        has_rows = self.sizes > 0
        columns = {
            "covariate": np.full(len(has_rows), self.name, object),
            "stratum": np.array(self.labels, object),
            "median": self.medians,
            "n": self.sizes.astype(np.int64),
            "pi1": self.shares,
            "discoveries": found.astype(np.int64),
            "threshold": thresholds,
        }
        return {
            n: (c[has_rows].tolist() if c.dtype == object else c[has_rows])
            for n, c in columns.items()
        }


def _along(curves: Floats, axis: int) -> Floats:
    return curves.sum(axis=tuple(i for i in range(curves.ndim - 1) if i != axis))


def _mean(values: Floats, sizes: Floats, axis: int) -> Floats:
    with np.errstate(invalid="ignore"):
        return margin(values * sizes, axis) / margin(sizes, axis)


@dataclass(frozen=True, eq=False)
class _Refit:
    """The shares along each axis, from resampled counts, with the same kernel widths."""

    likelihood: Likelihood
    widths: Widths
    axes: int

    def __call__(self, drawn: Floats) -> Floats:
        rows, sizes = [], self.likelihood.counts.sum(axis=-1)
        for counts in drawn.reshape(-1, *self.likelihood.counts.shape):
            shares = 1 - null_shares(self.likelihood.weights(counts, self.widths, STEPS))
            along = [_mean(shares, sizes, axis) for axis in range(self.axes)]
            rows.append(np.concatenate([[(shares * sizes).sum() / sizes.sum()], *along]))
        return np.array(rows)


def share_bands(
    profiles: Sequence[Profile], n_resamples: int, level: float, rng: Seed, workers: Workers
) -> dict[str, Band]:
    """Pointwise limits of each profile's shares, at its strata's medians."""
    rule = profiles[0].rule
    likelihood = rule.strata.likelihood
    draw = Independent(int(likelihood.counts.sum()), likelihood.counts.ravel())
    resampler = Resampler(
        (draw,), _Refit(likelihood, rule.mixture.widths, len(profiles)), ("pi1",), 16
    )
    curves = replicate(resampler, min(n_resamples, CURVE_REPLICATES), rng, workers).curves
    parts = np.split(curves, np.cumsum([len(each.labels) for each in profiles])[:-1], axis=1)
    return {
        each.name: Band.of(each.medians[each.sizes > 0], own[:, each.sizes > 0], level)
        for each, own in zip(profiles, parts, strict=True)
    }
