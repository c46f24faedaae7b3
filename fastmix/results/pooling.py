"""What the groups of one column settle together: the overall q-values, and the prior."""

import zlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import MAX_TOTAL
from ..base.errors import InputError
from ..kernels.jit import Floats, Ints
from ..models.borrowing import Prior, Sample, dispersion_of, normal_counts
from ..models.cdf.estimate import fit_cdf
from ..models.cells import Cells, standard_cells
from ..models.problem import Problem
from ..nulls import Control
from ..nulls.known import Folded, Normal
from ..scoring.discoveries import discoveries
from ..scoring.overall import Overall, OverallRule, Pool, PValues
from ..scoring.rule import ScoreRule
from ..tally.binning import CAPACITY
from ..tally.keyed import Tallies
from .fit import Fit
from .fitter import SMALL, Fitter, Together
from .notes import notes

FDR = 0.05
FEWEST_TO_VOUCH = 20  # Among fewer small groups, one that looks filtered may well be.
SAMPLED = 8192  # The groups to which the prior is fitted.
MOST_FAVOUR = 1000.0  # A group with signal is at most so much likelier to be among them.

# What is known of a group without its `Fit`. One that failed has no `pi1`, and one that cannot be
# scored no `simes`. `prior` numbers the one that it borrows, if any.
FACTS = np.dtype(
    [(name, np.float64) for name in ("pi1", "simes", "rounding")]
    + [(name, np.int64) for name in ("n", "discoveries")]
    + [("prior", np.int32)]
    + [(name, np.bool_) for name in ("is_plain", "is_vouched", "is_folded", "is_cut", "has_unseen")]
)


def no_facts(size: int) -> Any:
    facts = np.zeros(size, FACTS)
    facts["pi1"], facts["simes"], facts["prior"] = np.nan, np.nan, -1
    return facts


def record_facts(facts: Any, fit: Fit, is_small: bool) -> None:
    rule, screening = replace(fit.rule), fit.screening  # The copy takes its work arrays with it.
    facts["pi1"], facts["n"], facts["rounding"] = fit.estimate.pi1, fit.n, rule.rounding
    facts["is_folded"] = isinstance(fit.null, Folded)
    facts["is_cut"] = screening.top < 1 or not (screening.adaptive or is_small)
    facts["has_unseen"] = fit.problem.seen is not None
    if fit.refusal is None:
        facts["simes"], facts["discoveries"] = rule.global_pvalue, discoveries(rule, FDR).count


class Unpoolable(Exception):
    """Some groups, taken together, fail a check that each was too small to fail."""

    def __init__(self, reason: str, groups: Ints) -> None:
        super().__init__(reason)
        self.groups = groups


