"""The estimators. A field is an option, and so a keyword of `fastmix.fit` and a flag.

The command's help is made from this file, so each method's code is imported only when it runs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar

from ..base.errors import InputError
from ..base.workers import thread_pool

if TYPE_CHECKING:
    from .problem import Estimate, Problem

ALPHA_MIN, LEAST_ALPHA = 0.05, 1e-12
MAX_CELLS = 10_000


def option(default: Any, help: str, **flag: Any) -> Any:
    """A field, with what `argparse` needs to know of its flag."""
    return field(default=default, metadata={"help": help, **flag})


@dataclass(frozen=True)
class Estimator(ABC):
    name: ClassVar[str]

    literal: bool = option(False, "the method as published, without its safeguards")

    @abstractmethod
    def __call__(self, problem: "Problem") -> "Estimate": ...

    def fit(
        self, problems: Iterable["Problem"], threads: int = 1
    ) -> Sequence["Estimate | InputError"]:
        """Fit many problems, with the error in place of each that fails."""
        estimates: list[Estimate | InputError] = []
        for problem in problems:
            try:
                estimates.append(self(problem))
            except InputError as error:
                estimates.append(error.with_traceback(None))
        return estimates


@dataclass(frozen=True)
class Cdf(Estimator):
    name = "cdf"

    alpha_min: float = option(
        ALPHA_MIN, "cdf --literal: where the infimum starts", type=float, metavar="ALPHA"
    )
    monotone: bool = option(True, "cdf: let the local FDR rise again in a tail")

    def __post_init__(self) -> None:
        if self.alpha_min != ALPHA_MIN and not self.literal:
            raise InputError("alpha_min applies only with literal=True; the default chooses alpha")
        if not isinstance(self.alpha_min, Real) or not LEAST_ALPHA <= self.alpha_min < 1:
            raise InputError(
                f"alpha_min must be from {LEAST_ALPHA} to below 1, not {self.alpha_min!r}"
            )

    def __call__(self, problem: "Problem") -> "Estimate":
        if self.literal:
            from .cdf.literal import fit_literal

            return fit_literal(problem, self.alpha_min)
        from .cdf.estimate import fit_cdf

        return fit_cdf([problem], self.monotone)[0]

    def fit(
        self, problems: Iterable["Problem"], threads: int = 1
    ) -> Sequence["Estimate | InputError"]:
        from .cdf.estimate import fit_cdf

        if self.literal:
            return super().fit(problems)
        with thread_pool(1) as pool:
            return fit_cdf(problems, self.monotone, pool.map if threads > 1 else map)


@dataclass(frozen=True)
class Multinomial(Estimator):
    name = "multinomial"

    cells: int | None = option(None, "multinomial: the number of cells", type=int, metavar="N")

    def __post_init__(self) -> None:
        cells = self.cells
        if cells is not None and not (isinstance(cells, Integral) and 2 <= cells <= MAX_CELLS):
            raise InputError(f"cells must be a whole number from 2 to {MAX_CELLS:,}, not {cells}")

    def __call__(self, problem: "Problem") -> "Estimate":
        from .multinomial import fit_multinomial

        return fit_multinomial(problem, self.literal, self.cells)


@dataclass(frozen=True)
class Mle(Estimator):
    """Maximises sum log w(Y) - sum log(1 - rho + rho w(T)) over the pooled values T.

    Here w = 1 - pi1 + pi1 exp(alpha + beta r), r is the transformed value and rho = n / (m + n).
    By default pi1 is 0 unless the likelihood ratio rejects H = F, and far outliers have a bounded
    effect; `literal` gives the bare maximum of Wu, Abedin and Nettleton (2018).
    """

    name = "mle"

    tilt: str = option("linear", "mle, mhde: linear or quadratic")
    transform: str | Callable[..., Any] | None = option(None, "mle, mhde: log1p, log or sqrt")

    def __post_init__(self) -> None:
        if self.tilt not in ("linear", "quadratic"):
            raise InputError(f"tilt must be linear or quadratic, not {self.tilt!r}")

    def __call__(self, problem: "Problem") -> "Estimate":
        from .tilt.estimate import TiltEstimate
        from .tilt.model import TiltModel

        return TiltEstimate.of(
            problem, *TiltModel.of(problem, self.literal, self.tilt, self.transform)
        )


@dataclass(frozen=True)
class Mhde(Mle):
    name = "mhde"

    def __call__(self, problem: "Problem") -> "Estimate":
        from .tilt.mhde import fit_mhde

        return fit_mhde(problem, self.literal, self.tilt, self.transform)


METHODS: Mapping[str, type[Estimator]] = {each.name: each for each in (Cdf, Multinomial, Mle, Mhde)}
OPTIONS: Mapping[str, Field[Any]] = {f.name: f for each in METHODS.values() for f in fields(each)}


def estimator(method: str, options: Mapping[str, Any]) -> Estimator:
    """Look up a method, and give it those of the `options` that are not None."""
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    given = {name: value for name, value in options.items() if value is not None}
    if unknown := given.keys() - METHODS[method].__dataclass_fields__.keys():
        raise InputError(f"method {method!r} has no option {min(unknown)}")
    return METHODS[method](**given)
