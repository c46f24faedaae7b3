"""`fit` and `score`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from numpy.typing import ArrayLike

from ..base.arrays import as_numbers, as_vector
from ..base.errors import InputError
from ..base.keywords import checked_keywords
from ..base.names import Names
from ..base.observations import array_statistics
from ..base.scratch import Scratch
from ..base.workers import Workers
from ..io import NO_SURVEY, Source, Survey, held, is_table, open_sink
from ..models.analysis import Analysis
from ..passes.arrays import array_source
from ..passes.competition import compete_to_fit
from ..passes.controls import Controls, read_controls
from ..passes.counting import (
    Plan,
    Reading,
    read_table,
    refuse_table_options,
    scratch_for,
    tally_array,
)
from ..passes.covariates import covariate_arrays
from ..passes.origin import Origin
from ..passes.provenance import record_run
from ..passes.rows import ArrayRows, Counts, Rows, TableRows
from ..passes.selection import ARRAY, Selection
from ..results.annotating import OutputOptions, Path, request_scores
from ..results.fit import Fit
from ..results.fitter import Fitter, check_shared_controls
from ..results.groups import GroupFits, in_order, score_columns
from ..results.keyed import KeyedFits
from ..results.strict import check_strictly
from ..tally.keyed import Tallies
from .options import FitOptions
from .stratified import Stratification, check_stratification, usual_covariate

if TYPE_CHECKING:
    from ..results.tilt import TiltFit

Tilted = Literal["mle", "mhde"]
Groups = str | Sequence[Any] | ArrayLike
BESIDE = ("se", "df", "counts", "by", "block")  # Options that can be arrays beside the statistics.


class ScoreOptions(FitOptions, OutputOptions, total=False):
    pass


@overload
def fit(
    data: Any,
    *,
    column: str | None = None,
    by: None = None,
    method: Tilted,
    **options: Unpack[FitOptions],
) -> "TiltFit": ...
@overload
def fit(
    data: Any,
    *,
    column: str | None = None,
    by: None = None,
    method: str = "cdf",
    **options: Unpack[FitOptions],
) -> Fit: ...
@overload
def fit(
    data: Any,
    *,
    column: Names = None,
    by: Groups,
    method: str = "cdf",
    **options: Unpack[FitOptions],
) -> GroupFits: ...
@overload
def fit(
    data: Any,
    *,
    column: list[str],
    by: None = None,
    method: str = "cdf",
    **options: Unpack[FitOptions],
) -> GroupFits: ...
@checked_keywords(FitOptions)
def fit(
    data: Any, *, column: Names = None, by: Any = None, method: str = "cdf", **options: Any
) -> Any:
    """Estimate the share of statistics that are not null, in one pass and bounded memory.

    Parameters
    ----------
    data : array, data frame, Arrow stream, path, glob, folder or list of paths
        The statistics. Missing values are skipped. Files are Parquet, delimited text, Excel
        workbooks, or Feather (Arrow IPC); "-" is standard input.
    column : str or list of str
        The column of statistics, in a frame or file. With a list, a pattern such as "z_*", or data
        that are a 2-D array, each column is fitted on its own, as a group is.
    null : str or frozen SciPy distribution
        "normal", "t:DF", "chi2:DF", "f:DF1,DF2", "pvalue", "neglog10p" or "empirical".
    control : array, data frame or paths
        A sample from the null. Give one of `null`, `control` and `control_where`.
    alternative : {"greater", "less", "two-sided"}
        Where the signal lies. Required with controls or a SciPy distribution.
    method : {"cdf", "multinomial", "mle", "mhde"}
        The estimator. `literal=True` gives it as Wu, Abedin and Nettleton (2018) print it.
    pi0 : float
        Use this null share instead of the estimate; 1 gives Benjamini-Hochberg q-values.
    n_tests : int, or mapping from group to int
        How many tests were run, if the input holds only the most significant.
    se, counts : column name or array
        Standard errors by which to divide the statistics; how often each one occurs.
    df : column name, array or number
        With the null "t", each row's degrees of freedom.
    covariate : column name or array, or a list of two
        Numbers or categories with which the signal varies, such as the mean count. They must be
        independent of the statistic where there is no effect.
    directional : bool
        For signed statistics and a two-sided test: spend the error on the side with the signal.
    where, control_where : str or list of str
        Conditions such as "baseMean>5", which pick the rows to use and the control rows.
    by, block : column name, list of them, "file", or array
        Fit each group separately; resample whole blocks in `Fit.bootstrap`.
    compete : column name, list of them, or "file"
        Target-decoy competition: of each key's targets and controls, only the best row counts.
    shared_controls : bool
        With `by`, let the controls that `control_where` marks serve every group.
    control_column, control_counts, control_covariate
        As `column`, `counts` and `covariate`, for the controls. The column "*" takes a matrix.
    alpha_min, monotone : options of the method "cdf"
    cells : option of the method "multinomial"
    tilt, transform : options of the methods "mle" and "mhde"
    encoding : str
        Of text files.
    sheet, control_sheet : str or int
        Of a workbook, by name or by number from 1; by default, the first.
    strict : bool
        Raise an error if a note says that the data contradict the model.
    threads : int
    client : dask.distributed.Client
        Read files on this cluster. Neither changes the result.

    Returns
    -------
    Fit; TiltFit for "mle" and "mhde"; or with `by` GroupFits, a mapping from group to fit

    Examples
    --------
    >>> import fastmix
    >>> z = fastmix.simulate(100_000, pi1=0.1, rng=0).z
    >>> round(fastmix.fit(z, null="normal").pi1, 2)
    0.1
    """
    return analyse(data, {"column": column} | options | {"by": by, "method": method})


@overload
def score(
    data: Any,
    output: Path,
    *,
    column: str | None = None,
    by: None = None,
    method: Tilted,
    **options: Unpack[ScoreOptions],
) -> "TiltFit": ...
@overload
def score(
    data: Any,
    output: Path,
    *,
    column: str | None = None,
    by: None = None,
    method: str = "cdf",
    **options: Unpack[ScoreOptions],
) -> Fit: ...
@overload
def score(
    data: Any,
    output: Path,
    *,
    column: Names = None,
    by: Groups,
    method: str = "cdf",
    **options: Unpack[ScoreOptions],
) -> GroupFits: ...
@overload
def score(
    data: Any,
    output: Path,
    *,
    column: list[str],
    by: None = None,
    method: str = "cdf",
    **options: Unpack[ScoreOptions],
) -> GroupFits: ...
@checked_keywords(OutputOptions, FitOptions)
def score(
    data: Any,
    output: Path,
    *,
    column: Names = None,
    by: Any = None,
    method: str = "cdf",
    **options: Any,
) -> Any:
    """Fit a table, and write it out again with each row's `qvalue`, `lfdr` and `posterior`.

    The table is streamed twice, so it may be of any length. The output appears whole or not at all.

    Parameters
    ----------
    data : path, glob, folder, list of paths, or data frame
    output : path
        A .parquet, .csv, .tsv or .txt file (text may end in .gz), or a folder ending in "/".
        "-" writes text to standard output.
    add : str or list of str
        More columns: "pvalue", and "call" for whether the posterior exceeds `threshold`.
    prefix : str
        Put before the names of the new columns.
    keep : str or list of str
        Write only the rows that meet conditions such as "qvalue<0.05".
    select : str or list of str
        Write only these of the input's columns, in this order. pandas' index is always kept.
    **options
        These, and the other keywords, are those of `fit`.

    Returns
    -------
    Fit, or with `by` a mapping from group to Fit

    Examples
    --------
    >>> import fastmix
    >>> fastmix.simulate(1000, rng=0).write("stats.parquet")
    >>> fastmix.score("stats.parquet", "scored.parquet", column="z", null="normal").n
    1000
    """
    if output is None:
        raise InputError("score needs an output; to get a data frame, use fit(...).annotate(...)")
    return analyse(data, {"column": column} | options | {"by": by, "method": method}, output)


def analyse(
    data: Any, options: Mapping[str, Any], output: Path | None = None, seed: int | None = None
) -> Fit | GroupFits:
    """Fit, and score if there is an `output`. The `seed` of later resampling is only recorded."""
    job = _Job.of(data, options, seed)
    data = held(data, options.get("sheet"))
    if not is_table(data):
        if output is not None:
            raise InputError(
                "score reads files or a data frame; for an array, use fit(...).score(...)"
            )
        return job.fit_arrays(data)
    source, selection = job.selection.given(job.options).open(data, exclude=output)
    if output is None:
        return job.fit_table(source, job.competed(source, selection))[0]
    with open_sink(source, output) as sink:
        request = request_scores(sink, selection, options, score_columns(selection))
        selection = job.competed(source, selection, output)
        fitted, reading = job.fit_table(source, selection, output, sink.survey(request.select))
        fitted = fitted.scorable()
        fitted.write(sink, selection, request, options, job.run, reading)
    return fitted


@dataclass(frozen=True, eq=False)
class _Job:
    """Pass 1 and the fit, with options that have been checked."""

    options: Mapping[str, Any]
    analysis: Analysis
    selection: Selection
    workers: Workers
    run: Mapping[str, Any]

    @classmethod
    def of(cls, data: Any, options: Mapping[str, Any], seed: int | None) -> "_Job":
        run, df = record_run(data, options, seed), options.get("df")
        if isinstance(df, Real) and str(options.get("null")).strip().lower() == "t":
            options = {**options, "null": f"t:{df}", "df": None}
        analysis = Analysis.of(options)
        check_shared_controls(options)
        check_stratification(options, analysis)
        control = held(options.get("control"), options.get("control_sheet"))
        options = {**options, "control": control}
        selection = Selection(encoding=options.get("encoding", "utf-8"))
        workers = Workers.of(options.get("threads"), options.get("client"))
        return cls(
            options, analysis, replace(selection, valid_range=analysis.valid_range), workers, run
        )

    def competed(self, source: Source, selection: Selection, output: Any = None) -> Selection:
        if not selection.compete:
            return selection
        return compete_to_fit(source, selection, self.options, output, self.workers)

    def fit_table(
        self, source: Source, selection: Selection, output: Any = None, survey: Survey = NO_SURVEY
    ) -> tuple[Fit | GroupFits, Reading]:
        """It also learns what writing to `output`, if there is one, needs to know."""
        scratch = scratch_for(source, selection, self.workers)
        strata = Stratification.of(self.options, selection, self.workers, {})
        control_rows = strata.controls(output) if strata else None
        controls = self._controls(selection, output, scratch)
        # Contiguous groups are scored as pass 2 meets them, which a cluster's workers cannot do.
        keeps_places = False if output is None or strata else True if self.workers.client else None
        plan = Plan(
            self.analysis.binning, scratch, keeps_places, strata.counter if strata else None
        )
        reading = read_table(source, selection, plan, self.workers, survey)
        if selection.control_where and not (reading.controls.n_rows or selection.compete):
            raise InputError("there are no controls: no row matches control_where")
        origin = reading.origin(source, selection, controls.origin if controls else None)
        origin = replace(origin, usual_covariate=usual_covariate(source, selection, self.analysis))
        fitted = self._fit(reading, plan, controls, replace(selection, losers=None), origin)
        if strata is not None:
            seen = Counts(reading.tests.own, reading.controls.own) if plan.counter else None
            rows = TableRows(source, selection, self.workers)
            fitted = strata.fit(fitted, rows, control_rows, seen)
        return fitted, reading

    def fit_arrays(self, data: Any) -> Fit | GroupFits:
        options, binning = self.options, self.analysis.binning
        if self.analysis.is_competed:
            raise InputError("compete needs a file or a data frame, with a column for the key")
        refuse_table_options(**{n: options.get(n) for n in ("column", "where", "control_where")})
        arrays = {name: options[name] for name in BESIDE if options.get(name) is not None}
        refuse_table_options(**{f"{n}={a!r}": a for n, a in arrays.items() if isinstance(a, str)})
        values = as_numbers(data)
        is_matrix = values.ndim == 2 and min(values.shape) > 1
        values = values if is_matrix else as_vector(values)
        values = array_statistics(
            values, arrays.get("se"), arrays.get("df"), self.analysis.valid_range
        )
        selection = self.selection.given(dict.fromkeys(["column", *arrays], ARRAY))
        covariates, names = covariate_arrays(options.get("covariate"), len(values))
        selection = replace(selection, covariate=(ARRAY,) * len(covariates))
        if is_matrix:
            selection = replace(selection, several=tuple(map(str, range(values.shape[1]))))
        strata = Stratification.of(options, selection, self.workers, names)
        control_rows = strata.controls(None) if strata else None
        plan = Plan(binning, scratch_for(None, selection, self.workers))
        controls = self._controls(selection, None, plan.scratch)
        origin = Origin(controls=controls.origin if controls else None, run=self.run)
        rows: Rows = ArrayRows([values, *covariates], arrays.get("counts"), self.workers)
        if plan.scratch is not None and values.size:
            source, named = array_source(values, arrays, covariates)
            rows = TableRows(source, named, local := Workers(self.workers.threads))
            reading = read_table(source, replace(named, covariate=()), plan, local)
            fitted = self._fit(reading, plan, controls, selection, origin)
        else:
            tally = tally_array(values, arrays.get("counts"), binning, self.workers)
            fitted = self._checked(Fitter(self.analysis, selection, controls).fit(tally, 0, origin))
        return strata.fit(fitted, rows, control_rows, None) if strata else fitted

    def _controls(self, like: Selection, output: Any, scratch: Scratch | None) -> Controls | None:
        if (control := self.options["control"]) is None:
            return None
        return read_controls(control, self.options, like, output, self.workers, scratch)

    def _fit(
        self,
        reading: Reading,
        plan: Plan,
        controls: Controls | None,
        selection: Selection,
        origin: Origin,
    ) -> Fit | GroupFits:
        origin, threads, scratch = replace(origin, run=self.run), self.workers.threads, plan.scratch
        shared = bool(self.options.get("shared_controls"))
        fitter = Fitter.of(self.analysis, selection, reading, controls, scratch, threads, shared)
        if scratch is None or not selection.n_keys:
            return self._checked(fitter.fit(reading.tests.rows, reading.n_excluded, origin))
        tallies = Tallies.of(reading.tests.rows, self.analysis.binning, scratch, threads)
        if plan.keeps_places is False or not reading.tests.rows.has_places:
            reading.tests.rows.discard()
        fits = KeyedFits.of(fitter, tallies, scratch, threads)
        failures = in_order(fits.failures)
        return self._checked(GroupFits(fits, failures, selection, origin, pools=fits.pools))

    def _checked(self, fitted: Fit | GroupFits) -> Fit | GroupFits:
        if self.options.get("strict"):
            check_strictly(fitted)
        return fitted
