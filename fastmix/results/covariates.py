"""The result of a fit whose scores depend on covariates, or on the side of the statistic."""

import zlib
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from ..base.observations import Observations
from ..base.resampling import Seed
from ..base.workers import Workers
from ..io import as_batch
from ..models.covariates.counts import StrataCounts, cut_strata
from ..models.covariates.estimate import StrataMixture
from ..models.covariates.grid import grid_of
from ..passes.arrays import check_covariates, check_statistics
from ..passes.rows import Counts, Rows
from ..passes.selection import ARRAY
from ..scoring.discoveries import Discoveries
from ..scoring.lookup import CHUNK, NO_GROUPS
from ..scoring.mixture import MixtureScorer
from ..scoring.scorer import Scorer
from ..scoring.scores import Scores
from ..scoring.strata import StrataScorer, StrataTable
from ..scoring.stratified import StratifiedRule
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
    >>> fit = fastmix.fit(noise + 2.5 * (x > 0.9), null="normal", alternative="greater", covariate=x)
    >>> fit.discoveries(0.05).count > 1.5 * fit.plain.discoveries(0.05).count
    True
    """

    counted: StrataCounts
    mixture: StrataMixture
    directional: bool

    @classmethod
    def of(cls, plain: Fit, rows: Rows, covariates: Counts | None, directional: bool) -> "Fit":
        """Count the `rows` by stratum, given their `covariates`' tallies if they have any."""
        axes = cut_strata(*covariates) if covariates else ()
        problem, names = plain.problem, _names(plain)
        layout = grid_of(problem.null, problem.alternative).layout(axes)
        found = rows.count(layout.counter)
        counted = StrataCounts.of(axes, problem, plain.screening, plain.rule._shift, *found)
        own = {field.name: getattr(plain, field.name) for field in fields(Fit)}
        counted, mixture = counted.fit(names, directional)
        return cls(**own, counted=counted, mixture=mixture, directional=directional)

    @cached_property
    def plain(self) -> Fit:
        """The same fit without covariates or direction."""
        own = {field.name: getattr(self, field.name) for field in fields(Fit)}
        return Fit(**own | {"selection": replace(self.selection, covariate=())})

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
        if (rule := self.scorable_fit.stratified).is_plain:
            return super().discoveries(fdr)
        is_called = (rule.qvalues <= fdr) & (rule.counts > 0)
        largest = np.broadcast_to(rule.pvalues, is_called.shape)[is_called]
        count = int(rule.counts[is_called].sum())
        return Discoveries(fdr, count, float(largest.max()) if count else None)

    @property
    def profiles(self) -> list[Profile]:
        """One for each covariate, and then one for the sides if the fit is directional."""
        names = [*_titles(self), *["side"] * self.directional]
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
        """As `Fit.bootstrap`, with `share_bands` against each covariate in place of the posterior's."""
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
                "least_share": float(np.nanmin(shares := profile.shares)),
                "most_share": float(np.nanmax(shares)),
            }
            for profile in self.profiles
        ]
        return summary


def _titles(fit: Fit) -> list[str]:
    names = fit.selection.covariate
    unnamed = ["covariate"] if len(names) == 1 else ["covariate 1", "covariate 2"]
    return [unnamed[index] if name == ARRAY else name for index, name in enumerate(names)]


def _names(fit: Fit) -> list[str]:
    """For messages."""
    pairs = zip(fit.selection.covariate, _titles(fit), strict=True)
    return [f"the {title}" if name == ARRAY else f"the covariate {name!r}" for name, title in pairs]
