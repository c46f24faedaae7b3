"""Pass 2: give each row of a table its scores, from any model, and send it to a sink."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..base.errors import InputError
from ..base.names import Names, as_list
from ..base.workers import Workers
from ..io import Annotation, Batch, Filter, Sink, Source, Survey, Sweep, is_table
from ..scoring.scorer import ScoreColumns, Scorer
from .labelling import Labeller
from .selection import ARRAY, Mask, Selection, matching
from .stacks import Stack, Stacks


@dataclass(frozen=True)
class Request:
    """The scores and input columns to write, and the conditions on the rows to keep."""

    scores: Mapping[str, str]  # The type of each, by its name without the prefix.
    prefixes: Mapping[str | None, str]  # For each of several columns of statistics, or for None.
    keep_by_score: tuple[tuple[str | None, Filter], ...]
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
        several: Sequence[str] = (),
    ) -> "Request":
        types = {**columns.usual, **columns.extra}
        extra = [name.strip().lower() for names in as_list(add) for name in names.split(",")]
        if unknown := set(extra) - types.keys():
            takes = " and ".join(columns.extra) or "no column here"
            raise InputError(f"add takes {takes}, not {min(unknown)!r}")
        own: dict[str | None, str] = {name: f"{name}_" for name in several} or {None: ""}
        prefixes = {name: prefix + text for name, text in own.items()}
        scores = {
            (before + own[name] + score).lower(): (name, score)
            for before, name, score in product(("", prefix), own, types)
        }
        written = {score: types[score] for score in [*columns.usual, *extra]}
        selected = None if select is None else _selected(source, select)
        # A column that is not selected may leave its name to a score.
        replaced = set(map("".join, product(prefixes.values(), written)))
        replaced -= set(source.names if selected is None else selected)
        inputs = {name.lower() for name in source.names if name not in replaced}
        by_score, by_column = [], []
        for condition in map(Filter.parse, as_list(keep)):
            name = condition.column.lower()
            if name in inputs or name not in scores:
                by_column.append(replace(condition, column=source.resolve(condition.column)))
            else:
                by_score.append((scores[name][0], replace(condition, column=scores[name][1])))
        return cls(written, prefixes, tuple(by_score), tuple(by_column), selected)

    @property
    def every_row(self) -> bool:
        return not (self.keep_by_score or self.keep_by_column)

    @property
    def needed(self) -> frozenset[str]:
        return frozenset([*self.scores, *(condition.column for _, condition in self.keep_by_score)])

    @property
    def types(self) -> dict[str, pa.DataType]:
        types = {name: pa.type_for_alias(kind) for name, kind in self.scores.items()}
        return {prefix + name: types[name] for prefix in self.prefixes.values() for name in types}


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
    stacks: Sequence[Stack]

    @classmethod
    def sweep(cls, selection: Selection, request: Request, scorer: Scorer, own: Stacks) -> Sweep:
        needs = [*own.needs, *(condition.column for condition in request.keep_by_column)]
        names = [name for stack in own.each for name in stack.columns]
        request = replace(request, prefixes={name: request.prefixes[name] for name in names})
        return Sweep(cls(selection, request, scorer, own.each), request.types, needs)

    def __call__(self, batch: Batch) -> tuple[Sequence[NDArray[Any]], Mask | None]:
        selection, request = self.selection, self.request
        mask, keep = selection.roles(batch)[0], matching(request.keep_by_column, batch)
        labeller = Labeller(selection.by)
        keys = labeller(batch) if selection.n_keys and self.scorer.needs_labels else None
        added: list[NDArray[Any]] = []
        for stack in self.stacks:
            rows, width = stack.read(selection, batch, mask), len(stack.columns)
            if keys is not None:
                labels = labeller.beginning_with(stack.columns if selection.several else ())
                codes = keys if width == 1 else stack.keys(keys * np.int32(width))
                rows = replace(rows, codes=codes, labels=labels)
            scores = self.scorer(rows)
            added += stack.unstacked([scores[name] for name in request.scores])
            for owner, condition in request.keep_by_score:
                if owner in stack.columns:
                    own = scores[condition.column][stack.columns.index(owner) :: width]
                    keep = condition.test(own) if keep is None else keep & condition.test(own)
        return added, keep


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
    selection = replace(selection, counts=None, block=(), by=selection.by * scorer.needs_labels)
    identity = hashlib.sha256(repr((selection, request, scorer.identity, run)).encode())
    sweep = partial(_Annotator.sweep, selection, request, scorer)
    whole = sweep(Stacks.together(selection))
    annotation = Annotation(
        whole.annotate,
        whole.added,
        whole.needs,
        identity.hexdigest(),
        every_row=request.every_row,
        run=run,
        select=request.select,
        apart=list(map(sweep, Stacks.apart(selection))),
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
    for name in ("column", "se", "df", "by", "covariate"):
        if ARRAY in as_list(getattr(selection, name)):
            raise InputError(f"the fit was given arrays, so name the table's {name} with {name}=")
    if selection.df and not fitted.df:
        raise InputError("give df only if the fit had degrees of freedom by row")
    if len(selection.by) != len(fitted.by):
        raise InputError(f"the fit has {len(fitted.by)} `by` columns, not {len(selection.by)}")
    if (given := len(selection.covariate)) != len(fitted.covariate):
        raise InputError(f"the fit has {len(fitted.covariate)} covariates, not {given}")
    if options.get("control_where") is None and selection.control_where:
        # New observations need no controls, nor the column that marked them.
        names = {name.lower() for name in replace(selection, control_where=()).open(data)[0].names}
        if not any(each.column.lower() in names for each in selection.control_where):
            selection = replace(selection, control_where=())
    source, selection = selection.open(data, exclude=output)
    if selection.several and not fitted.several:
        raise InputError("the fit is of one column of statistics, so column must name one")
    return source, replace(
        selection, several=selection.several or (str(selection.column),) * bool(fitted.several)
    )
