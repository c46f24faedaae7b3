"""Pass 2: give each row of a table its scores, from any model, and send it to a sink."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from ..base.errors import InputError
from ..base.names import Names, as_list
from ..base.workers import Workers
from ..io import Annotation, Batch, Filter, Sink, Source, Survey, is_table
from ..scoring.scorer import ScoreColumns, Scorer
from .selection import ARRAY, Mask, Selection, matching


@dataclass(frozen=True)
class Request:
    """The scores and input columns to write, and the conditions on the rows to keep."""

    scores: Mapping[str, str]  # The type of each, by its name without the prefix.
    prefix: str
    keep_by_score: tuple[Filter, ...]
    keep_by_column: tuple[Filter, ...]
    select: tuple[str, ...] | None = None  # None for all.

    @classmethod
    def of(
        cls,
        source: Source,
        columns: ScoreColumns,
        add: Names,
        prefix: str,
        keep: Names,
        select: Names = None,
    ) -> "Request":
        types = {**columns.usual, **columns.extra}
        extra = [name.strip().lower() for names in as_list(add) for name in names.split(",")]
        if unknown := set(extra) - types.keys():
            takes = " and ".join(columns.extra) or "no column here"
            raise InputError(f"add takes {takes}, not {min(unknown)!r}")
        scores = {(before + score).lower(): score for before in ("", prefix) for score in types}
        written = {score: types[score] for score in [*columns.usual, *extra]}
        selected = None if select is None else _selected(source, select)
        # A column that is not selected may leave its name to a score.
        replaced = {prefix + score for score in written} - {
            *(source.names if selected is None else selected)
        }
        inputs = {name.lower() for name in source.names if name not in replaced}
        by_score, by_column = [], []
        for condition in map(Filter.parse, as_list(keep)):
            name = condition.column.lower()
            if name in inputs or name not in scores:
                by_column.append(replace(condition, column=source.resolve(condition.column)))
            else:
                by_score.append(replace(condition, column=scores[name]))
        return cls(written, prefix, tuple(by_score), tuple(by_column), selected)

    @property
    def every_row(self) -> bool:
        return not (self.keep_by_score or self.keep_by_column)

    @property
    def needed(self) -> frozenset[str]:
        return frozenset([*self.scores, *(condition.column for condition in self.keep_by_score)])

    @property
    def types(self) -> dict[str, pa.DataType]:
        return {self.prefix + name: pa.type_for_alias(kind) for name, kind in self.scores.items()}


def _selected(source: Source, select: Names) -> tuple[str, ...]:
    """Commas separate names, unless a column has them in its own."""
    names = []
    for text in map(str, as_list(select)):
        names += [text] if text in source.names else text.split(",")
    return tuple(dict.fromkeys(map(source.resolve, names)))


@dataclass(frozen=True, eq=False)
class _Annotator:
    """Scores batches. It holds all that a worker needs."""

    selection: Selection
    request: Request
    scorer: Scorer

    def __call__(self, batch: Batch) -> tuple[Sequence[NDArray[Any]], Mask | None]:
        selection, request = self.selection, self.request
        scores = self.scorer(selection.read(batch, selection.roles(batch)[0]))
        keep = matching(request.keep_by_column, batch)
        for condition in request.keep_by_score:
            met = condition.test(scores[condition.column])
            keep = met if keep is None else keep & met
        return [scores[name] for name in request.scores], keep


def annotate(
    sink: Sink,
    selection: Selection,
    request: Request,
    scorer: Scorer,
    workers: Workers,
    run: Mapping[str, Any],
    survey: Survey | None = None,
) -> Any:
    """Return what the sink does: a frame, or None. `run` is recorded where the format can."""
    selection = replace(selection, counts=None, block=())
    identity = hashlib.sha256(repr((selection, request, scorer.identity, run)).encode())
    annotation = Annotation(
        _Annotator(selection, request, scorer),
        request.types,
        [*selection.columns, *(condition.column for condition in request.keep_by_column)],
        identity.hexdigest(),
        every_row=request.every_row,
        run=run,
        select=request.select,
    )
    return sink.write(annotation, workers, survey)


def reopen(
    fitted: Selection, data: Any, output: Any, options: Mapping[str, Any]
) -> tuple[Source, Selection]:
    """Open another table as the fitted one was, but for the `options` that say otherwise."""
    if not is_table(data):
        raise InputError(
            "annotate takes a data frame or files; for an array, use score or posterior"
        )
    selection = replace(fitted, counts=None, block=()).given(options)
    for name in ("column", "se", "df", "by"):
        if getattr(selection, name) in (ARRAY, (ARRAY,)):
            raise InputError(f"the fit was given arrays, so name the table's {name} with {name}=")
    if selection.df and not fitted.df:
        raise InputError("give df only if the fit had degrees of freedom by row")
    if len(selection.by) != len(fitted.by):
        raise InputError(f"the fit has {len(fitted.by)} `by` columns, not {len(selection.by)}")
    if options.get("control_where") is None and selection.control_where:
        # New observations need no controls, nor the column that marked them.
        names = {name.lower() for name in replace(selection, control_where=()).open(data)[0].names}
        if not any(each.column.lower() in names for each in selection.control_where):
            selection = replace(selection, control_where=())
    return selection.open(data, exclude=output)
