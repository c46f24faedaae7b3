"""Scores come from a table, so few are distinct, and each needs to be stored or spelled once."""

import numpy as np
from numpy.typing import NDArray

from ..kernels.codes import FULL, Codes, number_values
from ..kernels.jit import read_only


class Codebook:
    """Numbers floats from 0 as they first appear, and tells them apart by their bits."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.count = capacity, 0
        self._known = np.empty(capacity, np.uint64)
        self._slots = np.zeros(1 << (2 * capacity - 1).bit_length(), np.uint32)

    @property
    def values(self) -> NDArray[np.float64]:
        return self._known[: self.count].view(np.float64)

    def codes(self, values: NDArray[np.float64]) -> Codes | None:
        """None if there is no room for them. The book then keeps its values, and takes no more."""
        codes = np.empty(len(values), np.uint32)
        bits = read_only(np.ascontiguousarray(values, np.float64).view(np.uint64))
        count = number_values(bits, self._slots, self._known, self.count, codes)
        if count == FULL:
            return None
        self.count = count
        return codes
