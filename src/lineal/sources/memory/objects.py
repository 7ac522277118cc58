"""Converts a list of Python objects to a column, and refuses one that mixes kinds of value."""

import datetime as dt
import decimal
import numbers
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from lineal.sources.base import ColumnError, Wanted
from lineal.sources.memory.arrays import from_numpy, zoned
from lineal.sources.memory.categoricals import label
from lineal.sources.memory.pandas_types import spelled
from lineal.sources.names import quote

_OBJECT_KINDS: tuple[tuple[Any, str], ...] = (
    (str, "text"),
    (dt.timedelta | np.timedelta64, "durations"),
    (numbers.Real | decimal.Decimal | np.bool_, "numbers"),
    (dt.datetime | np.datetime64, "dates with times"),
    (dt.date, "dates"),
    (dt.time, "times of day"),
)
"""What a message calls each class. Order matters: a bool is an int, and a datetime is a date."""


def _object_kind(of: type) -> str | None:
    return next((word for base, word in _OBJECT_KINDS if issubclass(of, base)), None)


def from_objects(
    values: list[Any], name: str, wanted: Wanted, locate: Callable[[int], str]
) -> pl.Series:
    """The values as a series, with None and each library's own missing value as null."""
    types = _types(values)
    if types == {float} or types == {str}:
        return pl.Series(values, dtype=pl.Float64 if float in types else pl.String)
    if types - {int, bool}:
        values = _with_none_for_missing(values, types)
        types = _types(values)
    if not types:
        return pl.Series(values, dtype=pl.Null)
    pd = sys.modules.get("pandas")
    if pd and types == {pd.Period} and len({v.freqstr for v in values if v is not None}) == 1:
        return spelled(pd.PeriodIndex(values).array, name, wanted)

    is_label = name in wanted.labels
    kinds = {_object_kind(each) for each in types}
    if is_label and kinds == {"numbers", "text"}:
        return _each(label, values, pl.String)
    if None in kinds or len(kinds) > 1:
        raise ColumnError(_mixture(values, name, locate), name)
    if kinds == {"text"}:
        return _each(str.__str__, values, pl.String)  # A subclass may print as something else.
    if kinds == {"numbers"}:
        return _from_numbers(values, types, is_label)
    return _from_times(values, types, name, wanted)


def _types(values: list[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def _with_none_for_missing(values: list[Any], types: set[type]) -> list[Any]:
    """NaN and NaT, which differ from themselves, become None, as do a masked value and NA."""
    absent = {id(np.ma.masked), id(getattr(sys.modules.get("pandas"), "NA", None))}
    scalars = {each for each in types if _object_kind(each)}
    return [None if id(v) in absent or (type(v) in scalars and v != v) else v for v in values]


def _from_numbers(values: list[Any], types: set[type], is_label: bool) -> pl.Series:
    if types <= {bool, np.bool_}:
        return _each(bool, values, pl.Boolean)
    are_whole = [issubclass(each, numbers.Integral) for each in types]
    if all(are_whole) and all(v is None or -(2**63) <= v < 2**63 for v in values):
        return _each(int, values, pl.Int64)
    if any(are_whole) and is_label:  # As floats, long identifiers would run together.
        return _each(label, values, pl.String)
    return _each(float, values, pl.Float32 if types == {np.float32} else pl.Float64)


def _from_times(values: list[Any], types: set[type], name: str, wanted: Wanted) -> pl.Series:
    if types <= {np.datetime64, np.timedelta64}:
        missing = next(iter(types))("NaT")
        return from_numpy(np.array([missing if v is None else v for v in values]), name)
    zones = [getattr(v, "tzinfo", None) for v in values if v is not None]
    if not any(zones):
        return pl.Series(values, strict=False)
    if not all(zones) or any(issubclass(each, dt.time) for each in types):
        fault = "Give every value a date and a zone, or none a zone."
        raise ColumnError(f"Column {quote(name)} has a zone in some times. {fault}", name)
    utc = [v and v.astimezone(dt.UTC).replace(tzinfo=None) for v in values]
    return zoned(pl.Series(utc), zones[0], name, wanted)


def _each(change: Callable[[Any], Any], values: list[Any], dtype: type[pl.DataType]) -> pl.Series:
    return pl.Series([None if value is None else change(value) for value in values], dtype=dtype)


def _mixture(values: list[Any], name: str, locate: Callable[[int], str]) -> str:
    """The message for a column of several kinds, which names its first odd value."""
    kinds = {row: _object_kind(type(v)) for row, v in enumerate(values) if v is not None}
    found = list(kinds.values())
    usual = max(sorted(set(filter(None, found))), key=found.count, default="numbers")
    row = next(row for row, each in kinds.items() if each != usual)
    value = f"{quote(values[row])} ({type(values[row]).__name__}) at {locate(row)}"
    if kinds[row] is None:
        return f"Column {quote(name)} holds {value}. Convert it to numbers, text or dates."
    return (
        f"Column {quote(name)} holds {usual}, but also {value}. Correct that value, "
        f"or write C({name}) if the values are labels."
    )
