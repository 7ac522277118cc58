"""Evaluates a plan on batches of typed columns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lineal.design.labels import encode
from lineal.design.plan import ColumnKind, ColumnType, Plan
from lineal.design.rows import Evaluated, Labels, Rows
from lineal.design.selection import PerRow, Selection
from lineal.design.splines import spline_columns
from lineal.errors import DataError
from lineal.formula import Expression, as_number
from lineal.kernels import Array
from lineal.sources import Batch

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


def column_type(name: str, dtype: pl.DataType) -> ColumnType:
    order = tuple(dtype.categories) if isinstance(dtype, pl.Enum) else ()
    return ColumnType(name, _KINDS.get(dtype.base_type(), "number"), order)


def numbers(frame: pl.DataFrame, expression: Expression) -> Array:
    """The expression's values, NaN where missing. A plain numeric column is not copied."""
    column = series(frame, expression)
    if column.dtype.base_type() not in _IN_PLACE or (
        column.has_nulls() and not column.dtype.is_float()
    ):
        column = column.rename(expression.column or expression.text)
        one = column.to_frame()
        column = one.select(
            as_number(Expression.of_column(column.name).to_polars(one.schema), column.dtype)
        ).to_series()
    return column.to_numpy()


def series(frame: pl.DataFrame, expression: Expression) -> pl.Series:
    if expression.column is not None:
        return frame.get_column(expression.column)
    return frame.select(expression.to_polars(frame.schema)).to_series()


def condition_values(frame: pl.DataFrame, where: Expression) -> Array:
    truth = series(frame, where)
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

        def weights(given: PerRow) -> Array | None:
            if isinstance(given, Expression):
                return np.ascontiguousarray(numbers(frame, given), dtype=np.float64)
            return None if given is None else given[window]

        def key(given: PerRow) -> Labels:
            return encode(series(frame, given) if isinstance(given, Expression) else given[window])

        def gaps(positions: Array) -> Mapping[str, Array]:
            names = [column.name for column in plan.columns] + list(selection.required)
            names += [name for expression in selection.expressions() for name in expression.columns]
            columns = {name: frame.get_column(name).gather(positions) for name in names}
            for name, array in selection.arrays().items():
                columns[f"({name})"] = pl.Series(array[window]).gather(positions)
            return {name: _is_missing(column) for name, column in columns.items()}

        condition = condition_values(frame, selection.where) if selection.where else None
        for name in selection.required:
            passing = 1 if condition is None else condition
            condition = np.where(_is_missing(frame[name]) & (passing != 0), np.nan, passing)
        rows = Rows(
            tuple(self._variables(frame)),
            frame.height,
            tuple(encode(series(frame, category.expression)) for category in plan.categories),
            weights(selection.weights),
            weights(selection.frequency),
            tuple(map(key, selection.keys)),
            start,
        )
        return Evaluated(
            rows, condition, gaps, lambda i: batch.locate(offset + i), batch.progress, carried
        )

    def _variables(self, frame: pl.DataFrame) -> Iterator[Array]:
        splines = {spline.first: spline for spline in self.plan.splines}
        count = len(self.plan.variables) if self.with_response else self.plan.n_predictors
        for i, variable in enumerate(self.plan.variables[:count]):
            if self.plan.from_arrays:
                yield numbers(frame, Expression.of_column(variable.name))
            elif variable.expression is not None:
                yield numbers(frame, variable.expression)
            elif i in splines:
                values = numbers(frame, splines[i].expression).astype(np.float64)
                yield spline_columns(splines[i], values)


def _is_missing(column: pl.Series) -> Array:
    return (column.fill_nan(None) if column.dtype.is_float() else column).is_null().to_numpy()
