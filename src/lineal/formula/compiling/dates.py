"""Compiles ``date()`` and the parts of a date."""

import datetime as dt

import polars as pl

from lineal.errors import DataError
from lineal.formula.compiling.compiled import Compiled
from lineal.formula.periods import first_day

MOST_DAYS = 3_000_000
"""Some 8,000 years from 1970. A serial number past this is no date."""


def as_date(operand: Compiled, origin: str | None) -> pl.Expr:
    """The operand as a date, null where it spells none. With `origin`, numbers count days."""
    expr = operand.expr
    if operand.dtype == pl.Datetime:
        return expr.dt.date()
    if operand.dtype in (pl.Date, pl.Null):
        return expr.cast(pl.Date)
    if not operand.dtype.is_numeric() and operand.kind != "text":
        raise DataError(f"date() cannot read {operand.label}, which has type {operand.dtype}.")
    if origin is None:
        return expr.map_batches(_first_days, return_dtype=pl.Date, is_elementwise=True)
    start = (dt.date.fromisoformat(origin) - dt.date(1970, 1, 1)).days
    days = expr.cast(pl.String) if operand.kind == "text" else expr
    days = days.cast(pl.Float64, strict=False).floor() + start
    return pl.when(days.abs() < MOST_DAYS).then(days).cast(pl.Int32).cast(pl.Date)


def _first_days(column: pl.Series) -> pl.Series:
    """The first day of the period that each value spells. Each distinct value is read once."""
    text = column.cast(pl.String).str.strip_suffix(".0")
    distinct = text.drop_nulls().unique()
    days = pl.Series([first_day(each) for each in distinct], dtype=pl.Date)
    return text.replace_strict(distinct, days, default=None).cast(pl.Date)


def date_part(part: str, operand: Compiled) -> pl.Expr:
    """``year``, ``quarter``, ``month``, ``weekday`` or ``hour``, in the operand's own zone."""
    if operand.dtype == pl.Null:
        return operand.expr.cast(pl.Float64)
    if part == "hour" and operand.dtype == pl.Duration:
        return operand.expr.dt.total_hours().cast(pl.Float64)
    if part == "hour" and operand.dtype == pl.Date:
        return operand.expr.to_physical() * 0.0  # a file writes a column of midnights as dates
    if operand.kind != "a date":
        raise DataError(
            f"{part}() needs a date, but {operand.label} is {operand.kind}. Make it one first, "
            f"as in {part}(date(x))."
        )
    return getattr(operand.expr.dt, part)().cast(pl.Float64)
