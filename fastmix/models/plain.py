"""Fit many groups at once, where none of the checks on a sample has anything to say.

That is nearly every group of continuous statistics. The rest are posed and fitted one by one,
which would give these the same estimates too.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..kernels.jit import Floats
from ..nulls import Alternative, Null
from ..nulls.known import Frozen, Normal, PValue, StudentT
from ..nulls.rounding import VALUES_CHECKED
from ..tally.bins import Tally
from ..tally.keyed import Exact
from .analysis import Analysis, Posed
from .cdf.estimate import NUMBERS, estimate_rows
from .cells import Cells, standard_cells
from .censoring import largest_pvalue
from .estimators import Cdf
from .problem import Problem
from .screening import GAP_ROWS, Screening, below_humps, reaches_one


@dataclass(frozen=True, eq=False)
class PlainModel:
    null: Null
    alternative: Alternative
    cells: Cells
    monotone: bool
    capacity: int

    @classmethod
    def of(cls, analysis: Analysis) -> "PlainModel | None":
        """None unless the default method meets a known, continuous null, and all the tests."""
        null, method, side = analysis.null, analysis.estimator, analysis.alternative
        if null is None or analysis.empirical or isinstance(null, Frozen) or analysis.n_tests:
            return None
        if not isinstance(method, Cdf) or method.literal:
            return None
        return cls(
            null, side, standard_cells(null, side), method.monotone, analysis.binning.capacity
        )

    @property
    def width(self) -> int:
        return NUMBERS + len(self.cells.mass)

    def fit(self, groups: Exact, is_vouched: NDArray[np.bool_]) -> Floats:
        """A row of `estimate_rows` for each group, which is NaN unless the group is plain.

        Where others vouch for a group's null, it may have a gap or be all of one sign.
        """
        rows = np.full((len(groups.n), self.width), np.nan)
        if len(groups.low):
            counts = groups.count_cells(self.cells.edges)
            is_plain = self._is_ordinary(groups, is_vouched) & self._is_gapless(
                groups, counts, is_vouched
            )
            plain = np.flatnonzero(is_plain)
            plain = plain[below_humps(self.cells, counts[plain], 0.0) == 1]
            rows[plain] = estimate_rows(self.cells, self.monotone, counts[plain])
        return rows

    def posed(self, tally: Tally) -> Posed:
        """What `Analysis.pose` makes of a plain group."""
        problem = Problem(tally, self.null, self.alternative)
        is_adaptive = largest_pvalue(tally, self.null, self.alternative) > 0.5
        return Posed(problem, Screening(problem, adaptive=is_adaptive), 0, ())

    def _is_ordinary(self, groups: Exact, is_vouched: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Exact, no lattice, not rounded, no absolute values, and within the estimate's knots."""
        bins, knots = np.diff(groups.starts), self.cells.knots[0]
        least, most = (
            groups.low.take(i, mode="clip") for i in (groups.starts[:-1], groups.starts[1:] - 1)
        )
        is_ordinary = ((bins > 1) | is_vouched) & (bins <= self.capacity) & (groups.n < 2 * bins)
        if self.alternative != "greater":
            is_ordinary &= least >= knots[0]
        if self.alternative != "less":
            is_ordinary &= most <= knots[-1]
        if isinstance(self.null, PValue):
            return is_ordinary & (least > 0)
        # The first two of the values that `rounding_shift` looks at.
        second = groups.starts[:-1] + (bins > 1) * (bins // VALUES_CHECKED + 1)
        thousandths = 1000 * np.array([least, groups.low.take(second, mode="clip")]).clip(-100, 100)
        is_ordinary &= (np.abs(thousandths - thousandths.round()) > 1e-6 * np.abs(thousandths)).any(
            0
        )
        is_signed = isinstance(self.null, Normal | StudentT)
        return is_ordinary & (is_vouched | (least < 0) | ((most > 1) & (not is_signed)))

    def _is_gapless(
        self, groups: Exact, counts: Floats, is_vouched: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """The largest p-value is near 1, and not tied. It lies at an end or beside the median."""
        first, last = groups.starts[:-1], groups.starts[1:] - 1
        lower = groups.count_cells(np.array([self.null.median]))[:, 0].astype(np.int64)
        middle = groups.below.searchsorted(groups.below[first] + lower)
        places = np.column_stack([first, first + 1, middle - 2, middle - 1, middle, last - 1, last])
        places = np.sort(places.clip(first[:, None], last[:, None]).clip(0, len(groups.low) - 1))
        pvalues = self.null.pvalue(groups.low[places].ravel(), self.alternative).reshape(
            places.shape
        )
        top = pvalues.max(axis=1)
        is_top = (pvalues == top[:, None]) & (np.diff(places, prepend=-1) > 0)
        tied = ((groups.below[places + 1] - groups.below[places]) * is_top).sum(axis=1)
        reaches = reaches_one(top, groups.n)
        # At most the rows that `screen` would expect in the gap, from those above half the top.
        upper, wider = (counts[:, self.cells.pvalue > least].sum(axis=1) for least in (0.5, 0.4))
        is_narrow = (top > 0.9) & (upper > 2) & (2 * wider * (1 - top) < GAP_ROWS * top)
        return np.where(tied == 1, reaches | is_narrow | is_vouched, reaches & (top == 1))
