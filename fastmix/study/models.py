"""The mixtures from which studies draw."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import stats

from ..base.errors import InputError
from ..kernels.jit import Floats
from ..nulls import Alternative, Null, choose_alternative, parse_null

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

# Table 1 of Wu, Abedin and Nettleton (2018). SciPy's uniform takes a start and a width.
MODELS = {
    "M1": "norm(0,1)+norm(1,1)",
    "M2": "norm(0,1)+norm(5,1)",
    "M3": "poisson(2)+poisson(4)",
    "M4": "poisson(2)+poisson(6)",
    "M5": "uniform(0,4)+uniform(2,4)",
}
_TERM = r"(\w+)\(([^()]*)\)"


@dataclass(frozen=True, eq=False)
class Model:
    """The components of (1 - pi1) F + pi1 G.

    Parameters
    ----------
    null, signal : frozen SciPy distributions
        F and G.
    alternative : {"greater", "less", "two-sided"}
        The side of F on which the estimators look for G.
    name : str, optional
        For tables.

    Examples
    --------
    >>> from scipy import stats
    >>> round(Model(stats.norm(0, 1), stats.norm(1, 1)).optimal_rate(0.5), 4)
    0.3085
    """

    null: "rv_frozen"
    signal: "rv_frozen"
    alternative: Alternative = "greater"
    name: str = ""

    def __post_init__(self) -> None:
        for component in (self.null, self.signal):
            if not hasattr(component, "dist"):
                raise InputError(f"a model needs frozen SciPy distributions, not {component!r}")
            if np.ndim(median := component.median()) or not np.isfinite(median):
                raise InputError(f"a model's {component.dist.name} has invalid parameters")
        object.__setattr__(self, "alternative", choose_alternative(self.alternative, None))

    def __str__(self) -> str:
        return self.name or "+".join(map(str, self.components)).replace(" ", "")

    @cached_property
    def components(self) -> tuple[Null, Null]:
        return parse_null(self.null), parse_null(self.signal)

    @cached_property
    def _masses(self) -> list[Floats]:
        """Of F and G in narrow cells. Only the few in which two densities cross blur a minimum."""
        scores = np.linspace(-7, 7, 7001)
        quantiles = np.unique([component.from_z(scores) for component in self.components])
        edges = np.union1d(quantiles, np.nextafter(quantiles, -np.inf))
        return [np.diff(part.lower(edges), prepend=0, append=1) for part in self.components]

    def optimal_rate(self, pi1: float) -> float:
        """The least possible misclassification rate: the integral of min((1 - pi1) f, pi1 g)."""
        f, g = self._masses
        return float(np.minimum((1 - pi1) * f, pi1 * g).sum())


def parse_model(model: str | Model) -> Model:
    """Interpret "M1" to "M5", or F and G as in "t(5)+t(5,3)" or "norm()+norm(0,3):two-sided"."""
    if isinstance(model, Model):
        return model
    name = "".join(str(model).split())
    found = re.fullmatch(rf"{_TERM}\+{_TERM}(?::([\w-]+))?", MODELS.get(name.upper(), name))
    if found is None:
        raise InputError(
            f"a model is one of {', '.join(MODELS)}, or two SciPy distributions as in "
            f"'{MODELS['M1']}', not {model!r}"
        )
    null, signal = _distribution(*found.group(1, 2)), _distribution(*found.group(3, 4))
    return Model(null, signal, choose_alternative(found[5], "greater"), name)


def _distribution(name: str, arguments: str) -> "rv_frozen":
    family = getattr(stats, name, None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise InputError(f"scipy.stats has no distribution {name!r}")
    try:
        return family(*(float(argument) for argument in arguments.split(",") if arguments))
    except (TypeError, ValueError):
        raise InputError(f"scipy.stats.{name} does not take the numbers ({arguments})") from None
