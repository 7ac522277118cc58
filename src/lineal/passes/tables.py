"""Opens a table or a file for a formula, or for a model that was fitted from one."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lineal.alignment import compare_indexes, indexes_of
from lineal.design import Levels, Rows, Selection
from lineal.design.frames import FrameEvaluator, column_type
from lineal.design.labels import is_number
from lineal.design.plan import Category, ColumnType, Plan, Spline, Variable
from lineal.design.planning import make_plan
from lineal.design.splines import choose_knots
from lineal.errors import DataError, warn
from lineal.formula import Expression, Factor, Formula, Term, parse_formula
from lineal.formula.nodes import column_uses
from lineal.kernels import Array, side_by_side
from lineal.passes.base import Running
from lineal.passes.feed import Feed
from lineal.sources import Source, Wanted, is_dask, open_source

_COMPATIBLE = {"float32": "number", "boolean": "number", "datetime": "date"}
_HOLDS = {
    "number": "numbers",
    "date": "dates",
    "duration": "durations",
}


def open_table(data: Any, wanted: Wanted, replay: bool = False, ordered: bool = False) -> Source:
    """`open_source`, which takes a Dask frame too."""
    if is_dask(data):
        from lineal.passes.dask_frames import DaskSource

        return DaskSource(data, wanted)
    return open_source(data, wanted, replay=replay, ordered=ordered)


def _open(data: Any, wanted: Wanted, selection: Selection, replay: bool) -> Source:
    if selection.indexes:
        tables = data.values() if isinstance(data, Mapping) else [data]
        compare_indexes(indexes_of(("the data", each) for each in tables)[:1] + selection.indexes)
    ordered = selection.ordered or bool(selection.arrays())
    return open_table(data, _with_selection(wanted, selection), replay, ordered)


def _feed(source: Source, evaluator: FrameEvaluator, running: Running) -> Feed:
    own_feed = getattr(source, "feed", None)  # a Dask frame's, which runs on its workers
    if own_feed:
        return own_feed(evaluator)
    plan, selection = evaluator.plan, evaluator.selection
    return Feed(plan, selection, running, lambda: evaluator(source.batches()), source=source)


def _with_selection(wanted: Wanted, selection: Selection) -> Wanted:
    weights = [e for e in (selection.weights, selection.frequency) if isinstance(e, Expression)]
    computed = [*weights, *([selection.where] if selection.where else [])]
    read = [name for expression in computed for name in expression.columns]
    keys = [name for key in selection.keys if isinstance(key, Expression) for name in key.columns]
    new = {*keys, *selection.required, *selection.carried}.difference(wanted.columns, read)
    numbers = {e.column for e in weights if e.column}.union(*(e.numeric_columns for e in computed))
    merged = Wanted(
        tuple(
            dict.fromkeys([*wanted.columns, *read, *keys, *selection.required, *selection.carried])
        ),
        wanted.everything,
        wanted.numbers | numbers,
        wanted.labels.difference(read) | (set() if wanted.everything else new),
        wanted.text | new.intersection(selection.carried),
        wanted.compared,
        wanted.dates,
        at_once=wanted.at_once,
    )
    return _with_uses(merged, computed)


def _with_uses(wanted: Wanted, expressions: Sequence[Expression]) -> Wanted:
    compared = wanted.compared.union(*(each.compared_columns for each in expressions))
    dates = wanted.dates.union(*(each.date_columns for each in expressions))
    return replace(wanted, compared=compared, dates=dates)


def open_formula(
    text: str,
    data: Any,
    selection: Selection,
    running: Running,
    *,
    replay: bool = False,
    reserved: Collection[str] = (),
    splines_refusal: str | None = None,
) -> Feed:
    """`reserved` columns, like those of the weights, are no part of ``.``.

    With `splines_refusal`, a ``bs`` term is an error that ends with that sentence.
    """
    parsed = parse_formula(text)
    labels = parsed.label_columns | frozenset(reserved).difference(parsed.columns)
    wanted = Wanted(
        parsed.columns, parsed.has_dot, parsed.numeric_columns, labels, at_once=parsed.absorbs
    )
    # Absorbing takes several passes, and a spline's knots one of their own.
    replay = replay or parsed.absorbs or re.search(r"\b[bn]s\s*\(", text) is not None
    source = _open(data, _with_uses(wanted, parsed.expressions), selection, replay)
    try:
        weights = (selection.weights, selection.frequency)
        apart = {*reserved, *(e.column for e in weights if isinstance(e, Expression))}
        dot = [name for name in source.schema if name not in apart] if parsed.has_dot else []
        formula = parsed.expand(dot)
        columns = _column_types(formula, source.schema)
        splines = list({f: None for f in formula.factors if f.kind == "bs"})
        if splines and splines_refusal:
            raise DataError(f"{splines[0].name} cannot be used here. {splines_refusal}")
        knots = (
            _find_knots(splines, formula, columns, source, selection, running) if splines else {}
        )
        return _feed(
            source, FrameEvaluator(make_plan(formula, columns, knots, dot), selection), running
        )
    except BaseException:
        source.close()
        raise


def _column_types(formula: Formula, schema: Mapping[str, pl.DataType]) -> list[ColumnType]:
    used = formula.columns
    if formula.intercept and any(term.name == "Intercept" for term in formula.terms):
        raise DataError(
            "A column is named 'Intercept', like the term that lineal adds itself. Remove it from "
            "the formula (after a dot: - Intercept), or rename it."
        )
    return [column_type(name, dtype) for name, dtype in schema.items() if name in used]


def _find_knots(
    splines: Sequence[Factor],
    formula: Formula,
    columns: Sequence[ColumnType],
    source: Source,
    selection: Selection,
    running: Running,
) -> dict[str, tuple[float, ...]]:
    """A pass that keeps each spline's column, for just the rows that the fit will use."""

    def straight(factor: Factor) -> Factor:
        return Factor(factor.name, "center", factor.expression) if factor.kind == "bs" else factor

    first = [Term((straight(factor),)) for factor in splines]
    rest = [
        Term(tuple(map(straight, term.factors))) for term in formula.terms + formula.instruments
    ]
    plan = make_plan(replace(formula, terms=(*first, *rest), instruments=()), columns, {})
    variables = [term.factors[0].variable for term in plan.terms[: len(splines)]]  # type: ignore[union-attr]

    def step(rows: Rows) -> list[Array]:
        counts = [] if rows.frequency is None else [rows.frequency]
        return [side_by_side([*(rows.values[i] for i in variables), *counts])]

    feed = _feed(source, FrameEvaluator(plan, selection), running)
    values = np.concatenate(feed.reduce(step, list.__add__))
    counts = None if selection.frequency is None else values[:, -1]
    return {f.name: choose_knots(f, values[:, i], counts) for i, f in enumerate(splines)}


