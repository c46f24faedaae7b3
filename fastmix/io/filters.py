"""Conditions on one column, such as `baseMean>5`. They are parsed, never evaluated as code."""

import operator
import re
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..base.errors import InputError
from .as_text import as_text
from .batch import Batch
from .columns import (
    Mask,
    chosen_text,
    decoded,
    distinct_share,
    from_strings,
    is_number,
    is_text,
    text_scalar,
    to_mask,
    to_numpy,
)
from .extensions import is_coded
from .labels import NUMERAL, as_number, label_column, spelling
from .spelling import NO_LABEL, NUMBER, parse_numbers, without_missing

_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SYNTAX = re.compile(r"""\s*("[^"]*"|'[^']*'|[^=<>~]+?)\s*(==|!=|<=|>=|!~|[=<>~])\s*(.*?)\s*""")
_LETTERS = {"T": "true", "F": "false"}  # Also an allele and a sex, so they never equal a number.
_DATE = r"\d{4}-\d\d-\d\d"
REPETITIVE = 0.5  # The share of distinct values below which finding them pays.
EXACT = 2**53  # From here on, a float cannot tell identifiers apart.


@dataclass(frozen=True)
class Filter:
    """A column, an operator and a value. A missing value matches only `=NA`.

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
        if self._asks_for_missing:
            return np.isnan(values) ^ (self.operator == "!=")
        with np.errstate(over="ignore"):
            return np.asarray(compare(values, self._required_number()) & ~np.isnan(values))

    def mask(self, batch: Batch, column: str | None = None) -> Mask:
        """Which rows match; `column` is the name as the source spells it.

        The answer is the one that the column's text would give. Numbers only get there sooner.
        """
        field = batch.table.schema.field(self.column if column is None else column)
        if self.operator[0] in "<>":
            return self.test(_numbers(batch, field))
        number = self._number()
        plain = "~" not in self.operator and number is not None and number.copy_abs() < EXACT
        if plain and is_number(field.type) and not is_coded(field):
            return self.test(_numbers(batch, field))
        values = batch.table.column(field.name)
        if is_text(values.type) and distinct_share(values) < REPETITIVE:  # Judge each value once.
            encoded = decoded(values).dictionary_encode(null_encoding="encode")
            distinct = replace(batch, table=pa.record_batch([encoded.dictionary], [field.name]))
            return self._by_text(distinct, field).take(to_numpy(encoded.indices, 0))
        return self._by_text(batch, field)

    def _by_text(self, batch: Batch, field: pa.Field) -> Mask:
        text = _text(batch, field)
        present = to_mask(text.is_valid())
        if "~" in self.operator:
            found = self._search(text)
        elif self._asks_for_missing:
            return present ^ (self.operator == "=")
        else:
            found, present = self._equal(text, batch.decimal or ".")
        return present & ~found if self.operator[0] == "!" else found

    @property
    def _asks_for_missing(self) -> bool:
        return self.operator in ("=", "!=") and spelling(self.value) is None

    def _number(self) -> Decimal | None:
        return as_number(self.value.strip().replace("\u2212", "-"))

    def _required_number(self) -> float:
        if NUMBER.fullmatch(self.value) and "," not in self.value:
            return float(self.value.replace("\u2212", "-"))
        if (number := as_number(_LETTERS.get(self.value.upper(), self.value.strip()))) is None:
            raise InputError(f"the filter {str(self)!r} needs a number, not {self.value!r}")
        return float(number)

    def _equal(self, text: pa.Array, mark: str) -> tuple[Mask, Mask]:
        """Which rows have the same text, number, truth or moment; and which have any value."""
        import pyarrow.compute as pc

        value, number = self.value.strip(), self._number()
        found = to_mask(pc.equal(text, text_scalar(value)))
        if number is not None:
            text = without_missing(text)  # Among numbers, more spellings are missing.
            found |= _same_number(text, number, mark)
        if (truth := as_number(_LETTERS.get(value.upper(), value))) in (0, 1):
            word = "true" if truth else "false"
            words = [word, word[0]] if value.lower() == word else [word]
            found |= to_mask(pc.is_in(pc.ascii_lower(text), value_set=from_strings(words)))
        if re.match(_DATE, value):
            codes, labels = label_column(text, pa.field(self.column, text.type))
            wanted = spelling(value)
            found |= np.array([label == wanted for label in labels])[codes]
        return found, to_mask(text.is_valid())

    def _search(self, text: pa.Array) -> Mask:
        import pyarrow.compute as pc

        try:
            return to_mask(pc.match_substring_regex(text, self.value))
        except pa.ArrowInvalid as error:
            raise InputError(f"cannot read the filter {str(self)!r}: {error}") from None


def _text(batch: Batch, field: pa.Field) -> pa.Array:
    """A column's text without padding, and with every kind of missing value as null."""
    import pyarrow.compute as pc

    try:
        text = as_text(batch.table.column(field.name), field)
    except InputError as error:
        raise InputError(f"cannot filter on {field.name!r}: {error}") from None
    return without_missing(pc.ascii_trim_whitespace(text), NO_LABEL)


def _numbers(batch: Batch, field: pa.Field) -> NDArray[np.floating]:
    """A column to compare with a number: as precise as it is stored, and with true as 1."""
    import pyarrow.compute as pc

    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if kind in (pa.float16(), pa.float32()):  # Its 0.1 is not float64's.
        return batch.numbers(field.name).astype(f"f{kind.byte_width}")
    if pa.types.is_decimal(kind):  # Arrow's own cast can miss the nearest float.
        return to_numpy(parse_numbers(_text(batch, field)), np.nan)
    try:
        return batch.comparable(field.name)
    except InputError:
        words = pc.ascii_lower(_text(batch, field))
        truth = pc.index_in(words, value_set=from_strings(["false", "true"]))
        if truth.null_count > words.null_count:
            raise
        return to_numpy(truth, np.nan).astype(np.float64)


def _same_number(text: pa.Array, number: Decimal, mark: str) -> Mask:
    """Let -1 match -1.0, in a column that may also hold X. But 007 is not 7."""
    import pyarrow.compute as pc

    encoded = text.dictionary_encode()
    distinct = pc.replace_substring(encoded.dictionary, "\u2212", "-")
    if mark != ".":
        distinct = pc.replace_substring(distinct, mark, ".")
    is_numeral = pc.match_substring_regex(distinct, f"^({NUMERAL})$")
    numbers = parse_numbers(chosen_text(is_numeral, distinct, text_scalar(None)))
    equal = np.append(to_numpy(numbers, np.nan) == float(number), False)
    if number.copy_abs() >= EXACT:
        for index in np.flatnonzero(equal):
            equal[index] = as_number(distinct[index].as_py()) == number
    return np.asarray(equal[to_numpy(encoded.indices, -1)])


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
