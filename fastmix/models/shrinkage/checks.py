"""What the data say against shrinking them, or against the fitted prior."""

from collections.abc import Iterator

import numpy as np

from ...base.errors import Contradiction, InputError
from ...kernels.jit import Floats
from ...tally.effects import EffectCells, EffectTally
from .estimate import has_noisy_errors
from .prior import Prior

FEWEST_RATIOS = 20
RATIO_MEDIANS = (0.7, 1.4)
FEW_ROWS = 200
MIDDLE = np.arange(-4, 4.25, 0.5)  # Edges of z. Cells end there too, at every level of a tally.
MISPLACED_SHARE, HOLE_SHARE = 0.03, 0.01


def check_effects(tally: EffectTally) -> None:
    if tally.n == 0:
        raise InputError(
            "no effect has a standard error (and degrees of freedom, if given) above zero"
            if tally.unusable
            else "the data have no effects that are not missing"
        )
    cells = tally.cells
    low, median, high = cells.quantiles(cells.effects, np.array([0, 0.5, 1]))
    is_about_one = RATIO_MEDIANS[0] < median < RATIO_MEDIANS[1] and high > 1.01 * low
    if tally.n >= FEWEST_RATIOS and low >= 0 and is_about_one:
        raise InputError(
            f"none of the {tally.n:,} effects is negative and their median is {median:.2f}, so "
            "they look like odds or hazard ratios; give their logarithms, with the se of those"
        )


def histogram(cells: EffectCells, prior: Prior, edges: Floats) -> tuple[Floats, Floats]:
    """The rows seen and expected between edges of z, and beyond them at each end."""
    counts = cells.counts * (np.abs(cells.z) < prior.far)
    # A cell holds the end of its range that is nearer to zero.
    bar = np.where(cells.z < 0, edges.searchsorted(cells.z), edges.searchsorted(cells.z, "right"))
    shares = np.diff(prior.z_cdf(edges, cells.representative_se), prepend=0, append=1)
    return np.bincount(bar, counts, len(shares)).astype(float), counts.sum() * shares.clip(0)


def _misfit(cells: EffectCells, prior: Prior) -> Iterator[str]:
    """Any prior predicts a smooth histogram of z that is at least as wide as the null's.

    Rows that were picked by their z are refused, since most of their signs would be called.
    """
    seen, expected = histogram(cells, prior, MIDDLE)
    misplaced, n = np.abs(seen - expected).sum() / 2, seen.sum()
    # By chance, that has a mean of 0.4 sum(sqrt(expected)), and an SD of 0.3 sqrt(n).
    if misplaced <= MISPLACED_SHARE * n + 0.4 * np.sqrt(expected).sum() + np.sqrt(n):
        return
    half, low, high = len(seen) // 2, cells.z.min(), cells.z.max()
    central, lacking = slice(half - 1, half + 1), slice(half) if low >= 0 else slice(half, None)

    def is_hole(bars: slice) -> bool:
        return high - low > 1 and expected[bars].sum() > max(5 * seen[bars].sum(), HOLE_SHARE * n)

    if (low >= 0 or high <= 0) and is_hole(lacking):
        raise InputError(
            "all the effects have one sign, though noise would give many the other: give every "
            "row, with its sign"
        )
    if is_hole(central):
        raise InputError(
            "effects near zero seem to have been left out, which would make the rest look far "
            "surer than they are: give every row, and filter afterwards with keep"
        )
    if seen[central].sum() > expected[central].sum():
        cause = (
            "Too many lie near zero: the errors may be overstated (as with very low counts), or "
            "the effects already shrunken, or coarsely rounded. Shrinkage is then too strong."
        )
    else:
        cause = "The effects may be filtered or coarsely rounded, or their errors not normal."
    yield Contradiction(
        f"No prior explains these effects: {misplaced / n:.0%} of them would have to move for the "
        f"histogram of effect / se to fit. {cause}"
    )


def notes(tally: EffectTally, prior: Prior) -> Iterator[str]:
    cells = tally.cells
    yield from _misfit(cells, prior)
    if far := int(cells.counts[np.abs(cells.z) >= prior.far].sum()):
        yield (
            f"Far outliers, over {prior.far:.3g} standard errors from zero, had no part in the "
            f"prior and are left almost as they are: {far:,} of the rows."
        )
    if tally.n < FEW_ROWS:
        yield (
            f"A prior from only {tally.n:,} of these effects is rough, and leans towards zero. "
            "The scores do not allow for its uncertainty."
        )
    if has_noisy_errors(tally):
        yield (
            "With so few degrees of freedom, a small standard error may be mere luck. So rows are "
            "ranked by their t statistics alone, and effects are taken to grow with their errors."
        )
