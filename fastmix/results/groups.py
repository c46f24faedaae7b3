"""A fit for each group of rows."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.resampling import Seed, check_level, check_resamples, generator
from ..base.workers import progress_bar, report
from ..io import GroupFinder, as_batch, group_key, group_name, label_order, open_sink
from ..passes.annotation import Request
from ..passes.arrays import array_source, check_covariates, check_statistics
from ..passes.origin import Origin
from ..passes.selection import ARRAY, BY_FILE, Selection
from ..scoring.mixture import COLUMNS, GROUP_COLUMNS, OVERALL, MixtureScorer
from ..scoring.overall import Pool
from ..scoring.scorer import ScoreColumns, Scorer
from ..scoring.scores import Scores
from .annotating import Annotating, Wanted
from .bootstrap import Bootstrap
from .fit import Fit
from .group_summary import Totals, group_columns, overall_discoveries, refusal
from .group_summary import summary_columns as summary_columns
from .keyed import KeyedFits, in_label_order
from .keyed_scoring import apart_rules, keyed_scorer, with_overall
from .pooling import FDR as FDR
from .summary import FIGURE, merge_alike, wrap_note

Result = TypeVar("Result")
Fitted = TypeVar("Fitted", bound=Any)

GROUPS_SHOWN = 60


@dataclass(frozen=True, eq=False, repr=False)
class ByGroup(Mapping[Hashable, Result]):
    """A mapping from group to result. With several `by` columns, a group is a tuple.

    `failures` maps each group that has none to the reason.
    """

    results: Mapping[Hashable, Result]
    failures: Mapping[Hashable, str]
    selection: Selection

    def __getitem__(self, group: Hashable) -> Result:
        group = group if group in self.results else self._find(group)
        if group in self.failures:
            raise KeyError(f"group {group!r} has no fit: {self.failures[group]}")
        return self.results[group]

    @cached_property
    def _find(self) -> GroupFinder:
        return GroupFinder([*self.results, *self.failures])

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def _table(self, groups: list[Hashable], columns: Mapping[str, Any], each: Any = 1) -> pa.Table:
        """The `by` columns, with `each` group's number of rows, and then the others."""
        labels = {}
        for index, name in enumerate(
            [*["column"] * bool(self.selection.several), *self.selection.by]
        ):
            values = [group[index] if isinstance(group, tuple) else group for group in groups]
            name = "group" if name == ARRAY else name or BY_FILE
            labels[f"group_{name}" if name in columns else name] = values
        rows = np.arange(len(groups)).repeat(each)
        labelled = as_batch(labels).take(as_batch({"row": rows})["row"])
        return pa.table(as_batch({**dict(zip(labels, labelled.columns, strict=True)), **columns}))


class GroupBootstraps(ByGroup[Bootstrap]):
    @property
    def replicates(self) -> pa.Table:
        """A row for each group and replicate."""
        draws = [each.replicates for each in self.values()]
        names = dict.fromkeys(name for each in draws for name in each)
        columns = {name: np.concatenate([each[name] for each in draws]) for name in names}
        return self._table(list(self), columns, [len(each["pi1"]) for each in draws])

    def __repr__(self) -> str:
        shown = islice(self.items(), GROUPS_SHOWN)
        lines = [f"{group_name(group)}: {bootstrap}" for group, bootstrap in shown]
        if len(self) > GROUPS_SHOWN:
            lines.append(f"... and {len(self) - GROUPS_SHOWN:,} more groups (--json lists all)")
        failures = ((group_name(group), why) for group, why in self.failures.items())
        return "\n".join([*lines, *(f"Not resampled: {kind}" for kind in merge_alike(failures))])


