"""Pass 2: the columns that `score` appends to each batch of rows."""

import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from .errors import InputError
from .groups import GroupFits
from .io import Batch, Filter, Source
from .kernels.jit import Floats
from .lookup import NO_GROUPS, ScoreTable
from .piles import look_up_labels
from .result import Fit, check_threshold
from .rows import Mask, Names, Rows, as_list, label_rows
from .workers import Workers

USUAL = ("qvalue", "lfdr", "posterior")
EXTRA = ("pvalue", "call")


@dataclass(frozen=True)
class Layout:
    """The scores to write, and the conditions on the rows to keep."""

    scores: tuple[str, ...]
    prefix: str
    threshold: float
    keep_by_score: tuple[tuple[Filter, str], ...]
    keep_by_column: tuple[tuple[Filter, str], ...]

    @classmethod
    def of(cls, source: Source, add: Names, prefix: str, threshold: float, keep: Names) -> "Layout":
        check_threshold(threshold)
        extra = [name.strip().lower() for names in as_list(add) for name in names.split(",")]
        if unknown := set(extra) - {*USUAL, *EXTRA}:
            raise InputError(f"add takes {' and '.join(EXTRA)}, not {min(unknown)!r}")
        written = {(prefix + score).lower(): score for score in USUAL + EXTRA}
        by_score, by_column = [], []
        for condition in map(Filter.parse, as_list(keep)):
            name = condition.column.lower()
            if name in map(str.lower, source.names) or name not in {*written, *USUAL, *EXTRA}:
                by_column.append((condition, source.resolve(condition.column)))
            else:
                by_score.append((condition, written.get(name, name)))
        scores = tuple(dict.fromkeys([*USUAL, *extra]))
        return cls(scores, prefix, threshold, tuple(by_score), tuple(by_column))

    def needs(self, score: str) -> bool:
        return score in self.scores or any(score == name for _, name in self.keep_by_score)

    @property
    def types(self) -> dict[str, pa.DataType]:
        return {
            self.prefix + score: pa.bool_() if score == "call" else pa.float64()
            for score in self.scores
        }


@dataclass(frozen=True, eq=False)
class Annotator:
    """Scores batches. It holds all that a worker needs."""

    rows: Rows
    layout: Layout
    table: ScoreTable
    numbers: Mapping[Any, int]  # Each group's place in the table.

    @classmethod
    def of(cls, fitted: Fit | GroupFits, rows: Rows, layout: Layout) -> "Annotator":
        fits = {(): fitted} if isinstance(fitted, Fit) else fitted
        table = ScoreTable.of([fit.scorer for fit in fits.values()], layout.needs("pvalue"))
        return cls(rows, layout, table, {group: number for number, group in enumerate(fits)})

    @property
    def identity(self) -> str:
        """Changes whenever the output of the same rows would."""
        digest = hashlib.sha256(repr((self.rows, self.layout, list(self.numbers))).encode())
        digest.update(zlib.crc32(self.table.rows.data).to_bytes(4))  # Quick on a large table.
        return digest.hexdigest()

    def __call__(self, batch: Batch) -> tuple[list[Floats], Mask | None]:
        layout = self.layout
        values = self.rows.statistics(batch, self.rows.values[0], self.rows.roles(batch)[0])
        groups = NO_GROUPS
        if self.rows.by:
            codes, labels = label_rows(batch, self.rows.by)
            groups = look_up_labels(self.numbers, labels).take(codes)
            values, groups = np.where(groups < 0, np.nan, values), np.maximum(groups, 0)

        scores = dict(vars(self.table.score(values, groups, Workers())))
        if layout.needs("call"):
            scores["call"] = np.where(
                np.isnan(values), np.nan, scores["posterior"] > layout.threshold
            )
        masks = [condition.test(scores[score]) for condition, score in layout.keep_by_score]
        masks += [condition.mask(batch, column) for condition, column in layout.keep_by_column]
        keep = np.logical_and.reduce(masks) if masks else None
        return [scores[score] for score in layout.scores], keep
