"""What every destination of annotated rows does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ...base.errors import InputError
from ...base.workers import Workers
from ..source import Source
from ..text.types import NO_SURVEY, Survey
from .sweeps import Annotate, Sweep

Select = Sequence[str] | None  # The source's columns to pass on, in order; None for all.


@dataclass(frozen=True, eq=False)
class Annotation:
    """Columns to add to a source, as `Sweep` describes them.

    `identity` must differ whenever they would: a folder reuses what an interrupted run finished
    only under the same one.
    """

    annotate: Annotate
    added: Mapping[str, pa.DataType]
    needs: Sequence[str]
    identity: str
    every_row: bool = False  # A promise that `annotate` keeps them all.
    run: Mapping[str, Any] = field(default_factory=dict)
    select: Select = None
    apart: Sequence[Sweep] = ()

    @property
    def sweep(self) -> Sweep:
        return Sweep(self.annotate, self.added, self.needs, self.apart)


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
