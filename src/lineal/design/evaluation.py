"""Evaluates one expression on a frame: as numbers, as labels or as a condition.

Each function takes `days`: the columns that held dates when the model was fitted. Datetimes in them
are counted in days, as dates are, and not in seconds.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import polars as pl

from lineal.design.column_types import as_stored_numbers
from lineal.errors import DataError
from lineal.formula import Expression, as_number
from lineal.formula.binding import bind
from lineal.formula.nodes import StoredColumn
from lineal.formula.stored import Stored
from lineal.kernels import Array

_IN_PLACE = frozenset((pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8)) | frozenset(
    (pl.UInt64, pl.UInt32, pl.UInt16, pl.UInt8)
)
"""The types that the kernels read as they are."""


class _InDays(pl.Datetime):
    """The type of datetimes that stand where dates were fitted: see `as_number`."""

    in_days = True


class Scope(NamedTuple):
    """A frame, with what is known of how its columns count."""

    frame: pl.DataFrame
    """The rows."""
    days: Collection[str]
    """The columns that held dates when the model was fitted."""
    stored: Mapping[str, Stored]
    """The numbers behind the labels and times of Stata, SPSS or SAS."""

    def numbers(self, expression: Expression) -> Array:
        return numbers(self.frame, bind(expression, self.stored), self.days)

    def series(self, expression: Expression) -> pl.Series:
        return series(self.frame, bind(expression, self.stored), self.days)


def numbers(frame: pl.DataFrame, expression: Expression, days: Collection[str] = ()) -> Array:
    """The expression's values, NaN where missing. A plain numeric column is not copied."""
    column = series(frame, expression, days)
    if isinstance(expression.node, StoredColumn) and column.dtype == pl.Enum:
        column = as_stored_numbers(column, expression.node.stored)
    needs_nan = column.has_nulls() and not column.dtype.is_float()
    if column.dtype.base_type() in _IN_PLACE and not needs_nan:
        return column.to_numpy()
    name = expression.column or expression.text
    alone = column.rename(name).to_frame()
    in_days = not set(expression.columns).isdisjoint(days)
    schema = _schema(alone, [name] if in_days else [])
    converted = as_number(Expression.of_column(name).to_polars(schema), schema[name])
    return alone.select(converted).to_series().to_numpy()


def series(frame: pl.DataFrame, expression: Expression, days: Collection[str] = ()) -> pl.Series:
    """The expression's values, in their own type."""
    if expression.column is not None:
        return frame.get_column(expression.column)
    try:
        return frame.select(expression.to_polars(_schema(frame, days))).to_series()
    except DataError as error:  # Polars adds its own plan to an error that passes through it.
        raise DataError(str(error).partition("\n\nThis error occurred")[0]) from None


def _schema(frame: pl.DataFrame, days: Collection[str]) -> dict[str, pl.DataType]:
    schema = dict(frame.schema)
    for name in days:
        if isinstance(dtype := schema.get(name), pl.Datetime):
            schema[name] = _InDays(dtype.time_unit, dtype.time_zone)
    return schema


def condition_values(frame: pl.DataFrame, where: Expression, days: Collection[str] = ()) -> Array:
    """For each row, 1 if the condition holds, 0 if it fails, and NaN if it is undecided."""
    truth = series(frame, where, days)
    if truth.dtype not in (pl.Boolean, pl.Null):
        raise DataError(
            f"where= must be true or false for each row, and {where.text!r} is not. "
            f"Write a comparison, such as '{where.text} > 0'."
        )
    return truth.cast(pl.Float32).to_numpy()


def is_missing(column: pl.Series) -> Array:
    """Which values are null or NaN."""
    return (column.fill_nan(None) if column.dtype.is_float() else column).is_null().to_numpy()
