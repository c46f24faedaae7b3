"""The bootstrap of a dominance fit: which counts are drawn, for any estimator and any null."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..base.resampling import Blocks, Draw, Independent, Resampler, Seed, check_level, replicate
from ..base.workers import Workers
from ..kernels.jit import Floats
from ..models.problem import Block, Estimate, Problem, Refitter
from ..nulls import Null
from ..nulls.empirical import Empirical
from ..tally.bins import NO_VALUES, Tally
from .bootstrap import Bootstrap, Spread

BAND_POINTS = 41
FEW_BLOCKS = 10


def bootstrap(
    problem: Problem,
    estimate: Estimate,
    blocks: Sequence[Block],
    n_resamples: int,
    confidence_level: float,
    rng: Seed,
    workers: Workers,
    points: Floats = NO_VALUES,
) -> Bootstrap:
    """Intervals for the estimate's parameters, and a band for its posterior at `points`."""
    check_level(confidence_level)
    refitter = estimate.refitter(points)
    empirical = problem.null if isinstance(problem.null, Empirical) else None
    edges = empirical.fine_edges(refitter.edges) if empirical else refitter.edges
    refit = _Recount(refitter, len(edges) + 1, points, empirical)
    resampler = Resampler(_draws(problem, blocks, edges), refit, refitter.names, refitter.batch)
    replicates = replicate(resampler, n_resamples, rng, workers)

    level = _widened(confidence_level, len(blocks)) if blocks else confidence_level
    parameters = {
        name: Spread(
            value, estimate.interval(name, replicates.columns, level), replicates.columns[name]
        )
        for name, value in estimate.parameters.items()
    }
    notes = []
    if 0 < len(blocks) < FEW_BLOCKS:
        notes.append(
            f"With only {len(blocks)} blocks, the intervals are rough and may be too short."
        )
    band = estimate.band(points, replicates.curves, parameters["pi1"].confidence_interval, level)
    n_failed = replicates.n_failed
    return Bootstrap(parameters, confidence_level, n_failed, band, tuple(notes), estimate.target)


def band_points(seen: Tally, null: Null) -> Floats:
    """Even steps in the null's normal score and in the data's, where the data lie."""
    steps = np.linspace(-1, 1, BAND_POINTS // 2)
    points = np.concatenate([null.from_z(5 * steps), seen.quantile(special.ndtr(3.5 * steps))])
    points = np.unique(points.clip(seen.points[0], seen.points[-1]))
    return points[np.isfinite(points)]


def _draws(problem: Problem, blocks: Sequence[Block], edges: Floats) -> tuple[Draw, ...]:
    draws: list[Draw] = [Independent(each.n, each.count_cells(edges)) for each in problem.samples]
    if blocks:
        # Each is read when it is needed; all together would take as much memory as the rows.
        in_blocks = ([t for t in (block.test, block.control) if t is not None] for block in blocks)
        counts = [np.concatenate([t.count_cells(edges) for t in block]) for block in in_blocks]
        draws[: 1 + (blocks[0].control is not None)] = [Blocks(np.array(counts))]
    elif problem.decoys:  # Keys are resampled, so the number that decoys win varies too.
        winners = np.concatenate([each.count_cells(edges) for each in problem.samples])
        draws = [Independent(sum(each.n for each in problem.samples), winners)]
    return tuple(draws)


@dataclass(frozen=True, eq=False)
class _Recount:
    refitter: Refitter
    cells: int
    points: Floats
    empirical: Empirical | None

    def __call__(self, *drawn: Floats) -> Floats:
        # One draw of blocks or of winners holds the statistics and the controls side by side.
        samples = [
            counts[:, start : start + self.cells]
            for counts in drawn
            for start in range(0, counts.shape[1], self.cells)
        ]
        if self.empirical is not None:
            samples[0], moved = self.empirical.recount(samples[0], self.refitter.edges, self.points)
        usable = np.logical_and.reduce([sample.sum(axis=1) > 0 for sample in samples])
        refitted = self.refitter.refit(*(sample[usable] for sample in samples))
        rows = np.full((len(usable), refitted.shape[1]), np.nan)
        rows[usable] = refitted
        if self.empirical is not None and len(self.points):
            for curve, at in zip(rows[:, len(self.refitter.names) :], moved, strict=True):
                curve[:] = np.interp(at, self.points, curve)
        return rows


def _widened(confidence_level: float, blocks: int) -> float:
    """Percentiles of few blocks are too close, as a z interval is beside a t interval."""
    t = special.stdtrit(blocks - 1, (1 + confidence_level) / 2)
    return float(min(2 * special.ndtr(t * np.sqrt(blocks / (blocks - 1))) - 1, 1 - 1e-9))
