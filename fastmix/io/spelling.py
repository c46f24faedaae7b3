"""How text spells numbers and missing values."""

import re

import pyarrow as pa

from .columns import from_strings, text_scalar

MISSING = frozenset(
    ["", ".", "-", "NA", "na", "#NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "\\N"]
    + [sign + nan for sign in ("", "-") for nan in ("nan", "NaN", "NAN", "nan(ind)")]
)
NUMBER = re.compile(r"[-+\u2212]?((\d+[.,]?\d*|[.,]\d+)(e[-+\u2212]?\d+)?|inf(inity)?)", re.I)
GROUPED = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 and 1.234 each have two readings.
PADDED = r"^\s*[-+]?0\d"  # 007 is a name.

_MISSING = from_strings(sorted(MISSING))


def without_missing(text: pa.Array) -> pa.Array:
    """Turn NA and its like into nulls."""
    import pyarrow.compute as pc

    missing = pc.is_in(text, value_set=_MISSING)
    return pc.if_else(missing, text_scalar(None), text) if missing.true_count else text


def parse_numbers(text: pa.Array, decimal: str = ".") -> pa.Array:
    """Read text as float64, or raise `ArrowInvalid`."""
    import pyarrow.compute as pc

    if decimal == ",":
        dotted = text.filter(pc.match_substring(text, "."))
        if pc.match_substring_regex(dotted, GROUPED).true_count:
            raise pa.ArrowInvalid("a point among decimal commas may group thousands")
        text = pc.replace_substring(text, ",", ".")
    text = without_missing(text)
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:  # Padding and the typographic minus are too rare to look for first.
        text = pc.replace_substring(pc.utf8_trim_whitespace(text), "\u2212", "-")
        return without_missing(text).cast(pa.float64())


def first_non_number(text: pa.Array, decimal: str) -> int:
    """Find by bisection the value on which `parse_numbers` fails."""
    low, high = 0, len(text)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            parse_numbers(text[low:middle], decimal)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low
