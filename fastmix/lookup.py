"""The score table. Slow functions are evaluated once a bin; rows only look up the result."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .binning import bit_length, ranks, sectors
from .kernels import scoring as kernels
from .kernels.jit import Floats, Ints, read_only
from .kernels.tally import SECTORS
from .nulls.known import PValue
from .scoring import Scorer, Scores
from .workers import Workers

Codes = NDArray[np.int32]

CHUNK = 1 << 18
END_ROW = (np.nan, np.inf, np.nan, np.nan)  # Ends every search, and holds no value.
NO_GROUPS: Codes = np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """The scores of one fit, or of one for each group, laid out for the look-up kernel."""

    scorers: Sequence[Scorer] = field(repr=False)
    rows: Floats
    parabolas: Floats  # Empty if the table gives no p-values, or the statistics are p-values.
    layout: Ints
    starts: Codes

    @classmethod
    def of(cls, scorers: Sequence[Scorer], with_pvalue: bool) -> "ScoreTable":
        stretches = [scorer.stretches() for scorer in scorers]
        starts = np.cumsum([0, *(len(own.low) + 1 for own in stretches)], dtype=np.int32)
        interpolate = with_pvalue and not _are_pvalues(scorers[0])
        rows, parabolas = np.empty((starts[-1], 4)), np.zeros((starts[-1] * interpolate, 3))
        rows[starts[1:] - 1] = END_ROW
        for scorer, own, start in zip(scorers, stretches, starts.tolist(), strict=False):
            part = slice(start, start + len(own.low))
            for index in range(4):
                rows[part, index] = own[index]
            if interpolate:
                parabolas[part] = scorer.parabolas(own)
        if len(scorers) > 1:
            return cls(scorers, rows, parabolas, np.zeros((2, 0), np.int64), starts)
        return cls(scorers, rows, parabolas, *_index(stretches[0].low, stretches[0].high))

    def score(self, values: NDArray[Any], groups: Codes, workers: Workers) -> Scores:
        """Score a vector. With several fits, `groups` says which one each value belongs to."""
        groups = groups if len(self.scorers) > 1 else NO_GROUPS
        pvalues = len(values) if len(self.parabolas) else 0
        columns = [np.empty(size) for size in (pvalues, *[len(values)] * 3)]
        tables = [read_only(a) for a in (self.layout, self.starts, self.rows, self.parabolas)]

        def score_chunk(start: int) -> None:
            part = slice(start, start + CHUNK)
            x, out = np.ascontiguousarray(values[part], np.float64), [c[part] for c in columns]
            if kernels.look_up(read_only(x), read_only(groups[part]), *tables, *out):
                self._evaluate_misses(x, groups[part], Scores(*out))

        with closing(workers.map(score_chunk, range(0, len(values), CHUNK))) as chunks:
            list(chunks)
        if _are_pvalues(self.scorers[0]):
            columns[0] = values.astype(np.float64)
        return Scores(*columns)

    def _evaluate_misses(self, x: Floats, groups: Codes, out: Scores) -> None:
        missed = np.flatnonzero(np.isnan(out.qvalue) & ~np.isnan(x))
        owners = groups[missed] if len(groups) else np.zeros(len(missed), int)
        for group in np.unique(owners):
            where = missed[owners == group]
            for name, scores in vars(self.scorers[group].evaluate(x[where])).items():
                if len(column := getattr(out, name)):
                    column[where] = scores


def _are_pvalues(scorer: Scorer) -> bool:
    return isinstance(scorer.problem.null, PValue) and scorer.problem.alternative == "less"


def _index(low: Floats, high: Floats) -> tuple[Ints, Codes]:
    """Cut each sector into about as many cells as it has rows, and list each cell's first row."""
    layout = np.zeros((2, SECTORS), np.int64)
    if len(low) == 0:
        return layout, np.zeros(2, np.int32)
    ends = ranks(np.column_stack([low, high]).ravel())
    sector = sectors(ends)
    bounds = np.flatnonzero(np.diff(sector, prepend=-1, append=-1))
    first, last = ends[bounds[:-1]], ends[bounds[1:] - 1]
    shift = np.maximum(bit_length(last - first) - bit_length((np.diff(bounds) - 1) // 2), 0)
    width = (last >> shift) - (first >> shift) + 1
    layout[:, sector[bounds[:-1]]] = shift, np.cumsum(width) - width - (first >> shift)
    shift, offset = layout.take(sector[1::2], axis=1)
    rows_ending = np.bincount((ends[1::2] >> shift) + offset + 1, minlength=width.sum() + 1)
    return layout, rows_ending.cumsum(dtype=np.int32)
