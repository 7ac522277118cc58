"""Converts a slice of one in-memory column to Polars, without a copy where that is possible."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from lineal.sources.base import ColumnError, Wanted
from lineal.sources.kinds import kind
from lineal.sources.memory.arrays import (
    from_arrow,
    from_numpy,
    from_pandas,
    unusable_type,
)
from lineal.sources.memory.objects import from_objects
from lineal.sources.memory.pandas_types import from_extension
from lineal.sources.names import quote


def comes_from(value: object, package: str) -> bool:
    """Whether the value's type or a base of it is this package's, which is not imported to see."""
    modules = (base.__module__ for base in type(value).__mro__)
    return any(module.partition(".")[0].lstrip("_") == package for module in modules)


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
            part = from_pandas(getattr(values, "array", values)[rows], name, wanted)
        elif origin == "pyarrow":
            part = from_arrow(values[rows], name, wanted)
        else:
            part = values[rows]
        if isinstance(part, np.ndarray):
            part = from_numpy(part, name)
        if not isinstance(part, pl.Series):
            part = from_objects(list(part), name, wanted, locate)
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
    dtype = column.dtype
    is_label = name in wanted.labels or name in wanted.text
    if isinstance(dtype, pl.Decimal):
        # Polars' own cast rounds twice, so 0.3 might not be the 0.3 that a text file gives.
        text = column.cast(pl.String)
        return text if is_label and dtype.scale == 0 else text.cast(pl.Float64)
    if dtype == pl.Float16:
        return column.cast(pl.Float32)
    if dtype == pl.Time:
        return column.cast(pl.String if is_label else pl.Duration("ns"))
    if kind(dtype) is None:
        raise unusable_type(name, dtype, where)
    return column


def shared_floats(values: Any) -> pl.Series | None:
    """The whole column, if it is float64 in memory that Polars can use as it is."""
    if isinstance(values, pl.Series):
        return values if values.dtype == pl.Float64 else None
    if library(values) == "pandas" and isinstance(getattr(values, "dtype", None), np.dtype):
        values = np.asarray(values)
    if type(values) is not np.ndarray or values.dtype != np.float64 or values.ndim != 1:
        return None
    return pl.Series(values) if values.flags.c_contiguous and values.flags.aligned else None
