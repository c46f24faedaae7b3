"""What every destination of annotated rows does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from ...base.errors import InputError
from ...base.workers import Workers
from ..batch import Batch
from ..columns import Mask
from ..source import Source
from ..text.types import NO_SURVEY, Survey

Annotate = Callable[[Batch], tuple[Sequence[NDArray[Any]], Mask | None]]
Select = Sequence[str] | None  # The source's columns to pass on, in order; None for all.


@dataclass(frozen=True, eq=False)
class Annotation:
    """Columns to add to a source.

    `annotate(batch)` gives an array for each, with NaN for missing, and which rows to keep (None
    for all). It `needs` only some columns. `identity` must differ whenever it would: a folder
    reuses what an interrupted run finished only under the same one.
    """

    annotate: Annotate
    added: Mapping[str, pa.DataType]
    needs: Sequence[str]
    identity: str
    every_row: bool = False  # A promise that `annotate` keeps them all.
    run: Mapping[str, Any] = field(default_factory=dict)
    select: Select = None


@dataclass(frozen=True, eq=False)
class Sink(ABC):
    source: Source

    def survey(self, select: Select = None) -> Survey:
        """What `write` must learn from all the rows. An earlier pass can see to it."""
        return NO_SURVEY

    def selected(self, select: Select) -> list[str]:
        """The columns to pass on. pandas' index stays with its rows."""
        if select is None:
            return self.source.names
        index = (self.source.schema.pandas_metadata or {}).get("index_columns", [])
        return list(
            dict.fromkeys([*select, *(name for name in self.source.names if name in index)])
        )

    def check(
        self, added: Mapping[str, pa.DataType], select: Select = None, every_row: bool = True
    ) -> None:
        """Raise now, before any long work, for all that would stop `write`."""
        passed = set(self.selected(select))
        for name in added:
            if name in passed:
                raise InputError(
                    f"{self.source.name} already has a column {name!r}; "
                    "give a `prefix` for the new columns"
                )

    @abstractmethod
    def write(self, annotation: Annotation, workers: Workers, survey: Survey | None = None) -> Any:
        """Pass on the rows with the added columns, whole or not at all."""
