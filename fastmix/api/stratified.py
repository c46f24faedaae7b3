"""The part of `fit` that `covariate` and `directional` add: a second count, by stratum."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..base.errors import InputError
from ..base.names import as_list
from ..models.analysis import Analysis
from ..passes.covariates import check_count
from ..passes.rows import Counts, MakeCounter, Rows
from ..passes.selection import Selection
from ..results.fit import Fit
from ..tally.covariates import CovariateCounter


@dataclass(frozen=True)
class Stratification:
    has_covariate: bool
    directional: bool

    @classmethod
    def of(cls, options: Mapping[str, Any], analysis: Analysis) -> "Stratification | None":
        """None if neither is asked for."""
        own = cls(options.get("covariate") is not None, bool(options.get("directional")))
        if not (own.has_covariate or own.directional):
            return None
        if analysis.estimator.name != "cdf" or analysis.estimator.literal:
            name = "covariate" if own.has_covariate else "directional"
            raise InputError(
                f"{name} has its own model of the signal, so leave method and literal out"
            )
        if own.directional and analysis.alternative != "two-sided":
            raise InputError(
                "directional needs signed statistics and a two-sided test, such as the null 'normal'"
            )
        return own

    def counter(self, selection: Selection) -> MakeCounter | None:
        """For the covariates' own tallies."""
        covariates = as_list(selection.covariate)
        check_count(len(covariates))
        if (
            self.has_covariate
            and len(set(covariates)) < max(len(covariates), 1)
            and covariates[:1] != ["(array)"]
        ):
            raise InputError("covariate must name one column, or two different ones")
        return partial(CovariateCounter, len(covariates)) if covariates else None

    def fit(self, plain: Fit, rows: Rows, covariates: Counts | None = None) -> Fit:
        """The `covariates` are counted here unless pass 1 did that."""
        from ..results.covariates import CovariateFit

        if self.has_covariate and plain.problem.seen is not None:
            raise InputError(
                "a covariate needs all the tests, but n_tests says that some are missing"
            )
        if self.directional and plain.problem.alternative != "two-sided":
            raise InputError("directional needs signed statistics, but none of these is negative")
        if covariates is None and (counter := self.counter(plain.selection)):
            covariates = rows.count(counter)
        return CovariateFit.of(plain, rows, covariates, self.directional)
