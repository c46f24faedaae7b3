"""Fit a mixture of shifted copies of one unknown symmetric distribution."""

from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from ..base.errors import InputError
from ..base.names import Names
from ..base.resampling import Seed, generator
from ..base.workers import Workers, progress_bar, report
from ..io import open_sink
from ..models.location import component
from ..models.location.estimate import LocationEstimate, LocationProblem
from ..models.location.inference import fit_pvalue, level_of_test
from ..models.location.region import Box
from ..models.location.sample import MAX_K, check_distinct, check_k, default_resolution
from ..models.location.search import MAX_CERTIFIED_K
from ..passes.annotation import Request, annotate
from ..passes.sample import SingleSample
from ..results.location import LocationFit
from ..scoring.memberships import MembershipScorer, membership_columns

MIN_WEIGHT = 0.05


def fit_location(
    data: Any,
    k: int | str = 2,
    *,
    column: str | None = None,
    counts: Any = None,
    where: Names = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    literal: bool = False,
    min_weight: float | None = None,
    resolution: float | None = None,
    polish: bool = False,
    output: str | PathLike[str] | None = None,
    prefix: str = "",
    rng: Seed = 0,
    threads: int | None = None,
    client: Any = None,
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
        Write the table here, with the columns `posterior1`, ... and `component` added.
    prefix : str
        Put before the names of those columns.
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
    rng, workers = generator(rng), Workers.of(threads, client)
    table = {"column": column, "counts": counts, "where": where, "encoding": encoding}
    sample = SingleSample.of(data, table | {"sheet": sheet}, output)
    if output is not None:
        if sample.source is None:
            raise InputError("output needs files or a data frame; for an array, use posterior(x)")
        with open_sink(sample.source, output) as sink:
            sink.check(Request.of(sink.source, membership_columns(most), None, prefix, None).types)

    tally, origin = sample.tally(workers)
    check_distinct(tally, fewest)
    box = Box.of(tally, min_weight)
    fitted = tally if literal else box.without_strays(tally)
    if resolution is None:
        resolution = 0.0 if literal else default_resolution(fitted)
    problem = LocationProblem(fitted, box, float(resolution), literal, min_weight)
    minimum, pvalues = _choose_k(problem, rng, workers) if is_auto else (problem.solve(most), {})
    polished = component.polish(fitted, minimum) if polish else None
    fit = LocationFit(tally, problem, minimum, polished, min_weight, pvalues, origin)
    if output is not None and sample.source is not None:
        model = fit.locations.tolist(), fit.weights.tolist(), fit.memberships.heights.tolist()
        scorer = MembershipScorer(fit.memberships, model)
        request = Request.of(sample.source, membership_columns(fit.k), None, prefix, None)
        with open_sink(sample.source, output) as sink:
            annotate(sink, sample.selection, request, scorer, workers, origin.run)
    return fit


def _choose_k(
    problem: LocationProblem, rng: np.random.Generator, workers: Workers
) -> tuple[LocationEstimate, dict[int, float]]:
    """The objective always falls as K grows, so test each K in turn.

    Enough components mimic any skewed peak. So few are tried beyond those that show as peaks, and
    if none will do, the peaks are the answer.
    """
    possible = min(MAX_K, len(problem.tally.counts) - 1)
    fewest = 1 if problem.literal else min(problem.n_peaks, possible)
    most = min(max(problem.n_peaks + 1, MAX_CERTIFIED_K), possible)
    estimates, pvalues = {}, {}
    candidates = sorted({1, *range(fewest, most + 1)})
    with progress_bar("choosing k", len(candidates)):
        for k in candidates:
            estimates[k] = problem.solve(k)
            pvalues[k] = fit_pvalue(problem, estimates[k], rng, workers)
            if k >= fewest and pvalues[k] > level_of_test(problem, k):
                return estimates[k], pvalues
            report(1)
    return estimates[min(problem.n_peaks, possible)], pvalues
