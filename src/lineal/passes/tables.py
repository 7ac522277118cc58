"""Opens a table or a file as a `Feed`: for a formula, or for a model that was fitted from one.

Most of the work is to tell the source which columns are wanted, and whether each is read as
numbers, labels or text.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from lineal.design import Levels, Rows, Selection
from lineal.design.column_types import answers_by_codes, column_type
from lineal.design.frames import FrameEvaluator
from lineal.design.labels import is_number
from lineal.design.plan import Category, ColumnType, Plan, Spline, Variable
from lineal.design.planning import make_plan
from lineal.design.splines import choose_knots
from lineal.design.timeline import evaluated
from lineal.errors import DataError, warn
from lineal.formula import Expression, Factor, Formula, Term, parse_formula
from lineal.formula.nodes import column_uses, columns_compared_by_size
from lineal.kernels import Array, side_by_side
from lineal.passes.base import Running
from lineal.passes.cohorts import may_have_cohorts, settle_cohorts
from lineal.passes.combined_labels import open_with_combined_labels
from lineal.passes.feed import Feed
from lineal.passes.series.opening import SeriesNeeds
from lineal.sources import Source, Wanted, is_dask, open_source
from lineal.sources.memory.columns import comes_from
from lineal.support.alignment import compare_indexes, indexes_of

_COMPATIBLE = {"float32": "number", "boolean": "number", "datetime": "date"}
"""The kinds of column that may stand for another when a model is given new rows."""
_TIMES = ("date", "datetime", "duration")
_SPLINE_CALL = re.compile(r"\b[bn]s\s*\(")
_HOLDS = {
    "number": "numbers",
    "date": "dates",
    "duration": "durations",
}


def open_table(data: Any, wanted: Wanted, replay: bool = False, ordered: bool = False) -> Source:
    """`open_source`, which takes a Dask or Spark frame too."""
    if comes_from(data, "pyspark"):
        from lineal.passes.spark.source import SparkSource

        return SparkSource(data, wanted)
    if is_dask(data):
        from lineal.passes.dask_frames import DaskSource

        return DaskSource(data, wanted)
    return open_source(data, wanted, replay=replay, ordered=ordered)


def _open(
    data: Any, wanted: Wanted, selection: Selection, replay: bool, needs: SeriesNeeds
) -> Source:
    """The source, with the columns that the selection reads beside those that are `wanted`."""
    if selection.indexes:
        tables = data.values() if isinstance(data, Mapping) else [data]
        compare_indexes(indexes_of(("the data", each) for each in tables)[:1] + selection.indexes)
    ordered = selection.ordered or bool(selection.arrays() or needs)
    opener = partial(open_table, data, replay=replay or bool(needs), ordered=ordered)
    combining = partial(open_with_combined_labels, opener, selection=selection)
    wanted = _with_selection(wanted, selection)
    return needs.open(combining, wanted) if needs else combining(wanted)


def _feed(source: Source, evaluator: FrameEvaluator, running: Running) -> Feed:
    own_feed = getattr(source, "feed", None)  # a cluster's frame has one, which runs there
    if own_feed:
        return own_feed(evaluator)
    return Feed(
        evaluator.plan,
        evaluator.selection,
        running,
        evaluate=lambda: evaluator(source.batches()),
        source=source,
    )


def _with_selection(wanted: Wanted, selection: Selection) -> Wanted:
    """The wanted columns, and those of the weights, order, condition and labels."""
    numeric = selection.numbers()
    computed = [*numeric, *filter(None, [selection.where]), *selection.required_shifts]
    read = [name for expression in computed for name in expression.columns]
    keys = [name for key in selection.keys if isinstance(key, Expression) for name in key.columns]
    passed_on = [*keys, *selection.required, *selection.carried]
    # Nothing is computed from these, so they are left as the data spells them.
    untouched = set(passed_on).difference(wanted.columns, read)

    numbers = {expression.column for expression in numeric if expression.column}
    numbers.update(*(expression.numeric_columns for expression in computed))
    merged = replace(
        wanted,
        columns=tuple(dict.fromkeys([*wanted.columns, *read, *passed_on])),
        numbers=wanted.numbers | numbers,
        labels=wanted.labels.difference(read) | (set() if wanted.everything else untouched),
        text=wanted.text | untouched.intersection(selection.carried),
    )
    return _with_uses(merged, computed)


def _with_uses(wanted: Wanted, expressions: Sequence[Expression]) -> Wanted:
    """Notes which columns the expressions compare, and which they give to ``date()``."""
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
) -> Feed:
    """The passes over the data, for the plan that the formula and the columns' types make.

    With `replay`, data that can be read only once is kept for further passes. `reserved` columns,
    like those of the weights, are no part of ``.``.
    """
    parsed = parse_formula(text)
    wanted = Wanted(
        parsed.columns,
        everything=parsed.has_dot,
        numbers=parsed.numeric_columns,
        labels=parsed.label_columns | frozenset(reserved).difference(parsed.columns),
        at_once=parsed.absorbs,
    )
    # Absorbing takes several passes, and a spline's knots or sunab's periods one of their own.
    has_cohorts = may_have_cohorts(text)
    replay = replay or parsed.absorbs or has_cohorts or _SPLINE_CALL.search(text) is not None
    needs = SeriesNeeds(selection.timeline, parsed.expressions, selection)
    source = _open(data, _with_uses(wanted, parsed.expressions), selection, replay, needs)
    try:
        apart = {*reserved, *(expression.column for expression in selection.numbers())}
        dot = [name for name in source.schema if name not in apart] if parsed.has_dot else []
        formula = parsed.expand(dot)
        columns = _column_types(formula, source.schema)
        if has_cohorts:
            formula, selection = settle_cohorts(
                formula,
                columns,
                dot,
                selection,
                open_feed=lambda plan: _feed(source, FrameEvaluator(plan, selection), running),
            )
        splines = list(dict.fromkeys(factor for factor in formula.factors if factor.kind == "bs"))
        knots = {}
        if splines:
            knots = _find_knots(splines, formula, columns, source, selection, running)
        timeline = getattr(source, "timeline", selection.timeline)
        plan = make_plan(formula, columns, knots, dot, timeline)
        return _feed(source, FrameEvaluator(plan, selection), running)
    except BaseException:
        source.close()
        raise


def _column_types(formula: Formula, schema: Mapping[str, pl.DataType]) -> list[ColumnType]:
    """The type of each column that the formula reads, in the data's order."""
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
    """Each spline's knots, from a pass that keeps its column for the rows that the fit will use.

    The pass reads the whole formula, with each spline made a straight line, so that it leaves out
    the same incomplete rows as the fit.
    """

    def straight(factor: Factor) -> Factor:
        return Factor(factor.name, "center", factor.expression) if factor.kind == "bs" else factor

    first = [Term((straight(factor),)) for factor in splines]
    rest = [
        Term(tuple(map(straight, term.factors))) for term in formula.terms + formula.instruments
    ]
    random = tuple(
        replace(each, terms=tuple(Term(tuple(map(straight, t.factors))) for t in each.terms))
        for each in formula.random
    )
    straightened = replace(formula, terms=(*first, *rest), instruments=(), random=random)
    plan = make_plan(straightened, columns, {})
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
    """The passes over more rows for a fitted plan, whose categories have these `levels`.

    Each column's type must mean what it did when the plan was fitted.
    """
    names = {c.name for c in plan.columns} if with_response else set(plan.predictor_columns)
    columns = [column for column in plan.columns if column.name in names]
    computed = names & _computed_columns(plan)
    labels = names - computed
    any_type = _read_only_as_dates(plan)
    text = {column.name for column in columns if column.kind == "text"} - any_type
    # A date or a time that is only a label is spelled as its type has it, so needs that type.
    times = {column.name for column in columns if column.kind in _TIMES} - any_type
    wanted = Wanted(
        tuple(column.name for column in columns),
        numbers=frozenset((computed - text - any_type) | times),
        labels=frozenset(labels - text - times),
        text=frozenset(text),
        at_once=bool(plan.absorbed),
    )
    needs = SeriesNeeds(plan.timeline, evaluated(plan, with_response), selection)
    source = _open(data, _with_uses(wanted, plan.expressions), selection, replay, needs)
    try:
        lenient = (labels & _declared_labels(plan)) | (text & _with_numbered_levels(plan, levels))
        adapted = []
        for fitted in columns:
            if answers_by_codes(fitted, source.schema[fitted.name]):
                continue
            if fitted.name not in any_type:
                _check_type(fitted, source, lenient=fitted.name in lenient)
            found = column_type(fitted.name, source.schema[fitted.name])
            may_convert = fitted.kind == "datetime" or fitted.name in times or fitted.name in text
            if may_convert and (found.kind != fitted.kind or found.zone != fitted.zone):
                adapted.append(fitted)
        reordered = _in_another_order(plan, selection, columns, source)
        evaluator = FrameEvaluator(
            plan, selection, with_response, source.blank, tuple(adapted), reordered
        )
        return _feed(source, evaluator, running)
    except BaseException:
        source.close()
        raise


