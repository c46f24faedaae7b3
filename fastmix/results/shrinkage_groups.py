"""A prior for each group of rows."""

from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from ..io import Source, group_name, open_sink
from ..kernels.jit import Floats
from ..passes.annotation import Request
from ..passes.arrays import array_source
from ..passes.selection import Selection
from ..scoring.scorer import ScoreColumns, Scorer
from ..scoring.shrinkage import NAMES, SHRINKAGE_COLUMNS, ShrunkenEffects
from .annotating import Wanted
from .groups import GROUPS_SHOWN, FittedGroups
from .separate import separate_scorer
from .shrinkage import ShrinkageFit, effect_columns, refuse_unused, summary_columns


@dataclass(frozen=True, eq=False, repr=False)
class ShrinkageFits(FittedGroups[ShrinkageFit]):
    """A mapping from group to `ShrinkageFit`. With several `by` columns, a group is a tuple.

    `failures` maps each group that could not be fitted to the reason.

    Examples
    --------
    >>> import fastmix
    >>> z = fastmix.simulate(2000, rng=0).z
    >>> fastmix.shrink(z, se=1, by=["a", "b"] * 1000).summary["n"].to_pylist()
    [1000, 1000]
    """

    @property
    def score_columns(self) -> ScoreColumns:
        return SHRINKAGE_COLUMNS

    def scorer(self, wanted: Wanted) -> AbstractContextManager[Scorer]:
        refuse_unused(wanted.options)
        sizes: dict[Hashable, int] = {}
        identity = 0
        for group, fit in self.results.items():
            sizes[group] = fit.n
            identity = crc32(repr((fit.prior.identity, fit.df)).encode(), identity)
            identity = crc32(fit.tally.sums.tobytes(), identity)
        return separate_scorer(
            sizes, self.failures, lambda group: self.results[group].row_scorer, identity, wanted
        )

    def score(
        self,
        effects: ArrayLike,
        *,
        se: ArrayLike,
        df: ArrayLike | None = None,
        by: Any = None,
        threads: int | None = None,
    ) -> ShrunkenEffects:
        """As `ShrinkageFit.score`, for effects with their groups in `by`, or for a whole matrix."""
        values, columns = effect_columns(next(iter(self.values())), effects, se, df)
        self._check_arrays(values, by)
        source, selection = effect_source(values, columns, {"by": by})
        request = Request.of(source, SHRINKAGE_COLUMNS, None, "", None)
        with open_sink(source, None, pa.table({"": pa.nulls(values.size)})) as sink:
            table = self.write(sink, selection, request, {"threads": threads}, {})
        return ShrunkenEffects({n: np.array(table[n]).reshape(values.shape[::-1]).T for n in NAMES})

    @cached_property
    def summary(self) -> pa.Table:
        """An Arrow table with a row for each group, those that failed included."""
        groups = self.every_group
        rows = [
            {"error": self.failures[g]} if g in self.failures else self.results[g].summary_row()
            for g in groups
        ]
        return self._table(groups, summary_columns(rows))

    def __repr__(self) -> str:
        shown = {group_name(group): fit for group, fit in islice(self.items(), GROUPS_SHOWN)}
        heading = f"{'effects':>13} {'pi1':>7} {'at s <= 0.05':>13}"
        rows = (f"{f.n:>13,} {f.pi1:>7.4f} {f.discoveries().count:>13,}" for f in shown.values())
        return self._describe(shown, heading, rows)


def effect_source(
    values: NDArray[Any], columns: list[Floats], others: Mapping[str, Any]
) -> tuple[Source, Selection]:
    """Arrays as a table: the effects, their se and any df, and the `others` of `array_source`."""
    source, selection = array_source(values, others, columns)
    se, df, *_ = (*selection.covariate, None)
    return source, replace(selection, se=se, df=df, covariate=(), raw=True)
