"""Kernel density estimates."""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import as_counts, as_floats, as_numbers
from ...base.errors import InputError
from ...base.workers import Workers
from ...kernels import density as kernels
from ...kernels.jit import Floats, read_only
from ...tally.bins import Tally
from .bandwidth import quantile, silverman
from .pieces import LEAST_WEIGHT, Pieces
from .quadrature import CHUNK, Quadrature, chunks, exact_tally

REACH = {"gaussian": kernels.WHOLE, "truncated": 4.0}  # In bandwidths.
BANDWIDTH_RANGE = 1e-290, 1e290
WORTH_A_GRID = 1 << 17  # Fewer values are condensed faster by sorting them.


@dataclass(frozen=True, eq=False)
class Density:
    """A kernel density estimate, as `fastmix.kde` returns it.

    Attributes
    ----------
    bandwidth : float
        The standard deviation of the Gaussian, before any cut.
    kernel : str
    n, n_missing : int
        How many values were used, and how many were skipped.
    """

    bandwidth: float
    kernel: str
    n: int
    n_missing: int
    _data: Quadrature = field(repr=False)
    _workers: Workers = field(repr=False)

    @classmethod
    def of(
        cls,
        tally: Tally,
        bandwidth: float | None = None,
        kernel: str = "gaussian",
        workers: Workers | None = None,
    ) -> "Density":
        """Smooth a tally, with each bin at its middle. Infinite values add no density."""
        if bandwidth is None:
            bandwidth = _chosen(kernels.silverman(tally.points, tally.counts.astype(np.float64)))
        data = Quadrature.of_tally(tally, bandwidth, REACH[kernel])
        return cls(bandwidth, kernel, tally.n, tally.missing, data, workers or Workers())

    def pdf(self, t: ArrayLike) -> Floats:
        """The density at `t`, which may have any shape and order. NaN gives NaN."""
        return self._evaluate(self._pdf_pieces, t, cumulative=False)

    def cdf(self, t: ArrayLike) -> Floats:
        """The distribution function at `t`, which may have any shape and order."""
        return self._evaluate(self._cdf_pieces, t, cumulative=True)

    @cached_property
    def _pdf_pieces(self) -> Pieces | None:
        return self._pieces(cumulative=False)

    @cached_property
    def _cdf_pieces(self) -> Pieces | None:
        return self._pieces(cumulative=True)

    def _pieces(self, cumulative: bool) -> Pieces | None:
        if self.n < 32 * LEAST_WEIGHT:
            return None
        return Pieces.of(self._data, self.bandwidth, REACH[self.kernel], cumulative)

    def _evaluate(self, pieces: Pieces | None, t: ArrayLike, cumulative: bool) -> Floats:
        values, data = as_numbers(t, "t"), self._data
        at = read_only(np.ascontiguousarray(values, np.float64).ravel())
        result = np.empty(len(at))
        sums = data.points, data.residues, data.weights, data.below

        def fill(part: tuple[Floats, Floats]) -> None:
            if pieces is None:
                part[1].fill(np.nan)
            else:
                pieces.evaluate(*part)
            kernels.smooth_rest(*sums, self.bandwidth, REACH[self.kernel], cumulative, *part)

        if len(at) <= CHUNK:
            fill((at, result))
        else:
            list(self._workers.map(fill, list(zip(chunks(at), chunks(result), strict=True))))
        return result.reshape(values.shape)[()]


def kde(
    x: ArrayLike,
    bandwidth: float | None = None,
    kernel: Literal["gaussian", "truncated"] = "gaussian",
    counts: ArrayLike | None = None,
    threads: int | None = None,
) -> Density:
    """Estimate a density and its distribution function by kernel smoothing.

    At the data points, the density is within a relative 1e-4 of the exact sum over all values,
    however heavy the tails or far the outliers. The Gaussian kernel takes time in proportion to
    the number of values, and the truncated one sorts them.

    Parameters
    ----------
    x : array_like
        One column of finite values. Missing ones are skipped.
    bandwidth : float, optional
        By default Silverman's, ``0.9 * min(SD, IQR / 1.34) * n ** -0.2``, with the SD alone if
        ties make the IQR zero.
    kernel : {"gaussian", "truncated"}
        The truncated Gaussian is zero beyond four bandwidths, and is scaled to a mass of 1.
    counts : array_like, optional
        How often each of `x` occurs.
    threads : int, optional
        For fitting and for evaluating; the results do not depend on it.

    Returns
    -------
    Density
        With ``pdf(t)``, ``cdf(t)`` and ``bandwidth``.

    Examples
    --------
    >>> import fastmix
    >>> density = fastmix.kde(fastmix.datasets.faithful())
    >>> round(density.bandwidth, 3), density.pdf([54, 80]).round(4)
    (3.988, array([0.0195, 0.0366]))
    """
    values, workers = read_only(as_floats(x, "x")), Workers.of(threads)
    frequencies = None if counts is None else as_counts(counts)
    if frequencies is not None and len(frequencies) != len(values):
        raise InputError(f"x has {len(values):,} values, but counts has {len(frequencies):,}")
    if kernel not in tuple(REACH):
        raise InputError(f"kernel must be 'gaussian' or 'truncated', not {kernel!r}")
    if bandwidth is not None:
        bandwidth = _given(bandwidth)
    present = values
    if not (finite := np.isfinite(values)).all():
        if (infinite := np.isinf(values)).any():
            raise InputError(f"x must be finite, but x[{infinite.argmax()}] is infinite")
        present = read_only(values[finite])

    if frequencies is not None or kernel != "gaussian" or len(present) < WORTH_A_GRID:
        tally = exact_tally(values, frequencies)
        if tally.n == 0:
            raise InputError("x has no values that are not missing")
        return Density.of(tally, bandwidth, kernel, workers)
    lower_quartile = quantile(present, 0.25, workers)
    bandwidth = bandwidth or _chosen(silverman(present, lower_quartile, workers))
    data = Quadrature.of_values(present, bandwidth, lower_quartile, workers)
    return Density(bandwidth, kernel, len(present), len(values) - len(present), data, workers)


def _given(bandwidth: object) -> float:
    least, most = BANDWIDTH_RANGE
    if not isinstance(bandwidth, Real) or not least <= float(bandwidth) <= most:
        raise InputError(f"bandwidth must be a number from {least} to {most}, not {bandwidth!r}")
    return float(bandwidth)


def _chosen(bandwidth: float) -> float:
    if bandwidth == 0:
        raise InputError("no bandwidth can be chosen for values that are all equal")
    return _given(bandwidth)
