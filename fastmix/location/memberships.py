"""Pass 2: append each row's memberships to the table."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..io import Batch, Source, write_output
from ..kernels.jit import Floats
from ..rows import Rows
from ..workers import Workers
from .posterior import Posterior
from .result import LocationFit


def added_columns(k: int, prefix: str) -> dict[str, pa.DataType]:
    posteriors = {f"{prefix}posterior{a + 1}": pa.float64() for a in range(k)}
    return {**posteriors, f"{prefix}component": pa.int8()}


@dataclass(frozen=True, eq=False)
class _Annotator:
    rows: Rows
    posterior: Posterior

    def __call__(self, batch: Batch) -> tuple[list[Floats], None]:
        values = self.rows.statistics(batch, self.rows.values[0], self.rows.roles(batch)[0])
        members = self.posterior(values)
        return [*members, np.where(np.isnan(values), np.nan, members.argmax(axis=0) + 1)], None


def write_memberships(
    fit: LocationFit, source: Source, rows: Rows, output: Any, prefix: str, workers: Workers
) -> None:
    added = added_columns(fit.k, prefix)
    model = (fit.locations.tolist(), fit.weights.tolist(), fit.memberships.heights.tolist())
    identity = hashlib.sha256(repr((rows, list(added), model)).encode()).hexdigest()
    annotator = _Annotator(rows, fit.memberships)
    write_output(
        source, output, annotator, added=added, workers=workers, identity=identity, every_row=True
    )
