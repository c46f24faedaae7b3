"""`annotate`, for every kind of fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, NamedTuple, TypedDict, TypeVar, Unpack, overload

from ..base.errors import InputError
from ..base.keywords import checked_keywords
from ..base.names import Names
from ..base.workers import Workers
from ..io import Sink, held, is_frame, is_lazy_frame, open_sink
from ..passes.annotation import Request, annotate, reopen
from ..passes.competition import compete_again
from ..passes.counting import Plan, Reading, read_table, scratch_for
from ..passes.origin import Origin
from ..passes.provenance import record_run
from ..passes.selection import Selection
from ..scoring.mixture import COLUMNS, check_threshold
from ..scoring.scorer import ScoreColumns, Scorer
from .saving import Savable

Frame = TypeVar("Frame")
Path = str | PathLike[str]


class OutputOptions(TypedDict, total=False):
    add: Names
    prefix: str
    keep: Names
    select: Names
    threshold: float


class AnnotateOptions(OutputOptions, total=False):
    column: Names
    se: str | None
    df: str | None
    where: Names
    control_where: Names
    by: Names
    covariate: Names
    compete: Names
    control: Any
    control_column: str | None
    control_sheet: str | int | None
    encoding: str | None
    sheet: str | int | None
    threads: int | None
    client: Any


class Wanted(NamedTuple):
    """What a scorer is made for. A fit of many groups may need the rows by group beforehand."""

    scores: Collection[str]
    options: Mapping[str, Any]
    rows: Any  # As pass 1 left them, if it read this table.
    read: Callable[[Plan], Any]
    workers: Workers
    scratch: Callable[[], Any]  # Makes a place to put rows aside, which the workers can see.

    @property
    def threshold(self) -> float:
        return float(self.options.get("threshold", 0.5))


def request_scores(
    sink: Sink, selection: Selection, options: Mapping[str, Any], columns: ScoreColumns = COLUMNS
) -> Request:
    """Check what is asked for, and that the sink can take it."""
    check_threshold(options.get("threshold", 0.5))
    add, prefix, keep = options.get("add"), options.get("prefix", ""), options.get("keep")
    select, several = options.get("select"), selection.several
    request = Request.of(sink.source, columns, add, prefix, keep, select, several)
    sink.check(request.types, request.select, request.every_row)
    return request


class Annotating(Savable, ABC):
    selection: Selection
    origin: Origin

    @property
    def run(self) -> dict[str, Any]:
        """The version, the inputs, the options and the seed that gave this fit."""
        return dict(self.origin.run)

    @property
    def score_columns(self) -> ScoreColumns:
        return COLUMNS

    @abstractmethod
    def scorer(self, wanted: Wanted) -> AbstractContextManager[Scorer]: ...

    @overload
    def annotate(
        self, data: Frame, output: None = None, **options: Unpack[AnnotateOptions]
    ) -> Frame: ...

    @overload
    def annotate(self, data: Any, output: Path, **options: Unpack[AnnotateOptions]) -> None: ...

    @checked_keywords(AnnotateOptions)
    def annotate(self, data: Any, output: Path | None = None, **options: Any) -> Any:
        """Add the fit's scores to a table, which need not be the fitted one.

        They are `qvalue`, `lfdr` and `posterior`; of a location fit, `posterior1`, ... and
        `component`; and of a prior, `posterior_mean`, `posterior_sd`, `lfsr`, `svalue` and `lfdr`.

        The table is read by the fit's own `column`, `se`, `df`, `covariate`, `where` and `by`,
        unless they are given here; `where=[]` scores every row. If the fit had `compete`, the rows
        compete too, against the decoys of `control_where` or `control`; `compete=[]` skips that.

        Parameters
        ----------
        data : data frame, or path, glob, folder or list of paths
        output : path
            Where to write, as in `fastmix.score`. Files need it.
        add, prefix, keep, select, threshold
            As in `fastmix.score`.

        Returns
        -------
        Without `output`, a new frame of the same kind, with its index; for a query, an Arrow table.

        Examples
        --------
        >>> import fastmix, pandas
        >>> table = pandas.DataFrame({"z": fastmix.simulate(1000, rng=0).z})
        >>> list(fastmix.fit(table, column="z", null="normal").annotate(table))
        ['z', 'qvalue', 'lfdr', 'posterior']
        """
        table = held(data, options.get("sheet"))
        source, selection = reopen(self.selection, table, output, options)
        if output is None and not is_frame(table):
            raise InputError("annotate needs an output for files; a data frame is returned as one")
        run = record_run(data, options) | {"fit": self.run}
        with open_sink(source, output, table) as sink:
            request = request_scores(sink, selection, options, self.score_columns)
            selection = compete_again(source, selection, self, options, output)
            result = self.write(sink, selection, request, options, run)
        if output is not None:
            return None
        return result.lazy() if is_lazy_frame(data) else result

    def write(
        self,
        sink: Sink,
        selection: Selection,
        request: Request,
        options: Mapping[str, Any],
        run: Mapping[str, Any],
        reading: Reading | None = None,
    ) -> Any:
        """Pass 2, on a table that is open already. The `reading` is pass 1 of the same table."""
        workers = Workers.of(options.get("threads"), options.get("client"))

        def read(plan: Plan) -> Any:
            rows = replace(selection, counts=None, block=())
            return read_table(sink.source, rows, plan, Workers(workers.threads)).tests.rows

        seen = reading.tests.rows if reading else None
        scratch = partial(scratch_for, sink.source, selection, workers)
        wanted = Wanted(request.needed, options, seen, read, workers, scratch)
        with self.scorer(wanted) as scorer:
            survey = reading.survey if reading else None
            return annotate(sink, selection, request, scorer, workers, run, survey)
