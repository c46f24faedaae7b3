"""The strata of a fit with covariates or a direction, as rows of the tables `strata` and `axes`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...models.covariates.counts import Sparse, StrataCounts
from ...models.covariates.estimate import SHIFTS, StrataMixture
from ...models.covariates.grid import PVALUES, grid_of
from ...models.covariates.smoothing import IGNORED
from ...tally.strata import MOST_STRATA, Axis, Locator
from ..covariates import CovariateFit
from .archive import require
from .mixtures import SavedFit
from .tables import NOTHING, Rows, Writer


@dataclass(frozen=True, eq=False, repr=False)
class SavedCovariateFit(CovariateFit, SavedFit):
    """A `CovariateFit` that `fastmix.load` read."""


def write_strata(out: Writer, fit: CovariateFit) -> None:
    counted, controls = fit.counted, fit.counted.seen_controls
    out.add(
        "strata",
        axes=[_write_axis(out, axis) for axis in counted.axes],
        places=counted.seen.places,
        counts=counted.seen.counts,
        control_places=controls.places if controls else NOTHING,
        control_counts=controls.counts if controls else NOTHING,
        null_widths=counted.null_widths,
        widths=fit.mixture.widths,
        weights=fit.mixture.weights.ravel(),
        is_directional=fit.directional,
    )


def _write_axis(out: Writer, axis: Axis) -> int:
    ranges = {"low": axis.low, "median": axis.median, "high": axis.high}
    return out.add("axes", edges=axis.locator.edges, strata=axis.strata, names=axis.names, **ranges)


def with_strata(tables: Rows, fits: list[Any]) -> list[Any]:
    require(len(tables["strata"]) == len(fits), "the strata do not match the fits")
    axes = list(map(_read_axis, tables["axes"]))
    return [_read(row, axes, fit) for row, fit in zip(tables["strata"], fits, strict=True)]


def _read_axis(row: Any) -> Axis:
    axis = Axis(Locator(row.edges), row.strata, row.low, row.median, row.high, tuple(row.names))
    require(
        len(row.low) == len(row.median) == len(row.high)
        and len(row.strata) == len(row.edges) + 2 <= 5 * MOST_STRATA
        and row.strata.max() < len(axis) <= len(row.strata),
        "a covariate's strata do not match its edges",
    )
    return axis


def _read(row: Any, every_axis: list[Axis], fit: SavedFit) -> SavedCovariateFit:
    axes, problem = tuple(every_axis[index] for index in row.axes), fit.problem
    require(
        len(axes) == len(fit.selection.covariate) <= 2, "the covariates do not match the strata"
    )
    grid = grid_of(problem.null, problem.alternative)
    shape = *map(len, axes), grid.sides, len(PVALUES)
    tests = _sparse(shape, row.places, row.counts, problem.test.n)
    controls = None
    if axes and problem.control is not None:
        controls = _sparse(shape, row.control_places, row.control_counts, problem.control.n)
    widths, null_widths = tuple(row.widths.tolist()), tuple(row.null_widths.tolist())
    require(len(widths) == len(null_widths) == len(axes) + 1, "a kernel has no width")
    sizes = [size if width < IGNORED else 1 for size, width in zip(shape, widths, strict=False)]
    require(len(row.weights) == math.prod(sizes) * (1 + len(SHIFTS)), "a stratum has no weights")
    counted = StrataCounts(
        axes, problem, fit.screening, fit.rule._shift, tests, controls, null_widths
    )
    mixture = StrataMixture(widths, row.weights.reshape(*sizes, -1))
    own = {name: getattr(fit, name) for name in fit.__dataclass_fields__}
    return SavedCovariateFit(
        **own, counted=counted, mixture=mixture, directional=row.is_directional
    )


def _sparse(shape: tuple[int, ...], places: Any, counts: Any, total: int) -> Sparse:
    require(
        len(places) == len(counts)
        and counts.sum(dtype=float) == total
        and (np.diff(places, append=math.prod(shape)) > 0).all(),
        "the strata's counts do not match the sample",
    )
    return Sparse(shape, places, counts)
