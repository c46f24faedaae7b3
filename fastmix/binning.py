"""How finely a tally bins, as a function of the data as a whole and never of their order.

A bin holds the floats that share their leading bits; its *shift* is the number of bits dropped.
Each sector (a quarter of a power of two) has its own shift, so an outlier, an offset or a heavy
tail takes no resolution from the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .kernels.jit import Floats, Ints
from .kernels.tally import SECTOR_SHIFT, SECTORS

Shifts = NDArray[np.uint8]

CAPACITY = 1 << 15
PVALUE_RATIO = 1.002  # The most that p-values within one bin differ.
SMALLEST_PVALUE = 1e-307


def ranks(values: Floats) -> Ints:
    """Map floats to the integers with the same order."""
    return _flip_negatives((values + 0.0).view(np.int64))


def unrank(ranked: Ints) -> Floats:
    return _flip_negatives(ranked).view(np.float64)


def _flip_negatives(bits: Ints) -> Ints:
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


def sectors(ranked: Ints) -> Ints:
    return (ranked >> SECTOR_SHIFT) + SECTORS // 2


def bit_length(values: Ints) -> Ints:
    """Of integers below 2**53."""
    return np.frexp(values)[1].astype(np.int64)


@dataclass(frozen=True)
class Binning:
    """Exact up to `capacity` distinct values; beyond that, at most about `capacity` bins.

    `pvalue` adds bins wherever the p-value would otherwise vary within one by more than
    `PVALUE_RATIO`. Bits are those of the distance from `origin`.
    """

    capacity: int = CAPACITY
    pvalue: Callable[[Floats], Floats] | None = None
    origin: float = 0.0

    def adapt(self, ranked: Ints, shifts: Shifts) -> Shifts:
        """Raise `shifts` until bins that start at the sorted `ranked` fit the capacity.

        All sectors get the same allowance of bins: the largest that fits. More data can only
        lower it, so the parts of a data set never choose coarser bins than the whole would.
        """
        sector = sectors(ranked)
        is_first = np.diff(sector, prepend=-1) != 0
        occupied, row = sector[is_first], np.cumsum(is_first) - 1
        # Neighbours stay apart at every shift below the length of the bits in which they differ.
        parting = bit_length((ranked ^ np.roll(ranked, 1)) * ~is_first)
        width = SECTOR_SHIFT + 2
        partings = np.bincount(row * width + parting, minlength=len(occupied) * width)
        bins_at = 1 + partings.reshape(-1, width)[:, :0:-1].cumsum(axis=1)[:, ::-1]

        wanted = np.sort(np.where(shifts[occupied] == 0, bins_at[:, 0], self.capacity + 1))
        if wanted.sum() <= self.capacity:
            return shifts
        spent = np.cumsum(wanted) - wanted
        allowance = max(((self.capacity - spent) // np.arange(len(wanted), 0, -1)).max(), 1)
        raised = shifts.copy()
        raised[occupied] = np.maximum(shifts[occupied], (bins_at > allowance).sum(axis=1))
        return raised

    def refine(self, shifts: Shifts) -> Shifts:
        """The shifts in force: the capacity's, or the p-value's where that asks for finer bins."""
        if self.pvalue is None or not shifts.any():
            return shifts
        return np.minimum(shifts, self._pvalue_shifts)

    @cached_property
    def _pvalue_shifts(self) -> Shifts:
        assert self.pvalue is not None
        edges = unrank((np.arange(SECTORS) - SECTORS // 2) << SECTOR_SHIFT)
        finite = np.isfinite(edges)
        pvalues = np.maximum(self.pvalue(edges[finite] + self.origin), SMALLEST_PVALUE)
        change = np.zeros(SECTORS)
        change[np.flatnonzero(finite)[:-1]] = np.abs(np.diff(np.log(pvalues)))
        # The neighbours stand in where p underflows, and bound the slope within the sector.
        change = 1.1 * np.maximum.reduce([change, np.roll(change, 1), np.roll(change, -1)])
        bits = np.ceil(np.log2(np.maximum(change / np.log(PVALUE_RATIO), 1)))
        return (SECTOR_SHIFT - bits).astype(np.uint8)
