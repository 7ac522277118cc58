"""Writes a formula's expression in SQL. It is NULL wherever lineal's value is undefined."""

import datetime as dt
import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from lineal.design.plan import ColumnType
from lineal.formula import nodes
from lineal.formula.functions import DATE_PARTS
from lineal.formula.nodes import Level, Node
from lineal.formula.spelling import spell
from lineal.sql.dialect import Dialect, case, checked, joined, literal

_SECONDS_A_DAY = 86_400
_LARGEST_EXPONENT = 709.0
"""Past ± this, exp() leaves the range of a float, which some databases take for an error."""
_SYMBOLS = {"==": "=", "!=": "<>"}


class Value(NamedTuple):
    """A piece of SQL, and what it stands for."""

    sql: str
    kind: Literal["number", "condition", "text", "date", "datetime"]
    """A date is a number of days since 1970, and a datetime one of seconds."""
    column: ColumnType | None = None
    """If it is just a column."""


class Translator:
    """For a model whose columns had these `types`."""

    def __init__(self, dialect: Dialect, types: Mapping[str, ColumnType]) -> None:
        self._dialect = dialect
        self._call = dialect.call
        self._types = types

    def number(self, node: Node) -> str:
        value = self.value(node)
        if value.kind == "text":
            raise self._dialect.refusal(f"the codes behind the labels of {spell(node)}")
        if value.kind != "condition":
            return value.sql
        return self._call("number", case([(value.sql, "1"), (f"NOT {value.sql}", "0")]))

    def value(self, node: Node) -> Value:
        match node:
            case nodes.Column(name):
                return self._column(self._types[name])
            case nodes.Constant(str(text)):
                return Value(self._dialect.text(text), "text")
            case nodes.Constant(bool(truth)):
                return Value(f"(1 = {int(truth)})", "condition")
            case nodes.Constant(number):
                return Value(self._call("number", literal(float(number))), "number")
            case nodes.Negation(operand):
                return Value(f"(-{self.number(operand)})", "number")
            case nodes.Not(operand):
                return Value(f"(NOT {self.value(operand).sql})", "condition")
            case nodes.Membership(operand, values, negated):
                equals = [self._compared(operand, "==", nodes.Constant(each)) for each in values]
                return Value(f"({'NOT ' * negated}{joined(equals, 'OR', '(1 = 0)')})", "condition")
            case nodes.Chain():
                return self._chain(node)
            case nodes.Call():
                return self._function(node)
        raise self._dialect.refusal(spell(node))

    def _column(self, column: ColumnType) -> Value:
        name = self._dialect.column(column.name)
        match column.kind:
            case "text":
                return Value(name, "text", column)
            case "boolean":
                return Value(name, "condition", column)
            case "date":
                return Value(self._call("number", self._call("days", name)), "date", column)
            case "datetime":
                return Value(self._call("number", self._call("seconds", name)), "datetime", column)
            case "duration":
                raise self._dialect.refusal(f"the durations in {column.name!r}")
        return Value(self._dialect.without_nan(self._call("number", name)), "number", column)

    def _chain(self, node: nodes.Chain) -> Value:
        operands = node.operands
        if node.level == Level.COMPARISON:
            links = list(map(self._compared, operands, node.operators, operands[1:]))
            return Value(joined(links, "AND"), "condition")
        if node.level in (Level.AND, Level.OR):
            conditions = [self.value(each).sql for each in operands]
            return Value(joined(conditions, node.level.name), "condition")
        result, *rest = map(self.number, operands)
        steps = zip(node.operators, rest, strict=True)
        if node.level == Level.SUM:
            signed = [f"(-{each})" if sign == "-" else each for sign, each in steps]
            return Value(joined([result, *signed], "+"), "number")
        for symbol, operand in steps:
            result = checked(self._arithmetic(result, symbol, operand))
        return Value(result, "number")

    def _arithmetic(self, a: str, symbol: str, b: str) -> str:
        match symbol:
            case "*":
                return f"({a} * {b})"
            case "/":
                return f"({a} / NULLIF({b}, 0))"
            case "//":
                return self._call("floor", self._arithmetic(a, "/", b))
            case "%":
                return f"({a} - {b} * {self._arithmetic(a, '//', b)})"
        is_whole = f"{b} = {self._call('floor', b)}"
        is_defined = f"{a} > 0 OR ({a} = 0 AND {b} >= 0) OR ({a} < 0 AND {is_whole})"
        return case([(is_defined, self._call("power", a, b))])

    def _compared(self, left: Node, symbol: str, right: Node) -> str:
        first, second = self.value(left), self.value(right)
        if isinstance(right, nodes.Constant) and first.kind != "text":
            a, b = self.number(left), self._like(first, right.value)
        elif isinstance(left, nodes.Constant) and second.kind != "text":
            a, b = self._like(second, left.value), self.number(right)
        elif first.kind == second.kind == "text" and symbol in _SYMBOLS:
            a, b = first.sql, second.sql
        elif "text" in (first.kind, second.kind):  # A database sorts text by its own collation.
            raise self._dialect.refusal(f"{spell(left)} {symbol} {spell(right)}, on text")
        elif {first.kind, second.kind} == {"date", "datetime"}:
            a, b = self._seconds(first), self._seconds(second)
        else:
            a, b = self.number(left), self.number(right)
        return checked(f"({a} {_SYMBOLS.get(symbol, symbol)} {b})")

    def _like(self, other: Value, constant: Any) -> str:
        """A constant on the scale of the value that it is compared with."""
        if other.kind in ("date", "datetime"):
            self._seconds(other)  # It refuses a clock of another zone.
            return literal(moment_of(str(constant), other.kind))
        is_single = other.column is not None and other.column.kind == "float32"
        return literal(float(np.float32(constant)) if is_single and constant % 1 else constant)

    def _seconds(self, value: Value) -> str:
        """Since 1970, by the clock of a date or a datetime."""
        if value.column is not None and value.column.zone not in (None, "", "UTC"):
            raise self._dialect.refusal(f"the clock of {value.column.zone}")
        return value.sql if value.kind == "datetime" else f"({value.sql} * {_SECONDS_A_DAY})"

    def _function(self, call: nodes.Call) -> Value:
        constants: list[Any] = [getattr(node, "value", None) for node in call.arguments]
        match call.function:
            case "is_missing":
                return Value(f"({self.value(call.operand).sql} IS NULL)", "condition")
            case "ifelse":
                test = self.value(call.operand).sql
                yes, no = map(self.value, call.arguments)
                if yes.kind != no.kind:
                    yes, no = (Value(self.number(each), "number") for each in call.arguments)
                return Value(case([(test, yes.sql), (f"NOT {test}", no.sql)]), yes.kind)
            case "cut":
                return Value(self._cut(call, constants), "text")
            case "date":
                return Value(self._days(call, constants), "date")
            case part if part in DATE_PARTS:
                return Value(self._date_part(part, self.value(call.operand)), "number")
            case "clip":
                x = self.number(call.operand)
                for limit, constant, symbol in zip(call.arguments, constants, "<>", strict=True):
                    if constant not in (math.inf, -math.inf):
                        end = self.number(limit)
                        x = case([(f"{x} {symbol} {end}", end), (f"NOT {x} {symbol} {end}", x)])
                return Value(x, "number")
        return Value(self._of_number(call, constants), "number")

    def _of_number(self, call: nodes.Call, constants: list[Any]) -> str:
        if call.function in ("lag", "lead", "diff", "sunab"):
            raise self._dialect.refusal(f"{call.function}()")
        x = self.number(call.operand)
        match call.function:
            case "log" | "log2" | "log10" as name:
                return case([(f"{x} > 0", self._call("ln" if name == "log" else name, x))])
            case "log1p":
                return case([(f"{x} > -1", self._call("ln", f"(1 + {x})"))])
            case "sqrt":
                return case([(f"{x} >= 0", self._call("sqrt", x))])
            case "exp":
                limit = _LARGEST_EXPONENT
                return case([(f"{x} < -{limit}", "0"), (f"{x} <= {limit}", self._call("exp", x))])
            case "asinh":
                root = self._call("sqrt", f"({x} * {x} + 1)")
                size = self._call("ln", f"({self._call('abs', x)} + {root})")
                return f"({case([(f'{x} < 0', '-1')], '1')} * {size})"
            case "round":
                return self._rounded(x, digits=next(iter(constants), 0))
        return self._call(call.function, x)

    def _rounded(self, x: str, digits: int) -> str:
        """A half goes to the even neighbour, where SQL's ROUND would go away from 0."""
        there, back = "*/" if digits > 0 else "/*"
        scale = literal(10.0 ** abs(digits))
        x = f"({x} {there} {scale})"
        to_even = f"(2 * {self._call('floor', f'({x} / 2 + 5e-1)')})"
        nearest = self._call("floor", f"({x} + 5e-1)")
        whole = case([(f"{x} - {self._call('floor', x)} = 5e-1", to_even)], nearest)
        return f"({whole} {back} {scale})"

    def _cut(self, call: nodes.Call, breaks: list[float]) -> str:
        x = self.value(call.operand)
        branches = []
        for label, ends in zip(nodes.intervals(call), pairwise(breaks), strict=True):
            sides = zip((">", "<="), ends, strict=True)
            tests = [f"{x.sql} {s} {self._like(x, end)}" for s, end in sides if math.isfinite(end)]
            within = joined(tests, "AND", f"{x.sql} IS NOT NULL")
            branches.append((within, self._dialect.text(label)))
        return case(branches)

    def _days(self, call: nodes.Call, origin: list[str]) -> str:
        value = self.value(call.operand)
        if value.kind in ("date", "datetime"):
            return self._whole(self._seconds(value), _SECONDS_A_DAY)
        if not origin or value.kind != "number":
            raise self._dialect.refusal(f"{spell(call)}, which reads many spellings of a date")
        return f"({self._call('floor', value.sql)} + {literal(moment_of(origin[0], 'date'))})"

    def _whole(self, x: str, divisor: int) -> str:
        return self._call("floor", f"({x} / {literal(divisor)})")

    def _rest(self, x: str, divisor: int) -> str:
        return f"({x} - {divisor} * {self._whole(x, divisor)})"

    def _date_part(self, part: str, value: Value) -> str:
        seconds = self._seconds(value)
        if part == "hour":
            return self._rest(self._whole(seconds, 3600), 24)
        days = value.sql if value.kind == "date" else self._whole(seconds, _SECONDS_A_DAY)
        if part == "weekday":  # 1970 began on a Thursday.
            return f"({self._rest(f'({days} + 3)', 7)} + 1)"
        if part != "quarter":
            return self._call("number", self._call(part, days))
        return self._whole(f"({self._call('month', days)} + 2)", 3)


def moment_of(text: str, kind: str) -> float:
    """An ISO date or time as days since 1970 for a ``"date"``, and otherwise as seconds."""
    moment = dt.datetime.fromisoformat(text)
    seconds = moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()
    return seconds / _SECONDS_A_DAY if kind == "date" else seconds
