"""The result of fitting a two-component mixture."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..base.errors import InputError
from ..base.resampling import Seed
from ..base.workers import Workers
from ..models.analysis import Posed
from ..models.borrowing import Borrowed
from ..models.bound import lower_bound
from ..models.estimators import Estimator, Mle
from ..models.problem import Estimate, Problem
from ..models.screening import Screening
from ..nulls.empirical import Empirical
from ..passes.arrays import check_covariates, check_statistics
from ..passes.origin import Origin
from ..passes.selection import Selection
from ..scoring.discoveries import LEVELS, Discoveries, discoveries, inflation
from ..scoring.lookup import NO_GROUPS, ScoreTable
from ..scoring.mixture import MixtureScorer, check_threshold
from ..scoring.rule import ScoreRule
from ..scoring.scorer import Scorer
from ..scoring.scores import Scores
from ..tally.bins import Tally
from . import intervals
from .annotating import Annotating, Wanted
from .bootstrap import Bootstrap
from .notes import notes
from .summary import describe_fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NEGLIGIBLE = 1e-12  # A share that is only rounding error.


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Annotating):
    """A fitted mixture of a null and a non-null component; see `fastmix.fit`.

    Attributes
    ----------
    pi1, pi0 : the non-null and null shares. `pi1` is the part that can be told from the null.
    n, n_missing, n_excluded : the rows that were counted, missing, and left out by `where`.
    notes : what the data say against the model.
    """

    estimate: Estimate
    estimator: Estimator
    fixed_pi0: float | None
    posed: Posed
    selection: Selection
    origin: Origin
    borrowed: Borrowed | None = field(default=None, kw_only=True)  # From the other groups.

    @property
    def problem(self) -> Problem:
        return self.posed.problem

    @property
    def screening(self) -> Screening:
        return self.posed.screening

    @property
    def method(self) -> str:
        return self.estimator.name

    @property
    def n_excluded(self) -> int:
        return self.posed.n_excluded

    @property
    def pi1(self) -> float:
        if self.fixed_pi0 is not None:
            return float(1 - self.fixed_pi0)
        return float(self.estimate.pi1) if self.estimate.pi1 > NEGLIGIBLE else 0.0

    @property
    def pi0(self) -> float:
        return 1 - self.pi1 if self.fixed_pi0 is None else float(self.fixed_pi0)

    @property
    def tally(self) -> Tally:
        """The rows that were seen; `problem.test` also stands in for unseen tests."""
        return self.problem.rows

    @property
    def n(self) -> int:
        return self.tally.n

    @property
    def n_missing(self) -> int:
        return self.tally.missing

    @property
    def null(self) -> Any:
        """The null distribution; an empirical one has `mean` and `sd`."""
        return self.problem.null

    @cached_property
    def pi1_lower(self) -> float | None:
        """A 95% lower confidence bound for the non-null share, valid at every sample size.

        It needs independent rows and a null that was not fitted to them, so it is None with blocks
        or an empirical null.
        """
        if self.posed.blocks or isinstance(self.problem.null, Empirical):
            return None
        problem = self.screening.problem
        is_rough = self.rule.is_coarse and not problem.null.discrete
        bound = lower_bound(
            problem, is_exact=problem.pooled == self.screening.top == 1 and not is_rough
        )
        return bound if self.fixed_pi0 else min(bound, self.pi1)

    @cached_property
    def inflation(self) -> float | None:
        """The genomic inflation factor; None if most tests were filtered out."""
        return inflation(self.rule.ranking, self.problem.test.n)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return (*notes(self.rule), *self.estimate.notes)

    @property
    def refusal(self) -> str | None:
        """Why the rows cannot be scored, if they cannot."""
        return self.screening.refusal

    @cached_property
    def rule(self) -> ScoreRule:
        own = self.problem, self.estimate, self.screening, self.fixed_pi0
        return ScoreRule(*own, borrowed=self.borrowed)

    @cached_property
    def _table(self) -> ScoreTable:
        return ScoreTable.of([self.scorable().rule], with_pvalue=True)

    def scorable(self) -> "Fit":
        """This fit, if its rows can be scored."""
        if self.refusal is not None:
            raise InputError(self.refusal)
        return self

    def scorer(self, wanted: Wanted) -> AbstractContextManager[Scorer]:
        return nullcontext(
            MixtureScorer.of({(): self.scorable().rule}, (), wanted.scores, wanted.threshold)
        )

    def score(
        self,
        statistics: ArrayLike,
        *,
        se: ArrayLike | None = None,
        df: ArrayLike | None = None,
        covariate: Any = None,
        threads: int | None = None,
    ) -> Scores:
        """Give each statistic its p-value, q-value, local FDR and posterior.

        A fit that was made with `se`, `df` or `covariate` needs it here too. For a table, see
        `annotate`.

        Examples
        --------
        >>> import fastmix
        >>> fit = fastmix.fit(fastmix.simulate(10_000, rng=0).z, null="normal")
        >>> fit.score([0.0, 8.0, float("nan")]).posterior.round()
        array([ 0.,  1., nan])
        """
        values = check_statistics(self.selection, statistics, se, df)
        check_covariates(self.selection, covariate, values.size)
        scores = self._table.score(values.reshape(-1), NO_GROUPS, Workers.of(threads))
        return Scores(*(column.reshape(values.shape) for column in scores.values()))

    def classify(
        self,
        statistics: ArrayLike,
        threshold: float = 0.5,
        *,
        se: ArrayLike | None = None,
        df: ArrayLike | None = None,
        covariate: Any = None,
    ) -> NDArray[np.bool_]:
        """Whether each posterior exceeds the threshold; False for a missing statistic."""
        check_threshold(threshold)
        return self.score(statistics, se=se, df=df, covariate=covariate).posterior > threshold

    @cached_property
    def misclassification_rate(self) -> float:
        """The expected share of rows that `classify` gets wrong at a threshold of 0.5."""
        lfdr = self.rule.bin_lfdr
        return float((np.minimum(lfdr, 1 - lfdr) * self.tally.counts).sum() / self.n)

    @property
    def smallest_qvalue(self) -> float:
        return float(self.rule.ranked_qvalues[0])

    def discoveries(self, fdr: float = 0.05) -> Discoveries:
        """How many rows have q <= `fdr`, and the thresholds that pick them out."""
        return discoveries(self.scorable().rule, fdr)

    def bootstrap(
        self,
        n_resamples: int = 1000,
        *,
        confidence_level: float = 0.95,
        rng: Seed = None,
        threads: int | None = None,
        client: Any = None,
    ) -> Bootstrap:
        """Resample the statistics and the controls, or the blocks if the fit has them, and refit.

        A replicate costs the same at any n, and a seed gives the same ones on any workers.

        Examples
        --------
        >>> import fastmix
        >>> genes = fastmix.simulate(10_000, pi1=0.2, rng=0)
        >>> fit = fastmix.fit(genes.z, null="normal")
        >>> low, high = fit.bootstrap(200, rng=0).confidence_interval
        >>> bool(low < genes.non_null.mean() < high)
        True
        """
        if self.fixed_pi0 is not None:
            raise InputError("pi0 is fixed, so there is no estimate to bootstrap")
        workers = Workers.of(threads, client)
        points = intervals.band_points(self.tally, self.problem.null)
        fitted = self.screening.problem, self.estimate, self.posed.blocks
        return intervals.bootstrap(*fitted, n_resamples, confidence_level, rng, workers, points)

    def plot(self, ax: "Axes | None" = None, kind: str = "histogram") -> "Axes":
        """Draw the "histogram", "ratio", "qq" or "lfdr" plot, and return the axes."""
        from ..plots import plot_fit

        return plot_fit(self, ax, kind)

    def to_dict(self) -> dict[str, Any]:
        """The summary, as plain values."""
        problem, scorable = self.problem, self.refusal is None
        levels = LEVELS if scorable else ()
        summary = {
            "pi1": self.pi1,
            "pi0": self.pi0,
            "pi1_lower": self.pi1_lower,
            "n": self.n,
            "n_missing": self.n_missing,
            "n_excluded": self.n_excluded,
            "n_tests": problem.test.n,
            "n_controls": problem.control.n if problem.control else None,
            "null": str(problem.null),
            "alternative": problem.alternative,
            "method": self.method,
            "inflation": self.inflation,
            "misclassification_rate": self.misclassification_rate,
            "smallest_qvalue": self.smallest_qvalue if scorable else None,
            "qvalue_pi0": self.rule.qvalue_pi0 if scorable else None,
            "discoveries": [dict(vars(self.discoveries(level))) for level in levels],
            "notes": list(self.notes),
        }
        if isinstance(problem.null, Empirical):
            summary |= {"null_mean": problem.null.mean, "null_sd": problem.null.sd}
        if problem.decoys:
            summary |= dict.fromkeys(["n_controls", "n_decoys"], problem.decoys.n)
        return summary | self.estimate.details() | self.origin.to_dict()

    def __repr__(self) -> str:
        text = describe_fit(self.to_dict(), self.fixed_pi0 is not None, self.estimate.parameters)
        return "\n".join([*self.origin.lines(17), text])

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # Not the caches.


def fit_class(estimator: Estimator) -> type[Fit]:
    if not isinstance(estimator, Mle):
        return Fit
    from .tilt import TiltFit  # The tilt's code is not loaded until it is needed.

    return TiltFit
