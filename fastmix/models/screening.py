"""What the large p-values say about the null, before any method is fitted.

Every method reads pi0 off the largest p-values, which is where real tests depart most from their
null: discrete ones stop short of 1, conservative ones pile up in the middle, and filters cut them
off. A gap there would pass for signal in every row. So the null is believed only as far as the
histogram bears it out. See docs/accuracy.md.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from ..base.errors import InputError
from ..kernels.humps import last_humps
from ..kernels.jit import Floats
from ..nulls.ranking import Ranking
from ..nulls.rounding import is_rounded
from ..nulls.truncated import truncate
from ..tally.rounding import is_coarse
from .cdf.estimate import fit_cdf
from .cells import Cells
from .censoring import largest_pvalue
from .problem import LARGE, TRUSTED, Problem

HUMP_ERRORS = 3.5  # Standard errors by which a hump must stand out,
HUMP_HEIGHT = 0.02  # and its least height over the null's density: no null is exact.
GAP_ROWS = 12.0  # So many rows are absent by chance once in 160,000 samples.
WIDE_GAP = 0.1  # No null tapers off so far below p = 1, unless small p-values are rare too.


@dataclass(frozen=True, eq=False)
class Screening:
    """The problem as estimators should see it, and what was found on the way.

    The p-values were cut off at `top`, and the problem's null is conditional on that. Unless they
    are `adaptive`, they cannot vouch for q-values below Benjamini and Hochberg's. `refusal` is
    why the rows cannot be scored.
    """

    problem: Problem
    top: float = 1.0
    adaptive: bool = True
    has_hump: bool = False
    refusal: str | None = None


def screen(problem: Problem, is_complete: bool = False, needs_pi0: bool = True) -> Screening:
    """Look for a gap above the largest p-value, and then for a hump."""
    if problem.decoys:  # Their number gives pi0, so nothing rests on the large p-values.
        return Screening(problem)
    found = Screening(problem) if problem.seen else _screen_gap(problem, is_complete, needs_pi0)
    cells = Cells.of(found.problem)
    counts = found.problem.test.count_cells(cells.edges)[None]
    if (pooled := float(below_humps(cells, counts, found.problem.noise)[0])) < found.problem.pooled:
        return replace(found, problem=replace(found.problem, pooled=pooled), has_hump=True)
    return found


def believable(pi1: float, problem: Problem) -> float:
    """Another method's `pi1`; or the default's, if it is clearly lower and the null is not exact.

    Those methods read the null's shape in more detail, so its misfit passes for weak signal.
    """
    if pi1 == 0 or _is_exact(problem):
        return pi1
    (default,) = fit_cdf([problem])
    return default.pi1 if pi1 > default.pi1 + 2 * default.error else pi1


def _is_exact(problem: Problem) -> bool:
    rows, null = problem.rows, problem.null
    # Cells allow for rounding, but not for the lattice of a discrete test.
    if problem.pooled < 1 or (is_coarse(rows) and not (null.discrete or is_rounded(rows, null))):
        return False
    return not shortfall(problem, Ranking.of(rows, null, problem.alternative))


def shortfall(problem: Problem, ranking: Ranking) -> float:
    """The most by which the p-values' c.d.f. lies below the null's; 0 if chance could do that."""
    if problem.null.discrete and problem.control is None:
        return 0.0  # Its p-values are conservative by design.
    expected = ranking.pvalues
    if problem.control is not None:
        own = Ranking.of(problem.control, problem.null, problem.alternative)
        shares = np.append(0, own.ranks / own.ranks[-1])
        expected = shares[own.pvalues.searchsorted(expected, "right")]
    last_of_ties = np.append(ranking.pvalues[1:] > ranking.pvalues[:-1], True)
    most = float((expected - ranking.ranks / problem.test.n)[last_of_ties].max())
    # Kolmogorov's one-sided limit at 0.1%, and a tolerance, since no null is exact.
    return most if most > 1.9 * np.sqrt((1 + problem.noise) / problem.test.n) + 0.005 else 0.0


def reaches_one(top: Any, n: Any) -> Any:
    """Whether the gap above the largest of n p-values is too narrow to hold `GAP_ROWS`."""
    return (top > 0.5) & (2 * n * (1 - top) < GAP_ROWS * top)


def _screen_gap(problem: Problem, is_complete: bool, needs_pi0: bool) -> Screening:
    tally, null, alternative = problem.test, problem.null, problem.alternative
    top, n = largest_pvalue(tally, null, alternative), tally.n
    if reaches_one(top, n) and n == len(tally.counts):
        return Screening(problem)  # As nearly always.
    ranking = Ranking.of(tally, null, alternative)
    noise = problem.noise

    def density(start: float, stop: float) -> float:
        return (ranking.count(stop, "left") - ranking.count(start, "left")) / (stop - start)

    # The rows that the gap would hold, at the density of the upper half of the p-values.
    below = int(ranking.pvalues.searchsorted(top))
    start = min(top / 2, ranking.pvalues[below - 1]) if below else 0.0
    plateau = density(start, top) if top > 1e-300 else np.inf
    absent, tied = plateau * (1 - top), n - ranking.count(top, "left")
    is_cap = tied > 1 and top > TRUSTED
    if is_cap and 2 * tied >= absent - 2 * np.sqrt(absent * (1 - top) / (top - start)):
        # A cap, or the last value of a discrete test: it stands for all that lie above it.
        pooled = 1.0 if null.discrete or top == 1 else top * (1 - 1e-6)
        return Screening(replace(problem, pooled=pooled), adaptive=top > 0.5)
    if is_complete:
        return Screening(problem, adaptive=top > 0.5)

    refusal = _why_incomplete(problem, top) if top <= 0.5 and top**n < 1e-12 else None
    if top < 1e-300:
        return Screening(problem, adaptive=False, refusal=refusal)
    if min(absent / (1 + noise), plateau * top / 2) < GAP_ROWS:
        return Screening(problem, adaptive=top > 0.5, refusal=refusal)

    # Small p-values are as dense as large ones if a filter on p made the gap, and rarer if the test
    # is conservative. If they are denser, signal cannot be told from a filter on something else.
    width = (LARGE - TRUSTED) * top
    excess = (density(TRUSTED * top, LARGE * top) - plateau) * width
    excess /= np.sqrt(plateau * width * (1 + noise))
    is_sharp = 2 * (density(7 / 8 * top, top) + 8 * tied / top) >= plateau
    is_wide = top <= 1 - WIDE_GAP
    if is_wide and excess > 2 and refusal is None and needs_pi0:
        raise InputError(_why_incomplete(problem, top))
    if refusal or (is_sharp and excess > -2):
        cut = replace(problem, null=truncate(null, alternative, top))
        return Screening(cut, top, not is_wide, refusal=refusal)
    if is_wide:
        return Screening(replace(problem, pooled=LARGE), adaptive=False)
    return Screening(problem)


def _why_incomplete(problem: Problem, top: float) -> str:
    n, advice = problem.test.n, "give the number of tests that were run as n_tests (--n-tests)"
    if problem.control is not None:
        return (
            f"the controls do not match the statistics: {1 - top:.0%} of the controls are less "
            f"extreme than all {n:,} statistics. Use controls that were measured and filtered as "
            "the statistics were"
        )
    if 0.49 < top <= 0.5:
        return (
            f"none of the {n:,} p-values is above 0.5, so they look like one tail of a two-sided "
            f"test, or filtered by direction; double them, or {advice}"
        )
    cause = "by effect size, " if top > 0.5 else ""
    return (
        f"the input looks filtered {cause}or already adjusted, as none of its {n:,} p-values is "
        f"above {top:.3g}; use the whole table of raw p-values, or if rows were left out, {advice}"
    )


def below_humps(cells: Cells, counts: Floats, noise: float) -> Floats:
    """For each row of counts, the p-value below which it has no hump; 1 if it has none at all.

    Shifted normal curves, in any mixture, make h / f convex in the normal score. So where it rises
    from p = 1 and then falls behind its chord, the rise is the null's doing and not the signal's.
    """
    alpha, moment, tops = _windows(cells)
    n, found = counts.sum(axis=1, keepdims=True), np.zeros((len(counts), len(alpha)))
    cells.fold(counts)[:, : len(alpha) - 1].cumsum(axis=1, out=found[:, 1:])
    starts = np.zeros(len(counts), np.int64)
    last_humps(found, n * alpha, n * moment, noise, tops, HUMP_ERRORS, HUMP_HEIGHT, starts)
    # Less would leave the flank of the hump, which is too slight to be found but still misleads.
    return np.where(starts, np.minimum(1 - alpha[starts + 1], 0.5) * (1 - 1e-9), 1.0)


@lru_cache(maxsize=4)
def _windows(cells: Cells) -> tuple[Floats, Floats, int]:
    """Running totals of the null's mass and its normal scores; how many may end a hump."""
    alpha = np.append(0, cells.alpha[: cells.levels_above(TRUSTED)]).clip(max=1)
    moment = -np.exp(-(special.ndtri(alpha) ** 2) / 2) / np.sqrt(2 * np.pi)
    return alpha, moment, min(cells.levels_above(LARGE) + 1, len(alpha) - 1)
