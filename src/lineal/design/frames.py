"""Evaluates a plan on batches of typed columns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
import polars as pl

from lineal.design.column_types import (
    NUMBERS,
    as_fitted,
    as_labels,
    as_stored_numbers,
    blank_type,
    in_fitted_order,
)
from lineal.design.evaluation import (
    Scope,
    condition_values,
    is_missing,
    series,
)
from lineal.design.labels import combine, encode
from lineal.design.plan import ColumnType, Plan
from lineal.design.rows import Evaluated, Labels, Rows
from lineal.design.selection import PerRow, Selection
from lineal.design.splines import spline_columns
from lineal.design.timeline import evaluated
from lineal.design.watch import Watch
from lineal.formula import Expression
from lineal.formula.binding import bind
from lineal.formula.nodes import ROW, Node, column_uses
from lineal.formula.shifts import reads, shifted_name
from lineal.formula.spelling import spell
from lineal.formula.stored import Stored, StoredTime
from lineal.kernels import Array
from lineal.sources import Batch

_SPLINE_CELLS = 4_000_000
"""How many values of splines' columns are held at a time, which cuts a batch into smaller ones."""
_TAKE_GAPS = frozenset({"is_missing", "ifelse", "sunab"})
"""The functions that may have a value where a column has none."""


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
    adapted: tuple[ColumnType, ...] | None = None
    """The fitted types of the columns that may now have another type or zone.

    None for a plan that is being fitted for the first time, whose rows are then watched.
    """
    reordered: tuple[ColumnType, ...] = ()
    """The fitted types of the text columns that must be given the order that they had then."""
    _watched: list[bool] = field(default_factory=list, init=False, compare=False, repr=False)
    """Has an entry once a pass has been watched, so that later ones repeat no warning."""

    def __call__(self, batches: Iterable[Batch], start: int | None = None) -> Iterator[Evaluated]:
        """Evaluate all of a source's batches; or with `start`, a part that follows so many rows."""
        is_new_fit = self.adapted is None and self.with_response and not self.plan.from_arrays
        is_watched = is_new_fit and start is None and not self._watched
        watch = Watch(self.plan, self.selection) if is_watched else None
        spline_width = sum(spline.size for spline in self.plan.splines)
        before = end = start or 0
        for batch in batches:
            end = before + batch.start + batch.frame.height
            self.selection.check_length(end, complete=False)
            if watch:
                watch.add(batch)
            step = _SPLINE_CELLS // spline_width if spline_width else batch.frame.height or 1
            for offset in range(0, batch.frame.height, step):
                yield self._evaluate(batch, offset, step, before + batch.start + offset)
        self.selection.check_length(end)
        if watch:
            self._watched.append(True)
            watch.finish()

    @cached_property
    def counts_rows(self) -> bool:
        """Whether any expression calls ``row()``."""
        expressions = (*self.plan.expressions, *self.selection.expressions())
        return any(expression.counts_rows for expression in expressions)

    def _evaluate(self, batch: Batch, offset: int, size: int, start: int) -> Evaluated:
        """`size` rows of the batch from `offset`, which follow `start` rows of the source."""
        plan, selection = self.plan, self.selection
        frame = batch.frame if size == batch.frame.height else batch.frame.slice(offset, size)
        window = slice(start, start + frame.height)
        carried = None
        if selection.carried:
            carried = pl.DataFrame(list(map(frame.get_column, selection.carried)))
        if self.counts_rows:
            numbered = pl.int_range(window.start + 1, window.stop + 1, eager=True)
            frame = frame.with_columns(numbered.alias(ROW))
        as_read = frame
        frame = self._in_fitted_types(frame, batch.stored)
        if batch.places is not None:
            frame = frame.with_columns(self._shifted_in_fitted_types(as_read, batch.stored))
        scope = Scope(
            frame,
            days=[column.name for column in self.adapted or () if column.kind == "date"],
            stored=_for_terms({**batch.stored, **plan.value_labels}),
        )

        @cache  # A column is often both absorbed and clustered on.
        def labels(expression: Expression) -> Labels:
            values = scope.series(expression)
            if expression.column in scope.days and values.dtype == pl.Datetime:
                values = values.dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
            return encode(values)

        def weights(given: PerRow) -> Array | None:
            if isinstance(given, Expression):
                return np.ascontiguousarray(scope.numbers(given), dtype=np.float64)
            return None if given is None else given[window]

        def key(given: PerRow) -> Labels:
            if isinstance(given, Expression):
                return encode(series(frame, given)) if scope.days else labels(given)
            return encode(given[window])

        condition = self._condition(scope, as_read, batch.stored)
        rows = Rows(
            values=tuple(self._variables(scope)),
            count=frame.height,
            categories=tuple(labels(category.expression) for category in plan.categories),
            weights=weights(selection.weights),
            frequency=weights(selection.frequency),
            keys=tuple(map(key, selection.keys)),
            start=start,
            absorbed=tuple(combine(list(map(labels, each.parts))) for each in plan.label_factors),
            places=None
            if batch.places is None
            else batch.places.take(slice(offset, offset + size)),
        )
        return Evaluated(
            rows=rows,
            condition=condition,
            gaps=lambda positions: self._gaps(scope, window, positions),
            locate=lambda row: batch.locate(offset + row),
            progress=batch.progress,
            carried=carried,
        )

    def _in_fitted_types(self, frame: pl.DataFrame, stored: Mapping[str, Stored]) -> pl.DataFrame:
        """The frame with each of the plan's columns in the type that the plan knows."""
        for column in self.plan.columns if self.blank else ():
            if column.name in self.blank:
                frame = frame.with_columns(pl.lit(None, blank_type(column)).alias(column.name))
        for name, labels in self.plan.value_labels.items():
            if name in frame.columns:
                frame = frame.with_columns(as_labels(frame[name], labels))
        for column in self.adapted or ():
            frame = frame.with_columns(as_fitted(frame[column.name], column).alias(column.name))
        for column in self.reordered:
            frame = frame.with_columns(in_fitted_order(frame[column.name], column))
        for column in self.plan.columns if stored else ():
            behind = stored.get(column.name)
            if behind and column.kind in NUMBERS and not self._takes_any_date(column.name, behind):
                frame = frame.with_columns(as_stored_numbers(frame[column.name], behind))
        return frame

    @cached_property
    def _shifts(self) -> list[Node]:
        """The calls of ``lag``, ``lead`` and ``diff`` that it evaluates."""
        expressions = (*evaluated(self.plan, self.with_response), *self.selection.expressions())
        return list(dict.fromkeys(shift.node for each in expressions for shift in each.shifts))

    def _shifted_in_fitted_types(
        self, frame: pl.DataFrame, stored: Mapping[str, Stored]
    ) -> list[pl.Series]:
        """The frame's columns of the rows at other times, converted as its own are."""
        shifted = {(name, at) for node in self._shifts for name, at in reads(node) if at and name}
        columns = []
        for name, at in shifted:
            moved = frame.with_columns(frame[shifted_name(name, at)].alias(name))
            columns.append(self._in_fitted_types(moved, stored)[name].alias(shifted_name(name, at)))
        return columns

    def _takes_any_date(self, name: str, stored: Stored) -> bool:
        """Whether the column holds true dates that only ``date()`` reads, which takes them too."""
        if not isinstance(stored, StoredTime) or stored.periods:
            return False
        expressions = self.plan.expressions
        uses = sum(used == name for each in expressions for used, _ in column_uses(each.node))
        return 0 < uses == sum(each.date_columns.count(name) for each in expressions)

    def _condition(
        self, scope: Scope, as_read: pl.DataFrame, stored: Mapping[str, Stored]
    ) -> Array | None:
        """`Evaluated.condition`. It is undecided for a wanted row that lacks a required column."""
        condition = None
        if where := self.selection.where:
            # Where the plan takes labels or dates for their numbers, a condition may name either.
            both = [name for name in stored if scope.frame[name].dtype.is_numeric()]
            frame = scope.frame.with_columns(map(as_read.get_column, both)) if both else scope.frame
            known: Mapping[str, Stored] = {**stored, **self.plan.value_labels}
            if known and not _is_on_stored_dates(where, frame, known):
                known = scope.stored
            condition = condition_values(frame, bind(where, known), scope.days)
        required = [scope.frame[name] for name in self.selection.required]
        required += map(scope.series, self.selection.required_shifts)
        for lacking in map(is_missing, required):
            if lacking.any():
                passing = 1 if condition is None else condition
                condition = np.where(lacking & (passing != 0), np.nan, passing)
        return condition

    def _gaps(self, scope: Scope, window: slice, positions: Array) -> Mapping[str, Array]:
        """For each input, which of the rows at these positions lack it."""
        selection = self.selection
        names = [column.name for column in self.plan.columns] + list(selection.required)
        names += [name for expression in selection.expressions() for name in expression.columns]
        names += [ROW] if self.counts_rows else []
        shifted = [shifted_name(*read) for node in self._shifts for read in reads(node)]
        wanted = dict.fromkeys([*names, *shifted])
        some = pl.DataFrame([scope.frame[name].gather(positions) for name in wanted])
        masks = {name: is_missing(some[name]) for name in names}
        for name, matters in self._gaps_that_matter(scope._replace(frame=some)).items():
            masks[name] = masks[name] & matters
        if self._shifts:
            masks = self._with_gaps_in_time(masks, some)
        for name, array in selection.arrays().items():
            masks[f"({name})"] = is_missing(pl.Series(array[window]).gather(positions))
        return masks

    def _with_gaps_in_time(self, masks: dict[str, Array], rows: pl.DataFrame) -> dict[str, Array]:
        """A lag is an input of its own. A column that is read only at other times is none."""
        expressions = (*self.plan.expressions, *self.selection.expressions())
        every = {read for each in expressions for read in reads(each.node)}
        own = {name for name, at in every if not at}.union(self.selection.required)
        only_shifted = {name for name, _ in every} - own
        masks = {name: mask for name, mask in masks.items() if name not in only_shifted}
        for node in self._shifts:
            columns = (rows[shifted_name(name, at)] for name, at in reads(node) if at and name)
            absent = (~rows[shifted_name(name, at)] for name, at in reads(node) if not name)
            lacking = [*map(is_missing, columns), *(each.to_numpy() for each in absent)]
            masks[spell(node)] = np.logical_or.reduce([np.zeros(rows.height, bool), *lacking])
        return masks

    def _gaps_that_matter(self, scope: Scope) -> dict[str, Array]:
        """For columns read only by functions that take gaps: where that gives no value."""
        found: dict[str, Array] = {}
        expressions = [*self.plan.expressions, *self.selection.expressions()]
        lenient = [e for e in expressions if e.functions & _TAKE_GAPS]
        strict = {name for e in set(expressions).difference(lenient) for name in e.columns}
        for expression in lenient:
            lacking = is_missing(scope.series(expression))
            for name in set(expression.columns).difference(strict, self.selection.required):
                found[name] = found.get(name, False) | lacking
        return found

    def _variables(self, scope: Scope) -> Iterator[Array]:
        """The values of the plan's variables. Those of a spline come as one matrix."""
        splines = {spline.first: spline for spline in self.plan.splines}
        count = len(self.plan.variables) if self.with_response else self.plan.n_predictors
        for i, variable in enumerate(self.plan.variables[:count]):
            if self.plan.from_arrays:
                yield scope.numbers(Expression.of_column(variable.name))
            elif variable.expression is not None:
                yield scope.numbers(variable.expression)
            elif i in splines:
                values = scope.numbers(splines[i].expression).astype(np.float64)
                yield spline_columns(splines[i], values)


def _for_terms(stored: dict[str, Stored]) -> dict[str, Stored]:
    """The same, but with every date counted from 1970 in arithmetic, like any other."""
    return {
        name: replace(each, in_arithmetic=False) if isinstance(each, StoredTime) else each
        for name, each in stored.items()
    }


def _is_on_stored_dates(
    where: Expression, frame: pl.DataFrame, stored: Mapping[str, Stored]
) -> bool:
    """Whether all the dates in a condition count by their stored numbers, and so alike."""
    times = [stored.get(name) for name in where.columns if frame[name].dtype.is_temporal()]
    are_stored = all(isinstance(each, StoredTime) and each.in_arithmetic for each in times)
    return are_stored and "date" not in where.functions
