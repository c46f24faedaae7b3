"""The score columns of a location mixture."""

from dataclasses import dataclass

import numpy as np

from ..base.observations import Observations
from ..kernels.jit import Floats
from ..models.location.posterior import Posterior
from .scorer import ScoreColumns


def membership_columns(k: int) -> ScoreColumns:
    posteriors = {f"posterior{a + 1}": "float64" for a in range(k)}
    return ScoreColumns(posteriors | {"component": "int8"}, {})


@dataclass(frozen=True, eq=False)
class MembershipScorer:
    posterior: Posterior

    @property
    def identity(self) -> object:
        return [np.asarray(value).tolist() for value in vars(self.posterior).values()]

    def __call__(self, rows: Observations) -> dict[str, Floats]:
        members = self.posterior(rows.values)
        component = np.where(np.isnan(rows.values), np.nan, members.argmax(axis=0) + 1)
        return dict(zip(membership_columns(len(members)).usual, [*members, component], strict=True))
