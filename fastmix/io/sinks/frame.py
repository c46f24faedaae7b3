"""The sink that returns a data frame. The frame's own columns are never converted."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ...base.workers import Workers
from ..columns import from_numpy
from ..frames import library_of
from ..text.types import Survey
from .sink import Annotation, Sink


@dataclass(frozen=True, eq=False)
class FrameSink(Sink):
    frame: Any

    def write(self, annotation: Annotation, workers: Workers, survey: Survey | None = None) -> Any:
        """Return a frame of the same kind."""
        size = sum(part.size for part in self.source.parts)
        scores = {name: np.empty(size) for name in annotation.added}
        keep = None if annotation.every_row else np.ones(size, bool)
        with closing(annotation.sweep.results(self.source.parts, workers.threads)) as results:
            for sweep, rows, (found, kept) in results:
                for name, values in zip(sweep.added, found, strict=True):
                    scores[name][rows.start : rows.stop] = values
                if keep is not None and kept is not None:
                    keep[rows.start : rows.stop] &= kept
        added = {name: from_numpy(scores[name], kind) for name, kind in annotation.added.items()}
        library, frame = library_of(self.frame), self.frame
        if (select := annotation.select) is not None:
            frame = _selected(frame, library, select if library else self.selected(select))
        attach = {"pandas": _to_pandas, "polars": _to_polars, None: _to_arrow}
        return attach[library](frame, added, keep)


def _selected(frame: Any, library: str | None, names: Sequence[str]) -> Any:
    if library == "pandas":  # Its labels need not be text, and a name may be its index's.
        places = {str(label): place for place, label in enumerate(frame.columns)}
        return frame.iloc[:, [places[name] for name in names if name in places]]
    if library == "polars":  # Its `select` would take some names for patterns.
        return type(frame)([frame.get_column(name) for name in names])
    return frame.select([name for name in names if name in frame.schema.names])


def _to_pandas(frame: Any, added: dict[str, pa.Array], keep: Any) -> Any:
    import pandas as pd

    nullable = {pa.bool_(): pd.BooleanDtype(), pa.int8(): pd.Int8Dtype()}
    new = pa.table(added).to_pandas(types_mapper=nullable.get, use_threads=False)
    if frame.columns.nlevels > 1:
        new.columns = [(name, *[""] * (frame.columns.nlevels - 1)) for name in added]
        new.columns = pd.MultiIndex.from_tuples(new.columns)
    new = new.set_axis(frame.index).rename_axis(columns=frame.columns.names)
    frame = pd.concat([frame, new], axis=1).__finalize__(frame)
    return frame if keep is None else frame.take(np.flatnonzero(keep))


def _to_polars(frame: Any, added: dict[str, pa.Array], keep: Any) -> Any:
    import polars as pl

    columns = [pl.Series(name, column) for name, column in added.items()]
    frame = frame.with_columns(columns) if frame.width else pl.DataFrame(columns)
    return frame if keep is None else frame.filter(pl.Series(keep))


def _to_arrow(table: Any, added: dict[str, pa.Array], keep: Any) -> Any:
    for name, column in added.items():
        table = table.append_column(name, column)
    return table if keep is None else table.filter(pa.array(keep))
