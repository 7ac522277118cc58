"""Converts the arrays of NumPy, pandas and Arrow to Polars, where its own conversion would fail or
lose a type.
"""

import sys
from typing import Any

import numpy as np
import polars as pl

from lineal.errors import warn
from lineal.sources.base import ColumnError, Wanted
from lineal.sources.memory.categoricals import categories
from lineal.sources.memory.pandas_types import from_extension, spelled
from lineal.sources.names import quote
from lineal.sources.times import clock_warning, zone_name


def unusable_type(name: str, dtype: object, where: str = "the data") -> ColumnError:
    """The error for a column that no model can use."""
    return ColumnError(
        f"Column {quote(name)} of {where} has the type {dtype}, which a model cannot use. "
        "Convert it to numbers, text or dates, or leave it out.",
        name,
    )


def _mask(column: pl.Series, missing: Any) -> pl.Series:
    return column.set(pl.Series(missing), None) if missing.any() else column


def from_numpy(array: Any, name: str) -> Any:
    """A series; or a list, if the array holds objects."""
    if array.ndim != 1:
        raise ColumnError(
            f"Column {quote(name)} is an array of shape {array.shape}. Give one value a row.",
            name,
        )
    if isinstance(array, np.ma.MaskedArray):
        if array.dtype.kind not in "biufmM":
            return array.tolist()
        return _mask(from_numpy(array.data, name), np.ma.getmaskarray(array))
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


def from_pandas(array: Any, name: str, wanted: Wanted) -> Any:
    """A series; or a NumPy array, if pandas adds nothing to that."""
    pd = sys.modules["pandas"]
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = _mask(pl.Series(array.codes), array.codes < 0)
        return categories(dtype.categories.tolist(), codes, bool(dtype.ordered))
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return from_arrow(array.__arrow_array__(), name, wanted)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return zoned(from_numpy(np.asarray(array.tz_convert(None)), name), dtype.tz, name, wanted)
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        filled = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _mask(pl.Series(filled), array.isna())
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        return spelled(array, name, wanted)
    return np.asarray(array)


def zoned(utc: pl.Series, zone: Any, name: str, wanted: Wanted) -> pl.Series:
    """Times in UTC, given the `zone` that their own library had for them."""
    known = zone_name(zone)
    if known is None and name in wanted.compared:
        warn(clock_warning(name, f"has the zone {zone}, which has no standard name", "UTC"))
    return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(known or "UTC")


def from_arrow(part: Any, name: str, wanted: Wanted) -> pl.Series:
    """A series. Polars alone would lose a dictionary of numbers, and fail on an offset, an interval
    or a decimal of 256 bits.
    """
    pa = sys.modules["pyarrow"]
    dtype = part.type
    if pa.types.is_dictionary(dtype):
        part = part.combine_chunks() if isinstance(part, pa.ChunkedArray) else part
        return categories(arrow_levels(part), pl.Series(part.indices), dtype.ordered)
    if pa.types.is_timestamp(dtype) and dtype.tz:
        return zoned(pl.Series(part.cast(pa.timestamp(dtype.unit))), dtype.tz, name, wanted)
    if pa.types.is_decimal256(dtype):
        return pl.Series(part.cast(pa.string())).cast(pl.Float64)
    if pa.types.is_interval(dtype):
        spans = part.to_pylist()
        if any(span and span.months for span in spans):
            raise unusable_type(name, "interval, with months of no fixed length")
        ticks = [span and span.days * 86_400_000_000 + span.nanoseconds // 1000 for span in spans]
        return pl.Series(ticks, dtype=pl.Int64).cast(pl.Duration("us"))
    if pa.types.is_nested(getattr(dtype, "storage_type", dtype)) and "pandas" not in str(dtype):
        raise unusable_type(name, dtype)
    return pl.Series(part)


def arrow_levels(array: Any) -> list[Any]:
    """The levels of an Arrow dictionary array, in their order."""
    if isinstance(array.type.value_type, sys.modules["pyarrow"].BaseExtensionType):
        return from_extension(pl.Series(array.dictionary), Wanted(())).to_list()
    return array.dictionary.to_pylist()
