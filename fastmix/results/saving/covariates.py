"""The strata of a fit with covariates or a direction, as rows of the tables `strata` and `axes`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...models.covariates.counts import Sparse, StrataCounts
from ...models.covariates.estimate import SHIFTS, StrataMixture
from ...models.covariates.grid import PVALUES, grid_of
from ...models.covariates.smoothing import IGNORED
from ...scoring.stratified import StratifiedRule
from ...tally.strata import MOST_STRATA, Axis, Locator
from ..covariate_groups import CovariateGroupFits, StratifiedPool
from ..covariates import CovariateFit
from ..fitter import column_of, groups_by_column
from ..groups import GroupFits
from .archive import require
from .mixtures import SavedFit
from .tables import NOTHING, Rows, Writer


@dataclass(frozen=True, eq=False, repr=False)
class SavedCovariateFit(CovariateFit, SavedFit):
    """A `CovariateFit` that `fastmix.load` read."""

    @cached_property
    def plain(self) -> SavedFit:
        own = {field.name: getattr(self, field.name) for field in fields(SavedFit)}
        return replace(SavedFit(**own), selection=replace(self.selection, covariate=()))


def write_strata(out: Writer, fitted: CovariateFit | CovariateGroupFits) -> dict[str, Any]:
    """Add to the tables, and return a part of the header."""
    fits: Any = fitted.values() if isinstance(fitted, CovariateGroupFits) else [fitted]
    for fit in fits:
        _write(out, fit.counted, fit.mixture)
    if isinstance(fitted, CovariateGroupFits):
        groups = list(fitted)
        for column, own in groups_by_column(fitted.selection, groups).items():
            if isinstance(pool := fitted.pools.get(column), StratifiedPool):
                strata = _write(out, pool.whole.strata, pool.whole.mixture)
                found = [pool.found[groups[number]] for number in own.tolist()]
                out.add("wholes", first_fit=own[0], strata=strata, found=found)
    return {"directional": fit.directional}


def _write(out: Writer, counted: StrataCounts, mixture: StrataMixture) -> int:
    controls = counted.seen_controls
    return out.add(
        "strata",
        axes=[_write_axis(out, axis) for axis in counted.axes],
        places=counted.seen.places,
        counts=counted.seen.counts,
        control_places=controls.places if controls else NOTHING,
        control_counts=controls.counts if controls else NOTHING,
        null_widths=counted.null_widths,
        widths=mixture.widths,
        weights=mixture.weights.ravel(),
    )


def _write_axis(out: Writer, axis: Axis) -> int:
    ranges = {"low": axis.low, "median": axis.median, "high": axis.high}
    return out.add("axes", edges=axis.locator.edges, strata=axis.strata, names=axis.names, **ranges)


def read_strata(header: Mapping[str, Any], tables: Rows, plain: Any) -> Any:
    """Give the `plain` fit, or those of its groups, their strata."""
    fits = list(plain.values()) if isinstance(plain, GroupFits) else [plain]
    rows, axes = tables["strata"], list(map(_read_axis, tables["axes"]))
    require(len(rows) == len(fits) + len(tables["wholes"]), "the strata do not match the fits")
    read = partial(_read, axes, len(plain.selection.covariate))
    for number, fit in enumerate(fits):
        own = {field.name: getattr(fit, field.name) for field in fields(fit)}
        rule = read(rows[number], fit.rule)
        own |= {"counted": rule.strata, "mixture": rule.mixture}
        fits[number] = SavedCovariateFit(**own, directional=bool(header["directional"]))
    if not isinstance(plain, GroupFits):
        return fits[0]
    groups, pools, selection = list(plain), dict(plain.pools), plain.selection
    members = groups_by_column(selection, groups)
    for row in tables["wholes"]:
        pool = pools[column := column_of(selection, groups[row.first_fit])]
        require(pool.shared and len(row.found) == len(members[column]), "a pool has no strata")
        found = {groups[n]: int(count) for n, count in zip(members[column], row.found, strict=True)}
        pools[column] = StratifiedPool.of(pool, read(rows[row.strata], pool.shared), found)
    results = dict(zip(groups, fits, strict=True))
    refusals = {group: fit.refusal for group, fit in results.items() if fit.refusal}
    return CovariateGroupFits(
        results, plain.failures, selection, plain.origin, refusals, pools=pools
    )


def _read_axis(row: Any) -> Axis:
    axis = Axis(Locator(row.edges), row.strata, row.low, row.median, row.high, tuple(row.names))
    require(
        len(row.low) == len(row.median) == len(row.high)
        and len(row.strata) == len(row.edges) + 2 <= 5 * MOST_STRATA
        and row.strata.max() < len(axis) <= len(row.strata),
        "a covariate's strata do not match its edges",
    )
    return axis


def _read(every_axis: list[Axis], covariates: int, row: Any, plain: Any) -> StratifiedRule:
    axes, problem = tuple(every_axis[index] for index in row.axes), plain.problem
    require(len(axes) == covariates <= 2, "the covariates do not match the strata")
    shape = *map(len, axes), grid_of(problem.null, problem.alternative).sides, len(PVALUES)
    tests, controls = _sparse(shape, row.places, row.counts, problem.test.n), None
    if axes and problem.control is not None:
        total = problem.decoys.n if problem.decoys else problem.control.n
        controls = _sparse(shape, row.control_places, row.control_counts, total)
    widths, null_widths = tuple(row.widths.tolist()), tuple(row.null_widths.tolist())
    require(len(widths) == len(null_widths) == len(axes) + 1, "a kernel has no width")
    sizes = [size if width < IGNORED else 1 for size, width in zip(shape, widths, strict=False)]
    require(len(row.weights) == math.prod(sizes) * (1 + len(SHIFTS)), "a stratum has no weights")
    counted = StrataCounts(
        axes, problem, plain.screening, plain._shift, tests, controls, null_widths
    )
    return StratifiedRule(plain, counted, StrataMixture(widths, row.weights.reshape(*sizes, -1)))


def _sparse(shape: tuple[int, ...], places: Any, counts: Any, total: int) -> Sparse:
    require(
        len(places) == len(counts)
        and counts.sum(dtype=float) == total
        and (np.diff(places, append=math.prod(shape)) > 0).all(),
        "the strata's counts do not match the sample",
    )
    return Sparse(shape, places, counts)
