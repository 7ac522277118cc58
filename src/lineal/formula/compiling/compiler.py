"""Compiles a syntax tree to a Polars expression."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import polars as pl

from lineal.errors import DataError
from lineal.formula import nodes
from lineal.formula.compiling.cells import cell_labels
from lineal.formula.compiling.comparisons import compare, is_in
from lineal.formula.compiling.compiled import Compiled
from lineal.formula.compiling.dates import as_date, date_part
from lineal.formula.compiling.numbers import as_number, divide, in_numpy
from lineal.formula.functions import DATE_PARTS
from lineal.formula.nodes import Level, Node
from lineal.formula.shifts import PRESENT, is_shift, offset_of, shifted_name
from lineal.formula.staggering import Staggering
from lineal.formula.stored import StoredTime
from lineal.support.messages import did_you_mean

_Schema = Mapping[str, pl.DataType]
_Binary = Callable[[pl.Expr, pl.Expr], pl.Expr]

# NumPy does what Polars rounds twice: there 49 // 49 can be 0, and log10(1000) less than 3.
_ARITHMETIC: dict[str, _Binary] = {
    "*": operator.mul,
    "/": divide,
    "//": partial(in_numpy, "floor_divide"),
    "%": partial(in_numpy, "remainder"),
    "**": operator.pow,
}
_IN_NUMPY = ("log2", "log10", "asinh")
"""The functions that Polars lacks, or rounds less well."""
_RUN = 16
"""How many operands `_fold` joins at a time."""


def compile_tree(root: Node, schema: _Schema) -> pl.Expr:
    """An expression with one value for each row."""
    expr = _compile(root, schema).expr
    is_constant = not any(isinstance(n, nodes.Column | nodes.RowNumber) for n in nodes.walk(root))
    return pl.repeat(expr, pl.len()) if is_constant else expr


def _compile(node: Node, schema: _Schema, offset: int = 0) -> Compiled:
    """The node's value in the unit's row of `offset` steps later."""
    compile_part = partial(_compile, schema=schema, offset=offset)
    match node:
        case nodes.Column(name):
            if name not in schema:
                raise DataError(f"There is no column {name!r}.{did_you_mean(name, schema)}")
            return Compiled(node, _column(shifted_name(name, offset)), schema[name])
        case nodes.RowNumber():
            if nodes.ROW not in schema:
                raise DataError(
                    "row() has no value here, away from the rows of the data. Add the rows' "
                    "numbers to the data as a column, and use that."
                )
            return Compiled(node, pl.col(nodes.ROW), pl.Int64())
        case nodes.Constant(str(text)):
            return Compiled(node, pl.lit(text), pl.String())
        case nodes.Constant(bool(truth)):
            return Compiled(node, pl.lit(truth), pl.Boolean())
        case nodes.Constant(number):
            expr = pl.lit(float(number), dtype=pl.Float64)
        case nodes.Call() if is_shift(node):
            return _shift(node, schema, offset)
        case nodes.Call():
            operands = list(map(compile_part, nodes.children(node)))
            return Compiled(node, *_call(node, operands))
        case nodes.Negation(operand):
            expr = -_number(compile_part(operand))
        case nodes.Not(operand):
            expr = ~_condition(compile_part(operand))
        case nodes.Membership(operand, values, negated):
            expr = is_in(compile_part(operand), values)
            expr = ~expr if negated else expr
        case nodes.Chain():
            expr = _chain(node, list(map(compile_part, node.operands)))
    is_arithmetic = nodes.level_of(node) >= Level.SUM
    return Compiled(node, expr, pl.Float64() if is_arithmetic else pl.Boolean())


def _shift(call: nodes.Call, schema: _Schema, offset: int) -> Compiled:
    """``lag``, ``lead`` or ``diff``. It is null where the unit has no row at the other time."""
    there = offset + offset_of(call)
    present = shifted_name(PRESENT, there)
    if there and present not in schema:
        raise DataError(
            f"{call.function}() has no value here, away from the rows of the data. Add its values "
            "to the data as a column, and use that."
        )
    other = _compile(call.operand, schema, there)
    if there and not isinstance(call.operand, nodes.Column):  # A column is null there already.
        other = replace(other, expr=pl.when(pl.col(present)).then(other.expr))
    if call.function != "diff":
        return other
    own = _compile(call.operand, schema, offset)
    return Compiled(call, _number(own) - _number(other), pl.Float64())


def _call(call: nodes.Call, operands: list[Compiled]) -> tuple[pl.Expr, pl.DataType]:
    """The value of a call, and its type. It is null where the function is not defined."""
    first, *rest = operands
    constants: list[Any] = [getattr(node, "value", None) for node in call.arguments]
    match call.function:
        case "is_missing":
            expr = first.expr.fill_nan(None) if first.dtype.is_float() else first.expr
            return expr.is_null(), pl.Boolean()
        case "ifelse":
            (yes, no), dtype = _branches(*rest)
            # Each part appears once: a copy would double the work at each level of nesting.
            parts = pl.struct(test=_condition(first, "ifelse() needs"), yes=yes, no=no)
            return parts.map_batches(_choose, return_dtype=dtype, is_elementwise=True), dtype
        case "cut":
            # A value's interval is the number of breaks that it is above.
            levels = pl.Enum(nodes.intervals(call))
            passed = [compare(first, ">", end).cast(pl.UInt32) for end in rest]
            labels = dict(enumerate(levels.categories, 1))
            count = _fold(operator.add, passed)
            return count.replace_strict(labels, default=None, return_dtype=levels), levels
        case "sunab":
            staggering = Staggering.of(call)
            assert staggering is not None
            return cell_labels(staggering, _period(first), _period(rest[0])), pl.String()
        case "date":
            return as_date(first, next(iter(constants), None)), pl.Date()
        case part if part in DATE_PARTS:
            expr = date_part(part, first)
        case "clip":
            value, lower, upper = map(_number, operands)
            expr = in_numpy("minimum", in_numpy("maximum", value, lower), upper)
        case "round":
            digits = next(iter(constants), 0)
            there, back = (operator.mul, divide) if digits > 0 else (divide, operator.mul)
            scale = pl.lit(10.0 ** abs(digits))
            expr = back(in_numpy("rint", there(_number(first), scale)), scale)
        case function:
            expr = _number(first)
            expr = in_numpy(function, expr) if function in _IN_NUMPY else getattr(expr, function)()
    return expr, pl.Float64()


def _branches(*both: Compiled) -> tuple[list[pl.Expr], pl.DataType]:
    """The two values of ``ifelse`` in one type."""
    known = [operand for operand in both if operand.dtype != pl.Null] or both
    first, last = known[0], known[-1]
    if first.kind != last.kind or (first.kind == "a date" and first.dtype != last.dtype):
        raise DataError(
            f"The two values of ifelse() must be of one type, but {first.label} is {first.kind} "
            f"({first.dtype}) and {last.label} is {last.kind} ({last.dtype}). Convert one of them."
        )
    if first.kind == "a number" and not first.dtype == last.dtype == pl.Boolean:
        return list(map(_number, both)), pl.Float64()
    dtype = pl.String() if first.kind == "text" else first.dtype
    return [operand.expr.cast(dtype) for operand in both], dtype


def _choose(parts: pl.Series) -> pl.Series:
    """For each row, ``yes`` where the ``test`` holds and ``no`` where it fails."""
    chosen = pl.when(pl.col("test")).then("yes").when(~pl.col("test")).then("no")
    return parts.struct.unnest().select(chosen).to_series()


def _column(name: str) -> pl.Expr:
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        # Polars takes these for patterns, so give it a pattern that matches only this name.
        escaped = re.sub(r"[^\w]", lambda match: f"\\x{{{ord(match[0]):x}}}", name)
        return pl.col(f"^{escaped}$")
    return pl.col(name)


def _chain(node: nodes.Chain, operands: list[Compiled]) -> pl.Expr:
    """The operands joined by their operators. ``a < b < c`` is ``a < b and b < c``."""
    if node.level == Level.COMPARISON:
        return _fold(operator.and_, list(map(compare, operands, node.operators, operands[1:])))
    if node.level in (Level.OR, Level.AND):
        join = operator.or_ if node.level == Level.OR else operator.and_
        return _fold(join, list(map(_condition, operands)))
    result, *rest = map(_number, operands)
    steps = zip(node.operators, rest, strict=True)
    if node.level == Level.SUM:
        return _fold(operator.add, [result, *(-x if sign == "-" else x for sign, x in steps)])
    for symbol, operand in steps:
        result = _ARITHMETIC[symbol](result, operand)
    return result


def _fold(join: _Binary, items: list[pl.Expr]) -> pl.Expr:
    """Join left to right, in runs: Polars is slow on a tree thousands deep."""
    while len(items) > 1:
        items = [reduce(join, items[i : i + _RUN]) for i in range(0, len(items), _RUN)]
    return items[0]


def _number(operand: Compiled) -> pl.Expr:
    """The operand as Float64. Text is refused."""
    stored = operand.stored
    if not isinstance(stored, StoredTime) or stored.in_arithmetic:
        operand = operand.by_stored_numbers()
    if operand.kind == "text":
        what = operand.label
        if isinstance(operand.node, nodes.Column):
            what = what.replace("column", "Column", 1)
        raise DataError(
            f"{what} holds text, but is used as a number. Convert it to "
            "numbers, or use it as a category or in a comparison."
        )
    return operand.expr if operand.dtype == pl.Float64 else as_number(operand.expr, operand.dtype)


def _period(operand: Compiled) -> pl.Expr:
    """An argument of ``sunab`` as Float64. A date is refused, since its periods would be days."""
    if operand.dtype.is_temporal():
        raise DataError(
            f"sunab() counts periods, but {operand.label} holds dates or times. Number the "
            "periods, as with year(x) or 12 * year(x) + month(x)."
        )
    return _number(operand)


def _condition(operand: Compiled, user: str = "'and', 'or' and 'not' need") -> pl.Expr:
    """The operand, which must be true or false for the `user` that a message names."""
    if operand.dtype not in (pl.Boolean, pl.Null):
        raise DataError(
            f"{user} conditions, but {operand.label} is {operand.kind}. "
            "Compare it with a value, as in x != 0."
        )
    return operand.expr.cast(pl.Boolean)
