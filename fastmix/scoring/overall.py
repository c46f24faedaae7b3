"""q-values over all the groups of a file: Benjamini and Hochberg's rule on their pooled p-values.

Every row has the same weight. A weight from a group's own rows would reward a block of correlated
nulls for looking like signal, and the other groups say nothing about this one.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from ..kernels.jit import Floats, Ints
from ..models.analysis import Posed
from ..nulls.known import PValue
from ..nulls.ranking import Ranking
from ..nulls.rounding import rounding_shift
from ..tally.bins import NO_VALUES, Tally, merge
from .discoveries import discoveries
from .qvalues import adjust, adjust_others, guarded, storey_counts, storey_variances
from .rule import ScoreRule

# Room for all the bins of a tally of statistics, so that their p-values are not binned again.
BINNING = replace(PValue().binning("less"), capacity=1 << 18)
EXACTLY_0 = Fraction()
NO_ESTIMATE: Any = None


@dataclass(frozen=True, eq=False)
class PValues:
    """The p-values of some groups, and Storey's estimate of the `nulls` among their `n_tests`.

    They add, with the same result in any order: hence fractions, not floats. The rows' errors are
    independent and the controls' may not be, so `variance` adds for the first, and for the second
    `control_error`.
    """

    tally: Tally
    n_tests: int
    nulls: Fraction = EXACTLY_0
    variance: Fraction = EXACTLY_0
    control_error: Fraction = EXACTLY_0

    @classmethod
    def of(
        cls,
        pvalues: Floats,
        counts: Ints | None = None,
        n_tests: int | None = None,
        cut: float | None = 0.5,
        noise: float = 0.0,
        exact: bool = False,
    ) -> "PValues":
        """One group's, of which `n_tests` may count more than were seen.

        The rest is as in `qvalues.storey`. With no `cut`, every test counts as a null.
        """
        tally = Tally.of(pvalues, counts, BINNING)
        n_tests = tally.n if n_tests is None else n_tests
        if cut is None or not tally.n:
            return cls(tally, n_tests, Fraction(n_tests))
        within, cut = storey_counts(Ranking.of(tally, PValue(), "less"), cut, exact)
        above, of_rows, of_controls = storey_variances(within, cut, 1.0, n_tests, noise)
        terms = above, of_rows / (1 - cut), np.sqrt(of_controls)
        return cls(tally, n_tests, *(Fraction(float(term / (1 - cut))) for term in terms))

    @classmethod
    def unseen(cls, n_tests: int) -> "PValues":
        return cls.of(NO_VALUES, None, n_tests)

    @classmethod
    def total(cls, parts: Iterable["PValues"]) -> "PValues":
        """Their sum, in bounded memory and much less time than one `+` for each."""
        waiting, bins = [cls.unseen(0)], 0
        for part in parts:
            waiting.append(part)
            bins += len(part.tally.low) + 100  # A tally's own weight, in bins.
            if bins > BINNING.capacity:
                waiting, bins = [cls._sum(waiting)], 0
        return cls._sum(waiting)

    @classmethod
    def _sum(cls, parts: Sequence["PValues"]) -> "PValues":
        names = "n_tests", "nulls", "variance", "control_error"
        sums: list[Any] = [sum(getattr(part, name) for part in parts) for name in names]
        return cls(merge([part.tally for part in parts]), *sums)

    def __add__(self, other: "PValues") -> "PValues":
        return self._sum([self, other])

    @property
    def pi0(self) -> float:
        """The estimate plus one standard error."""
        error = np.sqrt(float(self.variance + self.control_error**2))
        return float(min((float(self.nulls) + error) / self.n_tests, 1))


@dataclass(frozen=True, eq=False)
class Overall:
    """The q-value of any p-value, among those in `tally`. A fixed `pi0` is not `guarded`.

    Examples
    --------
    >>> groups = [np.array([0.001, 0.7]), np.array([0.02, 0.9])]
    >>> Overall.of(PValues.total(map(PValues.of, groups))).qvalue(groups[1])
    array([0.04, 0.9 ])
    """

    tally: Tally
    n_tests: float
    pi0: float
    is_guarded: bool

    @classmethod
    def of(cls, total: PValues, fixed_pi0: float | None = None) -> "Overall":
        return cls(total.tally, float(total.n_tests), fixed_pi0 or total.pi0, not fixed_pi0)

    @cached_property
    def _ranking(self) -> Ranking:
        low, high = self.tally.low, self.tally.high  # They are in order, and need no copies.
        return Ranking(low, high, np.arange(len(low)), high, self.tally.below[1:])

    @cached_property
    def _adjusted(self) -> Floats:
        return adjust(self._ranking, self.n_tests)

    def qvalue(self, pvalues: Floats) -> Floats:
        if not self.tally.exact:  # A bin's rows are called together, as they are counted.
            bins = self.tally.low.searchsorted(pvalues, "right") - 1
            pvalues = np.maximum(pvalues, self.tally.high[bins] * (bins >= 0))
        adjusted = adjust_others(self._ranking, pvalues, self.n_tests, self._adjusted)
        qvalues = self.pi0 * adjusted
        return (
            guarded(qvalues, adjusted, pvalues, self._adjusted[0]) if self.is_guarded else qvalues
        )

    def discoveries(self, fdr: float) -> int:
        """How many of the rows have q <= `fdr`."""
        return int(self.tally.counts[self.qvalue(self.tally.high) <= fdr].sum())

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}  # Not the caches.


@dataclass(frozen=True, eq=False)
class OverallRule(ScoreRule):
    """Scores a sample's statistics with the whole file's q-values. It has no local FDR."""

    shift: float
    overall: Any = field(repr=False)

    @classmethod
    def posed(cls, posed: Posed, fixed_pi0: float | None) -> "OverallRule":
        """Without the whole, it can only give its `pvalues` to that."""
        rounding = rounding_shift(posed.problem.rows, posed.problem.null)
        return cls(posed.problem, NO_ESTIMATE, posed.screening, fixed_pi0, rounding, None)

    @classmethod
    def like(cls, rule: ScoreRule, overall: Overall) -> "OverallRule":
        own = rule.problem, NO_ESTIMATE, rule.screening, rule.fixed_pi0
        return cls(*own, rule.rounding, overall)

    @cached_property
    def rounding(self) -> float:
        return self.shift

    @property
    def pvalues(self) -> PValues:
        """The sample's part of the whole, with the safeguards of its own q-values."""
        problem, screening, ranking = self.problem, self.screening, self._cautious
        cut = min(screening.problem.pooled, 0.5) if screening.adaptive else None
        seen = self._conditional(ranking.pvalues), self.tally.counts[ranking.order]
        if problem.decoys:  # They count the nulls.
            return replace(PValues.of(*seen, cut=None), nulls=Fraction(problem.decoys.n + 1))
        return PValues.of(*seen, problem.test.n, cut, problem.noise, self.is_exact_for_ties)

    def _conditional(self, pvalues: Floats) -> Floats:
        """Given where they were cut off, so that null ones are uniform as the other groups' are."""
        return pvalues if self.fixed_pi0 else np.minimum(pvalues / self.screening.top, 1)

    @cached_property
    def ranked_qvalues(self) -> Floats:
        return self.overall.qvalue(self._conditional(self._cautious.pvalues))

    def qvalue(self, x: Floats, pvalue: Floats) -> Floats:
        if self._shift:
            pvalue = self.pvalue(self._unrounded(x))
        return self.overall.qvalue(self._conditional(pvalue))

    def lfdr(self, x: Floats) -> Floats:
        return np.zeros(len(x))


