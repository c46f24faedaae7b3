"""A fit for each group of rows."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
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
from ..io.columns import from_numpy, from_strings
from ..passes.annotation import Request
from ..passes.arrays import array_source, check_statistics
from ..passes.origin import Origin
from ..passes.selection import ARRAY, BY_FILE, Selection
from ..scoring.mixture import COLUMNS, MixtureScorer
from ..scoring.qvalues import benjamini_hochberg
from ..scoring.scorer import Scorer
from ..scoring.scores import Scores
from .annotating import Annotating, Wanted
from .bootstrap import Bootstrap
from .fit import Fit
from .keyed import KeyedFits
from .keyed_scoring import keyed_scorer
from .summary import merge_alike, wrap_note

Result = TypeVar("Result")
Fitted = TypeVar("Fitted", bound=Any)

FDR = 0.05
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
        return sorted([*self, *self.failures], key=label_order)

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

    def _describe(self, shown: Mapping[str, Fitted], heading: str, rows: Iterable[str]) -> str:
        width = max(len("group"), *map(len, shown))
        labelled = zip(["group", *shown], [heading, *rows], strict=True)
        lines = [f"{name:<{width}} {row}" for name, row in labelled]
        if len(self) > len(shown):
            lines.append(f"... and {len(self) - len(shown):,} more groups (--json lists all)")
        notes = ((name, note) for name, fit in shown.items() for note in fit.notes)
        failures = ((group_name(group), why) for group, why in self.failures.items())
        lines += map(wrap_note, merge_alike(notes))
        lines += [f"Not fitted: {kind}" for kind in merge_alike(failures)[:GROUPS_SHOWN]]
        return "\n".join([*self.origin.lines(8), *lines])


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits(FittedGroups[Fit]):
    """A mapping from group to `Fit`. With several `by` columns, a group is a tuple.

    `failures` maps each group that could not be fitted to the reason.

    Examples
    --------
    >>> import fastmix
    >>> z = fastmix.simulate(2000, rng=0).z
    >>> fastmix.fit(z, null="normal", by=["a", "b"] * 1000).summary["n"].to_pylist()
    [1000, 1000]
    """

    def scorable(self) -> "GroupFits":
        """Move the groups whose rows cannot be scored among the failures."""
        if isinstance(self.results, KeyedFits):
            usable = self.results.scorable()
            return replace(self, results=usable, failures=in_order(usable.failures))
        refused = {group: fit.refusal for group, fit in self.items() if fit.refusal}
        fits = {group: fit for group, fit in self.items() if group not in refused}
        return replace(self, results=fits, failures=in_order({**self.failures, **refused}))

    def scorer(self, wanted: Wanted) -> AbstractContextManager[Scorer]:
        usable = self.scorable()
        if isinstance(fits := usable.results, KeyedFits) and fits.tallies.n_small:
            return keyed_scorer(fits, wanted)
        rules = {group: fit.rule for group, fit in fits.items()}
        return nullcontext(
            MixtureScorer.of(rules, usable.failures, wanted.scores, wanted.threshold)
        )

    def score(
        self,
        statistics: ArrayLike,
        *,
        by: Any = None,
        se: ArrayLike | None = None,
        df: ArrayLike | None = None,
        threads: int | None = None,
    ) -> Scores:
        """As `Fit.score`, for statistics with their groups in `by`, or for a whole matrix.

        Examples
        --------
        >>> import fastmix
        >>> z = fastmix.simulate(3000, rng=0).z.reshape(1000, 3)
        >>> fastmix.fit(z, null="normal").score(z).qvalue.shape
        (1000, 3)
        """
        values = check_statistics(self.selection, statistics, se, df)
        self._check_arrays(values, by)
        source, selection = array_source(values, {"by": by})
        request = Request.of(source, COLUMNS, "pvalue", "", None)
        with open_sink(source, None, pa.table({"": pa.nulls(values.size)})) as sink:
            table = self.write(sink, selection, request, {"threads": threads}, {})
        names = "pvalue", *COLUMNS.usual
        return Scores(*(np.array(table[name]).reshape(values.shape[::-1]).T for name in names))

    @cached_property
    def summary(self) -> pa.Table:
        """An Arrow table with a row for each group, those that failed included.

        `pvalue` is Simes' test that the group has no signal, and `qvalue` adjusts it over groups.
        """
        groups = self.every_group
        columns = summary_columns(self.results.get(g) or self.failures[g] for g in groups)
        return self._table(groups, columns)

    def __repr__(self) -> str:
        shown = {group_name(group): fit for group, fit in islice(self.items(), GROUPS_SHOWN)}
        heading, rows = f"{'statistics':>13} {'pi1':>7} {'at 5% FDR':>11}", []
        for fit in shown.values():
            found = "-" if fit.refusal else f"{fit.discoveries(FDR).count:,}"
            rows.append(f"{fit.n:>13,} {fit.pi1:>7.4f} {found:>11}")
        return self._describe(shown, heading, rows)


def in_order(failures: Mapping[Hashable, str]) -> dict[Hashable, str]:
    return {group: failures[group] for group in sorted(failures, key=label_order)}


def summary_columns(fits: Iterable[Fit | str]) -> dict[str, pa.Array]:
    """A row for each fit, or for the reason that there is none."""
    rows = [{"error": fit} if isinstance(fit, str) else _summary_row(fit) for fit in fits]
    columns = {
        name: np.array([row.get(name) for row in rows], float)
        for name in ("n", "n_missing", "pi1", "pi1_lower", "inflation", "discoveries", "pvalue")
    }
    columns["qvalue"] = benjamini_hochberg(columns["pvalue"])
    whole = ("n", "n_missing", "discoveries")
    arrays = {n: from_numpy(x, pa.int64() if n in whole else None) for n, x in columns.items()}
    return arrays | {n: from_strings([row.get(n) for row in rows]) for n in ("notes", "error")}


def _summary_row(fit: Fit) -> dict[str, Any]:
    row = {name: getattr(fit, name) for name in ("n", "n_missing", "pi1", "pi1_lower", "inflation")}
    row |= {"notes": " ".join(fit.notes) or None, "error": fit.refusal}
    if fit.refusal is None:
        row |= {"discoveries": fit.discoveries(FDR).count, "pvalue": fit.rule.global_pvalue}
    return row
