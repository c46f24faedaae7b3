"""Ratios of test to null mass in the regions of the multinomial approximation."""

import math

from .jit import Floats, Ints, kernel


@kernel
def region_ratios(
    test: Floats,
    null: Floats,
    regions: Ints,
    sampled: bool,
    cumulative: bool,
    ratios: Floats,
    errors: Floats,
) -> None:
    """For each row of counts, fill the zeroed `ratios` with (n_l / n) / (m_l / m).

    `regions` gives each cell's l, from the least extreme. With `cumulative`, a region takes in
    those before it. `errors` gets standard errors, with the null's part if it was `sampled`.
    A region without null mass has an infinite ratio.
    """
    for row in range(len(test)):
        n = m = 0.0
        for cell in range(len(regions)):
            ratios[row, regions[cell]] += test[row, cell]
            errors[row, regions[cell]] += null[row, cell]
            n, m = n + test[row, cell], m + null[row, cell]
        n_l = m_l = 0.0
        for region in range(ratios.shape[1]):
            n_l = ratios[row, region] + (n_l if cumulative else 0)
            m_l = errors[row, region] + (m_l if cumulative else 0)
            if m_l == 0:
                ratios[row, region], errors[row, region] = math.inf, 1
                continue
            h, f = (n_l + 1) / (n + 2), m_l / m  # So that an empty region is not certain.
            variance = h * (1 - h) / n + (h * h * max(1 - f, 0) / m_l if sampled else 0)
            ratios[row, region], errors[row, region] = n_l / n / f, math.sqrt(variance) / f
