"""The normal mixture with one variance, by maximum likelihood: the parametric rival."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from ..base.arrays import as_numbers
from ..base.errors import InputError
from ..base.names import Names
from ..base.resampling import Multinomial, Resampler, Seed, check_level, replicate
from ..base.workers import Workers
from ..kernels.jit import Floats, read_only
from ..kernels.normal_mixture import climb
from ..models.location.curve import Curve
from ..models.location.estimate import nearest_residuals
from ..models.location.inference import coarse_size, parameters, pool_moments
from ..models.location.sample import check_distinct, check_k
from ..passes.origin import NO_ORIGIN, Origin
from ..passes.sample import Sample
from ..results.bootstrap import Bootstrap
from ..results.location import align, describe_components
from ..tally.bins import Tally

WIDEST_RANGE = 1e150  # Its square must be a float.
START_LEVELS = np.array([0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1])


@dataclass(frozen=True, eq=False, repr=False)
class NormalMixtureFit:
    """Normal components with a common `variance`; see `fastmix.fit_normal_mixture`."""

    locations: Floats
    weights: Floats
    variance: float
    log_likelihood: float
    tally: Tally
    origin: Origin = NO_ORIGIN

    @property
    def n(self) -> int:
        return self.tally.n

    @property
    def n_missing(self) -> int:
        return self.tally.missing

    def _log_joint(self, x: Any) -> Floats:
        residuals = as_numbers(x, "the points")[..., None] - self.locations
        log_density = -(residuals**2 / self.variance + np.log(2 * np.pi * self.variance)) / 2
        return np.log(self.weights) + log_density

    def mixture_pdf(self, x: Any) -> Floats:
        """The fitted density of the data at `x`."""
        return np.exp(self._log_joint(x)).sum(axis=-1)

    def posterior(self, x: Any) -> Floats:
        """The probability that each value comes from each component, along a last axis of K."""
        log_joint = self._log_joint(x)
        joint = np.exp(log_joint - log_joint.max(axis=-1, keepdims=True))
        return joint / joint.sum(axis=-1, keepdims=True)

    def bootstrap(
        self,
        n_resamples: int = 1000,
        confidence_level: float = 0.95,
        rng: Seed = None,
        threads: int | None = None,
        client: Any = None,
    ) -> Bootstrap:
        """As `LocationFit.bootstrap`; each refit starts afresh from the same scattered points."""
        check_level(confidence_level)
        estimates = parameters(self.locations, self.weights, self.variance)
        counts, means, variances = _coarse_cells(self.tally, len(self.weights))
        refit = partial(_refit, means, variances, len(self.weights))
        resampler = Resampler((Multinomial(self.n, counts),), refit, tuple(estimates), batch=8)
        replicates = replicate(resampler, n_resamples, rng, Workers.of(threads, client))
        return Bootstrap.of_percentiles(estimates, replicates, [], confidence_level)

    def to_dict(self) -> dict[str, Any]:
        return {
            "locations": self.locations.tolist(),
            "weights": self.weights.tolist(),
            "variance": self.variance,
            "log_likelihood": self.log_likelihood,
            "n": self.n,
            "n_missing": self.n_missing,
        }

    def __repr__(self) -> str:
        lines = describe_components(self, np.sqrt(self.variance))
        lines.append(("Variance", f"{self.variance:.4g}"))
        lines.append(("Likelihood", f"log {self.log_likelihood:.8g}, with normal components"))
        return "\n".join([*self.origin.lines(12), *align(lines)])


def fit_normal_mixture(
    data: Any,
    k: int = 2,
    *,
    column: str | None = None,
    counts: Any = None,
    where: Names = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    threads: int | None = None,
    client: Any = None,
) -> NormalMixtureFit:
    """Fit `k` normal components with one variance, by accelerated EM from fixed starts.

    The arguments are those of `fit_location`. This is the more efficient fit if the components
    are normal; with heavy tails it spends a component on the outliers.

    Examples
    --------
    >>> import fastmix
    >>> fit = fastmix.fit_normal_mixture(fastmix.datasets.faithful())
    >>> fit.locations.round(2), fit.weights.round(4)
    (array([54.61, 80.09]), array([0.3608, 0.6392]))
    """
    k, workers = check_k(k), Workers.of(threads, client)
    table = {"column": column, "counts": counts, "where": where, "encoding": encoding}
    tally, origin = Sample.of(data, table | {"sheet": sheet}).tally(workers)
    check_distinct(tally, k)
    if not 1 / WIDEST_RANGE < tally.high[-1] - tally.low[0] < WIDEST_RANGE:
        raise InputError(f"a normal mixture needs a range between 1e-150 and {WIDEST_RANGE:g}")
    cells, means, variances = _coarse_cells(tally, k)
    best = _maximise(means, cells, float(cells @ variances), k)
    log_likelihood = climb(tally.points.copy(), tally.counts.astype(float), 0.0, best, 1e-9, 1000)
    row = _as_row(best)
    return NormalMixtureFit(
        read_only(row[:k]), read_only(row[k:-1]), float(row[-1]), log_likelihood, tally, origin
    )


def _coarse_cells(tally: Tally, k: int) -> tuple[Floats, Floats, Floats]:
    curve = Curve.of(tally)
    low, high = tally.low[0], tally.high[-1]
    unit = Curve((curve.knots - low) / (high - low), curve.cells)
    counts, means, variances = pool_moments(curve, unit.thinning(coarse_size(curve, k)))
    return counts[counts > 0], means[counts > 0], variances[counts > 0]


def _maximise(points: Floats, counts: Floats, within: float, k: int) -> Floats:
    """Climb roughly from each choice of k quantiles, and the best one to the top.

    The parameters are the means, the logs of the weights, and the log of the variance.
    """
    n = counts.sum()
    quantiles = points[counts.cumsum().searchsorted(START_LEVELS * (n - 1), "right")]
    starts = []
    for means in np.unique(list(combinations(quantiles, k)), axis=0):
        variance = (counts @ nearest_residuals(points, means) ** 2 + within) / n
        start = np.concatenate([means, np.full(k, -np.log(k)), [np.log(variance)]])
        starts.append((climb(points, counts, within, start, 1e-3, 15), start))
    best = max(starts, key=lambda reached: reached[0])[1]
    climb(points, counts, within, best, 1e-7, 1000)
    return best


def _as_row(fitted: Floats) -> Floats:
    k = len(fitted) // 2
    order = fitted[:k].argsort()
    return np.concatenate([fitted[order], np.exp(fitted[k + order]), np.exp(fitted[-1:])])


def _refit(means: Floats, variances: Floats, k: int, batch: Floats) -> Floats:
    rows = np.full((len(batch), 2 * k + 1), np.nan)
    for row, counts in zip(rows, batch, strict=True):
        if np.count_nonzero(counts) > k:
            row[:] = _as_row(_maximise(means, counts, counts @ variances, k))
    return rows
