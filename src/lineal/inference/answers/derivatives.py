"""Exact derivatives of expressions and splines, by the chain rule."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from lineal.design.evaluation import numbers
from lineal.design.plan import Spline
from lineal.design.splines import spline_columns
from lineal.formula import Expression
from lineal.formula.nodes import Call, Chain, Column, Level, Negation, Node, children
from lineal.kernels import Array

SMOOTH: dict[str, Callable[[Array], Array]] = {
    "log": lambda x: 1 / x,
    "log1p": lambda x: 1 / (1 + x),
    "log2": lambda x: 1 / (x * math.log(2)),
    "log10": lambda x: 1 / (x * math.log(10)),
    "exp": np.exp,
    "sqrt": lambda x: 0.5 / np.sqrt(x),
    "abs": np.sign,
    "sin": np.cos,
    "cos": lambda x: -np.sin(x),
    "asinh": lambda x: 1 / np.hypot(1, x),
}
"""The derivative of each function of one number. At a corner it is the mean of the two slopes."""

Slope = Any
"""A derivative: an array with an entry for each row, one number for all, or None for no slope."""


def derivative(node: Node, column: str, frame: pl.DataFrame) -> Slope:
    """∂node/∂column in each row. None if the node ignores the column, or only steps with it."""

    def value(part: Node) -> Array:
        return np.asarray(numbers(frame, Expression.of_node(part)), dtype=np.float64)

    def slope(part: Node) -> Slope:
        match part:
            case Column(name):
                return 1.0 if name == column else None
            case Negation(operand):
                return _chained(slope(operand), lambda: -1.0)
            case Call(function, operand) if function in SMOOTH:
                return _chained(slope(operand), lambda: SMOOTH[function](value(operand)))
            case Call("ifelse", test, branches):
                yes, no = map(slope, branches)
                if yes is None and no is None:
                    return None
                return np.where(value(test) == 1, _or_zero(yes), _or_zero(no))
            case Call("clip"):
                return _of_clip(list(map(slope, children(part))), *map(value, children(part)))
            case Call("date", Column(name)) if name == column:
                # Whatever spells a date moves by days, except a datetime, whose unit is a second.
                return 1 / 86_400 if frame.schema[name] == pl.Datetime else 1.0
            case Call("date", operand, (_,)):
                return slope(operand)
            case Chain(Level.SUM, operands, operators):
                signed = zip(("+", *operators), map(slope, operands), strict=True)
                return _sum(*(s if s is None or sign == "+" else -s for sign, s in signed))
            case Chain(Level.PRODUCT | Level.POWER as level, operands, operators):
                *earlier, right = operands
                left = Chain(level, tuple(earlier), operators[:-1]) if earlier[1:] else earlier[0]
                by_left, by_right = _PARTIALS[operators[-1]]
                if by_left is None:
                    return None
                return _sum(
                    _chained(slope(left), lambda: by_left(value(left), value(right))),
                    _chained(slope(right), lambda: by_right(value(left), value(right))),
                )
        return None  # a constant, a condition, floor, round, cut, or a part of a date

    with np.errstate(all="ignore"):
        return slope(node)


_PARTIALS: dict[str, tuple[Any, Any]] = {
    "*": (lambda a, b: b, lambda a, b: a),
    "/": (lambda a, b: 1 / b, lambda a, b: -a / b / b),
    "%": (lambda a, b: 1.0, lambda a, b: -(a // b)),
    "//": (None, None),
    "**": (
        lambda a, b: np.where(b == 0, 0, b * a ** (b - 1)),
        lambda a, b: np.where((a == 0) & (b > 0), 0, a**b * np.log(a)),
    ),
}
"""For each operator, the derivatives of its result by its left and its right operand."""


def _chained(inner: Slope, outer: Callable[[], Any]) -> Slope:
    """Where the inner slope is 0 nothing moves, even if the outer one is infinite there."""
    if inner is None:
        return None
    if np.ndim(inner):
        return np.where(inner == 0, 0, inner * outer())
    return outer() if inner == 1 else inner * outer()


def _sum(*slopes: Slope) -> Slope:
    """None if no part has a slope."""
    present = [slope for slope in slopes if slope is not None]
    return sum(present[1:], present[0]) if present else None


def _or_zero(slope: Slope) -> Slope:
    return 0.0 if slope is None else slope


def _of_clip(slopes: list[Slope], x: Array, lower: Array, upper: Array) -> Slope:
    """clip is min(max(x, lower), upper). Each takes the slope of one side, or in a tie the mean."""
    if all(slope is None for slope in slopes):
        return None
    own, of_lower, of_upper = map(_or_zero, slopes)
    above = np.heaviside(x - lower, 0.5)
    below = np.heaviside(upper - np.maximum(x, lower), 0.5)
    return below * (above * own + (1 - above) * of_lower) + (1 - below) * of_upper


def spline_slopes(spline: Spline, values: Array) -> Array:
    """The derivative of each of the spline's columns. A natural one is straight past its ends."""
    from scipy.interpolate import BSpline

    degree = spline.degree
    knots = np.pad(spline.knots, spline.degree, mode="edge")
    # A spline is fixed by its values at the means of `degree` neighbouring knots (de Boor 1978).
    sites = np.lib.stride_tricks.sliding_window_view(knots[1:-1], degree).mean(axis=1)
    collocation = BSpline(knots, np.eye(len(sites)), degree)(sites)
    mixes = np.linalg.lstsq(collocation, spline_columns(spline, sites))[0]
    at = np.clip(values, knots[0], knots[-1]) if spline.natural else values
    return BSpline(knots, mixes, degree)(at, nu=1)
