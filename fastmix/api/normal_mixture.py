"""Fit the normal mixture, the parametric rival of `fit_location`."""

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ..base.names import Names
from ..base.workers import Workers
from ..models.location.normal import fit_normal
from ..models.location.sample import check_k
from ..passes.sample import SingleSample
from ..results.normal_mixture import NormalMixtureFit

if TYPE_CHECKING:
    from distributed import Client


def fit_normal_mixture(
    data: Any,
    k: int = 2,
    *,
    column: str | None = None,
    counts: ArrayLike | str | None = None,
    where: Names = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    threads: int | None = None,
    client: "Client | None" = None,
) -> NormalMixtureFit:
    """Fit `k` normal components with one variance, by accelerated EM from fixed starts.

    The arguments are those of `fit_location`. This is the more efficient fit if the components
    are normal; with heavy tails it spends a component on the outliers.

    Examples
    --------
    >>> import fastmix
    >>> fit = fastmix.fit_normal_mixture(fastmix.datasets.faithful())
    >>> fit.locations.round(2), fit.weights.round(4)
    (array([54.61, 80.09]), array([0.3608, 0.6392]))
    """
    k, workers = check_k(k), Workers.of(threads, client)
    table = {"column": column, "counts": counts, "where": where, "encoding": encoding}
    tally, origin = SingleSample.of(data, table | {"sheet": sheet}).tally(workers)
    return NormalMixtureFit(*fit_normal(tally, k), tally, origin)
