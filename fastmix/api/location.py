"""Fit a mixture of shifted copies of one unknown symmetric distribution."""

from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.names import Names
from ..base.resampling import Seed, generator
from ..base.workers import Workers
from ..io import open_sink
from ..models.location import component
from ..models.location.choice import choose_k
from ..models.location.estimate import LocationProblem
from ..models.location.sample import MAX_K, check_distinct, check_k
from ..passes.provenance import record_run
from ..passes.sample import SingleSample
from ..results.annotating import Path, request_scores
from ..results.location import LocationFit
from ..scoring.memberships import membership_columns

if TYPE_CHECKING:
    from distributed import Client

MIN_WEIGHT = 0.05


def fit_location(
    data: Any,
    k: int | Literal["auto"] = 2,
    *,
    column: str | None = None,
    counts: ArrayLike | str | None = None,
    where: Names = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    literal: bool = False,
    min_weight: float | None = None,
    resolution: float | None = None,
    polish: bool = False,
    output: Path | None = None,
    prefix: str = "",
    strict: bool = False,
    rng: Seed = 0,
    threads: int | None = None,
    client: "Client | None" = None,
) -> LocationFit:
    """Fit F(x) = sum of weight_a G(x - location_a), where G is only assumed to be symmetric.

    The estimate (Hunter, Wang and Hettmansperger, 2006) minimises `location_objective`. For
    K = 2 and 3, branch and bound certifies the least value that the safeguards allow (see
    `literal`); a larger K gets a deterministic multistart. Files are streamed, and memory does not
    grow with their length.

    Parameters
    ----------
    data : array_like, data frame, path or list of paths
        Finite numbers. Missing values are skipped and counted.
    k : int or "auto"
        The number of components, from 1 to 6. "auto" takes one for each clear peak of the data,
        and more if a bootstrap test asks for them.
    column, where, encoding, sheet
        For a table: the column of values, conditions on the rows, and how to read the file.
    counts : array_like or str, optional
        How often each value occurs, or the column that says so.
    literal : bool
        The estimator as published: locations anywhere in the range of the data, whatever its
        peaks, no caps on the weights, ties taken as exact, and the published G and variance.
    min_weight : float, optional
        The lightest component to look for; 0.05, or 0 if `literal`. It keeps far outliers from
        being taken for a component.
    resolution : float, optional
        The step that the values were rounded to, or 0 to take them as exact. By default it is
        detected, and used if it is coarse enough to bias the locations.
    polish : bool
        Go on to maximise a smoothed likelihood, which is more efficient in large samples.
    output : path, optional
        Write the table here, with the columns `posterior1`, ... and `component` added, as
        `LocationFit.annotate` does.
    prefix : str
        Put before the names of those columns.
    strict : bool
        Raise an error, and write nothing, if a note says that the data contradict the model.
    rng : int or Generator
        Seeds the tests of ``k="auto"``. Nothing else is random.
    threads, client
        How many threads to use, or the Dask cluster to run on.

    Returns
    -------
    LocationFit

    Examples
    --------
    >>> import fastmix
    >>> fit = fastmix.fit_location(fastmix.datasets.faithful())
    >>> fit.locations, fit.weights.round(4), round(fit.variance, 2), fit.certified
    (array([54., 80.]), array([0.3518, 0.6482]), 30.66, True)
    """
    is_auto = isinstance(k, str) and k == "auto"
    fewest, most = (1, MAX_K) if is_auto else (check_k(k),) * 2
    if min_weight is None:
        min_weight = 0.0 if literal else MIN_WEIGHT
    if not (isinstance(min_weight, Real) and 0 <= min_weight < 0.5):
        raise InputError(f"min_weight must be at least 0 and below 0.5, not {min_weight!r}")
    if not (resolution is None or (isinstance(resolution, Real) and 0 <= resolution < np.inf)):
        raise InputError(f"resolution must be a finite number from 0 up, not {resolution!r}")
    table = {"column": column, "counts": counts, "where": where, "encoding": encoding}
    table["sheet"] = sheet
    model = {"k": k, "literal": literal, "min_weight": min_weight, "resolution": resolution}
    options = table | model | {"polish": polish, "prefix": prefix or None, "strict": strict or None}
    run, rng, workers = record_run(data, options, rng), generator(rng), Workers.of(threads, client)
    sample = SingleSample.of(data, table, output)

    def fit_sample() -> LocationFit:
        tally, origin = sample.tally(workers)
        check_distinct(tally, fewest)
        problem = LocationProblem.of(tally, literal, min_weight, resolution)
        minimum, pvalues = choose_k(problem, rng, workers) if is_auto else (problem.solve(most), {})
        polished = component.polish(problem.tally, minimum) if polish else None
        origin = replace(origin, run=run)
        fit = LocationFit(tally, problem, minimum, polished, pvalues, sample.selection, origin)
        if strict:
            from ..results.strict import check_strictly  # It loads the other models.

            check_strictly(fit)
        return fit

    if output is None:
        return fit_sample()
    if sample.source is None:
        raise InputError("output needs files or a data frame; for an array, use posterior(x)")
    writing = {"prefix": prefix, "threads": threads, "client": client}
    with open_sink(sample.source, output) as sink:
        request_scores(sink, sample.selection, writing, membership_columns(most))  # Refuse early.
        fit = fit_sample()
        request = request_scores(sink, fit.selection, writing, fit.score_columns)
        fit.write(sink, fit.selection, request, writing, run)
    return fit
