"""The score table. Slow functions are evaluated once a bin; rows only look up the result."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.workers import Workers
from ..kernels import scoring as kernels
from ..kernels.jit import Floats, Ints, read_only
from ..kernels.memory import aligned_empty
from ..kernels.tally import SECTORS
from ..nulls import Alternative, Null
from ..nulls.known import PValue
from .rule import ScoreRule
from .scores import Scores

Codes = NDArray[np.int32]

CHUNK = 1 << 18
NARROW = kernels.P0  # The columns before those of the p-value.
END_ROW = np.array([np.nan, np.inf, *[np.nan] * 6])  # Ends every search, and holds no value.
BY_GROUP: Ints = np.zeros((2, 0), np.int64)  # The layout of a table whose cells are groups.
NO_GROUPS: Codes = np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """The scores of one fit, or of one for each group, laid out for the look-up kernel."""

    rules: Sequence[ScoreRule] = field(repr=False)
    rows: Floats  # Narrow if the table gives no p-values, or the statistics are p-values.
    layout: Ints
    starts: Codes
    are_pvalues: bool

    @classmethod
    def of(cls, rules: Sequence[ScoreRule], with_pvalue: bool) -> "ScoreTable":
        width, as_given = NARROW, are_pvalues(rules[0].problem.null, rules[0].problem.alternative)
        if with_pvalue and not as_given:
            is_flat = all(rule.tally.exact or rule.problem.null.discrete for rule in rules)
            width = 1 + (kernels.P0 if is_flat else kernels.SCALE)
        most = sum(rule.most_stretches + 1 for rule in rules)
        rows, starts = aligned_empty(most * width, np.float64).reshape(-1, width), [0]
        for rule in rules:
            # A copy takes its work arrays with it; thousands of groups would each keep theirs.
            own = (replace(rule) if len(rules) > 1 else rule).stretches()
            curved = rule.parabolas(own) if width > kernels.SCALE else [own.at_low]
            block = rows[starts[-1] : starts[-1] + len(own.low) + 1]
            for index, column in enumerate([*own[:NARROW], *curved][:width]):
                block[:-1, index] = column
            block[-1] = END_ROW[:width]
            starts.append(starts[-1] + len(block))
        rows = rows[: starts[-1]]
        if len(rules) > 1:
            return cls(rules, rows, BY_GROUP, np.array(starts, np.int32), as_given)
        layout, firsts = np.zeros((2, SECTORS), np.int64), np.zeros(2 * len(rows), np.int32)
        cells = kernels.index_rows(rows[:-1], layout, firsts)
        return cls(rules, rows, layout, firsts[: max(cells, 1) + 1], as_given)

    def score(self, values: NDArray[Any], groups: Codes, workers: Workers) -> Scores:
        """Score a vector. With several fits, `groups` says which one each value belongs to."""
        groups = NO_GROUPS if self.layout.size else groups
        pvalues = len(values) if self.rows.shape[1] > NARROW else 0
        columns = [np.empty(size) for size in (pvalues, *[len(values)] * 3)]
        tables = [read_only(array) for array in (self.layout, self.starts, self.rows)]

        def score_chunk(start: int) -> None:
            part = slice(start, start + CHUNK)
            x, out = np.ascontiguousarray(values[part], np.float64), [c[part] for c in columns]
            if kernels.look_up(read_only(x), read_only(groups[part]), *tables, *out):
                evaluate_misses(self.rules.__getitem__, x, groups[part], Scores(*out))

        with closing(workers.map(score_chunk, range(0, len(values), CHUNK))) as chunks:
            list(chunks)
        if self.are_pvalues:
            columns[0] = values.astype(np.float64)
        return Scores(*columns)


def evaluate_misses(
    rule_of: Callable[[int], ScoreRule], x: Floats, groups: Codes, out: Mapping[str, Floats]
) -> None:
    """Fill in the scores of the values that have no q-value yet, from their groups' rules."""
    missed = np.flatnonzero(np.isnan(out["qvalue"]) & ~np.isnan(x))
    owners = groups[missed] if len(groups) else np.zeros(len(missed), int)
    order = owners.argsort(kind="stable")
    owners, firsts = np.unique(owners[order], return_index=True)
    for group, where in zip(owners.tolist(), np.split(missed[order], firsts)[1:], strict=True):
        scores = rule_of(group).evaluate(x[where])
        for name, column in out.items():
            if len(column):
                column[where] = scores[name]


def are_pvalues(null: Null, alternative: Alternative) -> bool:
    return isinstance(null, PValue) and alternative == "less"
