"""The result of a fit whose scores depend on covariates, or on the side of the statistic."""

import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.observations import Observations
from ..base.resampling import Seed
from ..base.terminal import printable
from ..base.workers import Workers
from ..io import as_batch
from ..models.covariates.counts import Sparse, StrataCounts, cut_strata
from ..models.covariates.estimate import StrataMixture
from ..models.covariates.grid import grid_of
from ..passes.arrays import check_covariates, check_statistics
from ..passes.rows import Counts, Rows
from ..passes.selection import ARRAY
from ..scoring.discoveries import Discoveries
from ..scoring.lookup import CHUNK, NO_GROUPS
from ..scoring.mixture import MixtureScorer
from ..scoring.rule import ScoreRule
from ..scoring.scorer import Scorer
from ..scoring.scores import Scores
from ..scoring.strata import StrataScorer, StrataTable
from ..scoring.stratified import StratifiedRule
from ..tally.covariates import covariate_counter
from ..tally.strata import Axis
from .annotating import Wanted
from .bootstrap import Bootstrap
from .fit import Fit
from .profile import Profile, share_bands

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class CovariateFit(Fit):
    """A `Fit` that was made with `covariate` or `directional`.

    Its scores and `discoveries` use them. `pi1` and the notes are those of all the rows together.

    Examples
    --------
    >>> import fastmix, numpy as np
    >>> x, noise = np.linspace(0, 1, 20_000), np.random.default_rng(0).normal(size=20_000)
    >>> fit = fastmix.fit(noise + 2.5 * (x > 0.9), null="normal", covariate=x)
    >>> fit.discoveries(0.05).count > 1.5 * fit.plain.discoveries(0.05).count
    True
    """

    counted: StrataCounts
    mixture: StrataMixture
    directional: bool

    @cached_property
    def plain(self) -> Fit:
        """The same fit without covariates or direction."""
        return replace(Fit(**_parts(self)), selection=replace(self.selection, covariate=()))

    @cached_property
    def stratified(self) -> StratifiedRule:
        return StratifiedRule(self.rule, self.counted, self.mixture)

    @cached_property
    def _strata_table(self) -> StrataTable | None:
        return None if self.stratified.is_plain else self.scorable_fit.stratified.table()

    @property
    def scorable_fit(self) -> "CovariateFit":
        self.scorable()
        return self

    def row_scorer(self, needed: Collection[str], threshold: float) -> Scorer:
        table, plain = self._strata_table, None
        if table is None or "pvalue" in needed:
            plain = MixtureScorer.of({(): self.scorable().rule}, (), needed, threshold)
        if table is None:
            assert plain is not None
            return plain
        call = threshold if "call" in needed else None
        return StrataScorer(table, plain, call, (zlib.crc32(table.scores.data), call))

    def scorer(self, wanted: Wanted) -> AbstractContextManager[Scorer]:
        return nullcontext(self.row_scorer(wanted.scores, wanted.threshold))

    def score(
        self,
        statistics: ArrayLike,
        *,
        se: ArrayLike | None = None,
        df: ArrayLike | None = None,
        covariate: Any = None,
        threads: int | None = None,
    ) -> Scores:
        values = check_statistics(self.selection, statistics, se, df)
        beside, names = check_covariates(self.selection, covariate, values.size)
        rows = Observations(values.reshape(-1), beside=tuple(beside), names=names)
        workers, table = Workers.of(threads), self._strata_table
        if table is not None and self._table.are_pvalues:
            scores = Scores(rows.values.astype(np.float64), *np.empty((3, values.size)))
        else:
            scores = self._table.score(rows.values, NO_GROUPS, workers)

        def fill(start: int) -> None:
            assert table is not None
            part = slice(start, start + CHUNK)
            table.fill(
                rows.take(part), scores.qvalue[part], scores.lfdr[part], scores.posterior[part]
            )

        with closing(workers.map(fill, range(0, values.size if table else 0, CHUNK))) as chunks:
            list(chunks)
        return Scores(*(column.reshape(values.shape) for column in scores.values()))

    @cached_property
    def misclassification_rate(self) -> float:
        if (rule := self.stratified).is_plain:
            return self.plain.misclassification_rate
        return float((np.minimum(rule.lfdr, 1 - rule.lfdr) * rule.counts).sum() / rule.counts.sum())

    def discoveries(self, fdr: float = 0.05) -> Discoveries:
        """How many rows have q <= `fdr`. Their thresholds vary; `strata` has them."""
        rule = self.scorable_fit.stratified
        return super().discoveries(fdr) if rule.is_plain else rule.discoveries(fdr)

    @property
    def varied_by(self) -> str:
        """In words."""
        return " and ".join(printable(profile.name) for profile in self.profiles)

    @property
    def profiles(self) -> list[Profile]:
        """One for each covariate, and then one for the sides if the fit is directional."""
        names = _titles(self.selection.covariate)
        names += ["side"] * (self.directional and self.counted.grid.sides > 1)
        return [Profile(name, index, self.stratified) for index, name in enumerate(names)]

    def strata(self, fdr: float = 0.05) -> pa.Table:
        """A row for each stratum of each covariate: its rows, share, discoveries and threshold."""
        tables = [profile.columns(fdr) for profile in self.scorable_fit.profiles]
        return pa.concat_tables([pa.table(as_batch(columns)) for columns in tables])

    def bootstrap(
        self,
        n_resamples: int = 1000,
        *,
        confidence_level: float = 0.95,
        rng: Seed = None,
        threads: int | None = None,
        client: Any = None,
    ) -> Bootstrap:
        """As `Fit.bootstrap`, with `share_bands` along each covariate, and no posterior band."""
        shared: dict[str, Any] = {"rng": rng, "threads": threads, "client": client}
        result = super().bootstrap(n_resamples, confidence_level=confidence_level, **shared)
        if self.stratified.is_plain:
            return result
        bands: Mapping[str, Any] = {}
        if not self.posed.blocks:
            workers = Workers.of(threads, client)
            bands = share_bands(self.profiles, n_resamples, confidence_level, rng, workers)
        return replace(result, posterior_band=None, share_bands=bands)

    def plot(
        self, ax: "Axes | None" = None, kind: str = "share", *, covariate: str | None = None
    ) -> "Axes":
        """Also draws the "share" or "threshold" along a covariate, or its "strata"'s p-values."""
        from ..plots import plot_fit

        return plot_fit(self, ax, kind, covariate=covariate)

    @property
    def smallest_qvalue(self) -> float:
        if (rule := self.stratified).is_plain:
            return super().smallest_qvalue
        return float(rule.qvalues[rule.counts > 0].min())

    def to_dict(self) -> dict[str, Any]:
        summary, rule = super().to_dict(), self.stratified
        for found in summary["discoveries"]:
            found["plain_count"] = self.plain.discoveries(found["fdr"]).count
        if not rule.is_plain:
            summary["qvalue_pi0"] = None
        summary["covariates"] = [
            {
                "name": profile.name,
                "is_used": profile.is_used,
                "why_not": profile.why_not,
                "least_share": float(np.nanmin(shares := profile.shares)),
                "most_share": float(np.nanmax(shares)),
            }
            for profile in self.profiles
        ]
        return summary


