"""What the data say against the model. A note should be rare, and true when it is given."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from ..base.errors import Contradiction
from ..models.competition import SURPLUS_ERRORS
from ..models.problem import LARGE, TRUSTED, Problem
from ..models.screening import shortfall
from ..nulls import Alternative
from ..nulls.empirical import Empirical
from ..nulls.known import Folded, NegLog10P, Normal, NormalScoreOfT, PValue, StudentT
from ..nulls.ranking import Ranking
from ..scoring.discoveries import LEVELS, inflation
from ..scoring.rule import ScoreRule
from ..tally.rounding import is_lattice

TAIL_SCORES = np.array([1.0, 2.0, 3.0, 4.0, 5.0])
INFLATED = 1.1  # The factor at which genetics begins to worry.
UNMATCHED = 1.25  # Among the worst scores, one kind may outnumber the other by this much.


def notes(rule: ScoreRule) -> Iterator[str]:
    problem, screening = rule.problem, rule.screening
    if problem.decoys:
        yield from filter(None, [_unmatched_decoys(problem), _few_winners(rule)])
        return
    if screening.refusal is not None:
        yield Contradiction(f"Rows cannot be scored: {screening.refusal}.")
    elif screening.top < 0.98:
        yield Contradiction(
            f"The p-values stop at {screening.top:.3g}, as if larger ones were left out or all "
            "were already adjusted. Each was divided by that, so q-values can be above "
            "Benjamini-Hochberg's for these rows alone."
        )
    if isinstance(problem.null, Folded):
        yield "No statistic is negative, so they were taken to be absolute values."
    findings = [_rounding(rule), _few_controls(rule)]
    if screening.top == 1 and screening.refusal is None:
        # These are views of one misfit, so the first that applies is enough.
        checks = _spike, _other_direction, _conservative, _hump, _inflated
        for check in checks:
            if note := check(rule):
                findings.append(note if check is _spike else Contradiction(note))
                break
    yield from filter(None, findings)


def _noise(problem: Problem) -> float:
    """The variance of a difference between the two c.d.f.s, per unit of t (1 - t)."""
    return (1 + problem.noise) / problem.test.n


def _rounding(rule: ScoreRule) -> str | None:
    """Only where it changes a q-value that anyone would look at."""
    tally, shift = rule.tally, rule.rounding
    if not (shift and isinstance(rule.problem.null, PValue)):
        return None
    if rule.problem.test.n * shift / tally.counts[0] < LEVELS[0]:
        return None
    treatment = (
        "With pi0 fixed they are taken as exact, so their q-values of 0 are too low."
        if rule.fixed_pi0
        else f"A p-value may be {shift:.2g} more than it reads, and the q-values allow for that."
    )
    return f"The p-values are rounded, and {tally.counts[0]:,} of them to 0. {treatment}"


def _few_controls(rule: ScoreRule) -> str | None:
    problem, ranking = rule.problem, rule.ranking
    if problem.control is None or rule.ranked_qvalues[0] <= LEVELS[1]:
        return None
    n, m, sides = problem.test.n, problem.control.n, 1 + (problem.alternative == "two-sided")
    floor = sides / (m + 1)
    beyond = ranking.count(floor * (1 + 1e-9))
    # The rows outnumber the controls, and more of them than chance allows have the least p-value;
    # or a discovery needs a tenth of all rows.
    is_crowded = m < n and sides * (n / (n + m)) ** (beyond / sides) < 0.01
    is_held_back = is_crowded or floor > LEVELS[1] / 10
    if not (beyond and is_held_back):
        return None
    return (
        f"There are too few controls for any discovery at a 5% FDR: with {problem.null}, no "
        f"p-value can be below {floor:.2g}, and the smallest reachable q-value is "
        f"{rule.ranked_qvalues[0]:.2g}."
    )


def _unmatched_decoys(problem: Problem) -> str | None:
    """Hardly any of the worst tenth is right, so targets and decoys should win it equally.

    Right targets can explain too few decoys in the worse half, but never too many.
    """
    found = "The worst scores were won by {:,} targets and {:,} decoys, not equally."
    if _outnumber(*(tenth := _worst_winners(problem, 0.1))):
        return Contradiction(
            f"{found.format(*tenth)} If decoys are missing, or fewer than the targets' candidates, "
            "the q-values are too low. If only rows with bad scores were left out, they are sound."
        )
    if _outnumber(*(half := _worst_winners(problem, 0.5))[::-1]):
        return (
            f"{found.format(*half)} So the scores are cautious. It happens if decoys of a separate "
            "search do not meet their spectra's targets under this key, or if the alternative is "
            "the wrong one."
        )
    return None


def _worst_winners(problem: Problem, share: float) -> list[int]:
    """The targets and the decoys, up to the score that has this share of the decoys."""
    assert problem.control is not None
    is_low = problem.alternative == "greater"
    edge = problem.control.quantile([share if is_low else 1 - share])
    edge = edge if is_low else np.nextafter(edge, -np.inf)
    return [round(sample.count_cells(edge)[0 if is_low else 1]) for sample in problem.samples]


def _outnumber(more: int, fewer: int) -> bool:
    return more > UNMATCHED * fewer and (more - fewer) ** 2 > SURPLUS_ERRORS**2 * (more + fewer)


def _few_winners(rule: ScoreRule) -> str | None:
    """Some targets beat every decoy, by more than chance, but too few to be called."""
    assert rule.problem.control is not None
    ahead = rule.ranking.count(1.5 / (rule.problem.control.n + 1))
    if rule.ranked_qvalues[0] <= LEVELS[0] or 0.5**ahead > 0.01:
        return None
    return (
        f"No q-value is below {rule.ranked_qvalues[0]:.2g}: only {ahead:,} targets beat every "
        "decoy, and a 1% FDR needs 100 targets for each decoy, and 100 more."
    )


def _spike(rule: ScoreRule) -> str | None:
    n, ranking = rule.problem.test.n, rule.ranking
    below = ranking.count(1 - 1e-9)
    spike = rule.tally.n - below
    if rule.problem.null.discrete or spike <= max(0.01 * n, 4) or rule.is_coarse:
        return None
    neighbour = ranking.pvalues[max(int(ranking.pvalues.searchsorted(1 - 1e-9)) - 1, 0)]
    if spike <= 2 * (below - ranking.count(neighbour, "left")) + 4:  # A step of a lattice.
        return None
    return (
        f"There is a spike at p = 1: {spike:,} rows ({spike / n:.1%}). They make the estimate "
        "conservative; if they were not really tested, leave them out with where."
    )


def _other_direction(rule: ScoreRule) -> str | None:
    problem = rule.problem
    test, null = problem.test, problem.null
    are_pvalues = isinstance(null, PValue | NegLog10P)
    if problem.alternative == "two-sided" or isinstance(null, Folded):
        return None
    if rule.is_coarse and not (null.discrete or (rule.rounding and not are_pvalues)):
        return None  # The least extreme value of a discrete test holds a whole tail.
    other: Alternative = "less" if problem.alternative == "greater" else "greater"
    # A tied value may stand for all up to the next, so each cut moves back to that.
    if other == "less":
        cuts = null.from_z(-TAIL_SCORES)
        beyond = test.high.searchsorted(cuts, "right")
        found, next_values = test.below[beyond] / test.n, np.append(test.low, np.inf)[beyond]
    else:
        cuts = null.from_z(TAIL_SCORES)
        within = test.low.searchsorted(cuts)
        found, next_values = 1 - test.below[within] / test.n, np.append(-np.inf, test.high)[within]
    is_tied = not null.discrete and (rule.rounding or is_lattice(test))
    expected = null.pvalue(next_values if is_tied else cuts, other)
    if not (found > 1.3 * expected + 4.5 * np.sqrt(expected * _noise(problem)) + 3 / test.n).any():
        return None
    if are_pvalues:
        return (
            "The data contradict stochastic dominance: there are too many p-values near 1. "
            "The tests may be conservative or, if one-sided, the signal in the other direction."
        )
    return (
        "The data contradict stochastic dominance: the untested tail is too heavy. The signal may "
        f"lie in the other direction; try the alternative '{other}' or 'two-sided'."
    )


def _conservative(rule: ScoreRule) -> str | None:
    problem, ranking = rule.problem, rule.ranking
    if problem.control is None and rule.is_coarse:
        return None  # A discrete test is conservative by design.
    if not (short := shortfall(problem, ranking)):
        return None
    factor = inflation(ranking, problem.test.n)
    deflated = f", and the inflation factor is {factor:.3g}" if factor and factor < 1 else ""
    causes = "or already adjusted" if isinstance(problem.null, PValue) else "or the null too wide"
    return (
        "The data contradict stochastic dominance: small p-values are rarer than under the null, "
        f"by up to {short:.1%} of the rows{deflated}. The tests may be conservative {causes}, "
        f"which costs discoveries.{_empirical_advice(problem)}"
    )


def _hump(rule: ScoreRule) -> str | None:
    if not rule.screening.has_hump or rule.is_coarse:
        return None
    return (
        "The large p-values have a hump, which no signal makes, so the null is not exact there. "
        f"The fit ignores how they lie above {rule.screening.problem.pooled:.2g}."
    )


def _inflated(rule: ScoreRule) -> str | None:
    """Signal raises the factor too. So it is judged without the rows that stand out."""
    problem, ranking, n = rule.problem, rule.ranking, rule.problem.test.n
    factor = inflation(ranking, n)
    if not factor or isinstance(problem.null, Empirical) or rule.is_coarse:
        return None
    # In one tail of signed statistics, a narrow null shows in the other tail and not in the median.
    is_one_tail = isinstance(problem.null, Normal | StudentT) and problem.alternative != "two-sided"
    if is_one_tail and rule.pi0 > 0.5:
        return None
    rest = _beyond_strong_signal(ranking, problem, factor) or _of_the_centre(
        ranking, problem, factor
    )
    if rest is None:
        return None
    # A null that is too narrow leaves the largest p-values flat, and one-sided signal does not.
    if (top := _slope(ranking, problem, 0.5, 0.8))[0] > 0.1 * (1 - 1 / factor) + 2 * top[1]:
        return None
    # It also fills the tail, which weak signal does not.
    cut = max(0.005, 10 * _noise(problem))
    tail = 2 * special.ndtr(special.ndtri(min(cut, 1) / 2) / np.sqrt(rest))
    if ranking.count(cut) / n < 0.9 * tail - 2 * np.sqrt(tail * _noise(problem)):
        return None
    return (
        f"The genomic inflation factor is {factor:.3g}, more than the rows that stand out can "
        "explain. Either very many rows carry weak signal, or the null is too narrow "
        f"and the discoveries are too many.{_empirical_advice(problem)}"
    )


def _beyond_strong_signal(ranking: Ranking, problem: Problem, factor: float) -> float | None:
    """The factor without the excess of small p-values, if most of it is left."""
    n = problem.test.n
    standing_out = max(ranking.count(TRUSTED) - TRUSTED * n, 0) / (1 - TRUSTED)
    rest = inflation(ranking, n + int(standing_out)) or 1.0
    # The factor's logarithm has a standard error of 2.33 / sqrt(n) under the null.
    least = max(np.log(INFLATED), 7 * np.sqrt(_noise(problem)), np.log(factor) / 2)
    return rest if np.log(rest) > least else None


def _of_the_centre(ranking: Ranking, problem: Problem, factor: float) -> float | None:
    """The factor that the slope among the large p-values implies, if that is most of it.

    Signal leaves them nearly flat however much of it there is, but a narrow null does not.
    """
    slope, error = _slope(ranking, problem, LARGE, 0.5)
    # The two stretches' mean squared normal scores differ by 0.8.
    rest = float(1 / max(1 - 2 * slope / 0.8, 1 / factor))
    is_steep = slope > max(np.log(INFLATED) + 1.5 * error, 3 * error)
    return rest if is_steep and rest**2 > factor else None


def _slope(ranking: Ranking, problem: Problem, low: float, middle: float) -> tuple[float, float]:
    """The log of the p-values' density from `low` to `middle`, over that above; and its error."""
    inner = problem.test.n - ranking.count(middle) + 1
    outer = ranking.count(middle) - ranking.count(low) + 1
    slope = np.log(outer / (middle - low) / (inner / (1 - middle)))
    return float(slope), float(np.sqrt((1 / inner + 1 / outer) * (1 + problem.noise)))


def _empirical_advice(problem: Problem) -> str:
    applies = isinstance(problem.null, Normal | StudentT) and not isinstance(
        problem.null, Empirical
    )
    applies &= not isinstance(problem.null, NormalScoreOfT)
    return " Compare the null 'empirical'." * applies
