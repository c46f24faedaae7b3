"""Draw seeded samples in every setting of a study, and measure every method on each."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.errors import InputError
from ..base.resampling import Seed, generator
from ..base.workers import Workers, report
from ..kernels.jit import Floats
from ..models.estimators import estimator
from ..models.problem import Estimate, Problem
from ..nulls import Control, Null
from ..nulls.control import CONTROL_BINNING
from ..tally.bins import Tally
from .models import Model, parse_model

Models = str | Model | Sequence[str | Model]
Sizes = int | Sequence[int | tuple[int, int]]
Estimator = Callable[[Problem], Estimate]

MAX_SIZE = 10_000_000
MAX_RESULTS = 100_000_000  # Numbers kept until the end.
BATCH = 50
BATCH_VALUES = 200_000


@dataclass(frozen=True, eq=False)
class Draw:
    """One data set. It has no controls if the null is known. `seed` is for resampling it."""

    model: Model
    test: Floats
    is_signal: NDArray[np.bool_]
    control: Floats
    seed: int

    @cached_property
    def problem(self) -> Problem:
        sampled, alternative = len(self.control) > 0, self.model.alternative
        null: Null = (
            Control(Tally.of(self.control, binning=CONTROL_BINNING))
            if sampled
            else self.model.components[0]
        )
        return Problem(Tally.of(self.test, binning=null.binning(alternative)), null, alternative)


@dataclass(frozen=True, eq=False)
class Setting:
    model: Model
    pi1: float
    m: int
    n: int

    @property
    def labels(self) -> dict[str, Any]:
        return {"model": str(self.model), "pi1": self.pi1, "m": self.m, "n": self.n}

    def draw(self, entropy: int, repetitions: range) -> list[Draw]:
        """The samples depend on the seed and this setting, and not on the rest of the study."""
        key = zlib.crc32(repr(self.labels).encode())
        rng, rows = np.random.default_rng([entropy, key, repetitions.start]), len(repetitions)
        null = self.model.null.rvs((rows, self.n + self.m), random_state=rng).astype(np.float64)
        signal = self.model.signal.rvs((rows, self.n), random_state=rng)
        is_signal = rng.random((rows, self.n)) < self.pi1
        test, control = np.where(is_signal, signal, null[:, : self.n]), null[:, self.n :]
        seeds = rng.integers(1 << 62, size=rows).tolist()
        return list(map(partial(Draw, self.model), test, is_signal, control, seeds))


@dataclass(frozen=True, eq=False)
class Outcome:
    """A method in a setting: a row of measurements for each sample that it could fit."""

    setting: Setting
    method: str
    values: Floats
    failed: int

    def row(self, **summaries: Any) -> dict[str, Any]:
        return {**self.setting.labels, "method": self.method, **summaries, "failed": self.failed}


@dataclass(frozen=True, eq=False)
class Design:
    """Every combination of a study's models, shares and sizes, and the methods to compare."""

    settings: Sequence[Setting]
    estimators: dict[str, Estimator]
    repetitions: int

    @classmethod
    def of(
        cls,
        models: Models,
        pi1: float | Sequence[float],
        sizes: Sizes,
        methods: str | Sequence[str],
        literal: bool,
        repetitions: int,
    ) -> "Design":
        """Validate the arguments that all studies share."""
        if not isinstance(repetitions, Integral) or repetitions < 1:
            raise InputError(f"repetitions must be a whole number from 1 up, not {repetitions}")
        grid = product(
            map(parse_model, listed(models, "models")),
            map(_size, listed(sizes, "sizes")),
            map(_share, listed(pi1, "pi1")),
        )
        settings = [Setting(model, share, *size) for model, size, share in grid]
        estimators = {text: _estimator(text, literal) for text in listed(methods, "methods")}
        return cls(settings, estimators, repetitions)

    def run(
        self,
        measure: Callable[[Estimator, Draw], Sequence[float]],
        width: int,
        rng: Seed,
        workers: Workers,
    ) -> tuple[list[Outcome], list[str]]:
        """Take `width` measurements of each method on each sample. Also say why any fits failed."""
        shape = len(self.settings), len(self.estimators), self.repetitions, width
        if np.prod(shape, dtype=float) > MAX_RESULTS:
            raise InputError(f"the study would exceed the limit of {MAX_RESULTS:,} results")
        # Any method can fit this sample, so an error here is in the options: raise it at once.
        (rehearsal,) = Setting(parse_model("M5"), 0.5, 50, 50).draw(0, range(1))
        for fit in self.estimators.values():
            measure(fit, rehearsal)
        places = [
            (index, range(start, min(start + step, self.repetitions)))
            for index, setting in enumerate(self.settings)
            for step in [min(BATCH, BATCH_VALUES // (setting.m + setting.n) + 1)]
            for start in range(0, self.repetitions, step)
        ]
        entropy = int(generator(rng).integers(1 << 63))
        run = partial(_run_batch, self, measure, width, entropy)
        values, reasons = np.empty(shape), dict[str, str]()
        sizes = [len(batch) for _, batch in places]
        with closing(workers.map(run, places, "study", sizes)) as results:
            for (index, batch), (measured, errors) in zip(places, results, strict=True):
                values[index, :, batch.start : batch.stop] = measured
                reasons = errors | reasons

        fitted, outcomes = ~np.isnan(values[..., 0]), []
        for (i, setting), (j, method) in product(
            enumerate(self.settings), enumerate(self.estimators)
        ):
            kept = values[i, j, fitted[i, j]]
            outcomes.append(Outcome(setting, method, kept, self.repetitions - len(kept)))
        notes = [
            f"Samples are left out where {method} failed: {why}" for method, why in reasons.items()
        ]
        return outcomes, notes


def _run_batch(
    design: Design,
    measure: Callable[[Estimator, Draw], Sequence[float]],
    width: int,
    entropy: int,
    place: tuple[int, range],
) -> tuple[Floats, dict[str, str]]:
    samples = design.settings[place[0]].draw(entropy, place[1])
    values, errors = np.full((len(design.estimators), len(samples), width), np.nan), {}
    for i, sample in enumerate(samples):
        for j, (method, fit) in enumerate(design.estimators.items()):
            try:
                values[j, i] = measure(fit, sample)
            except InputError as error:
                errors[method] = str(error)
        report(1)
    return values, errors


def mean(values: Any) -> float:
    """NaN, without a warning, if no sample could be measured."""
    return float(np.mean(values)) if len(values) else np.nan


def listed(values: Any, name: str) -> list[Any]:
    """Accept one value in place of a list of them."""
    items = (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )
    if not items:
        raise InputError(f"{name} is empty")
    return items


def _share(pi1: Any) -> float:
    if not isinstance(pi1, Real) or not 0 <= float(pi1) <= 1:
        raise InputError(f"pi1 must be between 0 and 1, not {pi1}")
    return float(pi1)


def _size(size: Any) -> tuple[int, int]:
    pair = np.broadcast_to(size, 2) if np.shape(size) in ((), (2,)) else np.empty(0)
    if pair.dtype.kind not in "iu" or pair[1] < 2 or not 0 <= pair.min() <= pair.max() <= MAX_SIZE:
        raise InputError(
            f"a size is a whole number n from 2 to {MAX_SIZE:,}, or a pair of m controls and n "
            f"statistics, not {size}"
        )
    return int(pair[0]), int(pair[1])


def _estimator(text: str, literal: bool) -> Estimator:
    """Interpret a method with its options, as in "multinomial:cells=10,literal=true"."""
    name, _, rest = str(text).partition(":")
    options: dict[str, Any] = {"literal": literal}
    for option in filter(None, rest.split(",")):
        key, equals, value = option.partition("=")
        if not equals:
            raise InputError(f"write a method's options as in 'multinomial:cells=10', not {text!r}")
        options[key] = {"true": True, "false": False}.get(value.lower(), value)
        with suppress(ValueError):
            options[key] = int(value) if value.isdigit() else float(value)
    return estimator(name, options)
