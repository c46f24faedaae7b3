"""Groups' labels in JSON. A type that JSON lacks is written as [its name, what rebuilds it]."""

import datetime
import math
import sys
from collections.abc import Callable, Hashable
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np

from ...base.errors import InputError
from .archive import require


def write_label(label: Any) -> Any:
    if label is None or isinstance(label, str | int):
        return label
    if isinstance(label, float):
        return label if math.isfinite(label) else ["float", str(label)]
    if isinstance(label, np.number):
        return write_label(label.item())
    if type(label) is tuple:
        return ["tuple", *map(write_label, label)]
    if pandas := sys.modules.get("pandas"):
        if isinstance(label, pandas.Timestamp):
            return ["timestamp", label.isoformat(), _zone(label)]
        if isinstance(label, pandas.Timedelta):
            return ["nanoseconds", label.value]
        if isinstance(label, pandas.Period):
            return ["period", label.ordinal, label.freqstr]
        if isinstance(label, pandas.Interval):
            return ["interval", write_label(label.left), write_label(label.right), label.closed]
    if isinstance(label, datetime.datetime):
        return ["datetime", label.isoformat(), _zone(label)]
    if isinstance(label, datetime.timedelta):
        return ["duration", label.days, label.seconds, label.microseconds]
    for name, kind in ("date", datetime.date), ("time", datetime.time):
        if isinstance(label, kind):
            return [name, label.isoformat()]
    if isinstance(label, Decimal | UUID):
        return ["uuid" if isinstance(label, UUID) else "decimal", str(label)]
    raise InputError(f"groups of the type {type(label).__name__} cannot be saved; make them text")


def _zone(moment: datetime.datetime) -> str | None:
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)


def _in_zone(moment: datetime.datetime, zone: str | None) -> datetime.datetime:
    return moment if zone is None else moment.astimezone(ZoneInfo(zone))


def _pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise InputError("its groups are pandas' times or bins, which need pandas") from None
    return pandas


_READERS: dict[str, Callable[..., Hashable]] = {
    "float": float,
    "tuple": lambda *members: tuple(map(read_label, members)),
    "decimal": Decimal,
    "uuid": lambda text: UUID(str(text)),
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "datetime": lambda text, zone: _in_zone(datetime.datetime.fromisoformat(text), zone),
    "duration": datetime.timedelta,
    "timestamp": lambda text, zone: _in_zone(_pandas().Timestamp(text), zone),
    "nanoseconds": lambda value: _pandas().Timedelta(value),
    "period": lambda ordinal, freq: _pandas().Period(ordinal=ordinal, freq=freq),
    "interval": lambda a, b, closed: _pandas().Interval(read_label(a), read_label(b), closed),
}


def read_label(saved: Any) -> Hashable:
    if not isinstance(saved, list | dict):
        return saved
    require(isinstance(saved, list) and saved[0] in _READERS, "a group's type is unknown")
    return _READERS[saved[0]](*saved[1:])
