"""A group's local FDR from a prior that all the groups estimate together. See docs/groups.md.

    h / f in a group = 1 - s + s g / f

The signal's shape g is common to the groups. Their shares s are draws from a prior on `SHARES`,
which is fitted by maximum likelihood. That takes the rows to be independent, so the result is
checked against the fit of all rows pooled, which holds under any correlation.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..kernels.cdf import isotonic
from ..kernels.jit import Floats
from ..kernels.shares import fit_prior, weighted_sums
from ..nulls import Null
from .cdf.steps import fit_counts
from .cells import Cells
from .problem import Problem

SHARES = np.concatenate([[0], 2.0 ** np.arange(-13, -3), np.arange(1, 9) / 8])
START, START_ROWS = 2.5, 3.0  # The shape leans to a normal shift of this size, by so many rows.
MOST_ROWS = 1000.0  # No group has more say in the shape than one of this size.
OWN_SIGNAL = 50.0  # A group with so many non-null rows rests half on its own fit,
OWN_ROWS = 500.0  # as does one with so many rows for each of the other groups.
ALONE = 100.0  # At such odds on its own fit, a group borrows nothing at all.
HALVING = 0.02  # The mean correlation of a group's rows at which its share is half believed.
ROUNDS, STEPS = 4, 50  # These only say when to stop iterating.


@dataclass(frozen=True, eq=False)
class Borrowed:
    """A local FDR by cell, and its weight. The cells are of z-scores if there is a `null`."""

    cells: Cells
    lfdr: Floats
    pull: float
    null: Null | None = None

    def blend(self, own: Floats, x: Floats) -> Floats:
        borrowed = self.cells.interpolate(self.lfdr, x if self.null is None else self.null.z(x))
        return (1 - self.pull) * own + self.pull * np.minimum(borrowed, 1)


class Sample(NamedTuple):
    """A row of counts for each of some groups, and how many groups each stands for."""

    counts: Floats
    weights: Floats

    @classmethod
    def of(cls, counts: Floats, weights: Floats) -> "Sample":
        """In an order of their own, so that no sum depends on that of the input."""
        rows = np.column_stack([counts, weights])
        order = rows.view(f"V{rows[0].nbytes}")[:, 0].argsort()
        return cls(counts[order], weights[order])


class Shares(NamedTuple):
    """The model: g / f by cell, and the prior's mass on each of `SHARES`."""

    shape: Floats
    prior: Floats

    @property
    def ratios(self) -> Floats:
        """h / f, by share and cell."""
        return np.maximum(1 - SHARES[:, None] + SHARES[:, None] * self.shape, 1e-300)

    def likelihoods(self, counts: Floats) -> Floats:
        logs = _product(counts, np.log(self.ratios).T)
        return np.exp((logs - logs.max(axis=1, keepdims=True)).clip(-500))

    def posterior(self, counts: Floats) -> Floats:
        joint = self.likelihoods(counts) * self.prior
        return joint / joint.sum(axis=1, keepdims=True)

    def lfdr(self, counts: Floats) -> Floats:
        return _product(self.posterior(counts), (1 - SHARES[:, None]) / self.ratios)


@dataclass(frozen=True, eq=False)
class Prior:
    """`pooled` is the local FDR of all rows together. Of the signal that the groups claim in a
    cell, the part `found` is there. `dispersion` is 1 for independent rows.
    """

    cells: Cells
    shares: Shares
    pooled: Floats
    found: Floats
    dispersion: float
    common: float  # The correlation that shared controls give any two rows.
    n_groups: int
    of_z_scores: bool = False  # Else the cells are those of the statistic itself.

    @classmethod
    def of(
        cls,
        cells: Cells,
        monotone: bool,
        sample: Sample,
        n_groups: int,
        total: Floats,
        *controls: Floats,
    ) -> "Prior":
        """`total` has the counts of all the groups, and `controls` those of any that they share."""
        pi0, ratios = _fit(cells, monotone, total, controls)
        pooled, is_large = np.minimum(pi0 / ratios, 1), cells.pvalue > 0.5
        dispersion = dispersion_of(sample, is_large, cells.mass[is_large].sum())
        shares = _fit_shares(cells, monotone, sample, controls)

        # Blocks of correlated nulls pass for groups with signal, but add none to the pooled rows.
        # So a cell has no more than the pooled fit sees there, plus what chance could hide.
        rows = (sample.counts + 0.1 / n_groups) * sample.weights[:, None]
        claimed = (rows * (1 - shares.lfdr(sample.counts))).sum(axis=0).clip(1e-12)
        # The controls' error is common to all the groups, and so passes for signal as well.
        common = float(sum(1 / each.sum() for each in controls))
        hidden = np.sqrt(total.sum() * cells.mass) / dispersion / (1 + common * total.sum())
        found = np.minimum(((1 - pooled) * rows.sum(axis=0) + hidden) / claimed, 1)[None]
        if monotone:
            isotonic(found, claimed[None], cells.centre, np.empty((3, len(claimed))))
        return cls(cells, shares, pooled, found[0], dispersion, common, n_groups)

    def borrow(self, counts: Floats) -> tuple[Floats, Floats]:
        """For each row of counts: the local FDR by cell, and its weight against the group's own."""
        n = counts.sum(axis=1)
        lfdr = 1 - self.found + self.found * self.shares.lfdr(counts)
        belief = 1 / (1 + ((self.dispersion - 1) / n[:, None] + self.common) / HALVING)
        lfdr = np.minimum(belief * lfdr + (1 - belief) * self.pooled, 1)
        signal = (counts * (1 - lfdr)).sum(axis=1) / self.dispersion
        odds = (signal / OWN_SIGNAL) ** 2 + (n / (self.n_groups - 1) / OWN_ROWS) ** 2
        return lfdr, np.maximum(1 - odds / ALONE, 0) / (1 + odds)

    def lend(self, problem: Problem) -> Borrowed | None:
        cells, tally, is_z = self.cells, problem.test, self.of_z_scores
        counts = normal_counts(problem, cells) if is_z else tally.count_cells(cells.edges)
        (lfdr,), (pull,) = self.borrow(counts[None])
        return Borrowed(cells, lfdr, float(pull), problem.null if is_z else None) if pull else None


