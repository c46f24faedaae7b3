"""Read numbers that are spelled as programs spell them."""

import numpy as np
from numpy.typing import NDArray

from .jit import Floats, kernel

WHOLE, FRACTIONAL, OTHER = 1, 2, 4
MOST_DIGITS = 15  # So the digits are an exact float, as each of the POWERS is.
POWERS = np.array([float(10**k) for k in range(23)])
ZERO, MINUS, PLUS, POINT, SMALL_E, CAPITAL_E = b"0-+.eE"


@kernel
def read_numerals(text: NDArray[np.uint8], offsets: NDArray[np.int32], out: Floats) -> int:
    """Read cells such as 12, -0.25 and 1.5e-08, and give NaN for others. Return the kinds seen.

    One product or quotient of exact floats is correctly rounded (Clinger, 1990). Whatever needs
    more is OTHER, and so is what may be a name, such as 007, +1, -0 or 1E1.
    """
    kinds, one, ten = 0, np.uint64(1), np.uint64(10)
    for cell in range(len(out)):
        at, end = np.uint64(offsets[cell]), np.uint64(offsets[cell + 1])
        out[cell] = np.nan
        if at == end or end - at > MOST_DIGITS + 8:
            kinds |= OTHER
            continue
        is_negative = text[at] == MINUS
        first = at = at + np.uint64(is_negative)
        digits, point = np.uint64(0), end
        while at < end:
            digit = np.uint64(text[at]) - np.uint64(ZERO)
            if digit < ten:
                digits = digits * ten + digit
            elif text[at] == POINT and point == end:
                point = at
            else:
                break
            at += one
        has_point = point != end
        count, before = np.int64(at - first) - np.int64(has_point), np.int64(min(point, at) - first)
        exponent, is_whole = before - count, at == end and not has_point
        is_plain = 0 < before <= count - np.int64(has_point) and count <= 19
        is_plain = is_plain and digits < 10**MOST_DIGITS and (before == 1 or text[first] != ZERO)
        if is_plain and at < end:
            is_plain = 3 <= end - at <= 5 and (text[at] == SMALL_E or text[at] == CAPITAL_E)
            sign = text[min(at + one, end - one)]
            is_plain, power = is_plain and ((sign == MINUS) | (sign == PLUS)), np.int64(0)
            for place in range(np.int64(at) + 2, np.int64(end)):
                is_plain = is_plain and ZERO <= text[place] <= ZERO + 9
                power = 10 * power + np.int64(text[place]) - ZERO
            exponent += -power if sign == MINUS else power
        if not is_plain or abs(exponent) >= len(POWERS) or (is_whole & is_negative & (digits == 0)):
            kinds |= OTHER
            continue
        value = np.float64(np.int64(digits))
        value = value / POWERS[-exponent] if exponent < 0 else value * POWERS[exponent]
        out[cell] = value * (1 - 2 * np.int64(is_negative))
        kinds |= WHOLE if is_whole else FRACTIONAL
    return kinds
