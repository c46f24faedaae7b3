"""Conditions on one column, such as `baseMean>5`. They are parsed, never evaluated as code."""

import operator
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import InputError
from .batch import Batch
from .columns import Mask, from_strings, is_number, text_scalar, to_mask, to_numpy
from .spelling import NUMBER, parse_numbers

_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SYNTAX = re.compile(r"""\s*("[^"]*"|'[^']*'|[^=<>~]+?)\s*(==|!=|<=|>=|!~|[=<>~])\s*(.*?)\s*""")
_PADDED = r"^[-+]?0\d"
_TRUTH = {"true": 1, "t": 1, "false": 0, "f": 0}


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
        if "~" in self.operator:
            found = self._search(_as_text(batch, column))
        elif kind == pa.float32():  # Its 0.1 is not float64's.
            return self.test(batch.numbers(column).astype(np.float32))
        elif pa.types.is_boolean(kind):
            return self.test(to_numpy(batch.values(column).cast(pa.float64()), np.nan))
        elif (
            pa.types.is_integer(kind)
            and self.operator[0] in "=!"
            and abs(self._required_number()) >= 2**53
        ):
            found = self._equal(batch, column)  # A float cannot tell such identifiers apart.
        elif is_number(kind) or self.operator[0] in "<>":
            return self.test(batch.numbers(column))
        else:
            found = self._equal(batch, column)
        if self.operator[0] == "!":
            return to_mask(batch.values(column).is_valid()) & ~found
        return found

    def _number(self) -> float | None:
        if NUMBER.fullmatch(self.value) and "," not in self.value:
            return float(self.value.replace("\u2212", "-"))
        return None

    def _required_number(self) -> float:
        if (number := _TRUTH.get(self.value.lower(), self._number())) is None:
            raise InputError(f"the filter {str(self)!r} needs a number, not {self.value!r}")
        return number

    def _equal(self, batch: Batch, column: str) -> Mask:
        """Let -1 match -1.0, in a column that may also hold X. But 007 is not 7."""
        import pyarrow.compute as pc

        text, number, mark = _as_text(batch, column), self._number(), batch.decimal or "."
        if number is None or abs(number) >= 2**53 or re.match(_PADDED, self.value):
            return to_mask(pc.equal(text, text_scalar(self.value)))
        encoded = text.dictionary_encode()
        distinct = encoded.dictionary
        spelled = rf"^[-+]?((0|[1-9]\d*)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
        numeric = pc.if_else(
            pc.match_substring_regex(distinct, spelled), distinct, text_scalar(None)
        )
        equal = np.append(to_numpy(parse_numbers(numeric, mark), np.nan) == number, False)
        return np.asarray(equal[to_numpy(encoded.indices, -1)])

    def _search(self, text: pa.Array) -> Mask:
        import pyarrow.compute as pc

        try:
            return to_mask(pc.match_substring_regex(text, self.value))
        except pa.ArrowInvalid as error:
            raise InputError(f"cannot read the filter {str(self)!r}: {error}") from None


def _as_text(batch: Batch, column: str) -> pa.Array:
    values = batch.values(column)
    try:
        return values.cast(pa.string())
    except pa.ArrowException:
        raise InputError(f"cannot filter on column {column!r}, which is {values.type}") from None


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
