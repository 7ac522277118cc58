"""Relates the type of a batch's column to the type that a model records for it."""

from typing import Any

import polars as pl

from lineal.design.labels import as_text
from lineal.design.plan import ColumnKind, ColumnType
from lineal.formula.stored import Stored, StoredTime, ValueLabels
from lineal.sources.base import stored_behind
from lineal.sources.parsing import spans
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
NUMBERS = ("number", "float32")
"""The kinds of column that hold plain numbers."""


def column_type(name: str, dtype: pl.DataType) -> ColumnType:
    """What a model records of a column of this Polars type."""
    order = tuple(dtype.categories) if isinstance(dtype, pl.Enum) else ()
    stored = stored_behind(dtype)
    codes = stored.codes if isinstance(stored, ValueLabels) and stored.labels == order else ()
    return ColumnType(
        name=name,
        kind=_KINDS.get(dtype.base_type(), "number"),
        order=order,
        zone=(dtype.time_zone or "") if isinstance(dtype, pl.Datetime) else None,
        codes=codes,
    )


def answers_by_codes(fitted: ColumnType, dtype: pl.DataType) -> bool:
    """Whether a source's column of this type can stand for the fitted one, through stored numbers.

    Numbers can stand for labels whose codes are known, and a stored time for its numbers.
    """
    if fitted.codes:
        return dtype.is_numeric()
    return fitted.kind in NUMBERS and isinstance(stored_behind(dtype), StoredTime)


def as_stored_numbers(column: pl.Series, stored: Stored) -> pl.Series:
    """Labels or times as the numbers behind them. A column of numbers is left as it is."""
    if column.dtype.is_numeric() or (isinstance(stored, ValueLabels) and not stored.are_numbers):
        return column
    if isinstance(stored, StoredTime) and column.dtype == pl.String:  # a duration, as a label
        column = spans.readings(column)["value"].alias(column.name)
    return stored.numbers(column)


def as_labels(column: pl.Series, fitted: ValueLabels) -> pl.Series:
    """A mixture of labels and codes as labels, in the fitted order. Any others follow those."""
    if column.dtype == pl.Enum(fitted.labels):
        return column
    if column.dtype == pl.Boolean:
        column = column.cast(pl.Int8)
    text = as_text(column.fill_nan(None) if column.dtype.is_float() else column)
    levels = {each: fitted.level(each, column.name) for each in text.drop_nulls().unique().sort()}
    dtype = pl.Enum(list(dict.fromkeys([*fitted.labels, *levels.values()])))
    return text.replace(levels).cast(dtype).alias(column.name)


def blank_type(fitted: ColumnType) -> Any:
    """The Polars type to give a column that has no values."""
    return next((dtype for dtype, kind in _KINDS.items() if kind == fitted.kind), pl.Float64)


def in_fitted_order(column: pl.Series, fitted: ColumnType) -> pl.Series:
    """Labels that compare as they did in the fit. One with no place in that order is missing."""
    text = column.cast(pl.String)
    if not fitted.order:
        return text
    if isinstance(column.dtype, pl.Enum):
        known = set(fitted.order)
        if tuple(label for label in column.dtype.categories if label in known) == fitted.order:
            return column  # Its own order says where the new labels go.
    return text.cast(pl.Enum(fitted.order), strict=False)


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
