"""Shrink effect sizes, and say how sure their signs are."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from numbers import Real
from typing import Any, TypedDict, Unpack, overload

from ..base.arrays import as_numbers, as_vector
from ..base.errors import InputError
from ..base.keywords import checked_keywords
from ..base.names import Names
from ..base.observations import beside
from ..base.workers import Workers
from ..io import NO_SURVEY, Source, Survey, held, is_table, open_sink
from ..passes.counting import Reading, refuse_table_options, scratch_for
from ..passes.origin import NO_ORIGIN, Origin
from ..passes.provenance import record_run
from ..passes.rows import ArrayRows, Groups, TableRows
from ..passes.selection import ARRAY, Selection
from ..results.annotating import Path, request_scores
from ..results.separate import SeparateFits
from ..results.shrinkage import ShrinkageFit
from ..results.shrinkage_groups import ShrinkageFits, effect_source
from ..results.strict import check_strictly
from ..scoring.shrinkage import SHRINKAGE_COLUMNS
from ..tally.effects import EffectCounter

Fitted = ShrinkageFit | ShrinkageFits
WRITING = ("prefix", "keep", "select")


class ShrinkOptions(TypedDict, total=False):
    se: Any
    df: Any
    counts: Any
    where: Names
    encoding: str
    sheet: str | int | None
    prefix: str
    keep: Names
    select: Names
    strict: bool
    threads: int | None
    client: Any


@overload
def shrink(
    data: Any,
    output: Path | None = None,
    *,
    column: str | None = None,
    by: None = None,
    **options: Unpack[ShrinkOptions],
) -> ShrinkageFit: ...
@overload
def shrink(
    data: Any,
    output: Path | None = None,
    *,
    column: Names = None,
    by: Any = None,
    **options: Unpack[ShrinkOptions],
) -> ShrinkageFits: ...
@checked_keywords(ShrinkOptions)
def shrink(
    data: Any, output: Path | None = None, *, column: Names = None, by: Any = None, **options: Any
) -> Any:
    """Learn how the true effects are distributed, from their estimates and standard errors.

    The prior is a mass at zero plus a smooth mixture. It may be skewed or shifted, and its scale
    and its null share may vary with the standard error; the data decide. Its `score` and
    `annotate` give each row `posterior_mean`, `posterior_sd`, `lfsr`, `svalue` and `lfdr`. Files
    are streamed, and memory does not grow with their length.

    Parameters
    ----------
    data : array_like, data frame, or path, glob, folder or list of paths
        The estimated effects, on a scale where 0 means none: give the logarithms of ratios. Each
        column of a matrix gets its own prior.
    output : path, optional
        Write the table here with the scores added, as `fastmix.score` does.
    se : array_like, number or str
        The standard errors, or their column. A row whose error is not positive and finite is
        counted in `n_unusable`, and gets missing scores.
    df : number, array_like or str, optional
        The degrees of freedom, if effect / se is a t statistic. Without them, few degrees of
        freedom give many false signs.
    column, counts, where, by, encoding, sheet
        As in `fastmix.fit`.
    prefix, keep, select
        For the output, as in `fastmix.score`.
    strict : bool
        Raise an error, and write nothing, if a note says that the data contradict the model.
    threads, client
        How many threads to use, or the Dask cluster to run on.

    Returns
    -------
    ShrinkageFit, or with `by` or several columns a mapping from group to ShrinkageFit

    Examples
    --------
    >>> import fastmix, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.2, 1, 50_000)
    >>> beta = rng.normal(0, 2, 50_000) * (rng.random(50_000) < 0.2) + rng.normal(0, se)
    >>> prior = fastmix.shrink(beta, se=se)
    >>> round(prior.pi0, 1), prior.score([1.0, 1.0], se=[0.2, 1.0]).posterior_mean.round(1)
    (0.8, array([1. , 0.1]))
    """
    return analyse(data, options | {"column": column, "by": by}, output)


def analyse(
    data: Any, options: Mapping[str, Any], output: Path | None = None, seed: int | None = None
) -> Fitted:
    """Fit, and score if there is an `output`. The `seed` of later resampling is only recorded."""
    job = _Job.of(data, options, seed)
    if output is None and (unused := job.options.keys() & set(WRITING)):
        raise InputError(f"{min(unused)} needs an output")
    data = held(data, options.get("sheet"))
    if not is_table(data):
        if output is not None:
            raise InputError("output needs files or a data frame; for an array, use .score(...)")
        return job.fit_arrays(data)
    source, selection = Selection(raw=True).given(job.options).open(data, exclude=output)
    if selection.se in (selection.several or [selection.column]):
        raise InputError(f"{selection.se!r} cannot be both the effects and their standard errors")
    if output is None:
        return job.fit_table(source, selection)[0]
    with open_sink(source, output) as sink:
        request = request_scores(sink, selection, job.options, SHRINKAGE_COLUMNS)
        fitted, reading = job.fit_table(source, selection, sink.survey(request.select))
        fitted.write(sink, selection, request, job.options, job.run, reading)
    return fitted


@dataclass(frozen=True, eq=False)
class _Job:
    """Pass 1 and the fit, with options that have been checked."""

    options: Mapping[str, Any]
    df: float | None  # If it is one number, and so not among the options.
    workers: Workers
    run: Mapping[str, Any]

    @classmethod
    def of(cls, data: Any, options: Mapping[str, Any], seed: int | None) -> "_Job":
        given = {name: value for name, value in options.items() if value is not None}
        if "se" not in given:
            raise InputError("shrink needs se: the standard errors, or the name of their column")
        df = float(given.pop("df")) if isinstance(given.get("df"), Real) else None
        if df is not None and not df > 0:
            raise InputError(f"df must be above zero, not {df:g}")
        recorded = {**options, "df": "inf"} if df == inf else options  # JSON has no infinity.
        workers = Workers.of(given.get("threads"), given.get("client"))
        return cls(given, df, workers, record_run(data, recorded, seed))

    def fit_table(
        self, source: Source, selection: Selection, survey: Survey = NO_SURVEY
    ) -> tuple[Fitted, Reading]:
        rows = TableRows(source, selection, self.workers)
        if (scratch := scratch_for(source, selection, self.workers)) is None:
            reading = rows.read(partial(EffectCounter, self.df), survey)
            origin = replace(reading.origin(source, selection), run=self.run)
            fit = ShrinkageFit.of(reading.tests.own, self.df, reading.n_excluded, selection, origin)
            return self._checked(fit), reading
        groups, reading = rows.by_group(scratch, survey)
        origin = replace(reading.origin(source, selection), run=self.run)
        return self._fit_groups(groups, scratch, selection, origin), reading

    def fit_arrays(self, data: Any) -> Fitted:
        options, origin = self.options, Origin(run=self.run)
        refuse_table_options(column=options.get("column"), where=options.get("where"))
        arrays = {name: options[name] for name in ("se", "df", "counts", "by") if name in options}
        refuse_table_options(**{f"{n}={a!r}": a for n, a in arrays.items() if isinstance(a, str)})
        values = as_numbers(data, "the effects")
        is_matrix = values.ndim == 2 and min(values.shape) > 1
        values = values if is_matrix else as_vector(values, "the effects")
        columns = [x for n in ("se", "df") if (x := beside(values, arrays.get(n), n)) is not None]
        selection = Selection(raw=True).given(dict.fromkeys(["column", *arrays], ARRAY))
        if is_matrix:
            selection = replace(selection, several=tuple(map(str, range(values.shape[1]))))
        if (scratch := scratch_for(None, selection, self.workers)) is not None and values.size:
            table = TableRows(
                *effect_source(values, columns, arrays), Workers(self.workers.threads)
            )
            return self._fit_groups(table.by_group(scratch)[0], scratch, selection, origin)
        rows = ArrayRows([values, *columns], arrays.get("counts"), self.workers)
        tally = rows.count(partial(EffectCounter, self.df)).tests
        return self._checked(ShrinkageFit.of(tally, self.df, 0, selection, origin))

    def _fit_groups(
        self, groups: Groups, scratch: Any, selection: Selection, origin: Origin
    ) -> Fitted:
        def fit(group: Hashable) -> ShrinkageFit:
            tally = groups.rows(group).count(partial(EffectCounter, self.df)).tests
            return ShrinkageFit.of(tally, self.df, 0, selection.within(group), NO_ORIGIN)

        try:
            fits = SeparateFits.of(list(groups.keys), fit, scratch, self.workers.threads)
        finally:
            groups.runs.discard()
        return self._checked(ShrinkageFits(fits, fits.failures, selection, origin))

    def _checked(self, fitted: Fitted) -> Fitted:
        if self.options.get("strict"):
            check_strictly(fitted)
        return fitted
