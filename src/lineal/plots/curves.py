"""A model as curves against its one numeric predictor."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lineal.design import ColumnType, Labels, Plan, Rows, Selection
from lineal.design.tiles import level_codes
from lineal.fitting.answers.effects import is_zero_one
from lineal.fitting.reopening import without_groups
from lineal.formula import Expression, as_number
from lineal.kernels import Array
from lineal.kinds import level_effects
from lineal.model import Model, Predictor
from lineal.model.prediction import Interval
from lineal.solvers import Solution

if TYPE_CHECKING:
    import polars as pl

_STEPS = 300
_WIDE_RATIO = 30
"""Over a range with a larger ratio of its ends, log(x) and 1/x bend within the first even step."""


def steps_between(low: float, high: float, even: int, geometric: int) -> Array:
    """Places at which to evaluate a curve: evenly spaced, and over a wide range also in ratio."""
    steps = np.linspace(low, high, even)
    if low > 0 and high / _WIDE_RATIO > low:
        return np.append(steps, np.geomspace(low, high, geometric))
    return steps


@dataclass(frozen=True)
class CurveLayout:
    """The column along the horizontal axis, and the levels that each get a curve."""

    column: ColumnType
    position: int | None
    """Where `Rows.values` has the column as it is. If nowhere, it travels as the first key."""
    group: str | None = None
    levels: tuple[str, ...] = ("",)
    switch: ColumnType | None = None
    """The group, if it is a column of Booleans or of 0 and 1. It travels as the last key."""

    @classmethod
    def of(cls, solution: Solution) -> "CurveLayout | None":
        """None unless there is one numeric column, with at most one category or switch."""
        basis = solution.coding.basis
        plan = basis.plan
        if level_effects(solution).factors:
            return None
        if plan.from_arrays:
            return cls(plan.columns[0], 0) if plan.n_predictors == 1 else None
        expressions = [variable.expression for variable in plan.variables[: plan.n_predictors]]
        expressions += [spline.expression for spline in plan.splines]
        if any(expression and expression.shifted_reads for expression in expressions):
            # A lag cannot be made up from a column, so it is the axis itself, if it is alone.
            is_alone = len(expressions) == 1 and not (plan.categories or plan.random)
            return cls(ColumnType(plan.variables[0].name, "number"), 0) if is_alone else None
        used = {name for expression in expressions if expression for name in expression.columns}
        columns = [column for column in plan.columns if column.name in used]
        switches = [column for column in columns if column.kind == "boolean"]
        if len(columns) == 2 and not switches:  # Alone, a column of 0 and 1 is the axis.
            switches = [column for column in columns if _is_zero_one(solution, column)][-1:]
        columns = [column for column in columns if column not in switches]
        if (
            len(columns) != 1
            or columns[0].kind == "text"
            or len(switches) + len(plan.categories) > 1
        ):
            return None
        layout = cls(columns[0], _position(plan, columns[0]))
        if switches:
            (switch,) = switches
            levels = ("False", "True") if switch.kind == "boolean" else ("0", "1")
            return replace(layout, group=switch.name, levels=levels, switch=switch)
        if plan.categories:
            category = plan.categories[0]
            name = category.expression.column or category.name
            return replace(layout, group=name, levels=basis.levels[0])
        return layout

    @property
    def keys(self) -> tuple[Expression, ...]:
        """The columns that the rows must carry as labels, for `x` and `groups` to read."""
        names = [self.column.name] if self.position is None else []
        if self.switch:
            names.append(self.switch.name)
        return tuple(map(Expression.of_column, names))

    def x(self, rows: Rows) -> Array:
        if self.position is not None:
            return np.ravel(rows.densified().values[self.position]).astype(np.float64)
        return _numbers(rows.keys[0])

    def has_curve(self, rows: Rows) -> Array | bool:
        """Whether each row belongs to a curve. In new rows, a switch may be neither 0 nor 1."""
        return np.isin(_numbers(rows.keys[-1]), (0, 1)) if self.switch else True

    def dtype(self, rows: Rows) -> "pl.DataType | None":
        """The type of a column of times, which knows their unit and zone."""
        is_time = self.column.kind in ("date", "datetime", "duration")
        return rows.keys[0].names.dtype if is_time else None

    def groups(self, rows: Rows) -> Array:
        """Each row's position in `levels`."""
        if self.switch:
            return (_numbers(rows.keys[-1]) == 1).astype(np.int32)
        if self.group is None:
            return np.zeros(rows.count, dtype=np.int32)
        return level_codes(rows.categories[0], self.levels)


