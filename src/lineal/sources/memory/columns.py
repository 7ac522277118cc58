"""Converts a slice of one in-memory column to Polars, without a copy where that is possible."""

import datetime as dt
import decimal
import numbers
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from lineal.errors import warn
from lineal.sources.base import ColumnError, Wanted
from lineal.sources.kinds import kind
from lineal.sources.memory.pandas_types import from_extension, spelled
from lineal.sources.names import quote
from lineal.sources.times import clock_warning, zone_name


def library(value: object) -> str:
    """The package that defines the value's type or a base of it, found without importing any."""
    for base in type(value).__mro__:
        package = base.__module__.partition(".")[0]
        if package in ("polars", "pandas", "pyarrow", "numpy", "dask", "dask_expr"):
            return package
    return ""


def convert(
    values: Any, rows: slice, name: str, wanted: Wanted, locate: Callable[[int], str], where: str
) -> pl.Series:
    """Some rows of a list, array or series of any library, in a type that a batch may hold."""
    origin = library(values)
    if name in wanted.unread:
        return pl.Series(name, dtype=pl.Null).clear(rows.stop - rows.start)
    try:
        if origin == "pandas":
            part = _from_pandas(getattr(values, "array", values)[rows], name, wanted)
        elif origin == "pyarrow":
            part = _from_arrow(values[rows], name, wanted)
        else:
            part = values[rows]
        if isinstance(part, np.ndarray):
            part = _from_numpy(part, name)
        if not isinstance(part, pl.Series):
            part = _from_objects(list(part), name, wanted, locate)
        part = part.alias(name)
    except UnicodeError:
        fault = "holds text that is not valid Unicode. Read its source with the right encoding."
        raise ColumnError(f"Column {quote(name)} of {where} {fault}", name) from None
    except OverflowError:
        fault = "holds a value too large for its type. Rescale it."
        raise ColumnError(f"Column {quote(name)} of {where} {fault}", name) from None
    return usable(part, wanted, where)


def usable(column: pl.Series, wanted: Wanted, where: str) -> pl.Series:
    """The column in one of the types that a batch may hold."""
    name = column.name
    if name in wanted.unread:
        return pl.Series(name, dtype=pl.Null).clear(len(column))
    if isinstance(column.dtype, pl.BaseExtension):
        column = from_extension(column, wanted)
    dtype, is_label = column.dtype, name in wanted.labels or name in wanted.text
    if isinstance(dtype, pl.Decimal):
        # Polars' own cast rounds twice, so 0.3 might not be the 0.3 that a text file gives.
        text = column.cast(pl.String)
        return text if is_label and dtype.scale == 0 else text.cast(pl.Float64)
    if dtype == pl.Float16:
        return column.cast(pl.Float32)
    if dtype == pl.Time:
        return column.cast(pl.String if is_label else pl.Duration("ns"))
    if kind(dtype) is None:
        raise _unusable(name, dtype, where)
    return column


def _unusable(name: str, dtype: object, where: str = "the data") -> ColumnError:
    return ColumnError(
        f"Column {quote(name)} of {where} has the type {dtype}, which a model cannot use. "
        "Convert it to numbers, text or dates, or leave it out.",
        name,
    )


def shared_floats(values: Any) -> pl.Series | None:
    """The whole column, if it is float64 in memory that Polars can use as it is."""
    if isinstance(values, pl.Series):
        return values if values.dtype == pl.Float64 else None
    if library(values) == "pandas" and isinstance(getattr(values, "dtype", None), np.dtype):
        values = np.asarray(values)
    if type(values) is not np.ndarray or values.dtype != np.float64 or values.ndim != 1:
        return None
    return pl.Series(values) if values.flags.c_contiguous and values.flags.aligned else None


def ordered_type(levels: list[Any]) -> pl.Enum:
    """The type of an ordered categorical with these levels."""
    return pl.Enum(list(dict.fromkeys(label(level) for level in levels if level is not None)))