@dataclass(frozen=True, eq=False)
class Pooling:
    fitter: Fitter
    tallies: Tallies
    facts: Any
    threads: int

    def vouch(self, columns: Mapping[Hashable, Ints]) -> Fitter:
        """Check each column's small groups as one sample.

        A gene whose few rows are all signal, or all linked, looks just like a filtered table.
        """
        together = {column: self._vouch(own) for column, own in columns.items() if len(own) > 1}
        return replace(self.fitter, together=together)

    def _vouch(self, groups: Ints) -> Together:
        fitter = self.fitter
        if len(groups) < FEWEST_TO_VOUCH or fitter.analysis.n_tests or not fitter.shares_null:
            return Together(None)
        n, dispersion = self._sizes(groups)
        size = SMALL * dispersion  # Correlated rows are worth fewer.
        if len(small := groups[(n > 0) & (n <= size)]) >= FEWEST_TO_VOUCH:
            with suppress(InputError):
                problem, screening, *_ = self._pose(small)
                if screening.top == 1 and screening.adaptive:
                    self.facts["is_vouched"][small] = not isinstance(problem.null, Folded)
                    return Together(problem, size)
        return Together(None)

    def _sizes(self, groups: Ints) -> tuple[Floats, float]:
        """The rows in each of some groups that share a null, and their dispersion."""
        analysis, controls = self.fitter.analysis, self.fitter.controls
        control = controls.of(self.tallies.labels[groups[0]]) if controls else None
        if (null := Control(control) if control and control.n else analysis.null) is None:
            return np.zeros(len(groups)), 1.0
        cells = standard_cells(null, analysis.alternative)
        is_large = cells.pvalue > 0.5
        borders = np.flatnonzero(np.diff(is_large))
        counts = self.tallies.count_cells(groups, cells.edges[borders])
        n = counts.sum(axis=1).round()
        # In the largest groups, the least misfit of the null would pass for correlation.
        if not (is_used := (n > 0) & (n <= CAPACITY)).any():
            return n, 1.0
        sample = Sample.of(counts[is_used], np.ones(is_used.sum()))
        rate = cells.mass[is_large].sum()
        return n, dispersion_of(sample, is_large[np.append(borders, -1)], rate)

    def _pose(self, groups: Ints) -> Any:
        tally = self.tallies.pooled(groups, self.threads)
        return self.fitter.pose_pooled(self.tallies.labels[groups[0]], tally)

    def pool(
        self, groups: Ints, rule_of: Callable[[int], OverallRule]
    ) -> tuple[Pool | None, list[tuple[Prior, Ints]]]:
        """The pool of the groups that can be scored; and priors, with those that borrow each."""
        groups = groups[~np.isnan(self.facts["simes"][groups])]
        if not len(groups):
            return None, []
        analysis, labels = self.fitter.analysis, self.tallies.labels
        members, shared = self._shared(groups)
        apart, may_borrow = np.setdiff1d(groups, members), analysis.pi0 is None
        may_borrow &= not analysis.estimator.literal
        hits, own = _TopHits(), _OwnScales(self, apart[~self.facts["is_cut"][apart] & may_borrow])

        def parts() -> Iterator[PValues]:
            if shared and not (shared.screening.refusal and len(apart)):
                yield shared.pvalues
            for group in apart.tolist():
                own.add(group, (rule := rule_of(group)).screening.problem)
                yield hits.add(rule)
            yield PValues.unseen(hits.absent.tests)

        overall = Overall.of(PValues.total(parts()), analysis.pi0)
        names = frozenset(labels[group] for group in apart.tolist())
        found = _notes(shared) if shared and (len(members) > 1 or shared.screening.refusal) else ()
        shared = shared and replace(shared, overall=overall)
        pool = Pool(overall, shared, names, hits.absent.groups, found)
        priors = own.priors(hits.absent)
        if shared and may_borrow and len(members) > 1 and pool.refusal is None:
            priors.append((self._shared_prior(members, shared.screening.problem), members))
        return pool, priors

    def _shared(self, groups: Ints) -> tuple[Ints, OverallRule | None]:
        """The groups that are as one sample: it has every safeguard that they have."""
        is_whole = ~(self.facts["is_cut"][groups] | self.facts["has_unseen"][groups])
        members = groups[is_whole & self.fitter.shares_null]
        while len(members):
            try:
                rule = OverallRule.posed(self._pose(members), self.fitter.analysis.pi0)
            except InputError as error:
                raise Unpoolable(str(error), members) from None
            facts = self.facts[members]
            differs = (facts["rounding"] > 1.01 * rule.rounding) & (facts["n"] > SMALL)
            differs |= facts["is_folded"] & (not isinstance(rule.problem.null, Folded))
            if not differs.any():
                return members, rule
            members = members[~differs]
        return members, None

    def _shared_prior(self, members: Ints, pooled: Problem) -> Prior:
        cells, (chosen, weights) = Cells.of(pooled), self.sample(members)
        counts = self.tallies.count_cells(chosen, cells.edges)
        totals = (each.count_cells(cells.edges) for each in pooled.samples)
        return Prior.of(cells, self.monotone, Sample.of(counts, weights), len(members), *totals)

    @property
    def monotone(self) -> bool:
        return bool(getattr(self.fitter.analysis.estimator, "monotone", True))

    def sample(self, groups: Ints) -> tuple[Ints, Floats]:
        """Some groups, and how many each stands for, by priority sampling on their labels' hashes.

        Large groups and those with signal are favoured, so that a rare kind is not missed.
        """
        if len(groups) <= SAMPLED:
            return groups, np.ones(len(groups))
        labels: Any = map(self.tallies.labels.__getitem__, groups.tolist())
        if (selection := self.fitter.selection).several:  # As in a run on this column alone.
            labels = (label[1:] if len(selection.by) > 1 else label[1] for label in labels)
        # The last digits of a label must reach the hash's leading bits.
        hashes = np.fromiter((zlib.crc32(repr(label).encode()) for label in labels), np.uint64)
        uniform = (hashes * np.uint64(0x9E3779B97F4A7C15) + 1.0) / 2.0**64
        favour = self.facts["n"][groups] / self.facts["simes"][groups].clip(1 / MOST_FAVOUR)
        priority = favour / uniform
        threshold = np.partition(priority, -SAMPLED - 1)[-SAMPLED - 1]
        is_chosen = priority > threshold
        return groups[is_chosen], np.maximum(threshold / favour[is_chosen], 1)


