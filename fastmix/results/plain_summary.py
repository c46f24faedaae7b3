"""The diagnostics of many plain groups at once. They equal those of their fits, one by one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..kernels import groups as kernels
from ..kernels.jit import Floats, Ints
from ..models.bound import CUTS
from ..models.plain import PlainModel
from ..models.problem import LARGE, TRUSTED
from ..tally.keyed import Exact
from .notes import INFLATED, TAIL_SCORES

ERROR = (1 - 0.95) / len(CUTS)  # Of `pi1_lower`, at each cut.
NEARLY = 0.98  # A group that comes so near to a note is looked at on its own.


@dataclass(frozen=True, eq=False)
class Rankings:
    """A `Ranking` for each group, end to end. Methods take and give a row for each group."""

    pvalues: Floats
    ranks: Ints
    starts: Ints
    n: Ints

    @classmethod
    def of(cls, model: PlainModel, groups: Exact) -> "Rankings":
        pvalues, ranks = np.empty(len(groups.low)), np.empty(len(groups.low), np.int64)
        unranked = model.null.pvalue(groups.low, model.alternative)
        kernels.rank(unranked, groups.below, groups.starts, pvalues, ranks)
        return cls(pvalues, ranks, groups.starts, groups.n[:, None])

    def _after(self, items: Any, limits: Any) -> Ints:
        limits = np.zeros(self.n.shape) + limits
        kernels.search(items, self.starts, limits, after := np.empty(limits.shape, np.int64))
        return after

    def _rank_before(self, index: Ints) -> Ints:
        return np.where(index > self.starts[:-1, None], self.ranks[index - 1], 0)

    def count(self, pvalues: Any) -> Ints:
        return self._rank_before(self._after(self.pvalues, pvalues))

    @cached_property
    def _n_by_bin(self) -> Ints:
        return self.n[:, 0].repeat(np.diff(self.starts))

    def simes(self) -> Floats:
        adjusted = self._n_by_bin * self.pvalues / self.ranks
        return np.minimum.reduceat(adjusted, self.starts[:-1]).clip(max=1)

    def inflation(self, n_tests: Ints) -> Floats:
        """As `discoveries.inflation`, with NaN for None."""
        middle = self._after(self.ranks, np.hstack([(n_tests + 1) // 2, n_tests // 2 + 1]) - 1)
        chi_squares = special.ndtri(self.pvalues.take(middle, mode="clip").clip(1e-300) / 2) ** 2
        factor = chi_squares.mean(axis=1, keepdims=True) / special.ndtri(0.25) ** 2
        return np.where(self.n > n_tests // 2, factor, np.nan)

    def lower_bound(self) -> Floats:
        """As `bound.lower_bound`."""
        n = self.n
        cuts = np.where(self.count(TRUSTED) > TRUSTED * n, CUTS, CUTS.clip(max=TRUSTED))
        after = self._after(self.pvalues, cuts)
        within = self._rank_before(after)
        before = self.count(np.nextafter(self.pvalues[after - 1], -1))
        within = np.where(within - before > 1, before, within)
        is_useful = within > cuts * n  # Elsewhere the bound is 0.
        pairs, places = np.unique((n << 32 | within)[is_useful], return_inverse=True)
        rows, small = pairs >> 32, pairs & 0xFFFFFFFF
        most = np.ones(cuts.shape)
        most[is_useful] = special.betainccinv(rows - small + 1, small, ERROR)[places]
        return (1 - most / np.maximum(1 - cuts, most)).max(axis=1)

    def may_have_notes(self, is_two_sided: bool) -> NDArray[np.bool_]:
        """The first condition of each note that a plain group can get; see `notes.notes`."""
        n, bins = self.n, np.diff(self.starts)[:, None]
        is_tied = 10 * (n - bins) > n
        has_spike = n - self.count(1 - 1e-8) > 4

        tails = special.ndtr(-TAIL_SCORES)
        found, expected = n - self.count(1 - tails / NEARLY), n * tails
        is_reversed = found > NEARLY * (1.3 * expected + 4.5 * np.sqrt(expected) + 3)

        below = self.pvalues - self.ranks / self._n_by_bin
        shortfall = np.maximum.reduceat(below, self.starts[:-1])[:, None]
        is_conservative = shortfall > NEARLY * (1.9 / np.sqrt(n) + 0.005)

        standing_out = np.maximum(self.count(TRUSTED) - TRUSTED * n, 0) / (1 - TRUSTED)
        factor, rest = (self.inflation(n + x) for x in (0, standing_out.astype(np.int64)))
        least = np.maximum(np.log(INFLATED), 7 / np.sqrt(n))
        is_inflated = rest > np.maximum(np.exp(least), np.sqrt(factor)) ** NEARLY
        inner, outer = n - self.count(0.5) + 1, self.count(0.5) - self.count(LARGE) + 1
        slope, error = np.log(outer / (0.5 - LARGE) / inner / 2), np.sqrt(1 / inner + 1 / outer)
        is_steep = slope > NEARLY * np.maximum(np.log(INFLATED) + 1.5 * error, 3 * error)

        signs = is_tied, has_spike, is_conservative, is_inflated, is_steep
        return np.hstack([*signs, is_reversed & (not is_two_sided)]).sum(axis=1) > 0
