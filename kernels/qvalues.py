"""The Benjamini-Hochberg step-up rule, on bins."""

from .jit import Floats, Ints, kernel


@kernel
def step_up(
    pvalues: Floats,
    smallest: Floats,
    ranks: Ints,
    starts: Ints,
    n_tests: Floats,
    ratio: float,
    out: Floats,
) -> None:
    """Fill `out` with the least n_tests p / rank of each bin and all later ones, at most 1.

    Each sample's bins begin at one of the `starts`. `pvalues` are the bins' largest, in order. Two
    bins from opposite tails that overlap in p, and together span at most `ratio`, share the later
    one's value, so that q rises with p.
    """
    for sample in range(len(n_tests)):
        least, joined = 1.0, True
        for j in range(starts[sample + 1] - 1, starts[sample] - 1, -1):
            overlaps = not joined and smallest[j + 1] < pvalues[j]
            joined = overlaps and pvalues[j + 1] <= ratio * smallest[j]
            if not joined:
                least = min(least, n_tests[sample] * pvalues[j] / ranks[j])
            out[j] = least