def reopen_table(
    plan: Plan,
    data: Any,
    selection: Selection,
    running: Running,
    *,
    with_response: bool = True,
    replay: bool = False,
    levels: Levels = (),
) -> Feed:
    """The plan's columns, whose types must mean what they did when it was fitted."""
    names = {c.name for c in plan.columns} if with_response else set(plan.predictor_columns)
    columns = [column for column in plan.columns if column.name in names]
    parts: list[Variable | Spline | Category] = [*plan.variables, *plan.splines, *plan.categories]
    computed = {
        name
        for part in parts
        if not (isinstance(part, Category) and part.expression.column)
        for name in (part.expression.columns if part.expression else [part.name])
    }
    computed.update(*(each.columns for each in plan.absorbed_labels if not each.column))
    # date() takes any spelling, whichever it was given at first.
    uses = Counter(name for each in plan.expressions for name, _ in column_uses(each.node))
    dated = Counter(name for each in plan.expressions for name in each.date_columns)
    free = {name for name in dated if dated[name] == uses[name]}
    text = frozenset(column.name for column in columns if column.kind == "text") - free
    labels = frozenset(names - computed)
    wanted = Wanted(
        tuple(c.name for c in columns),
        False,
        frozenset(names & computed) - text - free,
        labels - text,
        text,
    )
    # A date or a time that is only a label is spelled as its type has it, so needs that type.
    times = {c.name for c in columns if c.kind in ("date", "datetime", "duration")} - free
    wanted = replace(wanted, numbers=wanted.numbers | times, labels=wanted.labels - times)
    wanted = replace(wanted, at_once=bool(plan.absorbed))
    source = _open(data, _with_uses(wanted, plan.expressions), selection, replay)
    try:
        explicit = {c.expression.column for c in plan.categories if c.name != c.expression.column}
        explicit |= {c.expression.column for c in plan.categories if c.omitted is not None}
        explicit |= {each.column for each in plan.absorbed_labels}
        numbered = {
            category.expression.column
            for category, known in zip(plan.categories, levels, strict=False)
            if any(map(is_number, known))
        }
        adapted = []
        for column in columns:
            if column.name not in free:
                lenient = column.name in labels & explicit or column.name in numbered & text
                _check_type(column, source, lenient)
            found = column_type(column.name, source.schema[column.name])
            is_time = column.kind == "datetime" or column.name in times
            if (is_time or column.name in text) and (found.kind, found.zone) != (
                column.kind,
                column.zone,
            ):
                adapted.append(column)
        evaluator = FrameEvaluator(plan, selection, with_response, source.blank, tuple(adapted))
        return _feed(source, evaluator, running)
    except BaseException:
        source.close()
        raise


def _check_type(fitted: ColumnType, source: Source, lenient: bool) -> None:
    """A `lenient` label may be a number in one table and its text in another."""
    found = column_type(fitted.name, source.schema[fitted.name])
    was, now = (_COMPATIBLE.get(column.kind, column.kind) for column in (fitted, found))
    if fitted.zone == "" and found.zone not in (None, "", "UTC"):
        warn(
            f"Column {fitted.name!r} had no time zone when the model was fitted, so its times are "
            f"read by the clock of {found.zone}. If the fitted times were UTC, convert these to it."
        )
    if was == now or fitted.name in source.blank or (lenient and "text" in (was, now)):
        return
    raise DataError(
        f"Column {fitted.name!r} held {_HOLDS.get(was, was)} when the model was fitted, but in "
        f"{source.name} its type has changed to {_HOLDS.get(now, now)}. Convert it to "
        f"{_HOLDS.get(was, was)}."
    )
