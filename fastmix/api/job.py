"""The passes of `fit` and `score`, in order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from ..base.arrays import as_numbers, as_vector
from ..base.errors import InputError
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
from ..results.annotating import Path, request_scores
from ..results.fit import Fit
from ..results.fitter import Fitter, check_shared_controls
from ..results.groups import GroupFits, in_order, score_columns
from ..results.keyed import KeyedFits
from ..results.strict import check_strictly
from ..tally.keyed import Tallies
from .stratified import Stratification, check_stratification, usual_covariate

BESIDE = ("se", "df", "counts", "by", "block")  # Options that can be arrays beside the statistics.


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