@dataclass(frozen=True, eq=False, repr=False)
class FittedGroups(ByGroup[Fitted], Annotating):
    """What the fits by group of every model share."""

    origin: Origin

    def __post_init__(self) -> None:
        if not self.results:
            group, reason = next(iter(self.failures.items()))
            raise InputError(f"no group can be used; in {group_name(group)!r}, {reason}")

    @property
    def every_group(self) -> list[Hashable]:
        """Those that were fitted and those that failed, in order."""
        return in_label_order([*self, *self.failures])

    def bootstrap(
        self,
        n_resamples: int = 1000,
        *,
        confidence_level: float = 0.95,
        rng: Seed = None,
        threads: int | None = None,
        client: Any = None,
    ) -> GroupBootstraps:
        """`Fit.bootstrap` of each group, with draws that are independent of the others'."""
        check_resamples(n_resamples)
        check_level(confidence_level)
        shared: dict[str, Any] = {
            "confidence_level": confidence_level,
            "threads": threads,
            "client": client,
        }
        results, failures, rng = {}, {}, generator(rng)
        with progress_bar("bootstrap", len(self)):
            for group, fit in self.results.items():
                try:
                    results[group] = fit.bootstrap(n_resamples, rng=rng, **shared)
                except InputError as error:
                    failures[group] = str(error)
                report(1)
        if not results:
            raise InputError(next(iter(failures.values())))
        return GroupBootstraps(results, failures, self.selection)

    def to_dict(self) -> dict[str, Any]:
        fitted = {group_key(group): fit.to_dict() for group, fit in self.items()}
        failed = {group_key(group): {"error": why} for group, why in self.failures.items()}
        n = sum(fit.n for fit in self.values())
        return {"n": n, **self.origin.to_dict(), "groups": fitted | failed}

    def _check_arrays(self, values: Any, by: Any) -> None:
        if (by is None) == bool(self.selection.by) or len(self.selection.by) > 1:
            raise InputError(
                "give by if the fit had one array or column of groups; else use annotate"
            )
        width = len(self.selection.several)
        if values.shape[1:] != (width,) * bool(width) or not len(values):
            wanted = f"a matrix, as {width:,} columns were fitted" if width else "one column"
            raise InputError(f"the statistics must be {wanted}, not of shape {values.shape}")
        if width and self.selection.column != ARRAY:
            raise InputError("the fitted columns have names, so use annotate")

    def _describe(
        self,
        shown: Mapping[str, Fitted],
        heading: str,
        rows: Iterable[str],
        whole: Iterable[str] = (),
    ) -> str:
        width = max(len("group"), *map(len, shown))
        labelled = zip(["group", *shown], [heading, *rows], strict=True)
        lines = [f"{name:<{width}} {row}" for name, row in labelled]
        if len(self) > len(shown):
            lines.append(f"... and {len(self) - len(shown):,} more groups (--json lists all)")
        notes = ((name, note) for name, fit in shown.items() for note in fit.notes)
        failures = ((group_name(group), why) for group, why in self.failures.items())
        lines += [*whole, *map(wrap_note, merge_alike(notes))]
        lines += [f"Not fitted: {kind}" for kind in merge_alike(failures)[:GROUPS_SHOWN]]
        return "\n".join([*self.origin.lines(8), *lines])


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits(FittedGroups[Fit]):
    """A mapping from group to `Fit`. With several `by` columns, a group is a tuple.

    `failures` maps each group that could not be fitted to the reason. With `by`, `pools` has what
    gives the overall q-values: one for each column of statistics, or else one under ().

    Examples
    --------
    >>> import fastmix
    >>> z = fastmix.simulate(2000, rng=0).z
    >>> fastmix.fit(z, null="normal", by=["a", "b"] * 1000).summary["n"].to_pylist()
    [1000, 1000]
    """

    pools: Mapping[Hashable, Pool] = field(default_factory=dict, kw_only=True)

    @property
    def score_columns(self) -> ScoreColumns:
        return GROUP_COLUMNS if self.pools else COLUMNS

    def scorable(self) -> "GroupFits":
        """Move the groups whose rows cannot be scored among the failures."""
        fits, refused = self.results, {}
        if any(pool.refusal for pool in self.pools.values()):
            refused = {g: why for g in fits if (why := refusal(self.selection, self.pools, g))}
        if isinstance(fits, KeyedFits):
            usable = fits.without(refused | fits.refusals)
            return replace(self, results=usable, failures=in_order(usable.failures))
        refused |= {group: fit.refusal for group, fit in fits.items() if fit.refusal}
        fits = {group: fit for group, fit in fits.items() if group not in refused}
        return replace(self, results=fits, failures=in_order({**self.failures, **refused}))

    def scorer(self, wanted: Wanted) -> AbstractContextManager[Scorer]:
        usable = self.scorable()
        if isinstance(fits := usable.results, KeyedFits) and fits.tallies.n_small:
            return keyed_scorer(fits, wanted)
        rules = {group: fit.rule for group, fit in fits.items()}
        within = MixtureScorer.of(rules, usable.failures, wanted.scores, wanted.threshold)
        apart = None
        if own := apart_rules(rules.items(), self.selection, self.pools):
            apart = MixtureScorer.of(own, within.numbers.keys() - own.keys(), (), wanted.threshold)
        return nullcontext(with_overall(within, self.pools, apart))

    def score(
        self,
        statistics: ArrayLike,
        *,
        by: Any = None,
        se: ArrayLike | None = None,
        df: ArrayLike | None = None,
        covariate: Any = None,
        threads: int | None = None,
    ) -> Scores:
        """As `Fit.score`, for statistics with their groups in `by`, or for a whole matrix.

        With `by`, the scores include `qvalue_overall`.

        Examples
        --------
        >>> import fastmix
        >>> z = fastmix.simulate(3000, rng=0).z.reshape(1000, 3)
        >>> fastmix.fit(z, null="normal").score(z).qvalue.shape
        (1000, 3)
        """
        values = check_statistics(self.selection, statistics, se, df)
        self._check_arrays(values, by)
        covariates, _ = check_covariates(self.selection, covariate, len(values))
        source, selection = array_source(values, {"by": by}, covariates)
        request = Request.of(source, self.score_columns, "pvalue", "", None)
        with open_sink(source, None, pa.table({"": pa.nulls(values.size)})) as sink:
            table = self.write(sink, selection, request, {"threads": threads}, {})
        found = {n: np.array(table[n]).reshape(values.shape[::-1]).T for n in request.scores}
        scores = Scores(*(found[name] for name in ("pvalue", *COLUMNS.usual)))
        scores.update(found)
        return scores

    @cached_property
    def summary(self) -> pa.Table:
        """An Arrow table with a row for each group, those that failed included.

        `pvalue` is Simes' test that the group has no signal, and `qvalue` adjusts it over groups.
        """
        groups = self.every_group
        columns = group_columns(groups, self.results, self.failures, self.selection, self.pools)
        return self._table(groups, columns)

    @cached_property
    def totals(self) -> Totals:
        """`n`; and at a 5% FDR, `discoveries`, `discoveries_overall` and `groups_with_signal`."""
        return Totals.of(self.results, self.selection, self.pools)

    def discoveries_overall(self, group: Hashable, fit: Fit) -> int | None:
        """The rows of a group, whose `fit` is at hand, that have an overall q-value up to 0.05."""
        return overall_discoveries(self.selection, self.pools, group, fit)

    def to_dict(self) -> dict[str, Any]:
        groups: dict[str, Any] = {}
        for group, fit in self.items():
            own = groups[group_key(group)] = fit.to_dict()
            if self.pools:
                own["discoveries_overall"] = self.discoveries_overall(group, fit)
        groups |= {group_key(group): {"error": why} for group, why in self.failures.items()}
        n, *counts = self.totals
        totals = {"fdr": FDR, **dict(zip(Totals._fields[1:], counts, strict=True))}
        return {
            "n": n,
            **self.origin.to_dict(),
            "totals": totals,
            "notes": self.notes,
            "groups": groups,
        }

    def __repr__(self) -> str:
        shown, rows = dict(islice(self.items(), GROUPS_SHOWN)), []
        heading = f"{'statistics':>13} {'pi1':>7} {'at 5% FDR':>11}"
        heading += f" {'overall':>11}" * bool(self.pools)
        for group, fit in shown.items():
            is_refused = fit.refusal or refusal(self.selection, self.pools, group)
            counts = [None if is_refused else fit.discoveries(FDR).count]
            counts += [self.discoveries_overall(group, fit)] if self.pools else []
            found = " ".join(f"{'-' if count is None else f'{count:,}':>11}" for count in counts)
            rows.append(f"{fit.n:>13,} {fit.pi1:>7.4f} {found}")
        told = {FIGURE.sub("", note) for fit in shown.values() for note in fit.notes}
        pooled = [(name, n) for name, n in self._pooled_notes() if FIGURE.sub("", n) not in told]
        whole = [*self._describe_totals(), *map(wrap_note, merge_alike(pooled))]
        named = {group_name(group): fit for group, fit in shown.items()}
        return self._describe(named, heading, rows, whole)

    @property
    def notes(self) -> list[str]:
        """What the data say against the model when the groups are pooled. Each has its own too."""
        return [type(note)(f"{name}: {note}") for name, note in self._pooled_notes()]

    def _pooled_notes(self) -> Iterator[tuple[str, str]]:
        for column in sorted(self.pools, key=label_order):
            name = "All groups" + ("" if column == () else f" of {group_name(column)}")
            yield from ((name, note) for note in self.pools[column].notes)

    def _describe_totals(self) -> list[str]:
        _, within, overall, with_signal = self.totals
        each = "group" if self.selection.by else "column"
        found = [f"{within:,} by qvalue, which holds only within each {each}"]
        if overall is not None:
            whole = "all the groups" + " of a column" * bool(self.selection.several)
            found.insert(0, f"{overall:,} by {OVERALL}, which holds over {whole}")
        return [
            f"At 5% FDR, {with_signal:,} of {len(self):,} {each}s have signal. Discoveries:",
            *(f"  {line}" for line in found),
        ]


def score_columns(selection: Selection) -> ScoreColumns:
    """Those of a fit that is yet to be made."""
    return GROUP_COLUMNS if selection.by else COLUMNS


def in_order(failures: Mapping[Hashable, str]) -> dict[Hashable, str]:
    return {group: failures[group] for group in sorted(failures, key=label_order)}
