"""Find humps among the large p-values."""

import math

from .jit import Floats, Ints, kernel


@kernel
def last_humps(
    found: Floats,
    expected: Floats,
    moment: Floats,
    noise: float,
    tops: int,
    errors: float,
    tolerance: float,
    out: Ints,
) -> None:
    """For each row, raise `out` from 0 to the last index at which a hump starts.

    The arrays are running totals from 0: of the rows found, those expected, and the latter's normal
    scores. Indices i < j < k make three windows. The middle one, which must end before `tops`, is a
    hump if its found / expected lies above the first window's, and above the chord from the first
    to the last, each by `tolerance` and so many standard `errors`.
    """
    for row in range(len(found)):
        seen, null, score = found[row], expected[row], moment[row]
        for i in range(tops - 2, 0, -1):
            first = seen[i] / null[i]
            for j in range(i + 1, tops):
                width = null[j] - null[i]
                middle = (seen[j] - seen[i]) / width
                level = max(seen[j], 1.0) / null[j]
                variance = level * (
                    1 + noise * level
                )  # Of a window's ratio, times its expected count.
                error = math.sqrt(variance * (1 / null[i] + 1 / width))
                if middle - first <= tolerance + errors * error:
                    continue
                start, centre = score[i] / null[i], (score[j] - score[i]) / width
                for k in range(j + 1, len(seen)):
                    beyond = null[k] - null[j]
                    last = (seen[k] - seen[j]) / beyond
                    t = (centre - start) / ((score[k] - score[j]) / beyond - start)
                    level = max(seen[k] - seen[i], 1.0) / (width + beyond)
                    variance = level * (1 + noise * level)
                    error = math.sqrt(
                        variance * ((1 - t) ** 2 / null[i] + 1 / width + t * t / beyond)
                    )
                    if middle - (1 - t) * first - t * last > tolerance + errors * error:
                        out[row] = max(out[row], i)
