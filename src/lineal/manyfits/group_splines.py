"""Gives each group splines of its own, as `fit` would on that group's rows alone.

Even with its inner knots given, a spline has two more at the ends of the data's range, and those
differ from group to group. So a batch is read with each spline's x in the place of its columns,
which are made later, once a row's group is known.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lineal.design import Plan, Rows
from lineal.design.frames import FrameEvaluator
from lineal.design.planning import make_plan
from lineal.design.splines import choose_knots, spline_columns
from lineal.errors import DataError
from lineal.formula import parse_formula
from lineal.passes import Feed
from lineal.support.messages import advice, option

_ANY_COLUMN = "\0"
"""Stands for ``.`` before the data is open, so that a spline in ``.:bs(x)`` is not overlooked."""


def refuse_unplaced_knots(formula: str) -> None:
    """Knots at each group's own quantiles would give one term a different meaning in each."""
    for factor in parse_formula(formula).expand([_ANY_COLUMN]).factors:
        if factor.kind == "bs" and factor.knots is None:
            raise DataError(
                f"{factor.name} cannot be used here. Its knots would differ from group to group. "
                + advice(
                    "give them as knots=[...]",
                    "use poly()",
                    "fit each group alone with " + option("where"),
                )
            )


def reading_plan(plan: Plan) -> Plan:
    """The plan by which rows are read for any group. It serves for nothing but reading.

    Each spline becomes the linear one with the knots 0 and 1, whose only column is x itself.
    """
    if not plan.splines:
        return plan
    later_columns = {
        spline.first + column for spline in plan.splines for column in range(1, spline.size)
    }
    variables = [each for i, each in enumerate(plan.variables) if i not in later_columns]
    splines = [
        spline._replace(degree=1, knots=(0.0, 1.0), first=position, natural=False)
        for spline, position in zip(plan.splines, _positions_of_x(plan), strict=True)
    ]
    return replace(plan, variables=tuple(variables), splines=tuple(splines))


def reading_feed(feed: Feed) -> Feed:
    """The same open data, read by its `reading_plan`."""
    if not feed.plan.splines:
        return feed
    source = feed.source
    assert source is not None
    evaluator = FrameEvaluator(reading_plan(feed.plan), feed.selection)
    return Feed(
        evaluator.plan,
        feed.selection,
        feed.running,
        evaluate=lambda: evaluator(source.batches()),
        source=source,
    )


def own_plan(plan: Plan, batches: Iterable[Rows]) -> Plan:
    """The plan whose splines end where these rows do. They were read by its `reading_plan`."""
    if not plan.splines:
        return plan
    positions = _positions_of_x(plan)
    # The inner knots are given, so of each x only its least and its greatest value matter.
    extremes = []
    for rows in batches:
        extremes.append([rows.values[position].min() for position in positions])
        extremes.append([rows.values[position].max() for position in positions])
    formula = parse_formula(plan.formula).expand(plan.dot)
    factors = {factor.name: factor for factor in formula.factors}
    knots = {
        spline.name: choose_knots(factors[spline.name], values, counts=None)
        for spline, values in zip(plan.splines, np.transpose(extremes), strict=True)
    }
    return make_plan(formula, plan.columns, knots, plan.dot, plan.timeline)


def with_spline_columns(plan: Plan, rows: Rows) -> Rows:
    """Rows that were read by a `reading_plan`, as a group's own `plan` takes them."""
    if not plan.splines:
        return rows
    values = list(rows.values)
    for spline, position in zip(plan.splines, _positions_of_x(plan), strict=True):
        values[position] = spline_columns(spline, values[position].ravel())
    return replace(rows, values=tuple(values))


def _positions_of_x(plan: Plan) -> list[int]:
    """Where each spline is among a batch's values, in which all its columns are one entry."""
    positions = []
    merged = 0
    for spline in plan.splines:
        positions.append(spline.first - merged)
        merged += spline.size - 1
    return positions
