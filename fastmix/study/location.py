"""How well each method finds the components of a location mixture."""

import re
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from scipy import stats

from ..api.location import fit_location
from ..api.normal_mixture import fit_normal_mixture
from ..base.arrays import as_floats
from ..base.errors import InputError
from ..base.resampling import Seed, check_level, check_resamples, generator
from ..base.workers import Workers, report
from ..kernels.jit import Floats
from ..models.location.objective import check_components
from ..models.location.sample import check_k
from .table import Table
from .trials import MAX_RESULTS, MAX_SIZE, listed, mean

SHAPES = {
    "normal": stats.norm,
    "laplace": stats.laplace,
    "logistic": stats.logistic,
    "cauchy": stats.cauchy,
}
METHODS = ("symmetric", "polished", "normal")
BATCH = 10


@dataclass(frozen=True, eq=False)
class _Design:
    locations: Floats
    weights: Floats
    fitters: dict[str, Callable[[Floats], Any]]
    n_resamples: int | None
    confidence_level: float
    entropy: int

    @property
    def truth(self) -> dict[str, float]:
        """The last weight follows from the others."""
        locations = {f"location{a + 1}": float(x) for a, x in enumerate(self.locations)}
        return locations | {f"weight{a + 1}": float(w) for a, w in enumerate(self.weights[:-1])}

    def __call__(self, task: tuple[Any, int, range]) -> Floats:
        """By repetition and method, each parameter's error and whether its interval covers it."""
        model, n, repetitions = task
        name, shape = _parse_shape(model)
        values = np.full((len(repetitions), len(self.fitters), 2, len(self.truth)), np.nan)
        for row, repetition in zip(values, repetitions, strict=True):
            rng = np.random.default_rng([self.entropy, zlib.crc32(name.encode()), n, repetition])
            x = rng.choice(self.locations, n, p=self.weights) + shape.rvs(size=n, random_state=rng)
            seed = int(rng.integers(1 << 62))
            for measured, fitter in zip(row, self.fitters.values(), strict=True):
                with suppress(InputError):
                    measured[:] = self._measure(fitter(x), seed)
            report(1)
        return values

    def _measure(self, fit: Any, seed: int) -> tuple[Floats, Floats]:
        truth = np.array(list(self.truth.values()))
        errors = np.append(fit.locations, fit.weights[:-1]) - truth
        if self.n_resamples is None:
            return errors, np.full(len(truth), np.nan)
        result = fit.bootstrap(self.n_resamples, self.confidence_level, seed, threads=1)
        low, high = np.transpose([result[name].confidence_interval for name in self.truth])
        return errors, (low <= truth) & (truth <= high)


def location_study(
    *,
    models: Any = ("normal", "laplace", "t2"),
    locations: Any = (-1, 1),
    weights: Any = (0.3, 0.7),
    sizes: int | Sequence[int] = (200, 10_000),
    methods: str | Sequence[str] = METHODS,
    literal: bool = False,
    repetitions: int = 200,
    n_resamples: int | None = None,
    confidence_level: float = 0.95,
    rng: Seed = None,
    threads: int | None = None,
    client: Any = None,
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
    models, sizes = listed(models, "models"), listed(sizes, "sizes")
    names, k = [_parse_shape(model)[0] for model in models], check_k(len(weights))
    if not all(isinstance(n, Integral) and k < int(n) <= MAX_SIZE for n in sizes):
        raise InputError(f"sizes must be whole numbers from {k + 1} to {MAX_SIZE:,}, not {sizes}")
    fitters = {method: _fitter(method, k, literal) for method in listed(methods, "methods")}
    most = MAX_RESULTS // (len(models) * len(sizes) * len(fitters) * 4 * k)
    if not isinstance(repetitions, Integral) or not 1 <= repetitions <= most:
        raise InputError(
            f"repetitions must be a whole number from 1 to {most:,}, not {repetitions}"
        )
    check_level(confidence_level)
    if n_resamples is not None:
        check_resamples(n_resamples)

    order, entropy = locations.argsort(), int(generator(rng).integers(1 << 63))
    shares = weights[order] / weights.sum()
    design = _Design(locations[order], shares, fitters, n_resamples, confidence_level, entropy)
    batches = [range(repetitions)[start : start + BATCH] for start in range(0, repetitions, BATCH)]
    tasks = list(product(models, map(int, sizes), batches))
    results = Workers.of(threads, client).map(design, tasks, "study", [len(t[2]) for t in tasks])
    rows = []
    with closing(results):
        for name, n in product(names, sizes):
            values = np.concatenate([next(results) for _ in batches])
            for method, measured in zip(fitters, values.swapaxes(0, 1), strict=True):
                rows += _rows({"model": name, "n": n, "method": method}, design, measured)
    title = f"Estimates of {k}-component location mixtures; {repetitions:,} repetitions"
    return Table.of(title, rows)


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


def _rows(labels: dict[str, Any], design: _Design, values: Floats) -> list[dict[str, Any]]:
    fitted, rows = values[~np.isnan(values[:, 0, 0])], []
    for (name, truth), (errors, covered) in zip(design.truth.items(), fitted.T, strict=True):
        row = {"parameter": name, "truth": truth, "bias": mean(errors)}
        row["rmse"] = np.sqrt(mean(errors**2))
        row["median_error"] = np.median(np.abs(errors)) if len(errors) else np.nan
        if design.n_resamples is not None:
            row["coverage"] = mean(covered)
        rows.append({**labels, **row, "failed": len(values) - len(fitted)})
    return rows
