"""How often the Kolmogorov-Smirnov tests reject the tilt model."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ..base.errors import InputError
from ..base.resampling import Seed, check_resamples
from ..base.workers import Workers
from ..models.estimators import Mle
from .runner import mean
from .table import Table
from .trials import Design, Models, Sizes, Trial

if TYPE_CHECKING:
    from distributed import Client

PERCENT_LEVELS = (10, 5, 1)


def ks_study(
    *,
    models: Models = ("M1", "norm(0,1)+norm(1,0.6)", "norm(0,1)+norm(1,0.5)"),
    pi1: float | Sequence[float] = (0.35, 0.65),
    sizes: Sizes = (30, 100),
    methods: str | Sequence[str] = ("mle", "mhde"),
    literal: bool = False,
    repetitions: int = 200,
    n_resamples: int = 199,
    rng: Seed = None,
    threads: int | None = None,
    client: "Client | None" = None,
) -> Table:
    """Simulate the size and the power of `goodness_of_fit`.

    The default settings are those of Table 7 of Wu, Abedin and Nettleton (2018), where the linear
    tilt holds in the first model only. The arguments are as in `estimation_study`.

    Returns
    -------
    Table
        `reject_10`, `reject_5` and `reject_1` are the shares rejected at these percent levels.

    Examples
    --------
    >>> table = ks_study(models="M1", pi1=0.65, sizes=30, repetitions=10, n_resamples=19, rng=0)
    >>> bool((table["reject_5"] < 0.5).all())
    True
    """
    design = Design.of(models, pi1, sizes, methods, literal, repetitions)
    check_resamples(n_resamples)
    if not all(isinstance(method, Mle) for method in design.methods.values()):
        raise InputError("only 'mle' and 'mhde' have a model to test")
    outcomes, notes = design.run(partial(_pvalue, n_resamples), 1, rng, Workers.of(threads, client))
    rows = [
        each.row(
            **{f"reject_{level}": mean(each.values <= level / 100) for level in PERCENT_LEVELS}
        )
        for each in outcomes
    ]
    title = (
        f"Rejections of the tilt by the {'literal' if literal else 'default'} methods; "
        f"{repetitions:,} repetitions of {n_resamples:,} resamples"
    )
    return Table.of(title, rows, notes)


def _pvalue(n_resamples: int, method: Any, trial: Trial) -> Sequence[float]:
    return [method(trial.problem).goodness_of_fit(n_resamples, trial.seed, Workers()).pvalue]
