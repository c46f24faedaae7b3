"""A fit with covariates or a direction for each group, and one more for the overall q-values."""

import zlib
from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

from ..base.errors import InputError
from ..base.observations import Observations
from ..kernels.jit import Floats, Ints
from ..passes.covariate_controls import ControlRows, GroupControls
from ..passes.rows import Groups, Rows, TableRows, WithControls
from ..scoring.mixture import OVERALL, MixtureScorer
from ..scoring.overall import OverallRule, Pool
from ..scoring.rule import ScoreRule
from ..scoring.scorer import Scorer
from ..scoring.strata import StrataScorer, StrataTable
from ..scoring.stratified import StratifiedRule
from .annotating import Wanted
from .covariates import CovariateFit, Stratifier
from .fitter import column_of, groups_by_column
from .group_summary import Totals, refusal
from .groups import GroupFits, in_order
from .keyed import KeyedFits
from .pooling import FDR
from .separate import Score, SeparateFits, separate_scorer

MANY_OBJECT = 0.05  # Of the rows.


@dataclass(frozen=True, eq=False)
class StratifiedPool(Pool):
    """Groups that share a null, with the q-values of one fit to all their rows.

    `found` has each group's rows with such a q-value up to 0.05.
    """

    whole: StratifiedRule
    found: Mapping[Hashable, int]

    @classmethod
    def of(cls, pool: Pool, whole: StratifiedRule, found: Mapping[Hashable, int]) -> "Pool":
        return cls(**_parts(pool), whole=whole, found=found)

    @cached_property
    def table(self) -> StrataTable:
        return self.whole.table()

    def discoveries(self, fdr: float) -> int:
        return self.whole.discoveries(fdr).count

    def discoveries_in(self, group: Hashable, rule: ScoreRule, fdr: float) -> int:
        assert fdr == FDR
        return self.found[group]


def _parts(pool: Pool) -> dict[str, Any]:
    return {field.name: getattr(pool, field.name) for field in fields(Pool) if field.init}


class _Called:
    """Counts the rows that a table calls."""

    def __init__(self, table: StrataTable) -> None:
        self._table, self._count = table, 0

    def add(self, rows: Observations, counts: Ints | None) -> None:
        is_called = self._table.score(rows)["qvalue"] <= FDR
        self._count += int(is_called.sum() if counts is None else counts[is_called].sum())

    def tally(self) -> int:
        return self._count


@dataclass(frozen=True, eq=False)
class _Samples:
    """The rows of any groups of a column, with their controls."""

    groups: Groups
    controls: GroupControls | None

    def of(self, members: Sequence[Hashable]) -> Rows:
        rows = self.groups.rows(*members)
        return WithControls(rows, self.controls.of(members[0])) if self.controls else rows


