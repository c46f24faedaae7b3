"""Scores of more groups than a table in memory could hold, put aside in the order of the rows."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..base.observations import Observations
from ..base.scratch import Kept, Scratch, discard
from ..base.workers import Workers, report
from ..kernels.groups import scatter
from ..kernels.jit import Floats, Ints
from ..tally.runs import Keys, Regrouping, Run, Runs

# Given some groups in order, and values with their places among them: an array for each score.
ScoreGroups = Callable[[Ints, Keys, Floats], Sequence[Floats]]


@dataclass(frozen=True, eq=False)
class RowScores:
    """A file's column has `spans`: the first row, the length, a run, and the offset in that."""

    names: Sequence[str]
    runs: Sequence[Kept]
    spans: Mapping[tuple[str, str], Sequence[tuple[int, int, int, int]]]

    @classmethod
    def of(
        cls,
        rows: Runs,
        groups: Keys,
        batches: Ints,
        score: ScoreGroups,
        names: Sequence[str],
        scratch: Scratch,
        threads: int,
    ) -> "RowScores":
        """Score the rows chunk by chunk, and then sort the scores run by run.

        `groups` gives each key's group. Those outside the `batches` get no scores.
        """
        chunks, runs, workers = rows.chunks(max(len(names) - 2, 1)), rows.runs, Workers(threads)
        record = np.dtype(f"V{8 * len(names)}")

        def score_chunk(buckets: range) -> Kept:
            keys, lengths, values, _ = rows.gather(buckets)
            moves = Regrouping.of(groups[keys], lengths)
            values, scores = moves.forth(values), np.full((len(values), len(names)), np.nan)
            firsts, ends = moves.groups.searchsorted(batches), np.append(moves.targets, len(values))
            for first, last in pairwise(np.unique(firsts).tolist()):
                own, numbers = np.unique(moves.groups[first:last], return_inverse=True)
                places = numbers.astype(np.int32).repeat(moves.lengths[first:last])
                part = slice(ends[first], ends[last])
                for index, column in enumerate(score(own.astype(np.int64), places, values[part])):
                    scores[part, index] = column
            report(1)
            return scratch.keep(moves.back(scores).view(record).reshape(-1))

        scored = list(workers.map(score_chunk, chunks, "scoring", [1] * len(chunks)))
        edges = [*(chunk.start for chunk in chunks), chunks[-1].stop] if chunks else []
        offsets = np.cumsum(
            [np.zeros(len(chunks), int), *(np.diff(r.first_value[edges]) for r in runs)], 0
        )

        def sort_run(number: int) -> Kept:
            run: Run = runs[number]
            assert run.places is not None
            ends = zip(scored, offsets[number], offsets[number + 1], strict=True)
            places, done = run.places[:], 0
            shape = run.spans[-1].offset + run.spans[-1].length, len(names)
            scores = np.empty(shape) if len(places) == shape[0] else np.full(shape, np.nan)
            for kept, start, stop in ends:
                if start < stop:
                    found = kept[start:stop].view(np.float64).reshape(-1, len(names))
                    scatter(found, places[done : (done := done + len(found))], scores)
            return scratch.keep(scores.reshape(-1))

        kept = list(workers.map(sort_run, range(len(runs))))
        discard(*scored)
        spans: dict[tuple[str, str], list[Any]] = defaultdict(list)
        for number, run in enumerate(runs):
            for (path, column, row), offset, length in run.spans:
                spans[path, column].append((row, length, number, offset))
        return cls(names, kept, {key: sorted(found) for key, found in spans.items()})

    def __call__(self, rows: Observations) -> dict[str, Floats]:
        """The scores of rows by their place; NaN where they have none here."""
        place, length = rows.place, len(rows.values)
        width, end = len(self.names), place.row + length
        out, spans = np.full((width, length), np.nan), self.spans.get(place[:2], ())
        for index in range(max(bisect_right(spans, (place.row, np.inf)) - 1, 0), len(spans)):
            row, size, run, offset = spans[index]
            if row >= end:
                break
            if (start := max(row, place.row)) < (stop := min(row + size, end)):
                found = self.runs[run][
                    width * (offset + start - row) : width * (offset + stop - row)
                ]
                out[:, start - place.row : stop - place.row] = found.reshape(-1, width).T
        return dict(zip(self.names, out, strict=True))

    def discard(self) -> None:
        discard(*self.runs)
