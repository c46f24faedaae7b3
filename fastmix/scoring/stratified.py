"""What a fit's per-row scores are, where they depend on covariates or on the side."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.arrays import MAX_TOTAL
from ..kernels.jit import Floats
from ..models.covariates.counts import StrataCounts
from ..models.covariates.estimate import StrataMixture, tail_shares
from ..models.covariates.smoothing import IGNORED, Widths, pooled
from .discoveries import Discoveries
from .rule import ScoreRule
from .strata import Nulls, StrataTable, level_pvalues, qvalues

# Categories that share their controls pay for one more between them, not for one each. So this part
# of it stays in their tests: with none, blocks raise the FDR by a third, and all costs most hits.
UNPAID = 0.25


@dataclass(frozen=True, eq=False)
class StratifiedRule:
    """Its tables have an axis for each covariate and the side, of length 1 if it is ignored."""

    plain: ScoreRule
    strata: StrataCounts
    mixture: StrataMixture

    @property
    def widths(self) -> Widths:
        """The narrower of the signal's and the null's."""
        return tuple(map(min, self.mixture.widths, self.strata.null_widths))

    @property
    def is_plain(self) -> bool:
        return min(self.widths) == IGNORED

    @cached_property
    def is_own(self) -> NDArray[np.bool_]:
        return self.strata.smoother.is_own(self.widths)[..., None]

    @cached_property
    def counts(self) -> Floats:
        return pooled(self.strata.tests, self.widths).astype(np.float64)

    @cached_property
    def pvalues(self) -> Floats:
        pvalues = self.strata.pvalues
        return pvalues.max(axis=-2, keepdims=True) if self.widths[-1] == IGNORED else pvalues

    @cached_property
    def evidence(self) -> Floats:
        evidence = self.mixture.evidence(self.pvalues / self.plain.screening.top)
        evidence = 1 / (self.doubts + (1 - self.doubts) / evidence)
        return np.ascontiguousarray(np.broadcast_to(evidence, self.counts.shape))

    @cached_property
    def _level_pvalues(self) -> Floats:
        """Of each level, and of each category that is cut further by the other covariate."""
        found, smoother = np.zeros(1), self.strata.smoother
        pvalues, axes = self.pvalues / self.plain.screening.top, range(len(self.widths))
        if self.plain.problem.control is not None:  # The added control is paid for elsewhere.
            is_shared = (
                min(self.strata.null_widths) == IGNORED > min(self.widths[:-1], default=IGNORED)
            )
            pvalues = pvalues - pvalues[..., :1] * (1 - UNPAID * is_shared)
        alone = [
            tuple(w if i == j else IGNORED for j, w in enumerate(self.widths)) for i in axes[:-1]
        ]
        for widths in {self.widths, *(w for w in alone if min(w) < IGNORED)}:
            largest = pvalues.max(
                axis=tuple(i for i in axes if widths[i] == IGNORED), keepdims=True
            )
            own = level_pvalues(pooled(self.counts, widths), largest, smoother.is_own(widths))
            found = np.maximum(found, own)
        return found

    @cached_property
    def doubts(self) -> Floats:
        """The chance that a level which seems rich in signal has none.

        A level learns from its own rows, so by chance one always looks best, and correlated rows
        make it look better still. Simes' test holds even then. It is doubled, since a list can err
        both by such a level and within the others.
        """
        pi0, sizes = self.mixture.pi0[..., None], self.counts.sum(axis=-1, keepdims=True)
        is_favoured = pi0 < (pi0 * sizes).sum() / sizes.sum() - 1e-12
        return np.minimum(2 * self._level_pvalues, 1) * is_favoured

    @cached_property
    def nulls(self) -> Nulls:
        """Storey's estimate of each stratum's null rows, from those above the cut.

        As without covariates, the cut moves down to an observed value, whose rows count too.
        """
        if self.plain.problem.decoys:
            return self._by_decoys
        counts, pvalues, top = self.counts, self.pvalues, self.plain.screening.top
        is_below = (pvalues <= self.strata.cut * (1 + 1e-9)) & (counts > 0)
        cut = np.broadcast_to(pvalues, counts.shape)[is_below].max(initial=0)
        is_above, sizes = pvalues >= cut, counts.sum(axis=-1, keepdims=True)
        mass_above = top - np.where(is_above, 0, pvalues).max(axis=-1, keepdims=True)
        shares, spare_control = pvalues, np.zeros(1)
        if min(self.strata.null_widths) < IGNORED:
            shares, mass_above, spare_control = self._by_controls(is_above, mass_above, sizes)
        if control := self.plain.problem.control:  # Their share above the cut has an error too.
            mass_above = mass_above / (1 + control.n**-0.5)
        # A level is favoured just when its count is low, so it pays a row and an error of its own.
        above = (counts * is_above).sum(axis=-1, keepdims=True)
        error = np.sqrt(above * (1 - above / np.maximum(sizes, 1)))
        rows = (above + (self.is_own & (sizes > 0)) * (1 + error)) / mass_above
        spare_row = (~self.is_own & (sizes > 0)) * shares / mass_above
        return Nulls(shares, rows, spare_row, spare_control, self.doubts)

    @property
    def _by_decoys(self) -> Nulls:
        """Each decoy that won stands for one wrong target."""
        assert self.strata.controls is not None
        decoys = pooled(self.strata.controls, self.widths)
        spare = self._one_more(1.0 * self.counts.any(axis=-1, keepdims=True))
        rows = decoys.sum(axis=-1, keepdims=True)
        return Nulls(tail_shares(decoys, 0), rows, np.zeros(1), spare, self.doubts)

    def _by_controls(
        self, is_above: NDArray[np.bool_], mass_above: Floats, sizes: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Each stratum's own controls vouch for it, however well the smoothed ones ranked it."""
        assert self.strata.controls is not None
        controls = pooled(self.strata.controls, self.widths)
        m = controls.sum(axis=-1, keepdims=True)
        shares = np.where(m > 0, tail_shares(controls, 0), self.pvalues)
        above = ((controls * is_above).sum(axis=-1, keepdims=True) + 1) / (m + 1)
        spare = self._one_more(sizes / np.maximum(m, 1) * (m > 0))
        return shares, np.where(m > 0, above, mass_above), spare

    def _one_more(self, worth: Any) -> Floats:
        """Every list pays for one more control of each level, since each can set its own cut."""
        return worth * ~self.is_own + (worth * self.is_own).sum()

    @cached_property
    def qvalues(self) -> Floats:
        screening, fixed = self.plain.screening, self.plain.fixed_pi0
        bounds = (fixed, fixed) if fixed else (1.0 - screening.adaptive, 1 / screening.top)
        if is_counted := bool(self.plain.problem.decoys):
            bounds = 0, MAX_TOTAL
        found, adjusted = qvalues(self.evidence, self.counts, self.nulls, *bounds)
        if not (
            fixed or is_counted
        ):  # As without strata: none is called unless one is when all count as null.
            found = np.maximum(found, np.minimum(adjusted, adjusted[self.counts > 0].min()))
        least = np.broadcast_to(self._level_pvalues, found.shape)[self.counts > 0].min()
        return found.clip(least, 1)

    @property
    def lfdr(self) -> Floats:
        return np.minimum(1 / self.evidence, 1)

    def discoveries(self, fdr: float) -> Discoveries:
        is_called = (self.qvalues <= fdr) & (self.counts > 0)
        largest = np.broadcast_to(self.pvalues, is_called.shape)[is_called]
        count = int(self.counts[is_called].sum())
        return Discoveries(fdr, count, float(largest.max()) if count else None)

    def table(self) -> StrataTable:
        layout = self.strata.grid.layout(self.strata.axes, self.counts.shape[:-1])
        return StrataTable.of(self.strata.axes, layout, self.qvalues, self.lfdr)
