"""The sink that returns a data frame. The frame's own columns are never converted."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ...base.workers import Workers
from ..columns import from_numpy
from ..frames import library_of
from ..overlap import overlapped
from ..text.types import Survey
from .sink import Annotation, Sink


@dataclass(frozen=True, eq=False)
class FrameSink(Sink):
    frame: Any

    def write(self, annotation: Annotation, workers: Workers, survey: Survey | None = None) -> Any:
        """Return a frame of the same kind."""
        batches = (b for part in self.source.parts for b in part.batches(annotation.needs))
        with closing(overlapped(annotation.annotate, batches, workers.threads)) as results:
            pieces, masks = zip(*results, strict=True)
        added = {
            name: from_numpy(np.concatenate(column), kind)
            for (name, kind), *column in zip(annotation.added.items(), *pieces, strict=True)
        }
        keep = None if masks[0] is None else np.concatenate(masks)
        attach = {"pandas": _to_pandas, "polars": _to_polars, None: _to_arrow}
        return attach[library_of(self.frame)](self.frame, added, keep)


def _to_pandas(frame: Any, added: dict[str, pa.Array], keep: Any) -> Any:
    import pandas as pd

    nullable = {pa.bool_(): pd.BooleanDtype(), pa.int8(): pd.Int8Dtype()}
    frame = frame.copy(deep=int(pd.__version__.split(".")[0]) < 3)  # Later ones copy on write.
    for name, column in added.items():
        frame[name] = column.to_pandas(types_mapper=nullable.get).array.copy()
    return frame if keep is None else frame.take(np.flatnonzero(keep))


def _to_polars(frame: Any, added: dict[str, pa.Array], keep: Any) -> Any:
    import polars as pl

    frame = frame.with_columns([pl.Series(name, column) for name, column in added.items()])
    return frame if keep is None else frame.filter(pl.Series(keep))


def _to_arrow(table: Any, added: dict[str, pa.Array], keep: Any) -> Any:
    for name, column in added.items():
        table = table.append_column(name, column)
    return table if keep is None else table.filter(pa.array(keep))