def _in_another_order(
    plan: Plan, selection: Selection, columns: Sequence[ColumnType], source: Source
) -> tuple[ColumnType, ...]:
    """The text columns that are compared by size, and are not ordered as they were in the fit."""
    expressions = (*plan.expressions, *selection.expressions())
    compared = {name for each in expressions for name in columns_compared_by_size(each.node)}
    compared -= {*plan.value_labels}  # Those are always put in order.
    return tuple(
        fitted
        for fitted in columns
        if fitted.kind == "text"
        and fitted.name in compared
        and column_type(fitted.name, source.schema[fitted.name]).order != fitted.order
    )


def _computed_columns(plan: Plan) -> set[str]:
    """The columns that are numbers or enter an expression, as opposed to being just labels."""
    parts: list[Variable | Spline | Category] = [*plan.variables, *plan.splines]
    parts += [category for category in plan.categories if not category.expression.column]
    computed: set[str] = set()
    for part in parts:
        computed.update(part.expression.columns if part.expression else [part.name])
    computed.update(*(label.columns for label in plan.absorbed_labels if not label.column))
    return computed


def _read_only_as_dates(plan: Plan) -> set[str]:
    """The columns that only ``date()`` reads. It takes any spelling, whichever it had at first."""
    uses = Counter(name for each in plan.expressions for name, _ in column_uses(each.node))
    dated = Counter(name for each in plan.expressions for name in each.date_columns)
    return {name for name in dated if dated[name] == uses[name]}


def _declared_labels(plan: Plan) -> set[str | None]:
    """The columns that the formula itself makes labels: by ``C()``, ``i()`` or a bar."""
    declared = {
        category.expression.column
        for category in plan.categories
        if category.name != category.expression.column or category.omitted is not None
    }
    return declared | {label.column for label in plan.absorbed_labels}


def _with_numbered_levels(plan: Plan, levels: Levels) -> set[str | None]:
    """The columns of the categories that have a level which looks like a number."""
    return {
        category.expression.column
        for category, known in zip(plan.categories, levels, strict=False)
        if any(map(is_number, known))
    }


def _check_type(fitted: ColumnType, source: Source, lenient: bool) -> None:
    """Refuse a column whose type has changed. A `lenient` label may be a number or its text."""
    found = column_type(fitted.name, source.schema[fitted.name])
    was = _COMPATIBLE.get(fitted.kind, fitted.kind)
    now = _COMPATIBLE.get(found.kind, found.kind)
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
