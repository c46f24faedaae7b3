"""When two values are the same label, whichever format or type holds them.

A table has the same groups as text, as Parquet and as a frame. So a label is known by its
`spelling`, which is the same for all the ways in which programs write one value.
"""

import datetime
import re
from collections.abc import Hashable, Iterable, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..base.errors import InputError
from ..base.terminal import printable
from .as_text import as_text
from .columns import decoded, is_text, to_mask, to_numpy
from .extensions import coded_values, is_coded
from .names import listed
from .paths.listing import natural_key
from .spelling import NO_LABEL

Value = TypeVar("Value")

# Without padding: 007 is a name.
NUMERAL = r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?|[-+]?(?i:inf|infinity)"
TRUTH = {"true": True, "false": False}
MISSING_NAME = "(missing)"

_BLANKS = " \t\n\v\f\r"
_NUMERAL = re.compile(NUMERAL, re.ASCII)
# As programs print a number. 1.10 and 1E1 are left as names, which 1.1 and 10 must not swallow.
PRINTED = re.compile(
    r"-?((0|[1-9]\d*)(\.0+|\.\d*[1-9])?|[1-9](\.\d+)?e[-+]\d{1,3}|[Ii]nf)", re.ASCII
)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d{1,6}0*)?(Z|[-+]\d\d:?\d\d)?")
_MAY_CHANGE = r"(?i)^[\s\v]|[\s\v]$|^(true|false|-?inf|-0)$|^-?\d+[.,e]|^\d{4}-\d\d-\d\d.\d\d:"
_BIN = re.compile(r"[(\[](\S+), ?\S+[)\]]")


def spelling(value: Any, decimal: str = ".") -> str | None:
    """The one spelling of a label; None if it is missing.

    Examples
    --------
    >>> [spelling(label) for label in (1, "1", " 1.0", 1.0, "01", "TRUE", True, "NA")]
    ['1', '1', '1', '1', '01', 'True', 'True', None]
    """
    if value is None:
        return None
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    text = text.strip(_BLANKS)
    if text in NO_LABEL or (text == "NaT" and not isinstance(value, str)):
        return None
    if text.lower() in TRUTH:
        return text.capitalize()
    if PRINTED.fullmatch(numeral := text.replace(decimal, ".")):
        exact = Decimal(numeral)
        if exact.is_finite() and exact == exact.to_integral_value():
            return str(int(exact)) if len(numeral) < 100 else text
        return repr(float(exact)) if Decimal(repr(float(exact))) == exact else text
    if moment := as_moment(text):
        return str(moment).removesuffix(" 00:00:00")
    return text


