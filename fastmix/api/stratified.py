"""The part of `fit` that `covariate` and `directional` add: a second count, by stratum."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..base.errors import InputError
from ..base.workers import Workers
from ..io import Source
from ..models.analysis import Analysis
from ..passes.covariate_controls import ControlRows, control_rows
from ..passes.covariates import Names, check_count
from ..passes.rows import Counts, MakeCounter, Rows, TableRows, WithControls
from ..passes.selection import ARRAY, Selection
from ..results.fit import Fit
from ..results.groups import GroupFits
from ..tally.covariates import covariate_counter

# By these names, the usual programs write a column that is sound as a covariate.
USUAL = ("basemean", "aveexpr", "logcpm", "tss_distance")


@dataclass(frozen=True, eq=False)
class Stratification:
    """`names` are those of covariates that were given as arrays."""

    options: Mapping[str, Any]
    selection: Selection
    workers: Workers
    names: Names

    @classmethod
    def of(
        cls, options: Mapping[str, Any], selection: Selection, workers: Workers, names: Names
    ) -> "Stratification | None":
        """None if neither is asked for."""
        covariates = [name for name in selection.covariate if name != ARRAY]
        check_count(len(covariates))
        if len(set(covariates)) < len(covariates):
            raise InputError("the two covariates are the same column")
        if same := {*covariates} & {selection.column, *selection.several}:
            raise InputError(f"{min(same)!r} cannot be both the statistic and its covariate")
        if not (selection.covariate or options.get("directional")):
            return None
        return cls(options, selection, workers, names)

    @property
    def counter(self) -> MakeCounter | None:
        """Of the covariates alone, for pass 1."""
        return covariate_counter(len(self.selection.covariate))

    def controls(self, output: Any) -> ControlRows | None:
        """Those that are given apart. They are opened before any long work, to refuse early."""
        if not self.selection.covariate or self.options["control"] is None:
            return None
        return control_rows(self.options, self.selection, output, self.workers)

    def fit(
        self, plain: Fit | GroupFits, rows: Rows, controls: ControlRows | None, seen: Counts | None
    ) -> Fit | GroupFits:
        """`seen` are the covariates' tallies, if pass 1 made them."""
        from ..results.covariate_groups import CovariateGroupFits
        from ..results.covariates import Stratifier

        names = {**self.names, **(controls.names if controls else {})}
        names |= seen.tests.names if seen else {}
        stratifier = Stratifier(
            self.selection.covariate, bool(self.options.get("directional")), names
        )
        if isinstance(plain, GroupFits):
            assert isinstance(rows, TableRows)
            return CovariateGroupFits.of(plain, stratifier, rows, controls)
        if stratifier.directional and plain.problem.alternative != "two-sided":
            raise InputError("directional needs signed statistics, but none of these is negative")
        if controls is not None:
            if seen and self.counter:
                seen = seen._replace(controls=controls.rows.count(self.counter).tests)
            rows = WithControls(rows, controls.rows)
        return stratifier.fit(plain, rows, seen)


def check_stratification(options: Mapping[str, Any], analysis: Analysis) -> None:
    """What can be refused before the data are opened."""
    covariate, directional = options.get("covariate"), options.get("directional")
    if isinstance(covariate, list | tuple) and not covariate:
        raise InputError("covariate is empty; leave it out, or name one or two columns")
    if options.get("control_covariate") is not None and (
        covariate is None or options.get("control") is None
    ):
        raise InputError("control_covariate needs both control and covariate")
    if directional and analysis.alternative != "two-sided":
        raise InputError(
            "directional needs signed statistics and a two-sided test, as with the null 'normal'"
        )
    if (directional or covariate is not None) and not _allows_strata(analysis):
        name = "directional" if covariate is None else "covariate"
        raise InputError(f"{name} has its own model of the signal, so give no method or literal")


def _allows_strata(analysis: Analysis) -> bool:
    return analysis.estimator.name == "cdf" and not analysis.estimator.literal


def usual_covariate(source: Source, selection: Selection, analysis: Analysis) -> str | None:
    """A column that the user could try as a covariate, if none is given."""
    if selection.covariate or analysis.n_tests or not (analysis.null and _allows_strata(analysis)):
        return None
    taken = replace(selection, where=()).columns
    return next((n for n in source.names if n.lower() in USUAL and n not in taken), None)
