"""The result of fitting a two-component mixture."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import diagnostics
from .arrays import as_numbers, check_range, standardise
from .dominance import intervals
from .dominance.bound import lower_bound
from .dominance.problem import Estimate, Problem
from .errors import InputError
from .kernels.jit import Floats
from .lookup import NO_GROUPS, ScoreTable
from .notes import notes
from .nulls.empirical import Empirical
from .origin import NO_ORIGIN, Origin
from .resampling import Bootstrap, Interval, Seed, check_level
from .scoring import Scorer, Scores
from .screening import Screening
from .summary import describe_fit
from .tally import Tally
from .workers import Workers

if TYPE_CHECKING:
    from .dominance.tilt import TiltEstimate

NEGLIGIBLE = 1e-12  # A share that is only rounding error.


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted mixture of a null and a non-null component; see `fastmix.fit`.

    Attributes
    ----------
    pi1, pi0 : the non-null and null shares. `pi1` is the part that can be told from the null.
    n, n_missing, n_excluded : the rows that were counted, missing, and left out by `where`.
    notes : what the data say against the model.
    """

    estimate: Estimate
    method: str
    fixed_pi0: float | None
    has_se: bool
    problem: Problem
    screening: Screening
    n_excluded: int
    blocks: tuple[intervals.Block, ...]
    origin: Origin = NO_ORIGIN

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
        if self.blocks or isinstance(self.problem.null, Empirical):
            return None
        problem = self.screening.problem
        is_rough = self.scorer.is_coarse and not problem.null.discrete
        bound = lower_bound(
            problem, is_exact=problem.pooled == self.screening.top == 1 and not is_rough
        )
        return bound if self.fixed_pi0 else min(bound, self.pi1)

    @cached_property
    def inflation(self) -> float | None:
        """The genomic inflation factor; None if most tests were filtered out."""
        return diagnostics.inflation(self.scorer.ranking, self.problem.test.n)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return (*notes(self.scorer), *self.estimate.notes)

    @property
    def refusal(self) -> str | None:
        """Why the rows cannot be scored, if they cannot."""
        return self.screening.refusal

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.problem, self.estimate, self.screening, self.fixed_pi0)

    @cached_property
    def _table(self) -> ScoreTable:
        return ScoreTable.of([self.scorable().scorer], with_pvalue=True)

    def scorable(self) -> "Fit":
        """This fit, if its rows can be scored."""
        if self.refusal is not None:
            raise InputError(self.refusal)
        return self

    def score(self, statistics: Any, *, se: Any = None, threads: int | None = None) -> Scores:
        """Give each statistic its p-value, q-value, local FDR and posterior.

        A fit that was made with `se` needs it here too.

        Examples
        --------
        >>> import fastmix
        >>> fit = fastmix.fit(fastmix.simulate(10_000, rng=0).z, null="normal")
        >>> fit.score([0.0, 8.0, float("nan")]).posterior.round()
        array([ 0.,  1., nan])
        """
        values = self._statistics(statistics, se)
        valid = self.problem.null.valid_range
        flat = check_range(values.reshape(-1), valid, lambda i: f"the value at index {i:,}")
        scores = self._table.score(flat, NO_GROUPS, Workers.of(threads))
        return Scores(*(column.reshape(values.shape) for column in vars(scores).values()))

    def _statistics(self, data: Any, se: Any) -> NDArray[Any]:
        """The values on the scale that was fitted."""
        if len(getattr(data, "columns", ())) > 1:
            raise InputError(
                "score takes the column of statistics, not a whole table; "
                "for a matrix of statistics, give a NumPy array"
            )
        values = as_numbers(data)
        if se is None and self.has_se:
            raise InputError(
                "this fit is of effects divided by their standard errors, so give se too; "
                "se=1 if they are already divided"
            )
        if se is None:
            return values
        errors = as_numbers(se, "se").astype(np.float64)
        if errors.ndim and errors.shape != values.shape:
            raise InputError(
                f"there are {values.size:,} statistics, but se has {errors.size:,} values"
            )
        errors = np.broadcast_to(errors, values.shape).ravel()
        return standardise(values.ravel(), errors, lambda i: f"se at index {i:,}").reshape(
            values.shape
        )

    def classify(
        self, statistics: Any, threshold: float = 0.5, *, se: Any = None
    ) -> NDArray[np.bool_]:
        """Whether each posterior exceeds the threshold; False for a missing statistic."""
        check_threshold(threshold)
        return self.score(statistics, se=se).posterior > threshold

    @cached_property
    def misclassification_rate(self) -> float:
        """The expected share of rows that `classify` gets wrong at a threshold of 0.5."""
        lfdr = self.scorer.bin_lfdr
        return float((np.minimum(lfdr, 1 - lfdr) * self.tally.counts).sum() / self.n)

    def discoveries(self, fdr: float = 0.05) -> diagnostics.Discoveries:
        """How many rows have q <= `fdr`, and the thresholds that pick them out."""
        return diagnostics.discoveries(self.scorable().scorer, fdr)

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
        >>> fit = fastmix.fit(fastmix.simulate(10_000, pi1=0.2, rng=0).z, null="normal")
        >>> low, high = fit.bootstrap(200, rng=0).confidence_interval
        >>> low < 0.2 < high
        True
        """
        if self.fixed_pi0 is not None:
            raise InputError("pi0 is fixed, so there is no estimate to bootstrap")
        workers = Workers.of(threads, client)
        points = intervals.band_points(self.tally, self.problem.null)
        fitted = self.screening.problem, self.estimate, self.blocks
        return intervals.bootstrap(*fitted, n_resamples, confidence_level, rng, workers, points)

    @property
    def _tilt(self) -> "TiltEstimate":
        from .dominance.tilt import TiltEstimate

        if not isinstance(self.estimate, TiltEstimate):
            raise InputError(f"this needs the method 'mle' or 'mhde', not {self.method!r}")
        return self.estimate

    @property
    def alpha(self) -> float:
        """In a tilt fit, g(y) / f(y) = exp(alpha + beta y + gamma y**2)."""
        return self._tilt.alpha

    @property
    def beta(self) -> float:
        return self._tilt.beta

    @property
    def gamma(self) -> float:
        return self._tilt.gamma

    @property
    def status(self) -> str:
        """Whether a tilt fit is interior, on a boundary, or no evidence of a second component."""
        return self._tilt.status

    @property
    def raw_pi1(self) -> float:
        """A tilt fit's pi1 before the test for signal."""
        return self._tilt.raw_pi1

    @property
    def likelihood_ratio(self) -> float:
        """That test's statistic."""
        return self._tilt.likelihood_ratio

    @property
    def covariance(self) -> Floats:
        """The asymptotic covariance of a tilt fit's pi1, alpha, beta and, if fitted, gamma."""
        return self._tilt.covariance

    def wald_interval(self, confidence_level: float = 0.95, parameter: str = "pi1") -> Interval:
        """The normal-theory interval of a tilt fit's parameter."""
        check_level(confidence_level)
        return self._tilt.wald_interval(confidence_level, parameter)

    def profile_interval(self, confidence_level: float = 0.95) -> Interval:
        """The profile-likelihood interval of the MLE's pi1."""
        check_level(confidence_level)
        return self._tilt.profile_interval(confidence_level)

    def goodness_of_fit(
        self,
        n_resamples: int = 1000,
        *,
        rng: Seed = None,
        threads: int | None = None,
        client: Any = None,
    ) -> Any:
        """Test a tilt fit by Kolmogorov-Smirnov; the result has `statistic` and `pvalue`."""
        return self._tilt.goodness_of_fit(n_resamples, rng, Workers.of(threads, client))

    def plot(self, ax: Any = None, kind: str = "histogram") -> Any:
        """Draw the "histogram", "ratio", "qq" or "lfdr" plot, and return the axes."""
        from .plots import plot_fit

        return plot_fit(self, ax, kind)

    def to_dict(self) -> dict[str, Any]:
        """The summary, as plain values."""
        problem, scorable = self.problem, self.refusal is None
        levels = diagnostics.LEVELS if scorable else ()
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
            "smallest_qvalue": float(self.scorer.ranked_qvalues[0]) if scorable else None,
            "qvalue_pi0": self.scorer.qvalue_pi0 if scorable else None,
            "discoveries": [dict(vars(self.discoveries(level))) for level in levels],
            "notes": list(self.notes),
        }
        if isinstance(problem.null, Empirical):
            summary |= {"null_mean": problem.null.mean, "null_sd": problem.null.sd}
        return summary | self.estimate.details() | self.origin.to_dict()

    def __repr__(self) -> str:
        text = describe_fit(self.to_dict(), self.fixed_pi0 is not None, self.estimate.parameters)
        return "\n".join([*self.origin.lines(17), text])

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # Not the caches.


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"threshold is a posterior probability, so in [0, 1], not {threshold}")