def as_moment(text: str) -> datetime.datetime | None:
    """A date with a time of day; in UTC, if it names a zone."""
    try:
        if not _MOMENT.fullmatch(text):
            return None
        moment = datetime.datetime.fromisoformat(text)
        return moment.astimezone(datetime.UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None


def as_number(text: str | None) -> Decimal | None:
    """The number that a filter or a key stands for, with true as 1 and false as 0."""
    if text is None or len(text) > 100:
        return None
    if text.lower() in TRUTH:
        return Decimal(TRUTH[text.lower()])
    try:
        return Decimal(text) if _NUMERAL.fullmatch(text) else None
    except ArithmeticError:
        return None


def label_column(
    column: pa.Array, field: pa.Field, decimal: str = "."
) -> tuple[NDArray[np.int32], list[Any]]:
    """A code for each row, and the distinct label that each code stands for (None: missing)."""
    if is_coded(field):
        return coded_values(column, field)
    column = decoded(column)
    if column.null_count == len(column):
        return np.zeros(len(column), np.int32), [None]
    if column.type == pa.float16():
        column = column.cast(pa.float32())
    try:
        encoded = column.dictionary_encode()
    except pa.ArrowNotImplementedError:
        raise InputError(
            f"column {field.name!r} must hold single values, not {field.type}"
        ) from None
    codes = to_numpy(encoded.indices, len(encoded.dictionary))
    labels, changed = _distinct_labels(encoded.dictionary, field, decimal)
    if encoded.indices.null_count:
        labels.append(None)
    if not changed:
        return codes, labels
    merged: dict[Any, int] = {}
    recode = [merged.setdefault(label, len(merged)) for label in labels]
    return np.array(recode, np.int32)[codes], list(merged)


def _distinct_labels(values: pa.Array, field: pa.Field, decimal: str) -> tuple[list[Any], bool]:
    """Distinct values as labels, and whether some may have become equal."""
    import pyarrow.compute as pc

    kind = values.type
    if pa.types.is_floating(kind):  # Through text, so that float32's 0.1 is 0.1.
        exact = values if kind == pa.float64() else values.cast(pa.string()).cast(pa.float64())
        return [value + 0.0 if value == value else None for value in exact.to_pylist()], True
    if "binary" in str(kind):
        return [spelling(value) for value in values.to_pylist()], True
    if kind == pa.time64("ns"):  # Python's times would drop the nanoseconds.
        values = as_text(values, field)
    try:
        labels = values.to_pylist()
    except (OverflowError, ValueError):
        raise InputError(f"column {field.name!r} has a value that cannot label a group") from None
    if not is_text(kind):
        return labels, False
    odd = np.flatnonzero(to_mask(pc.match_substring_regex(values, _MAY_CHANGE))).tolist()
    if not NO_LABEL.isdisjoint(labels):
        odd += [index for index, label in enumerate(labels) if label in NO_LABEL]
    for index in odd:
        labels[index] = spelling(labels[index], decimal)
    return labels, bool(odd)


def _members(group: Hashable) -> tuple[Any, ...]:
    return group if isinstance(group, tuple) else (group,)


def group_key(group: Hashable) -> str:
    """A group's name in JSON: the same in every format, and no other group's."""
    names = list(map(spelling, _members(group)))

    def quoted(name: str) -> str:
        unclear = name == MISSING_NAME or name[0] == '"' or ("," in name and len(names) > 1)
        return '"' + name.replace('"', '""') + '"' if unclear else name

    return ",".join(MISSING_NAME if name is None else quoted(name) for name in names)


def group_name(group: Hashable) -> str:
    """A group's name for a person to read."""
    return printable(group_key(group))


def label_order(label: Hashable) -> list[Any]:
    """A sort key: numbers and bins by value, then text with chr2 before chr10, then missing."""
    key: list[Any] = []
    for text in map(spelling, _members(label)):
        if text is None:
            key.append((2,))
        elif (number := as_number(low[1] if (low := _BIN.fullmatch(text)) else text)) is None:
            key.append((1, natural_key(text)))
        else:
            key.append((0, number, text))
    return key


class GroupFinder:
    """Finds the group that a key names, as a filter would: by its text, or else by its number."""

    def __init__(self, groups: Iterable[Hashable]) -> None:
        self._by_text = {tuple(map(spelling, _members(group))): group for group in groups}

    @cached_property
    def _by_number(self) -> dict[tuple[Any, ...], list[Hashable]]:
        found: dict[tuple[Any, ...], list[Hashable]] = {}
        for texts, group in self._by_text.items():
            found.setdefault(self._numbers(texts), []).append(group)
        return found

    @staticmethod
    def _numbers(texts: tuple[str | None, ...]) -> tuple[Any, ...]:
        return tuple(text if (number := as_number(text)) is None else number for text in texts)

    def __call__(self, key: Hashable) -> Hashable:
        texts = tuple(map(spelling, _members(key)))
        if texts in self._by_text:
            return self._by_text[texts]
        found = self._by_number.get(self._numbers(texts), [])
        if len(found) != 1:
            raise KeyError(key)
        return found[0]

    def rekey(self, values: Mapping[Hashable, Value], option: str) -> dict[Hashable, Value]:
        """An option's value for each group that it names. A key that names none is a mistake."""
        found: dict[Hashable, Value] = {}
        for key, value in values.items():
            try:
                group = self(key)
            except KeyError:
                known = listed(
                    list(map(group_key, sorted(self._by_text.values(), key=label_order)))
                )
                raise InputError(f"{option} names {key!r}, but the groups are {known}") from None
            if found.setdefault(group, value) != value:
                raise InputError(f"{option} has two values for the group {group_key(group)!r}")
        return found