@dataclass(frozen=True, eq=False)
class Pool:
    """One column's groups. Those that share a null are scored as one sample, by the rule `shared`.

    The groups that stand `apart` have nulls or safeguards of their own. A table of top hits has
    no row at all of about `n_absent` more.
    """

    overall: Overall
    shared: OverallRule | None
    apart: frozenset[Hashable]
    n_absent: float
    notes: tuple[str, ...]  # On the shared rule's rows, where small groups can show nothing.
    _edges: dict[float, Floats] = field(default_factory=dict, init=False, repr=False)

    @property
    def refusal(self) -> str | None:
        """Why the shared rule's groups cannot be scored, if they cannot."""
        return self.shared.screening.refusal if self.shared else None

    def discoveries(self, fdr: float) -> int:
        return 0 if self.refusal and not self.apart else self.overall.discoveries(fdr)

    def edges(self, fdr: float) -> Floats:
        """The shared rule calls the first and the last of the three cells that these make."""
        if fdr not in self._edges:
            assert self.shared is not None
            found = discoveries(replace(self.shared), fdr)
            low = np.nan if found.at_most is None else found.at_most  # Nothing is at most NaN.
            high = np.inf if found.at_least is None else np.nextafter(found.at_least, -np.inf)
            self._edges[fdr] = np.array([low, high])
        return self._edges[fdr]

    def discoveries_in(self, group: Hashable, rule: ScoreRule, fdr: float) -> int:
        """Those of one group, whose own `rule` is given."""
        if group in self.apart:
            return discoveries(OverallRule.like(rule, self.overall), fdr).count
        (low, high), tally = self.edges(fdr), rule.tally
        return int(tally.counts[(tally.high <= low) | (tally.low > high)].sum())