def _position(plan: Plan, column: ColumnType) -> int | None:
    """The variable that is this column as it stands, if there is one."""
    names = [v.expression and v.expression.column for v in plan.variables[: plan.n_predictors]]
    is_there = column.name in names and column.kind in ("number", "float32") and not plan.splines
    return names.index(column.name) if is_there else None


def _is_zero_one(solution: Solution, column: ColumnType) -> bool:
    plan = solution.coding.basis.plan
    names = [v.expression and v.expression.column for v in plan.variables[: plan.n_predictors]]
    return column.name in names and is_zero_one(solution, names.index(column.name))


def _numbers(labels: Labels) -> Array:
    import polars as pl

    names = labels.names.to_frame().select(as_number(pl.first(), labels.names.dtype))
    return names.to_series().to_numpy()[labels.codes]


class Reach(NamedTuple):
    """For each level, its rows and the range of x that they cover."""

    counts: Array
    low: Array
    high: Array
    dtype: Any

    @classmethod
    def of(cls, x: Array, groups: Array, counts: Array, size: int, dtype: Any) -> "Reach":
        finite = np.isfinite(x)
        x = x[finite]
        groups = groups[finite]
        counts = counts[finite]
        low, high = np.full(size, np.inf), np.full(size, -np.inf)
        np.minimum.at(low, groups, x)
        np.maximum.at(high, groups, x)
        return cls(np.bincount(groups, counts, size), low, high, dtype)

    def plus(self, other: "Reach") -> "Reach":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Reach(self.counts + other.counts, low, high, self.dtype)


class Curve(NamedTuple):
    """The fitted values along one predictor."""

    x: Array
    y: Array
    limits: "tuple[Array, Array] | None"
    """The lower and the upper edge of its band."""


def curve(
    model: Model,
    layout: CurveLayout,
    reach: Reach,
    level: int,
    band: Interval,
    groups: tuple[Labels, ...] = (),
) -> Curve:
    """The prediction for one level, over that level's own range.

    For a mixed fit it is the population's, unless `groups` has one row's label in each factor.
    """
    x = steps_between(reach.low[level], reach.high[level], even=_STEPS, geometric=_STEPS)
    x = np.unique(np.rint(x) if layout.column.kind == "date" else x)
    predictor = Predictor(model.solution, model.covariance, interval=band)
    rows = _rows(without_groups(model.plan), layout, x, level, reach.dtype)
    labels = tuple(each.take(np.zeros(len(x), np.intp)) for each in groups)
    predicted = predictor(replace(rows, absorbed=labels))
    return Curve(x, predicted.values, predicted.limits)


def _rows(plan: Plan, layout: CurveLayout, x: Array, level: int, dtype: Any) -> Rows:
    """Made-up rows at those values of x, all of one level."""
    if plan.from_arrays or layout.column not in plan.columns:
        return Rows((x[:, None],), len(x))
    import polars as pl

    from lineal.design.frames import FrameEvaluator
    from lineal.formula.compiling.numbers import TICKS_PER_SECOND
    from lineal.sources import Batch

    column = pl.Series(layout.column.name, x)
    if dtype is not None:
        ticks = 1 if dtype == pl.Date else TICKS_PER_SECOND[dtype.time_unit]
        column = (column * ticks).round().cast(pl.Int64).cast(dtype)
    frame = column.to_frame()
    if switch := layout.switch:
        value = bool(level) if switch.kind == "boolean" else float(level)
        frame = frame.with_columns(pl.lit(value).alias(switch.name))
    evaluate = FrameEvaluator(replace(plan, categories=()), Selection(), with_response=False)
    (batch,) = evaluate([Batch(frame, 0, str)])
    labels = Labels(np.zeros(len(x), dtype=np.int32), pl.Series([layout.levels[level]]))
    return replace(batch.rows, categories=(labels,) * len(plan.categories))
