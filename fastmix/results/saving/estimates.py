"""Each method's fitted numbers, as a row of its own table. Nothing is estimated again."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ...base.errors import InputError
from ...models.cdf.estimate import CdfEstimate
from ...models.cdf.literal import Comparisons, KnownNull, LiteralEstimate
from ...models.cells import Cells
from ...models.density.estimate import Density
from ...models.estimators import Estimator, estimator
from ...models.multinomial import MultinomialEstimate, Partition
from ...models.problem import Estimate, Problem
from ...nulls import Null
from .archive import require
from .nulls import write_null
from .tables import Rows, Writer

MOST_CELLS = 4096  # A bootstrap takes memory as their square.
_OPTIONS = {
    "cdf": ("literal", "alpha_min", "monotone"),
    "multinomial": ("literal", "cells"),
    "mle": ("literal", "tilt", "transform"),
    "mhde": ("literal", "tilt", "transform"),
}


def write_method(method: Estimator) -> dict[str, Any]:
    if method.name not in _OPTIONS:
        raise InputError(f"a fit by the method {method.name!r} cannot be saved")
    options = {name: getattr(method, name) for name in _OPTIONS[method.name]}
    if callable(options.get("transform")):
        from .tilts import transform_name

        options["transform"] = transform_name(options["transform"])
    plain = {n: x.item() if isinstance(x, np.generic) else x for n, x in options.items()}
    return {"name": method.name, **plain}


def read_method(saved: Mapping[str, Any]) -> Estimator:
    return estimator(saved["name"], {name: saved[name] for name in _OPTIONS[saved["name"]]})


def write_estimate(out: Writer, estimate: Estimate) -> None:
    if isinstance(estimate, CdfEstimate):
        out.add(
            "cdf",
            cells=write_cells(out, estimate.cells),
            null_over_mixture=estimate.null_ratios,
            alpha=estimate.alpha_star,
            raw_pi1=estimate.raw_pi1,
            raw_error=estimate.error,
            n=estimate.n,
        )
    elif isinstance(estimate, LiteralEstimate):
        null = estimate.null
        out.add(
            "literal_cdf",
            alpha=estimate.alpha_star,
            bandwidth=estimate.test.bandwidth,
            control_bandwidth=null.bandwidth if isinstance(null, Density) else None,
            grid=estimate.search.x,
        )
    elif isinstance(estimate, MultinomialEstimate):
        out.add(
            "multinomial",
            edges=estimate.partition.edges,
            centre=estimate.partition.regions.argmin(),
            null_mass=estimate.partition.null,
            counts=estimate.counts,
            ratios=estimate.ratios,
            errors=estimate.errors,
            notes=estimate.notes,
        )
    else:
        from .tilts import write_tilt  # The tilt's code is not loaded until it is needed.

        write_tilt(out, estimate)


def write_cells(out: Writer, cells: Cells) -> int:
    null = write_null(out, cells.null)
    columns = {"edges": cells.edges, "null_mass": cells.mass, "added_controls": cells.pseudo_counts}
    key = "cells", null, cells.centre, cells.edges.tobytes()  # These decide the rest.
    return out.once(key, lambda: out.add("cells", null=null, centre=cells.centre, **columns))


class Estimates:
    """Reads the estimates of a file, which are all by one method."""

    def __init__(self, tables: Rows, nulls: Sequence[Null], method: Any) -> None:
        self._tables, self._method = tables, method
        self.cells = [_read_cells(row, nulls) for row in tables["cells"]]
        self._smooth_controls = cache(Density.of)

    def read(self, index: int, pi1: float, problem: Problem) -> Estimate:
        method, tables = self._method, self._tables
        if method.name == "cdf" and method.literal:
            return self._literal(tables["literal_cdf"][index], pi1, problem)
        if method.name == "cdf":
            return self._cdf(tables["cdf"][index], pi1, problem)
        if method.name == "multinomial":
            return self._multinomial(tables["multinomial"][index], pi1, problem)
        from .tilts import read_tilt

        return read_tilt(tables, index, pi1, problem, method)

    def _cdf(self, row: Any, pi1: float, problem: Problem) -> Estimate:
        cells, ratios = self.cells[row.cells], row.null_over_mixture
        is_match = len(ratios) == len(cells.mass) and cells.null == problem.null
        require(is_match, "a curve does not match its cells")
        numbers = pi1, row.alpha, row.raw_pi1, row.raw_error, row.n
        return CdfEstimate(bool(self._method.monotone), cells, ratios, *numbers)

    def _literal(self, row: Any, pi1: float, problem: Problem) -> Estimate:
        null: Any = KnownNull(problem.null, row.bandwidth)
        if problem.control is not None:
            require(row.control_bandwidth > 0, "the controls have no bandwidth")
            null = self._smooth_controls(problem.control, row.control_bandwidth)
        search = Comparisons(row.grid, problem.alternative, float(self._method.alpha_min))
        test = Density.of(problem.test, row.bandwidth)
        return LiteralEstimate(pi1, row.alpha, problem, null, test, search)

    def _multinomial(self, row: Any, pi1: float, problem: Problem) -> Estimate:
        size = len(row.edges) + 1
        regions = np.abs(np.arange(size) - row.centre)
        require(
            row.centre < size == len(row.null_mass) == len(row.counts)
            and 1 < regions.max() + 1 == len(row.ratios) == len(row.errors)
            and row.null_mass.any()
            and row.counts.any(),
            "the multinomial cells do not match their counts",
        )
        sampled, literal = problem.control is not None, bool(self._method.literal)
        partition = Partition(row.edges, regions, row.null_mass, sampled, literal)
        numbers = row.counts, pi1, row.ratios, row.errors
        return MultinomialEstimate(partition, *numbers, tuple(row.notes))


def _read_cells(row: Any, nulls: Sequence[Null]) -> Cells:
    size = len(row.edges) + 1
    require(
        row.centre <= size == len(row.null_mass) == len(row.added_controls) <= MOST_CELLS
        and abs(row.null_mass.sum() - 1) < 1e-9,
        "the cells do not match their masses",
    )
    return Cells(nulls[row.null], row.edges, row.null_mass, row.centre, row.added_controls)