def _product(left: Floats, right: Floats) -> Floats:
    """Not BLAS's, whose threads would compete, and whose rounding depends on the other rows."""
    out = np.zeros((len(left), right.shape[1]))
    weighted_sums(np.ascontiguousarray(left), np.ascontiguousarray(right), out)
    return out


def _fit(
    cells: Cells, monotone: bool, counts: Floats, controls: tuple[Floats, ...]
) -> tuple[float, Floats]:
    """pi0 and h / f, by the default estimator."""
    fit = fit_counts(cells, monotone, False, *(each[None] for each in (counts, *controls)))
    return float(fit.pi0[0]), 1 / fit.null_ratios[0]


def _fit_shares(
    cells: Cells, monotone: bool, sample: Sample, controls: tuple[Floats, ...]
) -> Shares:
    """In turn, the shape from counts weighted by the groups' expected shares, and the prior.

    Such counts are still a mixture of f and g, but a richer one than the pooled rows.
    """
    counts, n = sample.counts, sample.counts.sum(axis=1)
    sides = 2 if cells.alternative == "two-sided" else 1
    start = np.exp(-START * special.ndtri((cells.pvalue / sides).clip(1e-300, 1 - 1e-9)))
    start /= (start * cells.mass).sum()
    prior, expected = np.full(len(SHARES), 1 / len(SHARES)), np.ones(len(n))
    for _ in range(ROUNDS):
        weights = sample.weights * expected * np.minimum(MOST_ROWS / n, 1)
        weights *= (weights * n).sum() / (weights**2 * n).sum()  # To the count with their noise.
        enriched = (weights[:, None] * counts).sum(axis=0)
        pi0, ratios = _fit(cells, monotone, enriched, controls)
        shape = np.maximum(ratios - pi0, 0) * enriched.sum() + START_ROWS * start
        shares = Shares(shape / (shape * cells.mass).sum(), prior)
        likelihoods = shares.likelihoods(counts)
        fit_prior(likelihoods, sample.weights, STEPS, prior, np.empty(len(prior)))
        joint = likelihoods * prior
        expected = ((joint * SHARES).sum(axis=1) / joint.sum(axis=1)).clip(1e-12)
    return shares


def dispersion_of(sample: Sample, is_large: NDArray[np.bool_], null_rate: float) -> float:
    """The variance of a group's count of large p-values over the binomial one, less two errors.

    Signal can only lower that count, so groups that have too many show the correlation alone.
    """
    counts, weights = sample
    n, large = counts.sum(axis=1), counts[:, is_large].sum(axis=1)
    rate = max(null_rate, (weights * large).sum() / (weights * n).sum())
    if not 0 < rate < 1:
        return 1.0
    half = np.average(np.maximum(large - rate * n, 0) ** 2 / n, weights=weights)
    error = np.sqrt(5 * (weights**2).sum()) / weights.sum()
    return float(max(2 * half / (rate * (1 - rate)) / (1 + 2 * error), 1))


def normal_counts(problem: Problem, normal: Cells) -> Floats:
    """A group's counts in cells of z-scores, as many as its controls leave them worth.

    Each of its own cells is spread as its null would be. They are rounded to add up exactly.
    """
    own = Cells.of(problem)
    counts = problem.test.count_cells(own.edges) / (1 + problem.noise)
    ends, own_ends, below = (np.append(0, x.cumsum()) for x in (normal.mass, own.mass, counts))
    below = np.append(np.interp(ends[:-1], own_ends, below), below[-1])
    return np.diff((below * 2**20).round()).clip(0) / 2**20
