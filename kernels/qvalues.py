"""The Benjamini-Hochberg step-up rule, on bins."""

from .jit import Floats, Ints, kernel


@kernel
def step_up(
    pvalues: Floats, smallest: Floats, ranks: Ints, n_tests: float, ratio: float, out: Floats
) -> None:
    """Fill `out` with the least n_tests p / rank of each bin and all later ones, at most 1.

    `pvalues` are the bins' largest, in order. Two bins from opposite tails that overlap in p, and
    together span at most `ratio`, share the later one's value, so that q rises with p.
    """
    least, joined = 1.0, True
    for j in range(len(pvalues) - 1, -1, -1):
        joined = (
            not joined and smallest[j + 1] < pvalues[j] and pvalues[j + 1] <= ratio * smallest[j]
        )
        if not joined:
            least = min(least, n_tests * pvalues[j] / ranks[j])
        out[j] = least
