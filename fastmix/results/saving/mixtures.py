"""Two-component fits, alone or by group, as rows of the table `fits`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from ...base.workers import progress_bar, report
from ...models.analysis import Posed
from ...models.problem import Block, Problem
from ...models.screening import Screening
from ...passes.origin import NO_ORIGIN, Origin
from ...passes.selection import Selection
from ...scoring.rule import ScoreRule
from ..fit import Fit, fit_class
from ..groups import GroupFits
from .archive import require
from .estimates import Estimates, read_method, write_estimate, write_method
from .labels import read_label, write_label
from .nulls import read_nulls, read_side, write_null
from .pools import read_borrowed, read_pools, write_borrowed, write_pools
from .samples import Samples, write_sample
from .tables import Rows, Writer, note_columns, read_notes


class Findings(NamedTuple):
    """What a fit works out when it is asked, and a later version might work out otherwise."""

    pi1_lower: float | None
    inflation: float | None
    qvalue_pi0: float
    rounding: float
    is_coarse: bool
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class SavedRule(ScoreRule):
    findings: Findings

    @cached_property
    def qvalue_pi0(self) -> float:
        return self.findings.qvalue_pi0

    @cached_property
    def rounding(self) -> float:
        return self.findings.rounding

    @cached_property
    def is_coarse(self) -> bool:
        return self.findings.is_coarse


@dataclass(frozen=True, eq=False, repr=False)
class SavedFit(Fit):
    """A `Fit` that `fastmix.load` read."""

    findings: Findings

    @cached_property
    def pi1_lower(self) -> float | None:
        return self.findings.pi1_lower

    @cached_property
    def inflation(self) -> float | None:
        return self.findings.inflation

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return self.findings.notes

    @cached_property
    def rule(self) -> ScoreRule:
        own = self.problem, self.estimate, self.screening, self.fixed_pi0
        return SavedRule(*own, self.findings, borrowed=self.borrowed)


def write_mixtures(out: Writer, fitted: Fit | GroupFits) -> dict[str, Any]:
    """Add the fits to the tables, and return their part of the header."""
    first = fitted if isinstance(fitted, Fit) else next(iter(fitted.values()))
    header: dict[str, Any] = {"method": write_method(first.estimator), "fixed_pi0": first.fixed_pi0}
    if isinstance(fitted, Fit):
        _write_fit(out, fitted)
        return {"kind": "mixture", **header}
    header["groups"] = list(map(write_label, fitted))
    header["failures"] = [[write_label(group), why] for group, why in fitted.failures.items()]
    with progress_bar("saving", len(fitted)):
        for fit in fitted.values():
            # A copy takes its work arrays with it; thousands of groups would each keep theirs.
            _write_fit(out, fit if "notes" in vars(fit) else replace(fit))
            report(1)
    write_pools(out, fitted.pools, fitted.selection, list(fitted))
    return {"kind": "groups", **header}


def _write_fit(out: Writer, fit: Fit) -> None:
    problem, screening, blocks = fit.problem, fit.screening, fit.posed.blocks
    write_estimate(out, fit.estimate)
    number = out.add(
        "fits",
        rows=write_sample(out, problem.rows),
        all_tests=None if problem.seen is None else write_sample(out, problem.test),
        block_rows=[write_sample(out, block.test) for block in blocks],
        block_controls=[write_sample(out, b.control) for b in blocks if b.control is not None],
        n_excluded=fit.n_excluded,
        null=write_null(out, problem.null),
        alternative=problem.alternative,
        screened_null=write_null(out, screening.problem.null),
        pooled_above=screening.problem.pooled,
        cut_at=screening.top,
        adaptive=screening.adaptive,
        has_hump=screening.has_hump,
        refusal=screening.refusal,
        pi1=fit.estimate.pi1,
        pi1_lower=fit.pi1_lower,
        inflation=fit.inflation,
        qvalue_factor=fit.rule.qvalue_pi0,
        rounding=fit.rule.rounding,
        is_coarse=fit.rule.is_coarse,
        **note_columns(fit.notes),
    )
    if fit.borrowed is not None:
        write_borrowed(out, number, fit.borrowed)


def read_mixtures(
    header: Mapping[str, Any], tables: Rows, selection: Selection, origin: Origin
) -> Fit | GroupFits:
    samples = Samples(tables)
    nulls = read_nulls(tables, samples)
    read_fits = partial(_read_fits, header, tables, samples, nulls)
    if header["kind"] == "mixture":
        require(not selection.n_keys and len(tables["fits"]) == 1, "a single fit has groups")
        return read_fits(selection, origin)[0]
    groups = list(map(read_label, header["groups"]))
    failures = {read_label(group): str(why) for group, why in header["failures"]}
    every = {*groups, *failures}
    widths = {len(group) if isinstance(group, tuple) else 1 for group in every}
    require(
        0 < len(groups) == len(tables["fits"]) == len(every) - len(failures)
        and widths == {selection.n_keys},
        "the groups do not match the fits",
    )
    fits = read_fits(selection.within(groups[0]), NO_ORIGIN)
    if selection.several:
        fits = [
            replace(f, selection=selection.within(g)) for g, f in zip(groups, fits, strict=True)
        ]
    pools = read_pools(tables, samples, nulls, header["fixed_pi0"], selection, groups)
    return GroupFits(dict(zip(groups, fits, strict=True)), failures, selection, origin, pools=pools)


def _read_fits(
    header: Mapping[str, Any],
    tables: Rows,
    samples: Samples,
    nulls: list[Any],
    selection: Selection,
    origin: Origin,
) -> list[Fit]:
    method, pi0 = read_method(header["method"]), header["fixed_pi0"]
    require(pi0 is None or 0 < pi0 <= 1, "the fixed pi0 is out of range")
    estimates, fits = Estimates(tables, nulls, method), []
    borrowed = read_borrowed(tables, estimates.cells, nulls)
    kind: type[SavedFit] = SavedFit
    if fit_class(method) is not Fit:
        from .tilts import SavedTiltFit

        kind = SavedTiltFit
    for index, row in enumerate(tables["fits"]):
        posed = _read_posed(row, samples, nulls)
        problem = posed.problem if method.literal else posed.screening.problem
        estimate = estimates.read(index, row.pi1, problem)
        bounds = (None if math.isnan(x) else x for x in (row.pi1_lower, row.inflation))
        findings = *bounds, row.qvalue_factor, row.rounding, row.is_coarse, read_notes(row)
        own = estimate, method, pi0, posed, selection, origin, Findings._make(findings)
        fits.append(kind(*own, borrowed=borrowed.get(index)))
    return list(fits)


def _read_posed(row: Any, samples: Samples, nulls: list[Any]) -> Posed:
    test = samples.take(row.rows, fewest=1)
    seen, side = None, read_side(row.alternative)
    if row.all_tests is not None:
        seen, test = test, samples.take(row.all_tests, fewest=test.n, may_touch=True)
    problem = screened = Problem(test, nulls[row.null], side, seen)
    if row.screened_null != row.null or row.pooled_above < 1:
        screened = Problem(test, nulls[row.screened_null], side, seen, row.pooled_above)
    controls = row.block_controls or [None] * len(row.block_rows)
    blocks = tuple(
        Block(samples.take(own, 0), None if theirs is None else samples.take(theirs, 0))
        for own, theirs in zip(row.block_rows, controls, strict=True)
    )
    require(
        (problem.control is None) == (screened.control is None)
        and not (row.block_controls and problem.control is None)
        and (not blocks or (len(blocks) > 1 and sum(block.test.n for block in blocks) == test.n)),
        "a fit's samples do not match each other",
    )
    screening = Screening(screened, row.cut_at, row.adaptive, row.has_hump, row.refusal)
    return Posed(problem, screening, row.n_excluded, blocks)
