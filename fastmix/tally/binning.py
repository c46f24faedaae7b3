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

from ..kernels.jit import Floats, Ints
from ..kernels.tally import SECTOR_SHIFT, SECTORS

Shifts = NDArray[np.uint8]

CAPACITY = 1 << 15
PVALUE_RATIO = 1.002  # The most that p-values within one bin differ.
SMALLEST_PVALUE = 1e-307
FEWEST_BITS = 7  # Fixed bins cut a sector into at least 2**7.


def ranks(values: Floats) -> Ints:
    """Map floats to the integers with the same order."""
    return _flip_negatives((values + 0.0).view(np.int64))


def _unrank(ranked: Ints) -> Floats:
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

    With a known `pvalue`, the bins beyond that are fixed instead: as narrow as it takes for the
    p-value to vary within one by at most `PVALUE_RATIO`. Bits are those of x - `origin`.
    """

    capacity: int = CAPACITY
    pvalue: Callable[[Floats], Floats] | None = None
    origin: float = 0.0

    def adapt(self, ranked: Ints, shifts: Shifts) -> Shifts:
        """Raise `shifts` until bins that start at the sorted `ranked` fit the capacity.

        All sectors get the same allowance of bins: the largest that fits. More data can only
        lower it, so the parts of a data set never choose coarser bins than the whole would.
        """
        if self.pvalue is not None:
            fits = not shifts.any() and np.count_nonzero(np.diff(ranked)) < self.capacity
            return shifts if fits else self._fixed_shifts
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

    @cached_property
    def _fixed_shifts(self) -> Shifts:
        assert self.pvalue is not None
        edges = _unrank((np.arange(SECTORS) - SECTORS // 2) << SECTOR_SHIFT)
        finite = np.isfinite(edges)
        pvalues = np.maximum(self.pvalue(edges[finite] + self.origin), SMALLEST_PVALUE)
        change = np.zeros(SECTORS)
        change[np.flatnonzero(finite)[:-1]] = np.abs(np.diff(np.log(pvalues)))
        # The neighbours stand in where p underflows, and bound the slope within the sector.
        change = 1.1 * np.maximum.reduce([change, np.roll(change, 1), np.roll(change, -1)])
        bits = np.ceil(np.log2(np.maximum(change / np.log(PVALUE_RATIO), 2**FEWEST_BITS)))
        return (SECTOR_SHIFT - bits).astype(np.uint8)


FINE_BINNING = Binning(2 * CAPACITY)  # For statistics whose null is not known before they are read.
