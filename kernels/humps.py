"""Find humps among the large p-values."""

import math

from .jit import Floats, kernel


@kernel
def last_hump(
    found: Floats,
    expected: Floats,
    moment: Floats,
    noise: float,
    tops: int,
    errors: float,
    tolerance: float,
) -> int:
    """The last index at which a hump starts, or 0 if there is none.

    The arrays are running totals from 0: of the rows found, those expected, and the latter's normal
    scores. Indices i < j < k make three windows. The middle one, which must end before `tops`, is a
    hump if its found / expected lies above the first window's, and above the chord from the first
    to the last, each by `tolerance` and so many standard `errors`.
    """
    for i in range(tops - 2, 0, -1):
        first = found[i] / expected[i]
        for j in range(i + 1, tops):
            width = expected[j] - expected[i]
            middle = (found[j] - found[i]) / width
            level = max(found[j], 1.0) / expected[j]
            variance = level * (1 + noise * level)  # Of a window's ratio, times its expected count.
            error = math.sqrt(variance * (1 / expected[i] + 1 / width))
            if middle - first <= tolerance + errors * error:
                continue
            start, centre = moment[i] / expected[i], (moment[j] - moment[i]) / width
            for k in range(j + 1, len(found)):
                beyond = expected[k] - expected[j]
                last = (found[k] - found[j]) / beyond
                t = (centre - start) / ((moment[k] - moment[j]) / beyond - start)
                level = max(found[k] - found[i], 1.0) / (width + beyond)
                variance = level * (1 + noise * level)
                error = math.sqrt(
                    variance * ((1 - t) ** 2 / expected[i] + 1 / width + t * t / beyond)
                )
                if middle - (1 - t) * first - t * last > tolerance + errors * error:
                    return i
    return 0
