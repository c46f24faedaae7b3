"""A sample as a table of strata by cells, and its null in each stratum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...base.errors import InputError
from ...kernels.jit import Floats, Ints
from ...tally.bins import Tally
from ...tally.covariates import NAMED, CovariateTallies
from ...tally.strata import MOST_OF_TWO, MOST_STRATA, STRATUM_ROWS, Axis
from ..problem import Problem
from ..screening import Screening
from . import linkage
from .dependence import dependence
from .estimate import PRIOR_CONTROLS, SHIFTS, Likelihood, StrataMixture, null_widths, tail_shares
from .grid import Grid, grid_of
from .smoothing import IGNORED, Neighbours, Smoother, Widths, margin

FEWEST_ROWS = 100  # Fewer cannot show what a covariate does.
UNCOVERED = 0.05  # The share of rows whose covariate may lie beyond all the controls'.


def cut_strata(
    tests: CovariateTallies, controls: CovariateTallies | None, names: Mapping[float, str]
) -> tuple[Axis, ...]:
    most, names = MOST_STRATA if len(tests.tallies) == 1 else MOST_OF_TWO, {**names, **tests.names}
    if controls is None:
        return tuple(Axis.of(tally, None, names, most) for tally in tests.tallies)
    pairs = list(zip(tests.tallies, controls.tallies, strict=True))
    if any(own.n and theirs.missing and not theirs.n for own, theirs in pairs):
        raise InputError("the null may vary with the covariate, but no control has a value of it")
    for own, theirs in pairs:
        _check_range(own, theirs)
    if len(pairs) > 1:  # Each pair of strata needs controls of its own.
        most = min(most, max(int(np.sqrt(pairs[0][1].n / STRATUM_ROWS)), 4))
    return tuple(Axis.of(own, theirs, names, most) for own, theirs in pairs)


def _check_range(tests: Tally, controls: Tally) -> None:
    if not (tests.n and controls.n) or tests.low[0] <= NAMED:  # Categories without any are pooled.
        return
    outside = tests.counts[(tests.high < controls.low[0]) | (tests.low > controls.high[-1])].sum()
    if outside / tests.n > max(UNCOVERED, 20 / controls.n):
        raise InputError(
            f"the controls' covariate runs from {controls.low[0]:.6g} to {controls.high[-1]:.6g}, "
            f"so the null is unknown for the {outside / tests.n:.0%} of rows beyond; leave those "
            "out with where, or get controls like them"
        )


@dataclass(frozen=True, eq=False)
class Sparse:
    """A table's entries that are not 0, so that the fits of many small groups stay small."""

    shape: tuple[int, ...]
    places: Ints
    counts: Ints

    @classmethod
    def of(cls, table: Ints) -> "Sparse":
        places = np.flatnonzero(flat := table.ravel())
        return cls(table.shape, places, flat[places])

    def dense(self) -> Ints:
        table = np.zeros(self.shape, np.int64)
        table.put(self.places, self.counts)
        return table


