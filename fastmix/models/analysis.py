"""From the user's statistical options and a tally to a problem that can be fitted."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..base.arrays import MAX_TOTAL
from ..base.errors import InputError
from ..nulls import Alternative, Control, Null, choose_alternative, parse_null
from ..nulls.control import Decoys
from ..nulls.empirical import Empirical
from ..nulls.known import Folded, Frozen, Normal, NormalScoreOfT, PValue, StudentT
from ..tally.binning import FINE_BINNING, Binning
from ..tally.bins import NO_VALUES, Tally
from .censoring import complete
from .competition import has_competition
from .estimators import OPTIONS, Estimator, estimator
from .problem import Block, Problem
from .screening import Screening, screen

FEWEST_TO_FOLD = 15  # So many signed statistics share a sign once in 30,000 samples.
_control_null = lru_cache(maxsize=16)(Control)  # Groups with the same controls then share cells.


class Posed(NamedTuple):
    """A sample that is ready to be estimated."""

    problem: Problem
    screening: Screening
    n_excluded: int
    blocks: Sequence[Block]


@dataclass(frozen=True, eq=False)
class Analysis:
    """Options that have been checked, before any data are read."""

    null: Null | None  # None with controls; a stand-in if the null is empirical.
    empirical: bool
    alternative: Alternative
    estimator: Estimator
    pi0: float | None
    n_tests: int | Mapping[Hashable, int] | None
    has_se: bool
    is_competed: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Analysis":
        """From the keywords of `fastmix.fit`."""
        null, n_tests = options.get("null"), options.get("n_tests")
        pi0: Any = options.get("pi0")
        is_competed = has_competition(options)
        if _has_control(options) == (null is not None):
            raise InputError(
                "give exactly one of null (such as 'normal' or 'pvalue'), control and control_where"
            )
        if pi0 is not None and not (isinstance(pi0, Real) and 0 < float(pi0) <= 1):
            raise InputError(f"pi0 must be above 0 and at most 1, not {pi0}")
        if isinstance(n_tests, Mapping):
            n_tests = {group: _whole_n_tests(value) for group, value in n_tests.items()}
        elif n_tests is not None:
            n_tests = _whole_n_tests(n_tests)
        name = null.strip().lower() if isinstance(null, str) else None
        known: Null | None = None
        if options.get("df") is not None:
            if name != "t":
                raise InputError(
                    "df gives the degrees of freedom of the null 't', so use that null"
                )
            known = NormalScoreOfT()
        elif null is not None:
            known = Normal() if name == "empirical" else parse_null(null)
        default = known.default_alternative if known else None
        side = choose_alternative(options.get("alternative"), default)
        method = estimator(options.get("method", "cdf"), {o: options.get(o) for o in OPTIONS})
        has_se = options.get("se") is not None
        fixed = None if pi0 is None else float(pi0)
        return cls(known, name == "empirical", side, method, fixed, n_tests, has_se, is_competed)

    @property
    def binning(self) -> Binning:
        if self.null is None or self.empirical:
            return FINE_BINNING
        return self.null.binning(self.alternative)

    @property
    def valid_range(self) -> tuple[float, float]:
        return self.null.valid_range if self.null else Null.valid_range

    def to_estimate(self, posed: Posed) -> Problem:
        return posed.problem if self.estimator.literal else posed.screening.problem

    def pose(
        self,
        tally: Tally,
        control: Tally | None = None,
        blocks: Sequence[Block] = (),
        group: Hashable = (),
        n_excluded: int = 0,
        may_be_constant: bool = False,
        like: Problem | None = None,
    ) -> Posed:
        """Check a sample, and settle its null; or take it as complete, and `like` one that was."""
        if not (may_be_constant and tally.n) or self.estimator.literal:
            _check_sample(tally)
        if len(blocks) == 1:
            raise InputError("a block bootstrap needs several blocks, but all rows are in one")
        if isinstance(self.n_tests, Mapping) and group == ():
            raise InputError("n_tests gives a number for each group, so it needs by")
        n_tests = self.n_tests.get(group) if isinstance(self.n_tests, Mapping) else self.n_tests
        if n_tests is not None and n_tests > tally.n and (self.empirical or blocks):
            needs = "an empirical null" if self.empirical else "a block bootstrap"
            raise InputError(f"{needs} needs all the tests, but n_tests says that some are missing")
        null, alternative = (
            (like.null, like.alternative) if like else self._null_of(tally, control, group)
        )
        if self.has_se and not like:
            _refuse_ratios(tally, self.null)
        test = tally if n_tests is None else complete(tally, null, alternative, n_tests)
        problem = Problem(test, null, alternative, None if test is tally else tally)
        is_complete = bool(like or n_tests) or tally.n == 1  # One row has no gap to show.
        screening = screen(problem, is_complete, needs_pi0=self.pi0 is None)
        return Posed(problem, screening, n_excluded, blocks)

    def _null_of(
        self, tally: Tally, control: Tally | None, group: Hashable
    ) -> tuple[Null, Alternative]:
        if self.is_competed:
            control = control or Tally.of(NO_VALUES)
            # A group may never have had decoys, and then all its targets would be discoveries.
            if group != () and control.n == 0:
                raise InputError("no decoy won in this group, so its errors cannot be counted")
            return Decoys.of(control, self.alternative), self.alternative
        if self.null is None:
            if control is None or control.n == 0:
                raise InputError("there are no controls: no control row has a value")
            return _control_null(control), self.alternative
        if tally.low[0] >= 0:
            _refuse_pvalues(tally, self.null)
            signed = isinstance(self.null, Normal | StudentT) and not self.empirical
            if signed and self.alternative == "two-sided" and tally.n >= FEWEST_TO_FOLD:
                # Absolute values have the same p-values, but twice the null density.
                return Folded(self.null), "greater"
        return Empirical.of(tally) if self.empirical else self.null, self.alternative


def _has_control(options: Mapping[str, Any]) -> bool:
    is_given, is_marked = options.get("control") is not None, bool(options.get("control_where"))
    if is_given and is_marked:
        raise InputError("give either control or control_where, not both")
    if not is_given and any(options.get(f"control_{x}") is not None for x in ("column", "counts")):
        raise InputError("control_column and control_counts describe control, which is not given")
    return is_given or is_marked


def _whole_n_tests(value: Any) -> int:
    if not (isinstance(value, Real) and 1 <= float(value) <= MAX_TOTAL and value % 1 == 0):
        raise InputError(f"n_tests must be a whole number from 1 to 2**53, not {value}")
    return int(float(value))


def _check_sample(tally: Tally) -> None:
    if tally.n == 0:
        reason = f"all {tally.missing:,} are missing" if tally.missing else "the input is empty"
        raise InputError(f"there are no statistics to fit: {reason}")
    if tally.n == 1:
        raise InputError("a mixture cannot be fitted to a single statistic")
    if tally.low[0] == tally.high[-1]:
        raise InputError(f"the statistics are constant: all {tally.n:,} equal {tally.low[0]:g}")


def _refuse_pvalues(tally: Tally, null: Null) -> None:
    if tally.high[-1] > 1 or isinstance(null, PValue | Frozen):
        return
    if np.ptp(null.lower(np.array([0.0, 1.0]))) ** tally.n < 1e-4:
        raise InputError(
            f"all {tally.n:,} statistics lie in [0, 1], so they are probably p-values: "
            "use the null 'pvalue'"
        )


def _refuse_ratios(tally: Tally, null: Null | None) -> None:
    """Odds ratios over their standard errors are all positive and, unlike |z|, seldom near 0."""
    if not isinstance(null, Normal | StudentT) or tally.low[0] < 0 or tally.n < FEWEST_TO_FOLD:
        return
    if tally.count_cells(null.from_z(special.ndtri([0.75])))[0] < tally.n / 4:
        raise InputError(
            f"all {tally.n:,} effects are positive and few are near 0, so they look like odds or "
            "hazard ratios; divide their logarithms by se instead"
        )
