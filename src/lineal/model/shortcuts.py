"""Predictions for the two commonest inputs, without opening them as a source.

Each gives None for anything but clean numbers and known labels, which the general way then reports.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lineal.design.tiles import block_cells
from lineal.formula import nodes
from lineal.kernels import Array
from lineal.kinds import level_effects
from lineal.solvers import Solution

_MOST_CANCELLED = 100
"""How much larger than the terms' variation their levels may be, for X b to keep its digits."""
_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": math.pow,
}
_FUNCTIONS = ("log", "log1p", "log2", "log10", "exp", "sqrt", "sin", "cos", "asinh")


def predict_quickly(solution: Solution, data: Any) -> Array | None:
    """The predictions for a float64 matrix or a dict of one row; None for anything else."""
    plan = solution.coding.basis.plan
    if level_effects(solution).factors or plan.random:
        return None
    if plan.splines or math.isnan(solution.coef.sum()):
        return None
    if plan.from_arrays:
        return _of_matrix(solution, data)
    if type(data) is not dict:
        return None
    try:
        value = _of_row(solution, data)
    except (LookupError, ValueError, ArithmeticError):
        return None
    return np.array([value]) if math.isfinite(value) else None


def _of_matrix(solution: Solution, X: Any) -> Array | None:
    """X b by one BLAS call, where that loses no digits and hides no missing value."""
    basis = solution.coding.basis
    width = basis.plan.n_predictors
    if type(X) is not np.ndarray or X.shape[1:] != (width,) or X.dtype != np.float64:
        return None
    with np.errstate(all="ignore"):
        vector = np.ldexp(solution.fitted[: 1 + width], solution.exponent)
        slopes = vector[1:] * basis.scale[:width]
        origin = basis.origin[:width]
        if not abs(slopes) @ abs(origin) <= _MOST_CANCELLED * abs(vector).sum():
            return None
        # Down the columns, BLAS may pass over a missing value whose slope is 0.
        if not (X.flags.c_contiguous or (X.flags.f_contiguous and slopes.all())):
            return None
        values = X @ slopes
        values += vector[0] - slopes @ origin
        return values if math.isfinite(values.sum()) else None


def _of_row(solution: Solution, row: dict[str, Any]) -> float:
    """z·b in Python's own floats. It raises LookupError for any input that it is not sure of."""
    basis = solution.coding.basis
    vector = solution.fitted
    plan = basis.plan
    row = {name: v[0] if type(v) is list and len(v) == 1 else v for name, v in row.items()}
    if not all(type(value) in (str, int, float, bool, np.float64) for value in row.values()):
        raise LookupError
    numbers = {}
    labels = {}
    for column in plan.columns:
        value: Any = row.get(column.name)
        if column.kind == "number" and isinstance(value, int | float):
            numbers[column.name] = float(value)
        if type(value) is {"text": str, "number": int}.get(column.kind):
            labels[column.name] = str(value)
    if not plan.predictor_columns or not all(map(math.isfinite, numbers.values())):
        raise LookupError

    # The row's z: the constant, the variables in solved units, the responses as 0, the products.
    z = [1.0]
    for i, variable in enumerate(plan.variables[: plan.n_predictors]):
        assert variable.expression is not None
        scale = basis.scale.item(i)
        z.append(_value(variable.expression.node, numbers) * scale - basis.origin.item(i) * scale)
    z += [0.0] * len(plan.responses)
    for a, b in plan.products.tolist():
        z.append(z[a] * z[b])
    codes: Any = [
        levels.index(labels[category.expression.column or ""])
        for category, levels in zip(plan.categories, basis.levels, strict=True)
    ]
    total = sum(map(operator.mul, z, vector[: len(z)].tolist()))
    cells: Any = block_cells(plan, basis.levels, codes)
    for block, cell, start in zip(plan.blocks, cells, basis.starts, strict=False):
        for i, monomial in enumerate(block.monomials, start + cell * len(block.monomials)):
            total += z[monomial] * vector.item(i)
    return math.ldexp(total, solution.exponent)


def _value(node: nodes.Node, numbers: dict[str, float]) -> float:
    """The value of an expression. It raises LookupError for one that is more than arithmetic."""
    match node:
        case nodes.Column(name):
            return numbers[name]
        case nodes.Constant(int() | float() as number):
            return float(number)
        case nodes.Negation(operand):
            return -_value(operand, numbers)
        case nodes.Call(function, operand) if function in _FUNCTIONS:
            return getattr(math, function)(_value(operand, numbers))
        case nodes.Chain(_, (first, *rest), symbols):
            result = _value(first, numbers)
            for symbol, operand in zip(symbols, rest, strict=True):
                result = _OPERATORS[symbol](result, _value(operand, numbers))
            return result
    raise LookupError
