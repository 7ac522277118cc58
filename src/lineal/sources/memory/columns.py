"""Converts a slice of one in-memory column to Polars, without a copy where that is possible."""

import datetime as dt
import decimal
import numbers
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from lineal.errors import DataError
from lineal.sources.names import quote


def library(value: object) -> str:
    """The package that defines the value's type or a base of it, found without importing any."""
    for base in type(value).__mro__:
        package = base.__module__.partition(".")[0]
        if package in ("polars", "pandas", "pyarrow", "numpy", "dask", "dask_expr"):
            return package
    return ""


def convert(
    values: Any, rows: slice, name: str, is_label: bool, locate: Callable[[int], str]
) -> pl.Series:
    """Some rows of a list, array or series of any library."""
    origin = library(values)
    if origin == "pandas":
        part = _from_pandas(getattr(values, "array", values)[rows])
    elif origin == "pyarrow":
        part = _from_arrow(values, rows)
    else:
        part = values[rows]
    if isinstance(part, np.ndarray):
        part = _from_numpy(part, name)
    if not isinstance(part, pl.Series):
        part = _from_objects(list(part), name, is_label, locate)
    return part.alias(name)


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
    return pl.Enum(list(dict.fromkeys(_label(level) for level in levels if level is not None)))


def _label(value: object) -> str:
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if whole else str(value)  # type: ignore[call-overload]


def _categories(levels: list[Any], codes: pl.Series, ordered: bool) -> pl.Series:
    labels = [None if level is None else _label(level) for level in levels]
    dtype = ordered_type(levels) if ordered else pl.Categorical()
    return pl.Series(labels, dtype=dtype).gather(codes)


def _mask(column: pl.Series, missing: Any) -> pl.Series:
    return column.set(pl.Series(missing), None) if missing.any() else column


def _from_numpy(array: Any, name: str) -> Any:
    if array.ndim != 1:
        raise DataError(
            f"Column {quote(name)} is an array of shape {array.shape}. Give one value for each row."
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


def _from_pandas(array: Any) -> Any:
    pd = sys.modules["pandas"]
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = _mask(pl.Series(array.codes), array.codes < 0)
        return _categories(dtype.categories.tolist(), codes, bool(dtype.ordered))
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return _from_arrow(array.__arrow_array__(), slice(0, len(array)))
    if isinstance(dtype, pd.DatetimeTZDtype):
        utc = _from_numpy(np.asarray(array.tz_convert(None)), "")
        return utc.dt.replace_time_zone("UTC")
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        filled = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _mask(pl.Series(filled), array.isna())
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        return [None if pd.isna(value) else str(value) for value in array]
    return np.asarray(array)


def _from_arrow(array: Any, rows: slice) -> pl.Series:
    pa = sys.modules["pyarrow"]
    if not pa.types.is_dictionary(array.type):
        return pl.Series(array[rows])
    part = array[rows]
    if isinstance(part, pa.ChunkedArray):
        part = part.combine_chunks()
    return _categories(part.dictionary.to_pylist(), pl.Series(part.indices), array.type.ordered)


# Order matters: a bool is an int, and a datetime is a date.
_OBJECT_KINDS: tuple[tuple[Any, str], ...] = (
    (str, "text"),
    (dt.timedelta | np.timedelta64, "durations"),
    (numbers.Real | decimal.Decimal | np.bool_, "numbers"),
    (dt.datetime | np.datetime64, "dates with times"),
    (dt.date, "dates"),
)


def _object_kind(of: type) -> str | None:
    return next((word for base, word in _OBJECT_KINDS if issubclass(of, base)), None)


def _from_objects(
    values: list[Any], name: str, is_label: bool, locate: Callable[[int], str]
) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    if types == {float} or types == {str}:
        return pl.Series(values, dtype=pl.Float64 if float in types else pl.String)
    if types - {int, bool}:
        absent = getattr(sys.modules.get("pandas"), "NA", None)
        scalars = {each for each in types if _object_kind(each)}
        values = [None if v is absent or (type(v) in scalars and v != v) else v for v in values]
        types = set(map(type, values)) - {type(None)}
    if not types:
        return pl.Series(values, dtype=pl.Null)
    kinds = {_object_kind(each) for each in types}
    if is_label and kinds == {"numbers", "text"}:
        return _each(_label, values, pl.String)
    if None in kinds or len(kinds) > 1:
        raise DataError(_mixture(values, name, locate))
    if kinds == {"text"}:
        return _each(str.__str__, values, pl.String)
    if kinds != {"numbers"}:
        if types <= {np.datetime64, np.timedelta64}:
            missing = next(iter(types))("NaT")
            return _from_numpy(np.array([missing if v is None else v for v in values]), name)
        return pl.Series(values, strict=False)
    if types <= {bool, np.bool_}:
        return _each(bool, values, pl.Boolean)
    if any(issubclass(each, numbers.Integral) for each in types):
        whole = all(issubclass(each, numbers.Integral) for each in types)
        if whole and all(v is None or -(2**63) <= v < 2**63 for v in values):
            return _each(int, values, pl.Int64)
        if is_label:
            return _each(_label, values, pl.String)
    try:
        return _each(float, values, pl.Float32 if types == {np.float32} else pl.Float64)
    except OverflowError:
        raise DataError(
            f"Column {quote(name)} holds a number too large for float64. Rescale it."
        ) from None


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
