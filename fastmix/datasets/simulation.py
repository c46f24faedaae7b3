"""Simulated z-values with a known truth."""

from dataclasses import dataclass, field
from os import PathLike

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..base.errors import InputError
from ..base.resampling import Seed, generator
from ..kernels.jit import Floats

MAX_ROWS = 100_000_000
UP_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class Simulation:
    """z-values, and whether each one is truly non-null."""

    pi1: float
    effect: float
    z: Floats = field(repr=False)
    non_null: NDArray[np.bool_] = field(repr=False)

    @property
    def lfdr(self) -> Floats:
        """Each row's true local FDR."""
        shift = self.effect * self.z
        log_ratio = np.logaddexp(np.log(UP_SHARE) + shift, np.log(1 - UP_SHARE) - shift)
        return special.expit(self.effect**2 / 2 - log_ratio - special.logit(self.pi1))

    def write(self, path: str | PathLike[str]) -> None:
        """Write the columns `gene`, `z` and `non_null` as Parquet or text."""
        import pyarrow as pa
        import pyarrow.compute as pc

        from ..io import write_table
        from ..io.columns import from_numpy, from_strings

        numbers = from_numpy(np.arange(1, len(self.z) + 1)).cast(pa.large_string())
        prefix, separator = from_strings(["gene", ""]).cast(pa.large_string())
        genes = pc.binary_join_element_wise(prefix, numbers, separator)
        write_table({"gene": genes, "z": self.z, "non_null": self.non_null}, path)


def simulate(
    n: int = 1_000_000, *, pi1: float = 0.1, effect: float = 3.0, rng: Seed = 0
) -> Simulation:
    """Draw z-values: N(0, 1) if null, and otherwise shifted by `effect`, up in 70% and down in 30%.

    Examples
    --------
    >>> import fastmix
    >>> genes = fastmix.simulate(100_000, pi1=0.2, rng=1)
    >>> float(genes.non_null.mean().round(2))
    0.2
    """
    if not 1 <= n <= MAX_ROWS or n % 1:
        raise InputError(f"n must be a whole number from 1 to {MAX_ROWS:,}, not {n}")
    if not 0 <= pi1 <= 1 or not np.isfinite(effect):
        raise InputError(f"pi1 must be in [0, 1] and effect finite, not {pi1} and {effect}")
    random = generator(rng)
    z, uniform = random.standard_normal(int(n)), random.random(int(n))
    non_null = uniform < pi1
    z[non_null] += np.where(uniform[non_null] < UP_SHARE * pi1, effect, -effect)
    return Simulation(pi1, effect, z, non_null)
