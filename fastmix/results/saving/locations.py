"""A location mixture, as the one row of the table `location`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ...models.location.component import Component
from ...models.location.estimate import LocationEstimate, LocationProblem
from ...models.location.posterior import Posterior
from ...models.location.region import Box
from ...models.location.sample import MAX_K, check_distinct, check_range
from ...passes.origin import Origin
from ...passes.selection import Selection
from ..location import LocationFit
from .archive import require
from .samples import Samples, write_sample
from .tables import Rows, Writer, note_columns, read_notes


class Findings(NamedTuple):
    """What a fit works out when it is asked, and a later version might work out otherwise."""

    component: Component
    memberships: Posterior
    variance: float
    objective: float
    searched: str
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class SavedProblem(LocationProblem):
    saved_peaks: int

    @property
    def n_peaks(self) -> int:
        return self.saved_peaks


@dataclass(frozen=True, eq=False, repr=False)
class SavedLocationFit(LocationFit):
    """A `LocationFit` that `fastmix.load` read."""

    findings: Findings

    @property
    def component(self) -> Component:
        return self.findings.component

    @cached_property
    def memberships(self) -> Posterior:
        return self.findings.memberships

    @cached_property
    def variance(self) -> float:
        return self.findings.variance

    @cached_property
    def objective(self) -> float:
        return self.findings.objective

    @property
    def searched(self) -> str:
        return self.findings.searched

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return self.findings.notes


def write_location(out: Writer, fit: LocationFit) -> dict[str, Any]:
    problem, component, posterior = fit.problem, fit.component, fit.memberships
    out.add(
        "location",
        rows=write_sample(out, fit.tally),
        fitted_rows=None if problem.tally is fit.tally else write_sample(out, problem.tally),
        search_from=problem.box.low,
        search_to=problem.box.high,
        searched=fit.searched,
        resolution=problem.resolution,
        literal=problem.literal,
        min_weight=problem.min_weight,
        minimum=_write_components(out, fit.minimum),
        polished=None if fit.polished is None else _write_components(out, fit.polished),
        tested_k=list(fit.k_pvalues),
        k_pvalues=list(fit.k_pvalues.values()),
        n_peaks=problem.n_peaks,
        variance=fit.variance,
        objective=fit.objective,
        bandwidth=component.bandwidth,
        density_nodes=component.nodes,
        density=component.heights,
        scale=posterior.scale,
        posterior_nodes=posterior.distances,
        posterior_density=posterior.heights,
        tail_hazard=posterior.hazard,
        **note_columns(fit.notes),
    )
    return {"kind": "location"}


def _write_components(out: Writer, estimate: LocationEstimate) -> int:
    return out.add(
        "components",
        locations=estimate.locations,
        weights=estimate.weights,
        certified=estimate.certified,
        is_capped=estimate.is_capped,
        cuts=estimate.cuts,
        at_medians=estimate.at_medians,
    )


def _read_components(row: Any) -> LocationEstimate:
    is_match = len(row.cuts) < len(row.locations) == len(row.weights) <= MAX_K
    require(is_match and abs(row.weights.sum() - 1) < 1e-6, "the components do not add up")
    flags = row.certified, row.is_capped
    return LocationEstimate(row.locations, row.weights, *flags, row.cuts, row.at_medians)


def read_location(tables: Rows, selection: Selection, origin: Origin) -> LocationFit:
    [row], samples = tables["location"], Samples(tables)
    components = list(map(_read_components, tables["components"]))
    minimum = components[row.minimum]
    polished = None if row.polished is None else components[row.polished]
    estimate = polished or minimum
    tally = samples.take(row.rows)
    fitted = tally if row.fitted_rows is None else samples.take(row.fitted_rows)
    for each in tally, fitted:
        check_range(each.low[0], each.high[-1])
    check_distinct(tally, len(estimate.weights))
    require(
        tally.low[0] <= row.search_from < row.search_to <= tally.high[-1]
        and 1 < len(row.density_nodes) == len(row.density)
        and 0 < len(row.posterior_nodes) == len(row.posterior_density)
        and row.density_nodes[0] == 0
        and row.density.any(),
        "the components do not match their data",
    )
    box, settings = Box(row.search_from, row.search_to), (row.resolution, row.literal)
    tail = row.posterior_nodes, row.posterior_density, row.tail_hazard
    findings = Findings(
        Component(row.bandwidth, row.density_nodes, row.density),
        Posterior(estimate.locations, estimate.weights, row.scale, *tail),
        row.variance,
        row.objective,
        row.searched,
        read_notes(row),
    )
    return SavedLocationFit(
        tally=tally,
        problem=SavedProblem(fitted, box, *settings, row.min_weight, row.n_peaks),
        minimum=minimum,
        polished=polished,
        k_pvalues=dict(zip(row.tested_k.tolist(), row.k_pvalues.tolist(), strict=True)),
        selection=selection,
        origin=origin,
        findings=findings,
    )
