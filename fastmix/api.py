"""`fit` and `score`."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa

from .analysis import Analysis
from .annotation import Annotator, Layout
from .arrays import as_floats, as_vector, check_range, standardise
from .controls import read_controls
from .errors import InputError
from .groups import fit_reading
from .io import (
    NO_SURVEY,
    Source,
    Survey,
    check_output,
    destination,
    held,
    is_table,
    label_array,
    survey_for,
    write_output,
)
from .origin import Origin
from .reading import read_table, refuse_table_options, tally_array
from .rows import Names, Rows, open_rows
from .workers import Workers


def fit(
    data: Any,
    *,
    column: str | None = None,
    null: Any = None,
    control: Any = None,
    alternative: str | None = None,
    method: str = "cdf",
    literal: bool = False,
    pi0: float | None = None,
    n_tests: int | Mapping[Hashable, int] | None = None,
    se: Any = None,
    counts: Any = None,
    where: Names = None,
    by: Any = None,
    block: Any = None,
    control_column: str | None = None,
    control_counts: Any = None,
    control_where: Names = None,
    alpha_min: float | None = None,
    monotone: bool | None = None,
    cells: int | None = None,
    tilt: str | None = None,
    transform: str | Callable[..., Any] | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    control_sheet: str | int | None = None,
    threads: int | None = None,
    client: Any = None,
) -> Any:
    """Estimate the share of statistics that are not null, in one pass and bounded memory.

    Parameters
    ----------
    data : array, data frame, Arrow stream, path, glob, folder or list of paths
        The statistics. Missing values are skipped. Files are Parquet, delimited text, Excel
        workbooks, or Feather (Arrow IPC); "-" is standard input.
    column : str
        The column of statistics, in a frame or file.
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
    where, control_where : str or list of str
        Conditions such as "baseMean>5", which pick the rows to use and the control rows.
    by, block : column name, list of them, "file", or array
        Fit each group separately; resample whole blocks in `Fit.bootstrap`.
    control_column, control_counts
        As `column` and `counts`, for the controls. The column "*" takes a whole matrix.
    alpha_min, monotone : options of the method "cdf"
    cells : option of the method "multinomial"
    tilt, transform : options of the methods "mle" and "mhde"
    encoding : str
        Of text files.
    sheet, control_sheet : str or int
        Of a workbook, by name or by number from 1; by default, the first.
    threads : int
    client : dask.distributed.Client
        Read files on this cluster. Neither changes the result.

    Returns
    -------
    Fit, or with `by` a mapping from group to Fit

    Examples
    --------
    >>> import fastmix
    >>> z = fastmix.simulate(100_000, pi1=0.1, rng=0).z
    >>> round(fastmix.fit(z, null="normal").pi1, 2)
    0.1
    """
    analysis = Analysis.of(
        has_control=_has_control(control, control_where, control_column, control_counts),
        has_se=se is not None,
        null=null,
        alternative=alternative,
        method=method,
        pi0=pi0,
        n_tests=n_tests,
        literal=literal,
        alpha_min=alpha_min,
        monotone=monotone,
        cells=cells,
        tilt=tilt,
        transform=transform,
    )
    workers = Workers.of(threads, client)
    data = held(data, sheet)
    controls = (held(control, control_sheet), control_column, control_counts)
    columns = {"se": se, "counts": counts, "by": by, "block": block}
    if not is_table(data):
        refuse_table_options(column=column, where=where, control_where=control_where)
        if by is None and block is None:
            return _fit_array(analysis, data, se, counts, controls, encoding, workers)
        data, column, columns = _as_table(data, columns)
    source, rows = open_rows(
        data, column=column, where=where, control_where=control_where, encoding=encoding, **columns
    )
    rows = replace(rows, valid_range=analysis.valid_range)
    return _fit_table(analysis, source, rows, controls, encoding, None, workers)[0]


def score(
    data: Any,
    output: str | PathLike[str],
    *,
    column: str | None = None,
    add: Names = None,
    prefix: str = "",
    keep: Names = None,
    threshold: float = 0.5,
    se: str | None = None,
    counts: str | None = None,
    where: Names = None,
    by: Names = None,
    block: Names = None,
    control: Any = None,
    control_column: str | None = None,
    control_counts: Any = None,
    control_where: Names = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    control_sheet: str | int | None = None,
    threads: int | None = None,
    client: Any = None,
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
    has_control = _has_control(control, control_where, control_column, control_counts)
    analysis = Analysis.of(has_control=has_control, has_se=se is not None, **options)
    workers = Workers.of(threads, client)
    data = held(data, sheet)
    if not is_table(data):
        raise InputError("score reads files or a data frame; for an array, use fit(...).score(...)")
    source, rows = open_rows(
        data,
        column=column,
        se=se,
        counts=counts,
        where=where,
        control_where=control_where,
        by=by,
        block=block,
        encoding=encoding,
        exclude=output,
    )
    layout = Layout.of(source, add, prefix, threshold, keep)
    rows = replace(rows, valid_range=analysis.valid_range)
    with destination(output, source) as target:
        check_output(source, target, layout.types)
        controls = (held(control, control_sheet), control_column, control_counts)
        fitted, survey = _fit_table(analysis, source, rows, controls, encoding, target, workers)
        fitted = fitted.scorable()
        annotator = Annotator.of(fitted, rows, layout)
        write_output(
            source,
            target,
            annotator,
            added=layout.types,
            workers=workers,
            identity=annotator.identity,
            survey=survey,
            every_row=not keep,
        )
    return fitted


def _has_control(control: Any, control_where: Names, column: str | None, counts: Any) -> bool:
    if control is not None and control_where:
        raise InputError("give either control or control_where, not both")
    if control is None and (column is not None or counts is not None):
        raise InputError("control_column and control_counts describe control, which is not given")
    return control is not None or bool(control_where)


def _fit_array(
    analysis: Analysis,
    data: Any,
    se: Any,
    counts: Any,
    controls: tuple[Any, Any, Any],
    encoding: str,
    workers: Workers,
) -> Any:
    values = as_vector(data)
    if se is not None:
        errors = _beside(values, as_floats(se, "se"), "se")
        values = standardise(values, errors, lambda i: f"se at index {i:,}")
    values = check_range(values, analysis.valid_range, lambda i: f"the value at index {i:,}")
    tally = tally_array(values, counts, analysis.binning, workers)
    if controls[0] is None:
        return analysis.fit(analysis.pose(tally))
    tallies, theirs = read_controls(*controls, None, encoding, None, workers)
    return replace(analysis.fit(analysis.pose(tally, tallies[()])), origin=Origin(controls=theirs))


def _fit_table(
    analysis: Analysis,
    source: Source,
    rows: Rows,
    controls: tuple[Any, Any, Any],
    encoding: str,
    output: Any,
    workers: Workers,
) -> tuple[Any, Survey]:
    """Pass 1. It also learns what writing to `output`, if there is one, needs to know."""
    tallies, theirs = (
        ({}, None)
        if controls[0] is None
        else read_controls(*controls, rows, encoding, output, workers)
    )
    survey = NO_SURVEY if output is None else survey_for(source, output)
    reading = read_table(source, rows, analysis.binning, workers, survey)
    if rows.control_where and not reading.controls:
        raise InputError("there are no controls: no row matches control_where")
    fitted = fit_reading(analysis, reading, len(rows.by), tallies, workers.threads)
    return replace(fitted, origin=reading.origin(source, rows, theirs)), reading.survey


def _as_table(data: Any, columns: Mapping[str, Any]) -> tuple[pa.Table, str, dict[str, Any]]:
    """Put arrays side by side, so that groups and blocks take the same path as in a file."""
    values = as_floats(data)
    arrays = {"statistic": values}
    for name, array in columns.items():
        if isinstance(array, str):
            refuse_table_options(**{f"{name}={array!r}": array})
        elif array is not None:
            plain = _beside(values, np.asarray(array), name)
            arrays[name] = label_array(array if name in ("by", "block") else plain)
    return pa.table(arrays), "statistic", {name: name for name in columns if name in arrays}


def _beside(values: Any, array: Any, name: str) -> Any:
    if array.shape != values.shape:
        raise InputError(
            f"there are {len(values):,} statistics, but {name} has {array.size:,} values"
        )
    return array
