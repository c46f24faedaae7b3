"""What pass 2 asks of a model."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from ..base.observations import Observations


class ScoreColumns(NamedTuple):
    """The names and Arrow types of a model's scores: those always written, and those on request."""

    usual: Mapping[str, str]
    extra: Mapping[str, str]


class Scorer(Protocol):
    """A fitted model, ready to score rows on any worker."""

    @property
    def needs_labels(self) -> bool:
        """Whether the rows must come with their groups."""

    @property
    def identity(self) -> object:
        """Its `repr` changes whenever the scores of the same rows would."""

    def __call__(self, rows: Observations) -> Mapping[str, NDArray[Any]]:
        """An array for each score that was asked for, with NaN for missing."""