def label(value: object) -> str:
    """A value as a category spells it: 1.0 is 1."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if whole else str(value)  # type: ignore[call-overload]


def categories(levels: list[Any], codes: pl.Series, ordered: bool) -> pl.Series:
    """The column of labels whose `codes` are positions among these levels."""
    labels = [None if level is None else label(level) for level in levels]
    dtype = ordered_type(levels) if ordered else pl.Categorical()
    return pl.Series(labels, dtype=dtype).gather(codes)


def _mask(column: pl.Series, missing: Any) -> pl.Series:
    return column.set(pl.Series(missing), None) if missing.any() else column


def _from_numpy(array: Any, name: str) -> Any:
    if array.ndim != 1:
        raise ColumnError(
            f"Column {quote(name)} is an array of shape {array.shape}. Give one value a row.",
            name,
        )
    if isinstance(array, np.ma.MaskedArray):
        if array.dtype.kind not in "biufmM":
            return array.tolist()
        return _mask(_from_numpy(array.data, name), np.ma.getmaskarray(array))
    dtype = array.dtype
    if dtype.kind not in "biufmMU":
        return array.tolist()
    if dtype.kind in "mM":
        unit = np.datetime_data(dtype)[0]
        if dtype.kind == "M" and unit in "YMWD":
            array = array.astype("M8[D]")
        elif unit not in ("ms", "us", "ns"):
            array = array.astype(f"{dtype.kind}8[us]")
    elif dtype.kind == "f" and dtype.itemsize > 8:
        array = array.astype(np.float64)
    return pl.Series(np.require(array, array.dtype.newbyteorder("="), ["C", "A"]))


def _from_pandas(array: Any, name: str, wanted: Wanted) -> Any:
    pd = sys.modules["pandas"]
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = _mask(pl.Series(array.codes), array.codes < 0)
        return categories(dtype.categories.tolist(), codes, bool(dtype.ordered))
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return _from_arrow(array.__arrow_array__(), name, wanted)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return _zoned(_from_numpy(np.asarray(array.tz_convert(None)), name), dtype.tz, name, wanted)
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        filled = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _mask(pl.Series(filled), array.isna())
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        return spelled(array, name, wanted)
    return np.asarray(array)


def _zoned(utc: pl.Series, zone: Any, name: str, wanted: Wanted) -> pl.Series:
    known = zone_name(zone)
    if known is None and name in wanted.compared:
        warn(clock_warning(name, f"has the zone {zone}, which has no standard name", "UTC"))
    return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(known or "UTC")


def _from_arrow(part: Any, name: str, wanted: Wanted) -> pl.Series:
    """Polars loses a dictionary of numbers, and fails on an offset, an interval or 256 bits."""
    pa, dtype = sys.modules["pyarrow"], part.type
    if pa.types.is_dictionary(dtype):
        part = part.combine_chunks() if isinstance(part, pa.ChunkedArray) else part
        return categories(arrow_levels(part), pl.Series(part.indices), dtype.ordered)
    if pa.types.is_timestamp(dtype) and dtype.tz:
        return _zoned(pl.Series(part.cast(pa.timestamp(dtype.unit))), dtype.tz, name, wanted)
    if pa.types.is_decimal256(dtype):
        return pl.Series(part.cast(pa.string())).cast(pl.Float64)
    if pa.types.is_interval(dtype):
        spans = part.to_pylist()
        if any(span and span.months for span in spans):
            raise _unusable(name, "interval, with months of no fixed length")
        ticks = [span and span.days * 86_400_000_000 + span.nanoseconds // 1000 for span in spans]
        return pl.Series(ticks, dtype=pl.Int64).cast(pl.Duration("us"))
    if pa.types.is_nested(getattr(dtype, "storage_type", dtype)) and "pandas" not in str(dtype):
        raise _unusable(name, dtype)
    return pl.Series(part)


def arrow_levels(array: Any) -> list[Any]:
    """The levels of an Arrow dictionary array, in their order."""
    if isinstance(array.type.value_type, sys.modules["pyarrow"].BaseExtensionType):
        return from_extension(pl.Series(array.dictionary), Wanted(())).to_list()
    return array.dictionary.to_pylist()


# Order matters: a bool is an int, and a datetime is a date.
_OBJECT_KINDS: tuple[tuple[Any, str], ...] = (
    (str, "text"),
    (dt.timedelta | np.timedelta64, "durations"),
    (numbers.Real | decimal.Decimal | np.bool_, "numbers"),
    (dt.datetime | np.datetime64, "dates with times"),
    (dt.date, "dates"),
    (dt.time, "times of day"),
)


def _object_kind(of: type) -> str | None:
    return next((word for base, word in _OBJECT_KINDS if issubclass(of, base)), None)


def _from_objects(
    values: list[Any], name: str, wanted: Wanted, locate: Callable[[int], str]
) -> pl.Series:
    is_label, pd = name in wanted.labels, sys.modules.get("pandas")
    types = set(map(type, values)) - {type(None)}
    if types == {float} or types == {str}:
        return pl.Series(values, dtype=pl.Float64 if float in types else pl.String)
    if types - {int, bool}:
        absent = {id(np.ma.masked), id(getattr(pd, "NA", None))}
        scalars = {each for each in types if _object_kind(each)}
        values = [None if id(v) in absent or (type(v) in scalars and v != v) else v for v in values]
        types = set(map(type, values)) - {type(None)}
    if not types:
        return pl.Series(values, dtype=pl.Null)
    if pd and types == {pd.Period} and len({v.freqstr for v in values if v is not None}) == 1:
        return spelled(pd.PeriodIndex(values).array, name, wanted)
    kinds = {_object_kind(each) for each in types}
    if is_label and kinds == {"numbers", "text"}:
        return _each(label, values, pl.String)
    if None in kinds or len(kinds) > 1:
        raise ColumnError(_mixture(values, name, locate), name)
    if kinds == {"text"}:
        return _each(str.__str__, values, pl.String)
    if kinds != {"numbers"}:
        if types <= {np.datetime64, np.timedelta64}:
            missing = next(iter(types))("NaT")
            return _from_numpy(np.array([missing if v is None else v for v in values]), name)
        zones = [getattr(v, "tzinfo", None) for v in values if v is not None]
        if any(zones) and (not all(zones) or kinds == {"times of day"}):
            fault = "Give every value a date and a zone, or none a zone."
            raise ColumnError(f"Column {quote(name)} has a zone in some times. {fault}", name)
        if not any(zones):
            return pl.Series(values, strict=False)
        utc = [v and v.astimezone(dt.UTC).replace(tzinfo=None) for v in values]
        return _zoned(pl.Series(utc), zones[0], name, wanted)
    if types <= {bool, np.bool_}:
        return _each(bool, values, pl.Boolean)
    if any(issubclass(each, numbers.Integral) for each in types):
        whole = all(issubclass(each, numbers.Integral) for each in types)
        if whole and all(v is None or -(2**63) <= v < 2**63 for v in values):
            return _each(int, values, pl.Int64)
        if is_label:
            return _each(label, values, pl.String)
    return _each(float, values, pl.Float32 if types == {np.float32} else pl.Float64)


def _each(change: Callable[[Any], Any], values: list[Any], dtype: type[pl.DataType]) -> pl.Series:
    return pl.Series([None if value is None else change(value) for value in values], dtype=dtype)


def _mixture(values: list[Any], name: str, locate: Callable[[int], str]) -> str:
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
