"""How far one outlier moves each estimate."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import as_floats
from ..base.errors import InputError
from ..base.resampling import Seed
from ..base.workers import Workers
from ..kernels.jit import Floats
from ..models.estimators import METHODS
from .methods import Method, Methods
from .runner import mean
from .table import Table
from .trials import Design, Models, Sizes, Trial

if TYPE_CHECKING:
    from distributed import Client


def influence_study(
    *,
    models: Models = ("M1", "M2", "M3"),
    pi1: float | Sequence[float] = (0.25, 0.75),
    sizes: Sizes = 100,
    methods: Methods = tuple(METHODS),
    literal: bool = False,
    repetitions: int = 50,
    outliers: ArrayLike = range(-30, 21),
    contaminate: Literal["test", "control"] = "test",
    rng: Seed = None,
    threads: int | None = None,
    client: "Client | None" = None,
) -> Table:
    """Simulate alpha-influence curves: the change in pi1 over the share that is contaminated.

    The last value of one sample is replaced by each of `outliers` in turn, as in Figures 1 to 3 of
    Wu, Abedin and Nettleton (2018). The other arguments are as in `estimation_study`.

    Parameters
    ----------
    outliers : array_like
    contaminate : {"test", "control"}
        The sample that gets the outlier.

    Returns
    -------
    Table
        A row for each setting, method and outlier, with the mean `influence` and its
        `standard_error`. `fastmix.plots.plot_influence` draws it.

    Examples
    --------
    >>> table = influence_study(models="M2", pi1=0.5, methods="mle", outliers=[20], rng=0)
    >>> bool(0 < table["influence"][0] < 1)
    True
    """
    design = Design.of(models, pi1, sizes, methods, literal, repetitions)
    values = as_floats(outliers, "outliers")
    if len(values) == 0 or not np.isfinite(values).all():
        raise InputError("outliers must be one or more finite numbers")
    if contaminate not in ("test", "control"):
        raise InputError(f"contaminate must be 'test' or 'control', not {contaminate!r}")
    if contaminate == "control" and not all(setting.m for setting in design.settings):
        raise InputError("with m = 0 there are no controls to contaminate")
    measure = partial(_influence, values, contaminate)
    outcomes, notes = design.run(measure, len(values), rng, Workers.of(threads, client))
    rows = [
        each.row(outlier=outlier, influence=mean(changes), standard_error=_error(changes))
        for each in outcomes
        for outlier, changes in zip(values, each.values.T, strict=True)
    ]
    title = (
        f"Influence of one {contaminate} outlier on the {'literal' if literal else 'default'} "
        f"methods; {repetitions:,} repetitions"
    )
    return Table.of(title, rows, notes)


def _influence(outliers: Floats, part: str, method: Method, trial: Trial) -> Sequence[float]:
    values, clean = getattr(trial, part), trial.fit(method).pi1
    changes: list[dict[str, Any]] = [{part: np.append(values[:-1], x)} for x in outliers]
    return [len(values) * (replace(trial, **each).fit(method).pi1 - clean) for each in changes]


def _error(values: Floats) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.nan