@dataclass(frozen=True, eq=False)
class StrataCounts:
    """`tests` and `controls` have an axis for each covariate, then the sides, then the cells.

    Statistics may be less extreme than they read by `rounding`.
    """

    axes: tuple[Axis, ...]
    problem: Problem
    screening: Screening
    rounding: float
    seen: Sparse
    seen_controls: Sparse | None  # None if the null is the same everywhere.
    null_widths: Widths

    @classmethod
    def of(
        cls,
        axes: tuple[Axis, ...],
        problem: Problem,
        screening: Screening,
        rounding: float,
        tests: Ints,
        controls: Ints | None,
    ) -> "StrataCounts":
        if tests.sum() != problem.rows.n:
            raise InputError("the input changed while it was being read")
        if problem.seen is not None:  # Only without covariates, since the unseen rows' are unknown.
            grid, tests = grid_of(problem.null, problem.alternative), tests.copy()
            every, seen = (t.count_cells(grid.locator.edges) for t in (problem.test, problem.seen))
            unseen = np.diff((every - seen).clip(0).cumsum().round(), prepend=0)
            tests[grid.side, grid.cell] += unseen.astype(np.int64)
        own = Sparse.of(controls) if axes and controls is not None else None
        ignored = (IGNORED,) * (len(axes) + 1)
        return cls(axes, problem, screening, rounding, Sparse.of(tests), own, ignored)

    @property
    def grid(self) -> Grid:
        return grid_of(self.problem.null, self.problem.alternative)

    @property
    def top(self) -> float:
        return self.screening.top

    @property
    def cut(self) -> float:
        """The null's shape is not trusted above this p-value."""
        return self.top * min(self.screening.problem.pooled, 0.5)

    @cached_property
    def tests(self) -> Ints:
        return self.seen.dense()

    @cached_property
    def controls(self) -> Ints | None:
        return self.seen_controls.dense() if self.seen_controls else None

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # Not the caches.

    @cached_property
    def smoother(self) -> Smoother:
        pvalues = self.common_pvalues / self.top
        is_small = pvalues <= linkage.SMALL
        share = (pvalues * is_small).max(axis=-1).mean()  # Of null rows; less if they are discrete.
        tables = [self.tests] if self.controls is None else [self.tests, self.controls]
        sums = [np.stack([t.sum(axis=-1), t.sum(axis=-1, where=is_small)]) for t in tables]
        axes = []
        for index, axis in enumerate(self.axes):
            (n, small), *controls = ([margin(each, index) for each in pair] for pair in sums)
            expected, variance = n * share, n * max(share * (1 - share), 0.01)
            for m, theirs in controls:
                expected, variance = n * theirs / np.maximum(m, 1), variance * (1 + n / m.clip(1))
            axes.append(Neighbours.of(axis, 1.0 * n, small - expected, variance))
        sides = Neighbours(margin(1.0 * sums[0][0], len(self.axes)), np.zeros(0, bool))
        return Smoother([*axes, sides])

    @cached_property
    def common_pvalues(self) -> Floats:
        return self.grid.pvalues(self.rounding).reshape(*[1] * len(self.axes), self.grid.sides, -1)

    @cached_property
    def pvalues(self) -> Floats:
        """The largest in each cell, by the controls of the strata around it if those differ."""
        if self.controls is None or min(self.null_widths) == IGNORED:
            return self.common_pvalues
        controls = self.controls.astype(np.float64)
        return tail_shares(self.smoother.training(controls, self.null_widths, PRIOR_CONTROLS), 1.0)

    @cached_property
    def likelihood(self) -> Likelihood:
        scaled = np.minimum(self.pvalues / self.top, 1)
        return Likelihood.of(self.smoother, self.tests, scaled, self.cut / self.top)

    def along(self, axis: int) -> Ints:
        """One axis by cells."""
        return self.tests.sum(axis=tuple(i for i in range(len(self.axes) + 1) if i != axis))

    def fit(self, directional: bool, may_vary: bool = True) -> tuple["StrataCounts", StrataMixture]:
        """These counts with their null settled, and the mixture."""
        settled, controls = self, self.controls
        has_null = controls is None or controls.any()  # No decoy may have won.
        if not (may_vary and has_null and self.tests.sum() >= FEWEST_ROWS):
            weights = np.full((*[1] * len(self.null_widths), 1 + len(SHIFTS)), 0.1)
            return self, StrataMixture(self.null_widths, weights)  # It is never used.
        if controls is not None:
            widths = null_widths(self.smoother, controls, self.common_pvalues)
            settled = replace(self, null_widths=widths)
        return settled, settled.likelihood.fit(directional)

    def why_ignored(self, index: int) -> str:
        """Why the scores do not use an axis, given that they do not."""
        sizes = (neighbours := self.smoother.axes[index]).sizes
        if sizes.sum() < FEWEST_ROWS:
            return "too few rows"
        if self.objection([""] * len(self.axes)):
            return "a covariate seems to depend on the statistic here"
        if np.count_nonzero(sizes) < 2:
            return "too few rows have any other value"
        if neighbours.are_blocks or neighbours.reach:
            return "no more sign of it than correlated rows would give"
        return "no sign of it"

    def objection(self, names: Sequence[str]) -> str | None:
        """To one of the covariates. Controls share whatever those do to the null."""
        if self.controls is not None or self.tests.sum() < FEWEST_ROWS:
            return None
        pvalues = np.minimum(self.common_pvalues.max(axis=-2).ravel() / self.top, 1)
        for index, (axis, name) in enumerate(zip(self.axes, names, strict=True)):
            is_dropped = self.smoother.axes[index].are_blocks
            if cause := dependence(self.along(index), pvalues, len(axis.low), is_dropped):
                return (
                    f"{name} depends on the statistic even where there is no effect, so it would "
                    f"invent discoveries: {cause}. Use one that is known apart from the test, such "
                    "as the mean count, and not a fold change or an adjusted p-value. A few long "
                    "blocks of correlated rows can look the same"
                )
        return None