@dataclass(frozen=True, eq=False)
class Stratifier:
    """Makes a plain fit vary with the `covariates`. `names` are those of their categories."""

    covariates: tuple[str, ...]
    directional: bool
    names: Mapping[float, str]

    def rule(
        self,
        plain: ScoreRule,
        rows: Rows,
        seen: Counts | None = None,
        on_objection: Callable[[str], None] | None = None,
    ) -> StratifiedRule:
        """Count the `rows` by stratum, and first their covariates unless those were `seen`.

        A covariate that depends on the statistic is an error, or is dropped `on_objection`.
        """
        problem = plain.problem
        axes: tuple[Axis, ...] = ()
        if counter := covariate_counter(len(self.covariates)):
            if problem.seen is not None:
                raise InputError(
                    "a covariate needs all the tests, but n_tests says some are missing"
                )
            axes = cut_strata(*(seen or rows.count(counter)), self.names)
        found = rows.count(grid_of(problem.null, problem.alternative).layout(axes).counter)
        counted = StrataCounts.of(axes, problem, plain.screening, plain._shift, *found)
        may_vary = plain.screening.refusal is None
        if may_vary and (objection := counted.objection(self._in_messages)):
            if on_objection is None:
                raise InputError(objection)
            on_objection(objection)
            may_vary = False
        return StratifiedRule(plain, *counted.fit(self.directional, may_vary))

    def objects(self, whole: StratifiedRule, rows: Rows) -> bool:
        """Whether a covariate depends on the statistic among some of the `whole`'s rows."""
        counts = rows.count(whole.strata.grid.layout(whole.strata.axes).counter).tests
        return bool(replace(whole.strata, seen=Sparse.of(counts)).objection(self._in_messages))

    def fit(self, plain: Fit, *sample: Any) -> CovariateFit:
        """The `sample` is as for `rule`."""
        rule = self.rule(plain.rule, *sample)
        return CovariateFit(
            **_parts(plain), counted=rule.strata, mixture=rule.mixture, directional=self.directional
        )

    @property
    def _in_messages(self) -> list[str]:
        pairs = zip(self.covariates, _titles(self.covariates), strict=True)
        return [
            f"the {title}" if name == ARRAY else f"the covariate {name!r}" for name, title in pairs
        ]


def _parts(fit: Fit) -> dict[str, Any]:
    return {field.name: getattr(fit, field.name) for field in fields(Fit)}


def _titles(names: Sequence[str]) -> list[str]:
    unnamed = ["covariate"] if len(names) == 1 else ["covariate 1", "covariate 2"]
    return [unnamed[index] if name == ARRAY else name for index, name in enumerate(names)]
