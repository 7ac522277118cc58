"""Evaluates a plan on batches of typed columns."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from lineal.design.column_types import as_fitted, blank_type, column_type
from lineal.design.evaluation import (
    condition_values,
    is_missing,
    numbers,
    series,
)
from lineal.design.labels import combine, encode
from lineal.design.plan import ColumnType, Plan
from lineal.design.rows import Evaluated, Labels, Rows
from lineal.design.selection import PerRow, Selection
from lineal.design.splines import spline_columns
from lineal.formula import Expression
from lineal.kernels import Array
from lineal.sources import Batch

__all__ = ["FrameEvaluator", "column_type", "condition_values", "numbers", "series"]

_SPLINE_CELLS = 4_000_000
"""How many values of splines' columns are held at a time, which cuts a batch into smaller ones."""


@dataclass(frozen=True)
class FrameEvaluator:
    """Turns batches of typed columns into the rows that a plan and a selection ask for.

    It holds no data source, so that it can be sent to a worker.
    """

    plan: Plan
    selection: Selection
    with_response: bool = True
    """False for new rows, which are only to be predicted."""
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
        """`size` rows of the batch from `offset`, which follow `start` rows of the source."""
        plan, selection = self.plan, self.selection
        frame = batch.frame if size == batch.frame.height else batch.frame.slice(offset, size)
        window = slice(start, start + frame.height)
        carried = None
        if selection.carried:
            carried = pl.DataFrame(list(map(frame.get_column, selection.carried)))
        frame = self._in_fitted_types(frame)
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

        condition = self._condition(frame, days)
        rows = Rows(
            values=tuple(self._variables(frame, days)),
            count=frame.height,
            categories=tuple(labels(category.expression) for category in plan.categories),
            weights=weights(selection.weights),
            frequency=weights(selection.frequency),
            keys=tuple(map(key, selection.keys)),
            start=start,
            absorbed=tuple(combine(list(map(labels, each.parts))) for each in plan.absorbed),
        )
        return Evaluated(
            rows=rows,
            condition=condition,
            gaps=lambda positions: self._gaps(frame, window, positions),
            locate=lambda row: batch.locate(offset + row),
            progress=batch.progress,
            carried=carried,
        )

    def _in_fitted_types(self, frame: pl.DataFrame) -> pl.DataFrame:
        for column in self.plan.columns if self.blank else ():
            if column.name in self.blank:
                frame = frame.with_columns(pl.lit(None, blank_type(column)).alias(column.name))
        for column in self.adapted:
            frame = frame.with_columns(as_fitted(frame[column.name], column).alias(column.name))
        return frame

    def _condition(self, frame: pl.DataFrame, days: Collection[str]) -> Array | None:
        """`Evaluated.condition`. It is undecided for a wanted row that lacks a required column."""
        where = self.selection.where
        condition = condition_values(frame, where, days) if where else None
        for name in self.selection.required:
            passing = 1 if condition is None else condition
            condition = np.where(is_missing(frame[name]) & (passing != 0), np.nan, passing)
        return condition

    def _gaps(self, frame: pl.DataFrame, window: slice, positions: Array) -> Mapping[str, Array]:
        """For each input, which of the rows at these positions lack it."""
        selection = self.selection
        names = [column.name for column in self.plan.columns] + list(selection.required)
        names += [name for expression in selection.expressions() for name in expression.columns]
        some = pl.DataFrame([frame[name].gather(positions) for name in dict.fromkeys(names)])
        masks = {column.name: is_missing(column) for column in some}
        for name, matters in self._gaps_that_matter(some).items():
            masks[name] = masks[name] & matters
        for name, array in selection.arrays().items():
            masks[f"({name})"] = is_missing(pl.Series(array[window]).gather(positions))
        return masks

    def _gaps_that_matter(self, frame: pl.DataFrame) -> dict[str, Array]:
        """For columns read only with ``is_missing`` or ``ifelse``: where that gives no value."""
        found: dict[str, Array] = {}
        expressions = [*self.plan.expressions, *self.selection.expressions()]
        lenient = [e for e in expressions if e.functions & {"is_missing", "ifelse"}]
        strict = {name for e in set(expressions).difference(lenient) for name in e.columns}
        for expression in lenient:
            lacking = is_missing(series(frame, expression))
            for name in set(expression.columns).difference(strict, self.selection.required):
                found[name] = found.get(name, False) | lacking
        return found

    def _variables(self, frame: pl.DataFrame, days: Collection[str]) -> Iterator[Array]:
        """The values of the plan's variables. Those of a spline come as one matrix."""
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
