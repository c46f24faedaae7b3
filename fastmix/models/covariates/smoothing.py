"""What each stratum learns from the others, and how far it looks.

Correlated rows often have neighbouring covariates, as linked variants do. A stratum that learned
from itself or its neighbours would take their shared noise for signal, so it leaves them out, as
far as they are seen to reach. Only a *level* has no neighbours to go by, and learns from its own
rows: a category, a number that many rows share, the missing rows, or a side of the statistic.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...kernels.jit import Floats
from ...tally.strata import LEVEL_SHARE, Axis
from . import linkage

Widths = tuple[float, ...]  # Of each axis's kernel, as a share of the rows.

IGNORED = np.inf
WIDTHS = (0.32, 0.16, 0.08, 0.04, 0.02, 0.01)
# Two extreme nulls that lie close together vouch for each other, and gain a few nats.
HEAD_START = 5.0  # Nats by which an axis must raise the likelihood,
OWN_COST = 1.5  # and more for each stratum that is judged on the rows that it learned from.


@dataclass(frozen=True, eq=False)
class Neighbours:
    """One axis. Its first strata, of `is_tied`, are in order; `sizes` has the rows of all.

    Rows are seen to be correlated over `reach` strata, or each level is like one block.
    """

    sizes: Floats
    is_tied: NDArray[np.bool_]
    reach: int = 0
    are_blocks: bool = False

    @classmethod
    def of(cls, axis: Axis, sizes: Floats, excess: Floats, variance: Floats) -> "Neighbours":
        """`excess` has each stratum's small p-values less the null's."""
        is_tied, is_seen = axis.low == axis.high, variance > 0
        if not len(is_tied):
            return cls(sizes, is_tied, 0, linkage.are_blocks(excess[is_seen], variance[is_seen]))
        is_seen[-1] = False  # The missing rows are in no order.
        return cls(sizes, is_tied, linkage.reach(excess[is_seen], variance[is_seen]))

    @cached_property
    def is_level(self) -> NDArray[np.bool_]:
        ordered = self.sizes[: len(self.is_tied)]
        is_large = self.is_tied & (ordered >= LEVEL_SHARE * ordered.sum())
        is_large &= not self.reach
        return np.append(is_large, np.ones(len(self.sizes) - len(ordered), bool))

    @property
    def widths(self) -> Widths:
        if np.count_nonzero(self.sizes) < 2 or self.are_blocks:
            return ()
        return tuple(w for w in WIDTHS if w * len(self.is_tied) >= 0.2) or WIDTHS[-1:]

    @cached_property
    def allowed(self) -> Floats:
        """1 where the stratum of a row may learn from that of a column."""
        allowed, after = 1 - np.diag(1.0 * ~self.is_level), np.arange(1, len(self.is_tied))
        after = after[~(self.is_tied[1:] | self.is_tied[:-1])]  # Linked rows share a tied value.
        allowed[after, after - 1] = allowed[after - 1, after] = 0
        places = np.arange(size := len(self.is_tied))
        if self.reach:
            allowed[:size, :size] = np.abs(places[:, None] - places) > self.reach
        return allowed

    def kernel(self, width: float) -> Floats:
        """Gaussian in the ranks, with a weight of 1 for the nearest stratum that is allowed."""
        kernel, size = np.eye(len(self.sizes)), len(self.is_tied)
        ordered = self.sizes[:size]
        ranks = (ordered.cumsum() - ordered / 2) / max(ordered.sum(), 1)
        squares = ((ranks[:, None] - ranks) / width) ** 2 + 1e9 * (1 - self.allowed[:size, :size])
        kernel[:size, :size] = np.exp((squares.min(1, keepdims=True, initial=1e8) - squares) / 2)
        return kernel


@dataclass(frozen=True, eq=False)
class Smoother:
    """For tables with an axis for each covariate, then the sides, and then cells.

    Along an axis that is `IGNORED`, results have a length of 1.
    """

    axes: Sequence[Neighbours]

    def is_own(self, widths: Widths) -> NDArray[np.bool_]:
        """Whether each stratum learns from its own rows."""
        each = (
            a.is_level if w < IGNORED else [True] for a, w in zip(self.axes, widths, strict=True)
        )
        return np.asarray(reduce(np.logical_and.outer, each))

    def training(self, counts: Floats, widths: Widths, prior_rows: float) -> Floats:
        """The kernel-weighted counts of the other strata, and `prior_rows` of all the rest."""
        near = rest = pooled(counts, widths)
        for index, (axis, width) in enumerate(zip(self.axes, widths, strict=True)):
            if width < IGNORED:
                near, rest = (
                    _apply(axis.kernel(width), near, index),
                    _apply(axis.allowed, rest, index),
                )
        return near + prior_rows * rest / np.maximum(rest.sum(axis=-1, keepdims=True), 1)

    def choose(
        self, counts: Floats, predict: Callable[[Widths], Floats], free: Sequence[int]
    ) -> Widths:
        """The widths whose prediction, a share of each cell, makes the counts likeliest.

        Each of the `free` axes is tried in turn with the others held, from none in use and, since
        two may matter only together, from all.
        """
        scores: dict[Widths, float] = {}

        def score(widths: Widths) -> float:
            if widths not in scores:
                seen = pooled(counts, widths)
                own = np.count_nonzero(self.is_own(widths) & seen.any(axis=-1))
                cost = HEAD_START * np.isfinite(widths).sum() + OWN_COST * own
                scores[widths] = float((seen * np.log(predict(widths))).sum() - cost)
            return scores[widths]

        free = [index for index in free if self.axes[index].widths]
        none = (IGNORED,) * len(self.axes)
        middle = [axis.widths[:2][-1] if i in free else IGNORED for i, axis in enumerate(self.axes)]
        score(none)
        for best in [none, tuple(middle)][: len(free)]:
            for index in free + free[:-1]:
                options = IGNORED, *self.axes[index].widths
                best = max(((*best[:index], w, *best[index + 1 :]) for w in options), key=score)
        return max(scores, key=score)


def margin(table: Floats, axis: int) -> Floats:
    return table.sum(axis=tuple(i for i in range(table.ndim) if i != axis))


def pooled(table: NDArray[Any], widths: Widths) -> Floats:
    """Add up along the axes that are ignored."""
    ignored = tuple(index for index, width in enumerate(widths) if width == IGNORED)
    return table.sum(axis=ignored, keepdims=True)


def _apply(matrix: Floats, table: Floats, axis: int) -> Floats:
    return np.moveaxis(np.tensordot(matrix, table, (1, axis)), 0, axis)
