"""The settings and the samples of the studies of pi1."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.errors import InputError
from ..base.resampling import Seed
from ..base.workers import Workers
from ..kernels.jit import Floats
from ..models.estimators import Estimator
from ..models.problem import Estimate, Problem
from ..nulls import Control, Null
from ..nulls.control import CONTROL_BINNING
from ..tally.bins import Tally
from .methods import Answer, Method, Methods, parse_methods
from .models import Model, parse_model
from .runner import MAX_SIZE, Outcome, Runner, listed

Models = str | Model | Sequence[str | Model]
Sizes = int | Sequence[int | tuple[int, int]]

BATCH = 50
BATCH_VALUES = 200_000


@dataclass(frozen=True, eq=False)
class Trial:
    """One data set. It has no controls if the null is known. `seed` is for resampling it."""

    model: Model
    test: Floats
    is_signal: NDArray[np.bool_]
    control: Floats
    seed: int

    @cached_property
    def null(self) -> Null:
        if len(self.control) == 0:
            return self.model.components[0]
        return Control(Tally.of(self.control, binning=CONTROL_BINNING))

    @cached_property
    def problem(self) -> Problem:
        null, alternative = self.null, self.model.alternative
        return Problem(Tally.of(self.test, binning=null.binning(alternative)), null, alternative)

    def fit(self, method: Method) -> Estimate | Answer:
        if isinstance(method, Estimator):
            return method(self.problem)
        if method.takes_pvalues:
            return method(self.null.pvalue(self.test, self.model.alternative))
        return method(self.test, self.control)


@dataclass(frozen=True, eq=False)
class ShareSetting:
    model: Model
    pi1: float
    m: int
    n: int

    @property
    def labels(self) -> dict[str, Any]:
        return {"model": str(self.model), "pi1": self.pi1, "m": self.m, "n": self.n}

    @property
    def batch(self) -> int:
        return min(BATCH, BATCH_VALUES // (self.m + self.n) + 1)

    def draw(self, entropy: int, repetitions: range) -> list[Trial]:
        key = zlib.crc32(repr(self.labels).encode())
        rng, rows = np.random.default_rng([entropy, key, repetitions.start]), len(repetitions)
        null = self.model.null.rvs((rows, self.n + self.m), random_state=rng).astype(np.float64)
        signal = self.model.signal.rvs((rows, self.n), random_state=rng)
        is_signal = rng.random((rows, self.n)) < self.pi1
        test, control = np.where(is_signal, signal, null[:, : self.n]), null[:, self.n :]
        seeds = rng.integers(1 << 62, size=rows).tolist()
        return list(map(partial(Trial, self.model), test, is_signal, control, seeds))


@dataclass(frozen=True, eq=False)
class Design:
    """Every combination of a study's models, shares and sizes, and the methods to compare."""

    settings: Sequence[ShareSetting]
    methods: dict[str, Method]
    repetitions: int

    @classmethod
    def of(
        cls,
        models: Models,
        pi1: float | Sequence[float],
        sizes: Sizes,
        methods: Methods,
        literal: bool,
        repetitions: int,
    ) -> "Design":
        grid = product(
            map(parse_model, listed(models, "models")),
            map(_size, listed(sizes, "sizes")),
            map(_share, listed(pi1, "pi1")),
        )
        settings = [ShareSetting(model, share, *size) for model, size, share in grid]
        return cls(settings, parse_methods(methods, literal), repetitions)

    def run(
        self,
        measure: Callable[[Any, Trial], Sequence[float]],
        width: int,
        rng: Seed,
        workers: Workers,
    ) -> tuple[list[Outcome], list[str]]:
        # Our methods can all fit this sample, so an error here is in the options: raise it at once.
        (rehearsal,) = ShareSetting(parse_model("M5"), 0.5, 50, 50).draw(0, range(1))
        for method in self.methods.values():
            if isinstance(method, Estimator):
                measure(method, rehearsal)
        runner = Runner(self.settings, self.methods, measure, width)
        return runner.run(self.repetitions, rng, workers)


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