@dataclass(frozen=True, eq=False, repr=False)
class CovariateGroupFits(GroupFits):
    """`GroupFits` whose fits are each a `CovariateFit`. The `refusals` are of those groups."""

    refusals: Mapping[Hashable, str]

    @classmethod
    def of(
        cls, plain: GroupFits, stratifier: Stratifier, rows: TableRows, apart: ControlRows | None
    ) -> "CovariateGroupFits":
        fits, selection = plain.results, plain.selection
        assert isinstance(fits, KeyedFits)
        groups, reading = rows.by_group(fits.scratch)
        controls = None
        if stratifier.covariates and (tallied := fits.fitter.controls):
            marked = GroupControls(replace(groups, runs=reading.controls.rows), tallied)
            controls = GroupControls.apart(apart.rows, tallied, fits.scratch) if apart else marked
        samples, pools = _Samples(groups, controls), dict(plain.pools)
        usable = [group for group in fits if group not in fits.refusals]
        found: dict[Hashable, int] = {}
        wholes: dict[Hashable, StratifiedRule] = {}
        for column, own in groups_by_column(selection, usable).items():
            pool = pools.get(column)
            if pool and pool.shared and not (pool.apart or pool.refusal):
                wholes[column] = whole = stratifier.rule(
                    pool.shared, samples.of([usable[i] for i in own.tolist()])
                )
                pools[column] = pool if whole.is_plain else StratifiedPool.of(pool, whole, found)
        objections: dict[Hashable, str] = {}

        def fit(group: Hashable) -> CovariateFit:
            own, pool = samples.of([group]), pools.get(column_of(selection, group))
            if isinstance(pool, StratifiedPool):
                found[group] = groups.rows(group).count(partial(_Called, pool.table)).tests
            return stratifier.fit(fits[group], own, None, partial(objections.__setitem__, group))

        results = SeparateFits.of(list(fits), fit, fits.scratch, rows.workers.threads)
        # One group's few linked rows can look dependent, so its objection only drops its own
        # covariate. Linkage averages out over many groups, and true dependence does not.
        objectors = list(in_order(objections))
        rows_each = sum(map(groups.size, fits)) / max(len(selection.several), 1)
        for column, own in groups_by_column(selection, objectors).items() if objectors else ():
            members = [objectors[i] for i in own.tolist()]
            share, why = sum(map(groups.size, members)) / rows_each, objections[members[0]]
            if column in wholes:
                if share < MANY_OBJECT or not stratifier.objects(
                    wholes[column], groups.rows(*members)
                ):
                    continue
                pools[column] = plain.pools[column]
            if share > 0.5:
                raise InputError(why)
        groups.runs.discard()
        failures = in_order({**plain.failures, **results.failures})
        return cls(results, failures, selection, plain.origin, fits.refusals, pools=pools)

    def scorable(self) -> "CovariateGroupFits":
        refused = {g: why for g in self if (why := refusal(self.selection, self.pools, g))}
        refused |= {group: why for group, why in self.refusals.items() if group in self.results}
        if not refused:
            return self
        fits: Any = self.results
        kept = (
            fits.without(refused)
            if isinstance(fits, SeparateFits)
            else {g: fits[g] for g in fits if g not in refused}
        )
        return replace(self, results=kept, failures=in_order({**self.failures, **refused}))

    def scorer(self, wanted: Wanted) -> AbstractContextManager[Scorer]:
        usable, sizes, identity = self.scorable(), {}, 0
        fits: Any = usable.results
        for group, fit in fits.items():
            sizes[group] = fit.n
            identity = zlib.crc32(fit.mixture.weights.tobytes() + repr(fit.pi1).encode(), identity)
        shared: dict[Hashable, Score] = {}
        for column, pool in self.pools.items():
            if isinstance(pool, StratifiedPool):
                shared[column] = StrataScorer(pool.table, None, None, None)
            elif pool.shared is not None and pool.refusal is None:
                shared[column] = _scorer(pool.shared)

        def scorer_of(group: Hashable) -> Score:
            fit, column = fits[group], column_of(self.selection, group)
            within = fit.row_scorer(wanted.scores, wanted.threshold)
            if (pool := self.pools.get(column)) is None:
                return within
            is_apart = group in pool.apart
            whole = (
                _scorer(OverallRule.like(fit.rule, pool.overall)) if is_apart else shared[column]
            )
            return partial(_with_overall, within, whole)

        return separate_scorer(sizes, usable.failures, scorer_of, identity, wanted)

    @cached_property
    def plain_totals(self) -> Totals:
        """`totals` as they would be without covariates or direction."""
        pools = {column: Pool(**_parts(pool)) for column, pool in self.pools.items()}
        return Totals.of(_Plain(self.results), self.selection, pools)

    def to_dict(self) -> dict[str, Any]:
        summary, plain = super().to_dict(), self.plain_totals
        summary["totals"]["plain_discoveries"] = plain.discoveries
        summary["totals"]["plain_discoveries_overall"] = plain.discoveries_overall
        return summary

    def _describe_totals(self) -> list[str]:
        _, within, overall, _ = self.plain_totals
        first: Any = next(iter(self.values()))
        counts = f"{within:,}" if overall is None else f"{overall:,} and {within:,}"
        lines = [*super()._describe_totals(), f"  {counts} without {first.varied_by}"]
        if any(not isinstance(pool, StratifiedPool) for pool in self.pools.values()):
            lines.append(f"  {OVERALL} does not use {first.varied_by} here")
        return lines


def _scorer(rule: ScoreRule) -> Score:
    return MixtureScorer.of({(): rule}, (), (), 0.5)


def _with_overall(within: Score, whole: Score, rows: Observations) -> dict[str, Floats]:
    return {**within(rows), OVERALL: whole(rows)["qvalue"]}


@dataclass(frozen=True, eq=False)
class _Plain(Mapping[Hashable, Any]):
    fits: Mapping[Hashable, Any]

    def __getitem__(self, group: Hashable) -> Any:
        return self.fits[group].plain

    def __iter__(self) -> Any:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)