def _notes(shared: OverallRule) -> tuple[str, ...]:
    """Those of a fit without groups."""
    (estimate,) = fit_cdf([shared.screening.problem])
    rule = ScoreRule(shared.problem, estimate, shared.screening, shared.fixed_pi0)
    return tuple(notes(rule))


class _Absent(NamedTuple):
    """The groups that have no p-value below the `limit`, and so no row in a table of top hits."""

    groups: float
    tests: int
    limit: float


class _TopHits:
    def __init__(self) -> None:
        self._n_tests: list[int] = []
        self._largest = 0.0

    def add(self, rule: OverallRule) -> PValues:
        pvalues = rule.pvalues
        if rule.problem.seen is not None:
            self._n_tests.append(pvalues.n_tests)
            self._largest = max(self._largest, float(pvalues.tally.high[-1]))
        return pvalues

    @cached_property
    def absent(self) -> _Absent:
        """Each group stands for 1 / P(a hit by chance) like it (Horvitz and Thompson)."""
        n, limit = np.sort(self._n_tests).astype(float), min(max(self._largest, 1e-30), 1 - 1e-9)
        no_hit = n * np.log1p(-limit)
        groups = np.exp(no_hit) / -np.expm1(no_hit)
        return _Absent(float(groups.sum()), int(min((n * groups).sum(), MAX_TOTAL)), limit)


class _OwnScales:
    """Gathers a prior in cells of z-scores, from groups that cannot be added as they stand."""

    def __init__(self, pooling: Pooling, groups: Ints) -> None:
        if pooling.fitter.shares_null:
            groups = groups[
                pooling.facts["has_unseen"][groups] & ~pooling.facts["is_folded"][groups]
            ]
        self._groups, self._monotone, self._wanted = groups, pooling.monotone, set(groups.tolist())
        self._cells = standard_cells(Normal(), pooling.fitter.analysis.alternative)
        chosen, self._weights = pooling.sample(groups)
        self._rows = dict(zip(chosen.tolist(), range(len(chosen)), strict=True))
        self._counts = np.zeros((len(chosen), len(self._cells.mass)))
        self._total = np.zeros(len(self._cells.mass))

    def add(self, group: int, problem: Problem) -> None:
        if group in self._wanted:
            self._total += (counts := normal_counts(problem, self._cells))
            if group in self._rows:
                self._counts[self._rows[group]] = counts

    def priors(self, absent: _Absent) -> list[tuple[Prior, Ints]]:
        if (size := len(self._groups)) < 2:
            return []
        cells, counts, weights, total = self._cells, self._counts, self._weights, self._total
        if absent.tests and (mass := cells.mass * (cells.pvalue > absent.limit)).any():
            total = total + (nulls := absent.tests * mass / mass.sum())
            counts = np.vstack([counts, nulls / absent.groups])
            weights = np.append(weights, absent.groups)
        prior = Prior.of(cells, self._monotone, Sample.of(counts, weights), size, total)
        return [(replace(prior, of_z_scores=True), self._groups)]
