"""Evaluates a plan on batches of typed columns."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from lineal.design.labels import as_text, combine, encode
from lineal.design.plan import ColumnKind, ColumnType, Plan
from lineal.design.rows import Evaluated, Labels, Rows
from lineal.design.selection import PerRow, Selection
from lineal.design.splines import spline_columns
from lineal.errors import DataError
from lineal.formula import Expression, as_number
from lineal.kernels import Array
from lineal.sources import Batch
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
_IN_PLACE = frozenset((pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8)) | {
    pl.UInt64,
    pl.UInt32,
    pl.UInt16,
    pl.UInt8,
}
_SPLINE_CELLS = 4_000_000


class _InDays(pl.Datetime):
    """The type of datetimes that stand where dates were fitted: see `as_number`."""

    in_days = True


def column_type(name: str, dtype: pl.DataType) -> ColumnType:
    order = tuple(dtype.categories) if isinstance(dtype, pl.Enum) else ()
    zone = (dtype.time_zone or "") if isinstance(dtype, pl.Datetime) else None
    return ColumnType(name, _KINDS.get(dtype.base_type(), "number"), order, zone)


def numbers(frame: pl.DataFrame, expression: Expression, days: Collection[str] = ()) -> Array:
    """The expression's values, NaN where missing. A plain numeric column is not copied.

    The datetimes among `days` are counted in days, as dates are.
    """
    column = series(frame, expression, days)
    if column.dtype.base_type() not in _IN_PLACE or (
        column.has_nulls() and not column.dtype.is_float()
    ):
        one = column.rename(expression.column or expression.text).to_frame()
        schema = _schema(one, one.columns if set(expression.columns) & set(days) else ())
        (name, dtype), *_ = schema.items()
        column = one.select(
            as_number(Expression.of_column(name).to_polars(schema), dtype)
        ).to_series()
    return column.to_numpy()


def series(frame: pl.DataFrame, expression: Expression, days: Collection[str] = ()) -> pl.Series:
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


def _as_fitted(column: pl.Series, fitted: ColumnType) -> pl.Series:
    """New values in the type that the model knows, where they mean the same."""
    dtype = column.dtype
    if fitted.kind == "datetime" and dtype in (pl.Date, pl.Datetime):
        known = fitted.zone is not None
        return in_zone(
            column, (fitted.zone if known else getattr(dtype, "time_zone", None)) or None
        )
    if fitted.kind == "date" and dtype == pl.Datetime:
        clock = in_zone(column, None)
        dates = clock.cast(pl.Date)
        return dates if (dates.cast(clock.dtype) == clock).all() else clock
    if fitted.kind == "text" and _KINDS.get(dtype.base_type()) != "text":
        return as_text(column.fill_nan(None) if dtype.is_float() else column).cast(pl.Categorical)
    return column


def condition_values(frame: pl.DataFrame, where: Expression, days: Collection[str] = ()) -> Array:
    truth = series(frame, where, days)
    if truth.dtype not in (pl.Boolean, pl.Null):
        raise DataError(
            f"where= must be true or false for each row, and {where.text!r} is not. "
            f"Write a comparison, such as '{where.text} > 0'."
        )
    return truth.cast(pl.Float32).to_numpy()


@dataclass(frozen=True)
class FrameEvaluator:
    """Holds no data source, so that it can be sent to a worker."""

    plan: Plan
    selection: Selection
    with_response: bool = True
    blank: frozenset[str] = frozenset()
    """Columns without any value, whose type says nothing. They take the type that was fitted."""
    adapted: tuple[ColumnType, ...] = ()
    """The fitted types of the columns that may now have another type or zone."""

    def __call__(self, batches: Iterable[Batch], start: int = 0) -> Iterator[Evaluated]:
        """Evaluate the batches, which follow `start` other rows of the source."""
        spline_width = sum(spline.size for spline in self.plan.splines)
        end = start
        for batch in batches:
            end = start + batch.start + batch.frame.height
            self.selection.check_length(end, complete=False)
            step = _SPLINE_CELLS // spline_width if spline_width else batch.frame.height or 1
            for offset in range(0, batch.frame.height, step):
                yield self._evaluate(batch, offset, step, start + batch.start + offset)
        self.selection.check_length(end)

    def _evaluate(self, batch: Batch, offset: int, size: int, start: int) -> Evaluated:
        plan, selection = self.plan, self.selection
        frame = batch.frame if size == batch.frame.height else batch.frame.slice(offset, size)
        window = slice(start, start + frame.height)
        carried = (
            pl.DataFrame(list(map(frame.get_column, selection.carried)))
            if selection.carried
            else None
        )
        for column in plan.columns if self.blank else ():
            if column.name in self.blank:
                dtype = next((t for t, kind in _KINDS.items() if kind == column.kind), pl.Float64)
                frame = frame.with_columns(pl.lit(None, dtype).alias(column.name))
        for column in self.adapted:
            frame = frame.with_columns(_as_fitted(frame[column.name], column).alias(column.name))
        days = [column.name for column in self.adapted if column.kind == "date"]

        @cache  # A column is often both absorbed and clustered on.
        def labels(expression: Expression) -> Labels:
            values = series(frame, expression, days)
            if expression.column in days and values.dtype == pl.Datetime:
                values = values.dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
            return encode(values)

        def weights(given: PerRow) -> Array | None:
            if isinstance(given, Expression):
                return np.ascontiguousarray(numbers(frame, given, days), dtype=np.float64)
            return None if given is None else given[window]

        def key(given: PerRow) -> Labels:
            if isinstance(given, Expression):
                return encode(series(frame, given)) if days else labels(given)
            return encode(given[window])

        def gaps(positions: Array) -> Mapping[str, Array]:
            names = [column.name for column in plan.columns] + list(selection.required)
            names += [name for expression in selection.expressions() for name in expression.columns]
            some = pl.DataFrame([frame[name].gather(positions) for name in dict.fromkeys(names)])
            masks = {column.name: _is_missing(column) for column in some}
            for name, matters in self._gaps_that_matter(some).items():
                masks[name] = masks[name] & matters
            for name, array in selection.arrays().items():
                masks[f"({name})"] = _is_missing(pl.Series(array[window]).gather(positions))
            return masks

        condition = condition_values(frame, selection.where, days) if selection.where else None
        for name in selection.required:
            passing = 1 if condition is None else condition
            condition = np.where(_is_missing(frame[name]) & (passing != 0), np.nan, passing)
        rows = Rows(
            tuple(self._variables(frame, days)),
            frame.height,
            tuple(labels(category.expression) for category in plan.categories),
            weights(selection.weights),
            weights(selection.frequency),
            tuple(map(key, selection.keys)),
            start,
            absorbed=tuple(combine(list(map(labels, each.parts))) for each in plan.absorbed),
        )
        return Evaluated(
            rows, condition, gaps, lambda i: batch.locate(offset + i), batch.progress, carried
        )

    def _gaps_that_matter(self, frame: pl.DataFrame) -> dict[str, Array]:
        """For columns read only with ``is_missing`` or ``ifelse``: where that gives no value."""
        found: dict[str, Array] = {}
        expressions = [*self.plan.expressions, *self.selection.expressions()]
        lenient = [e for e in expressions if e.functions & {"is_missing", "ifelse"}]
        strict = {name for e in set(expressions).difference(lenient) for name in e.columns}
        for expression in lenient:
            lacking = _is_missing(series(frame, expression))
            for name in set(expression.columns).difference(strict, self.selection.required):
                found[name] = found.get(name, False) | lacking
        return found

    def _variables(self, frame: pl.DataFrame, days: Collection[str]) -> Iterator[Array]:
        splines = {spline.first: spline for spline in self.plan.splines}
        count = len(self.plan.variables) if self.with_response else self.plan.n_predictors
        for i, variable in enumerate(self.plan.variables[:count]):
            if self.plan.from_arrays:
                yield numbers(frame, Expression.of_column(variable.name))
            elif variable.expression is not None:
                yield numbers(frame, variable.expression, days)
            elif i in splines:
                values = numbers(frame, splines[i].expression, days).astype(np.float64)
                yield spline_columns(splines[i], values)


def _is_missing(column: pl.Series) -> Array:
    return (column.fill_nan(None) if column.dtype.is_float() else column).is_null().to_numpy()
