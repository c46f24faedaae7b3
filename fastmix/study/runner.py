"""Run any study: draw seeded samples in every setting, and measure every method on each."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import product
from numbers import Integral
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.resampling import Seed, generator
from ..base.workers import Workers, report
from ..kernels.jit import Floats

MAX_SIZE = 10_000_000
MAX_RESULTS = 100_000_000  # Numbers kept until the end.


class BrokenMethodError(InputError):
    """A fault in a user's function. It stops the study, where other errors cost only a sample."""


class Setting(Protocol):
    @property
    def labels(self) -> dict[str, Any]:
        """The first columns of its rows."""

    @property
    def batch(self) -> int:
        """How many samples make one task."""

    def draw(self, entropy: int, repetitions: range) -> Iterable[Any]:
        """The samples depend on the seed and this setting, and not on the rest of the study."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """A method in a setting: a row of measurements for each sample that it could fit."""

    setting: Any
    method: str
    values: Floats
    failed: int

    def row(self, **summaries: Any) -> dict[str, Any]:
        return {**self.setting.labels, "method": self.method, **summaries, "failed": self.failed}


@dataclass(frozen=True, eq=False)
class Runner:
    """`measure(method, sample)` gives `width` numbers, of which the first is never NaN."""

    settings: Sequence[Setting]
    methods: Mapping[str, Any]
    measure: Callable[[Any, Any], ArrayLike]
    width: int

    def run(self, repetitions: int, rng: Seed, workers: Workers) -> tuple[list[Outcome], list[str]]:
        """Also say why any fits failed."""
        if not isinstance(repetitions, Integral) or repetitions < 1:
            raise InputError(f"repetitions must be a whole number from 1 up, not {repetitions}")
        shape = len(self.settings), len(self.methods), repetitions, self.width
        if np.prod(shape, dtype=float) > MAX_RESULTS:
            raise InputError(f"the study would exceed the limit of {MAX_RESULTS:,} results")
        entropy = int(generator(rng).integers(1 << 63))
        tasks = [
            (index, entropy, range(repetitions)[start : start + setting.batch])
            for index, setting in enumerate(self.settings)
            for start in range(0, repetitions, setting.batch)
        ]
        values, reasons = np.empty(shape), dict[str, str]()
        sizes = [len(batch) for *_, batch in tasks]
        with closing(workers.map(self._run_batch, tasks, "study", sizes)) as results:
            for (index, _, batch), (measured, errors) in zip(tasks, results, strict=True):
                values[index, :, batch.start : batch.stop] = measured
                reasons = errors | reasons

        outcomes, pairs = [], product(self.settings, self.methods)
        for (setting, method), rows in zip(pairs, values.reshape(-1, *shape[2:]), strict=True):
            fitted = rows[~np.isnan(rows[:, 0])]
            outcomes.append(Outcome(setting, method, fitted, repetitions - len(fitted)))
        notes = [
            f"Samples are left out where {method} failed: {why}" for method, why in reasons.items()
        ]
        return outcomes, notes

    def _run_batch(self, task: tuple[int, int, range]) -> tuple[Floats, dict[str, str]]:
        index, entropy, batch = task
        values, errors = np.full((len(self.methods), len(batch), self.width), np.nan), {}
        for i, sample in enumerate(self.settings[index].draw(entropy, batch)):
            for j, (name, method) in enumerate(self.methods.items()):
                try:
                    values[j, i] = self.measure(method, sample)
                except BrokenMethodError:
                    raise
                except InputError as error:
                    errors[name] = str(error)
            report(1)
        return values, errors


def mean(values: Any) -> float:
    """NaN, without a warning, if no sample could be measured."""
    return float(np.mean(values)) if len(values) else np.nan


def listed(values: Any, name: str) -> list[Any]:
    """Accept one value in place of a list of them."""
    is_several = isinstance(values, Iterable) and not isinstance(values, str)
    if not (items := list(values) if is_several else [values]):
        raise InputError(f"{name} is empty")
    return items
