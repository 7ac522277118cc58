"""Undoes the transformation of a column, to give answers in the column's own units."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lineal.errors import UnavailableError
from lineal.formula import Expression
from lineal.formula.nodes import Call, Chain, Constant, Level, Negation, Node, column_uses
from lineal.kernels import Array
from lineal.solvers import Solution
from lineal.support.messages import advice, option

_INVERSES: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log2": np.exp2,
    "log10": lambda x: 10.0**x,
    "sqrt": lambda x: np.square(np.maximum(x, 0)),
    "asinh": np.sinh,
}
_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "log": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "asinh": np.arcsinh,
}
LOG_OF_BASE = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}

Step = str | tuple[float, float]
"""A function to undo, or the (a, b) of x → a + b x."""


@dataclass(frozen=True)
class Undoing:
    """The steps from a transformed value back to `original`, outermost first. All are monotone."""

    steps: tuple[Step, ...]
    original: Expression

    @property
    def functions(self) -> list[str]:
        return [step for step in self.steps if isinstance(step, str)]

    def __call__(self, values: Array, sd: Array | float = 0.0) -> Array:
        """With `sd`, a logarithm gives the log-normal mean, exp(μ + sd² / 2), not the median."""
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, str):
                    values = _INVERSES[step](values + LOG_OF_BASE.get(step, 0) * sd * sd / 2)
                else:
                    shift, factor = step
                    values = shift + factor * values
                    sd = factor * sd
        return values

    def redone(self, values: Array) -> Array:
        """The other way: values of `original`, transformed. Not finite where that is undefined."""
        with np.errstate(all="ignore"):
            for step in reversed(self.steps):
                if isinstance(step, str):
                    values = _FUNCTIONS[step](values)
                else:
                    shift, factor = step
                    values = (values - shift) / factor
        return np.asarray(values)

    def limits(self, limits: Sequence[Array], sd: Array | float = 0.0) -> tuple[Array, Array]:
        """The lower and the upper limit, which change places if the way back falls."""
        ends = self(limits[0], sd), self(limits[1], sd)
        return np.minimum(*ends), np.maximum(*ends)


def undoing(expression: Expression, *first: Step) -> Undoing | None:
    """Back to one column, or to arithmetic on several as in log(a / b); None if there is no way.

    >>> from lineal.formula import parse_expression
    >>> undoing(parse_expression("100 * log10(y + 1)"))(np.array([200.0]))
    array([99.])
    """
    steps = list(first)
    node = expression.node
    while peeled := _peeled(node):
        step, node = peeled
        steps.append(step)
    found = Undoing(tuple(steps), Expression.of_node(node))
    is_combined = isinstance(node, Chain) and len(found.original.columns) > 1
    return found if found.original.column is not None or is_combined else None


def _peeled(node: Node) -> tuple[Step, Node] | None:
    """The step that undoes the node's last operation, and what that was done to."""
    match node:
        case Call(function, operand) if function in _INVERSES:
            return function, operand
        case Negation(operand):
            return (0, -1), operand
        case Chain(Level.SUM, operands, operators):
            return _peeled_line(("+", *operators), operands)
        case Chain(Level.PRODUCT, operands, operators):
            return _peeled_line(("*", *operators), operands)
    return None


def _peeled_line(signs: Sequence[str], operands: Sequence[Node]) -> tuple[Step, Node] | None:
    """`_peeled`, for a sum or product that is shift + factor × its one operand with a column."""
    shift = 0.0
    factor = 1.0
    inner = []
    for sign, operand in zip(signs, operands, strict=True):
        if next(column_uses(operand), None) and sign in ("+", "-", "*"):
            inner.append(operand)
            factor *= -1 if sign == "-" else 1
        elif not isinstance(operand, Constant) or sign in ("//", "%"):
            return None
        elif sign in "+-":
            shift += float(operand.value) * (1 if sign == "+" else -1)
        elif operand.value:
            factor *= float(operand.value) ** (1 if sign == "*" else -1)
        else:
            return None  # times or over 0
    if len(inner) != 1:
        return None
    return (-shift / factor, 1 / factor), inner[0]


def of_response(solution: Solution) -> Undoing | None:
    """The way back from the response as it was fitted, ``center`` and ``scale`` included."""
    coding = solution.coding
    basis = solution.coding.basis
    response = basis.plan.responses[0]
    v = response.variable
    first = []
    if response.kind != "linear":
        assert coding.polynomials is not None
        line = coding.polynomials[response][0]  # in u = (y - origin) × scale
        slope = 1 / (float(line[v,]) * float(basis.scale[v]))
        first = [(float(basis.origin[v]) - float(line[()]) * slope, slope)]
    name, expression, _ = basis.plan.variables[v]
    return undoing(expression or Expression.of_column(name), *first)


def for_scale(solution: Solution, scale: str) -> Undoing | None:
    """What ``scale=`` asks for, or None where that leaves the predictions as they are."""
    if scale == "model":
        return None
    found = of_response(solution)
    name = solution.coding.basis.plan.responses[0].name
    if found is None:
        raise UnavailableError(
            option("scale", scale)
            + f" cannot undo {name}. It undoes {', '.join(_INVERSES)}, center, scale and "
            "arithmetic with constants. " + advice("use " + option("scale", "model"))
        )
    if scale == "mean" and found.functions not in ([], *([log] for log in LOG_OF_BASE)):
        raise UnavailableError(
            option("scale", scale)
            + f" corrects a logarithm, and the response is {name}. "
            + advice("use " + option("scale", "original") + " for the median")
        )
    return found if found.steps else None
