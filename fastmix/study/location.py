"""How well each method finds the components of a location mixture."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from ..api.location import fit_location
from ..api.normal_mixture import fit_normal_mixture
from ..base.arrays import as_floats
from ..base.errors import InputError
from ..base.resampling import Seed, check_level, check_resamples
from ..base.workers import Workers
from ..kernels.jit import Floats
from ..models.location.inference import parameters
from ..models.location.objective import check_components
from ..models.location.sample import check_k
from .runner import MAX_SIZE, Outcome, Runner, listed, mean
from .table import Table

if TYPE_CHECKING:
    from distributed import Client
    from scipy.stats.distributions import rv_frozen

SHAPES = {
    "normal": stats.norm,
    "laplace": stats.laplace,
    "logistic": stats.logistic,
    "cauchy": stats.cauchy,
}
METHODS = ("symmetric", "polished", "normal")


@dataclass(frozen=True, eq=False)
class _LocationSetting:
    name: str
    shape: Any
    n: int
    locations: Floats
    weights: Floats

    batch = 10

    @property
    def labels(self) -> dict[str, Any]:
        return {"model": self.name, "n": self.n}

    def draw(self, entropy: int, repetitions: range) -> Iterator[tuple[Floats, int]]:
        """Each sample, with a seed for resampling it."""
        key = zlib.crc32(self.name.encode())
        for repetition in repetitions:
            rng = np.random.default_rng([entropy, key, self.n, repetition])
            centres = rng.choice(self.locations, self.n, p=self.weights)
            noise = self.shape.rvs(size=self.n, random_state=rng)
            yield centres + noise, int(rng.integers(1 << 62))


def location_study(
    *,
    models: "str | rv_frozen | Sequence[str | rv_frozen]" = ("normal", "laplace", "t2"),
    locations: ArrayLike = (-1, 1),
    weights: ArrayLike = (0.3, 0.7),
    sizes: int | Sequence[int] = (200, 10_000),
    methods: str | Sequence[str] = METHODS,
    literal: bool = False,
    repetitions: int = 200,
    n_resamples: int | None = None,
    confidence_level: float = 0.95,
    rng: Seed = None,
    threads: int | None = None,
    client: "Client | None" = None,
) -> Table:
    """Simulate the accuracy of the location-mixture estimators.

    All methods see the same samples, and a seed gives the same table on any workers.

    Parameters
    ----------
    models : str, frozen SciPy distribution, or a list of them
        The shape of the components: "normal", "laplace", "logistic", "cauchy", or "t2", "t5", ...
    locations, weights : array_like
        The true components.
    sizes : int or a list of them
    methods : str or a list of them
        "symmetric" is `fit_location`, "polished" adds its polish, and "normal" is
        `fit_normal_mixture`.
    literal : bool
        Use the symmetric estimator as published.
    repetitions : int
    n_resamples, confidence_level
        With `n_resamples`, also measure the coverage of the bootstrap intervals.
    rng, threads, client
        A seed, and where to run.

    Returns
    -------
    Table
        A row for each model, size, method and parameter. Gross errors swell the `rmse` in small
        samples, so the `median_error` (in absolute value) stands beside it.

    Examples
    --------
    >>> table = location_study(models="t2", sizes=5000, repetitions=5, rng=0)
    >>> rmse = table["rmse"][table["parameter"] == "location2"]
    >>> (rmse < 0.1).tolist()
    [True, True, False]
    """
    locations, weights = as_floats(locations, "locations"), as_floats(weights, "weights")
    check_components(locations, weights)
    shapes = [_parse_shape(model) for model in listed(models, "models")]
    sizes, k = listed(sizes, "sizes"), check_k(len(weights))
    if not all(isinstance(n, Integral) and k < int(n) <= MAX_SIZE for n in sizes):
        raise InputError(f"sizes must be whole numbers from {k + 1} to {MAX_SIZE:,}, not {sizes}")
    fitters = {method: _fitter(method, k, literal) for method in listed(methods, "methods")}
    check_level(confidence_level)
    if n_resamples is not None:
        check_resamples(n_resamples)

    order = locations.argsort()
    true = locations[order], weights[order] / weights.sum()
    settings = [_LocationSetting(*shape, int(n), *true) for shape in shapes for n in sizes]
    truth = dict(list(parameters(*true, np.nan).items())[: 2 * k - 1])  # The last weight follows.
    measure = partial(_measure, truth, n_resamples, confidence_level)
    runner = Runner(settings, fitters, measure, 2 * len(truth))
    outcomes, notes = runner.run(repetitions, rng, Workers.of(threads, client))
    rows = [row for each in outcomes for row in _rows(each, truth, n_resamples is not None)]
    title = f"Estimates of {k}-component location mixtures; {repetitions:,} repetitions"
    return Table.of(title, rows, notes)


def _parse_shape(model: Any) -> tuple[str, Any]:
    if hasattr(model, "dist"):
        arguments = [*map(str, model.args), *(f"{k}={v}" for k, v in model.kwds.items())]
        return f"{model.dist.name}({','.join(arguments)})", model
    if re.fullmatch(r"t[1-9]\d*", str(model)):
        return model, stats.t(float(model[1:]))
    if str(model) not in SHAPES:
        raise InputError(f"a model is one of {', '.join(SHAPES)}, or t2, t5, ..., not {model!r}")
    return model, SHAPES[model]


def _fitter(method: str, k: int, literal: bool) -> Callable[[Floats], Any]:
    if method not in METHODS:
        raise InputError(f"a method is one of {', '.join(METHODS)}, not {method!r}")
    if method == "normal":
        return partial(fit_normal_mixture, k=k, threads=1)
    return partial(fit_location, k=k, literal=literal, polish=method == "polished", threads=1)


def _measure(
    truth: dict[str, float],
    n_resamples: int | None,
    level: float,
    fitter: Callable[[Floats], Any],
    sample: tuple[Floats, int],
) -> Floats:
    """Each parameter's error, and then whether each is in its interval."""
    (x, seed), true = sample, np.array(list(truth.values()))
    fit, covered = fitter(x), np.full(len(true), np.nan)
    if n_resamples is not None:
        result = fit.bootstrap(n_resamples, level, seed, threads=1)
        low, high = np.transpose([result[name].confidence_interval for name in truth])
        covered = (low <= true) & (true <= high)
    return np.append(np.append(fit.locations, fit.weights[:-1]) - true, covered)


def _rows(outcome: Outcome, truth: dict[str, float], resampled: bool) -> Iterator[dict[str, Any]]:
    measured = np.split(outcome.values.T, 2)
    for (name, true), errors, covered in zip(truth.items(), *measured, strict=True):
        yield outcome.row(
            parameter=name,
            truth=true,
            bias=mean(errors),
            rmse=np.sqrt(mean(errors**2)),
            median_error=np.median(np.abs(errors)) if len(errors) else np.nan,
            **({"coverage": mean(covered)} if resampled else {}),
        )
