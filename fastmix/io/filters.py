"""Conditions on one column, such as `baseMean>5`. They are parsed, never evaluated as code."""

import operator
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import InputError
from .batch import Batch
from .columns import Mask, from_strings, is_number, is_text, text_scalar, to_mask, to_numpy
from .spelling import NUMBER, PADDED, parse_numbers

_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SYNTAX = re.compile(r"""\s*("[^"]*"|'[^']*'|[^=<>~]+?)\s*(==|!=|<=|>=|!~|[=<>~])\s*(.*?)\s*""")
_TRUTH = {"true": "true", "t": "true", "1": "true", "false": "false", "f": "false", "0": "false"}


@dataclass(frozen=True)
class Filter:
    """A column, an operator and a value. A missing value matches no filter.

    Examples
    --------
    >>> Filter.parse("qvalue<0.05").test(np.array([0.01, 0.2, np.nan])).tolist()
    [True, False, False]
    """

    column: str
    operator: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Filter":
        """Read COLUMN, then one of = == != < <= > >= ~ !~, then a value or a pattern."""
        match = _SYNTAX.fullmatch(text) if isinstance(text, str) else None
        if not match or not match[3] or ("~" not in match[2] and match[3][0] in "=<>~"):
            raise InputError(
                f"cannot read the filter {text!r}: write a column, one of = != < <= > >= ~ !~, "
                "and a value, as in 'baseMean>5'"
            )
        column, symbol, value = match.groups()
        if "~" not in symbol and re.search(r"(&|\||\s(and|or)\s).*[=<>~]", value):
            raise InputError(f"the filter {text!r} has several conditions; give each on its own")
        parsed = cls(_unquoted(column), symbol.replace("==", "="), _unquoted(value))
        if "~" in symbol:
            parsed._search(from_strings([""]))
        elif symbol[0] in "<>":
            parsed._required_number()
        return parsed

    def __str__(self) -> str:
        return f"{self.column}{self.operator}{self.value}"

    def test(self, values: NDArray[np.floating]) -> Mask:
        """Which of these numbers match."""
        compare = _COMPARISONS.get(self.operator)
        if compare is None:
            raise InputError(f"the filter {str(self)!r} needs a column of text")
        with np.errstate(over="ignore"):
            return np.asarray(compare(values, self._required_number()) & ~np.isnan(values))

    def mask(self, batch: Batch, column: str | None = None) -> Mask:
        """Which rows match; `column` is the name as the source spells it."""
        column = self.column if column is None else column
        kind = batch.table.schema.field(column).type
        if "~" not in self.operator and kind == pa.float32():  # Its 0.1 is not float64's.
            return self.test(batch.numbers(column).astype(np.float32))
        if self.operator[0] in "<>" or (
            "~" not in self.operator and is_number(kind) and not pa.types.is_integer(kind)
        ):
            return self.test(batch.numbers(column))
        values = batch.values(column)
        try:
            text = values.cast(pa.string())
        except pa.ArrowException:
            raise InputError(f"cannot filter on column {column!r}, which is {kind}") from None
        if "~" in self.operator:
            found = self._search(text)
        elif pa.types.is_boolean(values.type):
            found = _equal(text, _TRUTH.get(self.value.lower(), self.value))
        else:
            found = _equal(text, self.value)
            if is_text(values.type) or is_number(values.type):
                found |= self._same_number(text, batch.decimal or ".")
        return to_mask(values.is_valid()) & ~found if self.operator[0] == "!" else found

    def _number(self) -> float | None:
        if NUMBER.fullmatch(self.value) and "," not in self.value:
            return float(self.value.replace("\u2212", "-"))
        return None

    def _required_number(self) -> float:
        if (number := self._number()) is None:
            raise InputError(f"the filter {str(self)!r} needs a number, not {self.value!r}")
        return number

    def _same_number(self, text: pa.Array, decimal: str) -> Mask:
        """Let -1 match -1.0, in a column that may also hold X. But 007 is not 7."""
        import pyarrow.compute as pc

        number = self._number()
        if number is None or abs(number) >= 2**53 or re.match(PADDED, self.value):
            return np.zeros(len(text), bool)
        encoded = text.dictionary_encode()
        distinct = encoded.dictionary
        spelled = rf"^[-+]?(\d+[{decimal}]?\d*|[{decimal}]\d+)([eE][-+]?\d+)?$"
        numeric = pc.and_(
            pc.match_substring_regex(distinct, spelled),
            pc.invert(pc.match_substring_regex(distinct, PADDED)),
        )
        numbers = parse_numbers(pc.if_else(numeric, distinct, text_scalar(None)), decimal)
        equal = np.append(to_numpy(numbers, np.nan) == number, False)
        return np.asarray(equal[to_numpy(encoded.indices, -1)])

    def _search(self, text: pa.Array) -> Mask:
        import pyarrow.compute as pc

        try:
            return to_mask(pc.match_substring_regex(text, self.value))
        except pa.ArrowInvalid as error:
            raise InputError(f"cannot read the filter {str(self)!r}: {error}") from None


def _equal(text: pa.Array, value: str) -> Mask:
    import pyarrow.compute as pc

    return to_mask(pc.equal(text, text_scalar(value)))


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
