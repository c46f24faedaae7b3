"""How text spells numbers and missing values."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .columns import chosen_text, from_strings, text_bytes, text_offsets, text_scalar

NO_LABEL = frozenset(["", ".", "NA", "#NA", "N/A", "#N/A", "<NA>", "NULL", "\\N", "NaN", "nan"])
# Among numbers these are missing too; as labels, "-" is a strand and "None" a treatment.
MISSING = NO_LABEL | {"-", "None", "null", "na", "n/a", "NAN", "-nan", "-NaN", "-nan(ind)"}
NUMBER = re.compile(r"[-+\u2212]?((\d+[.,]?\d*|[.,]\d+)(e[-+\u2212]?\d+)?|inf(inity)?)", re.I)
_NUMBER_OR_BOUND = re.compile(r"[<>=\u2264\u2265 ]*" + NUMBER.pattern, re.I)
GROUPED = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 and 1.234 each have two readings.
FRACTION = r"^[\s<>=\x{2264}\x{2265}]*[-+\x{2212}]?(\d*[.,]\d+([eE][-+]?\d+)?|\d[eE]-\d+)[\s*]*$"

# Bounds that may be read as their number, whose start is the patterns' group. Each is safe where it
# makes a statistic no more significant than it is; >0.99 is as good as 0.99, but >0.05 is not.
_BELOW, _ABOVE, _START = r"(?:<=?|\x{2264})", r"(?:>=?|\x{2265})", r"(-?[.,]?\d)"
PVALUE_BOUNDS = rf"^\s*(?:{_BELOW}\s*{_START}|{_ABOVE}\s*(0?[.,]9))"
LOWER_BOUNDS = rf"^\s*{_ABOVE}\s*{_START}()"
ANY_BOUNDS = rf"^\s*(?:{_BELOW}|{_ABOVE})\s*{_START}()"


def is_value(cell: str) -> bool:
    """Whether a column of statistics could hold this."""
    return cell in MISSING or _NUMBER_OR_BOUND.fullmatch(cell) is not None


def is_number_or_bound(cell: str) -> bool:
    return _NUMBER_OR_BOUND.fullmatch(cell) is not None


def is_comment(first_cell: str) -> bool:
    """Whether a line starts with #, and not with a spreadsheet's #N/A or #DIV/0!."""
    return first_cell.startswith("#") and not re.fullmatch(r"#(N/?A|[A-Z/0]+[!?])", first_cell)


def without_missing(text: pa.Array, spellings: frozenset[str] = MISSING) -> pa.Array:
    """Turn NA and its like into nulls."""
    import pyarrow.compute as pc

    missing = pc.is_in(text, value_set=from_strings(list(spellings)))
    return chosen_text(missing, text_scalar(None), text) if missing.true_count else text


def without_bounds(text: pa.Array, bounds: str) -> pa.Array:
    """Turn <0.001 and its like into their numbers; give `text` itself if it can have none."""
    import pyarrow.compute as pc

    content = text_bytes(text).to_pybytes()
    if not any(sign in content for sign in b"<>\xe2"):
        return text
    return pc.replace_substring_regex(text, bounds, r"\1\2")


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


class PlainNumbers(NamedTuple):
    """The cells of a string column that are short numbers, spelled as programs spell them."""

    numbers: NDArray[np.float64]  # NaN for the others.
    others: NDArray[np.intp]
    has_whole: bool
    has_fractional: bool

    @classmethod
    def of(cls, text: pa.Array) -> "PlainNumbers":
        from ..kernels.jit import read_only
        from ..kernels.numerals import FRACTIONAL, OTHER, WHOLE, read_numerals

        numbers, content = np.empty(len(text)), np.frombuffer(text.buffers()[2] or b"", np.uint8)
        kinds = read_numerals(read_only(content), read_only(text_offsets(text)), numbers)
        others = np.flatnonzero(np.isnan(numbers)) if kinds & OTHER else np.empty(0, np.intp)
        return cls(read_only(numbers), others, bool(kinds & WHOLE), bool(kinds & FRACTIONAL))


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
