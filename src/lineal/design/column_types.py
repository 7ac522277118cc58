"""Relates the type of a batch's column to the type that a model records for it."""

from typing import Any

import polars as pl

from lineal.design.labels import as_text
from lineal.design.plan import ColumnKind, ColumnType
from lineal.sources.times import in_zone

_KINDS: dict[Any, ColumnKind] = {
    pl.Float32: "float32",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "datetime",
    pl.Duration: "duration",
    pl.String: "text",
    pl.Categorical: "text",
    pl.Enum: "text",
}


def column_type(name: str, dtype: pl.DataType) -> ColumnType:
    """What a model records of a column of this Polars type."""
    return ColumnType(
        name=name,
        kind=_KINDS.get(dtype.base_type(), "number"),
        order=tuple(dtype.categories) if isinstance(dtype, pl.Enum) else (),
        zone=(dtype.time_zone or "") if isinstance(dtype, pl.Datetime) else None,
    )


def blank_type(fitted: ColumnType) -> Any:
    """The Polars type to give a column that has no values."""
    return next((dtype for dtype, kind in _KINDS.items() if kind == fitted.kind), pl.Float64)


def as_fitted(column: pl.Series, fitted: ColumnType) -> pl.Series:
    """New values in the type that the model knows, where they mean the same."""
    dtype = column.dtype
    if fitted.kind == "datetime" and dtype in (pl.Date, pl.Datetime):
        zone = getattr(dtype, "time_zone", None) if fitted.zone is None else fitted.zone
        return in_zone(column, zone or None)
    if fitted.kind == "date" and dtype == pl.Datetime:
        clock = in_zone(column, None)
        dates = clock.cast(pl.Date)
        return dates if (dates.cast(clock.dtype) == clock).all() else clock
    if fitted.kind == "text" and _KINDS.get(dtype.base_type()) != "text":
        return as_text(column.fill_nan(None) if dtype.is_float() else column).cast(pl.Categorical)
    return column
