"""The bootstrap engine: draw counts in seeded batches, refit them, and summarise."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..kernels.jit import Floats
from .errors import InputError
from .workers import Workers, report

Seed = int | np.random.Generator | None
Interval = tuple[float, float]

MAX_RESAMPLES = 100_000_000
CURVE_REPLICATES = 2_000  # Bands use this many, so that memory is a few numbers a replicate.


class Draw(Protocol):
    def __call__(self, rng: np.random.Generator, size: int, /) -> Any:
        """Draw `size` replicates, one a row."""


@dataclass(frozen=True, eq=False)
class Independent:
    """Resamples `total` independent observations, as counts in cells."""

    total: int
    weights: Floats

    def __call__(self, rng: np.random.Generator, size: int) -> Floats:
        occupied = np.flatnonzero(self.weights)
        shares = self.weights[occupied] / self.weights.sum()
        counts = np.zeros((size, len(self.weights)))
        counts[:, occupied] = rng.multinomial(self.total, shares, size)
        return counts


@dataclass(frozen=True, eq=False)
class Blocks:
    """Resamples whole blocks of correlated observations; `counts` is blocks by cells."""

    counts: Floats

    def __call__(self, rng: np.random.Generator, size: int) -> Floats:
        blocks = len(self.counts)
        return Independent(blocks, np.ones(blocks))(rng, size) @ self.counts


@dataclass(frozen=True, eq=False)
class Resampler:
    """What to draw, and how to refit it. All of it must pickle, to run on a cluster.

    `refit` takes one batch from each draw and returns a row for each replicate: a value for each
    of `names`, then any number of curve values. NaN in the first column marks a failed refit.
    """

    draws: tuple[Draw, ...]
    refit: Callable[..., Floats]
    names: tuple[str, ...]
    batch: int = 64


@dataclass(frozen=True, eq=False)
class Replicates:
    """The refits that succeeded: a column for each name, and the curves of the first few."""

    columns: Mapping[str, Floats]
    curves: Floats
    n_failed: int


def replicate(
    resampler: Resampler, n_resamples: int, rng: Seed, workers: Workers, label: str = "bootstrap"
) -> Replicates:
    """Run the resampler. Each batch has its own seed, so the workers do not affect the result."""
    check_resamples(n_resamples)
    entropy = int(generator(rng).integers(1 << 63))
    batches = -(-n_resamples // resampler.batch)
    step = resampler.batch * min(max(batches // (4 * workers.slots), 1), 256)
    tasks = [range(start, min(start + step, n_resamples)) for start in range(0, n_resamples, step)]
    run = partial(_run_batches, resampler, entropy)

    values = np.empty((len(resampler.names), n_resamples))
    curves = []
    with closing(workers.map(run, tasks, label, [len(task) for task in tasks])) as results:
        for task, (task_values, task_curves) in zip(tasks, results, strict=True):
            values[:, task.start : task.stop] = task_values.T
            curves.extend(task_curves)
    succeeded = ~np.isnan(values[0])
    if succeeded.sum() < 2:
        raise InputError(f"the model could not be refitted on {n_resamples} resamples of the data")
    kept = np.concatenate(curves)
    return Replicates(
        dict(
            zip(resampler.names, values if succeeded.all() else values[:, succeeded], strict=True)
        ),
        kept[succeeded[: len(kept)]],
        int(n_resamples - succeeded.sum()),
    )


def generator(rng: Seed) -> np.random.Generator:
    """Validate the `rng=` of a public function."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"rng must be a whole number from 0 up, not {rng!r}") from None


def _run_batches(resampler: Resampler, entropy: int, task: range) -> tuple[Floats, list[Floats]]:
    width = len(resampler.names)
    values, curves = np.empty((len(task), width)), []
    for start in task[:: resampler.batch]:
        size = min(resampler.batch, task.stop - start)
        rng = np.random.default_rng([entropy, start])
        rows = resampler.refit(*(draw(rng, size) for draw in resampler.draws))
        values[start - task.start :][:size] = rows[:, :width]
        if start < CURVE_REPLICATES:
            curves.append(rows[: CURVE_REPLICATES - start, width:])
        report(size)
    return values, curves


def check_resamples(n_resamples: int) -> None:
    if not isinstance(n_resamples, int | np.integer) or not 2 <= n_resamples <= MAX_RESAMPLES:
        raise InputError(f"n_resamples must be between 2 and {MAX_RESAMPLES:,}, not {n_resamples}")


def check_level(confidence_level: float) -> None:
    if not 0 < confidence_level < 1:
        raise InputError(f"confidence_level must be between 0 and 1, not {confidence_level}")


def percentile_interval(distribution: Floats, confidence_level: float) -> Interval:
    """The central share of the replicates that are not NaN. Infinite ones are in order."""
    values = distribution[~np.isnan(distribution)]
    if len(values) == 0:
        return np.nan, np.nan
    tail = (1 - confidence_level) / 2
    low = np.quantile(values, tail, method="lower")
    return float(low), float(np.quantile(values, 1 - tail, method="higher"))


@dataclass(frozen=True, eq=False)
class Band:
    """Pointwise limits of a curve at the points `x`."""

    x: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, x: Floats, curves: Floats, confidence_level: float) -> "Band":
        tail = (1 - confidence_level) / 2
        return cls(x, *np.quantile(curves, [tail, 1 - tail], axis=0))
