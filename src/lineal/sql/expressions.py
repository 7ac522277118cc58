"""Writes a formula's expression in SQL. It is NULL wherever lineal's value is undefined."""

import math
from collections.abc import Mapping
from typing import Any

from lineal.design.plan import ColumnType
from lineal.formula import nodes
from lineal.formula.compiling.comparisons import MIRRORED
from lineal.formula.functions import DATE_PARTS, SHIFTS
from lineal.formula.nodes import Level, Node
from lineal.formula.spelling import spell
from lineal.formula.stored import ValueLabels, spell_code
from lineal.sql.arithmetic import Arithmetic, Operand
from lineal.sql.comparisons import Comparisons
from lineal.sql.dialect import Dialect
from lineal.sql.syntax import case, joined
from lineal.sql.times import Times
from lineal.sql.values import Value


class Translator:
    """For a model whose columns had these `types`."""

    def __init__(self, dialect: Dialect, types: Mapping[str, ColumnType]) -> None:
        self._dialect = dialect
        self._call = dialect.call
        self._types = types
        self._arithmetic = Arithmetic(dialect)
        self._comparisons = Comparisons(dialect)
        self._times = Times(dialect)

    def number(self, node: Node) -> str:
        """The node's value as a float."""
        return self._as_number(node, self.value(node))

    def _as_number(self, node: Node, value: Value) -> str:
        if value.kind == "text":
            raise self._dialect.refusal(f"the labels of {spell(node)} as numbers")
        return self.comparable(value).sql if value.kind == "condition" else value.sql

    def comparable(self, value: Value) -> Value:
        """The value, with a condition as 0 or 1, and NaN as NULL."""
        if value.kind == "number":
            return value._replace(sql=self._dialect.not_nan(value.sql))
        if value.kind != "condition":
            return value
        zero_or_one = case([(value.sql, "1"), (f"NOT {value.sql}", "0")])
        return Value(self._call("number", zero_or_one), "number")

    def value(self, node: Node) -> Value:
        match node:
            case nodes.Column(name):
                return self._column(self._types[name])
            case nodes.Constant(str(text)):
                return Value(self._dialect.text(text), "text")
            case nodes.Constant(bool(truth)):
                return Value(f"(1 = {int(truth)})", "condition")
            case nodes.Constant(number):
                return Value(
                    self._call("constant", self._dialect.constant(float(number))), "number"
                )
            case nodes.Negation(operand):
                return Value(f"(-{self.number(operand)})", "number")
            case nodes.Not(operand):
                return Value(f"(NOT {self.value(operand).sql})", "condition")
            case nodes.Membership():
                return Value(self._membership(node), "condition")
            case nodes.Chain():
                return self._chain(node)
            case nodes.Call():
                return self._function(node)
        raise self._dialect.refusal(f"{spell(node)}, since a table's rows have no order")

    def _column(self, column: ColumnType) -> Value:
        name = self._dialect.column(column.name)
        match column.kind:
            case "text":
                labels = column.value_labels
                text = self._labelled(name, labels) if labels else self._call("label", name)
                return Value(text, "text", column, order=column.order)
            case "boolean":
                return Value(self._call("truth", name), "condition", column)
            case "date" | "datetime" | "duration":
                return self._times.column(column)
        return Value(self._call("number", self._call("exact", name)), "number", column)

    def _labelled(self, name: str, labels: ValueLabels) -> str:
        """The label of a column that may hold either its labels or their codes."""
        text = self._dialect.text
        as_text = self._call("as_text", name)
        decoded = [
            (text(spelled), text(label))
            for label, code in zip(labels.labels, labels.codes, strict=True)
            for spelled in (spell_code(code), f"{spell_code(code)}.0")
            if spelled not in labels.labels
        ]
        return case(decoded, as_text, of=as_text)

    def _membership(self, node: nodes.Membership) -> str:
        value = self.comparable(self.value(node.operand))
        equals = [self._comparisons.with_constant(value, "==", each) for each in node.values]
        is_in = joined(equals, "OR", empty=f"({value.sql} <> {value.sql})")
        return f"(NOT {is_in})" if node.negated else is_in

    def _chain(self, node: nodes.Chain) -> Value:
        operands = node.operands
        if node.level == Level.COMPARISON:
            links = list(map(self._compared, operands, node.operators, operands[1:]))
            return Value(joined(links, "AND"), "condition")
        if node.level in (Level.AND, Level.OR):
            conditions = [self.value(each).sql for each in operands]
            return Value(joined(conditions, node.level.name), "condition")
        first = self.number(operands[0])
        steps = list(zip(node.operators, map(self._operand, operands[1:]), strict=True))
        if node.level != Level.SUM:
            return Value(self._arithmetic.product(first, steps), "number")
        signed = [f"-{each.sql}" if sign == "-" else each.sql for sign, each in steps]
        return Value(joined([first, *signed], "+"), "number")

    def _operand(self, node: Node) -> Operand:
        sql = self.number(node)
        return Operand(sql, float(node.value) if isinstance(node, nodes.Constant) else None)

    def _compared(self, left: Node, symbol: str, right: Node) -> str:
        if isinstance(left, nodes.Constant) and not isinstance(right, nodes.Constant):
            left, symbol, right = right, MIRRORED[symbol], left
        first = self.comparable(self.value(left))
        if isinstance(right, nodes.Constant):
            return self._comparisons.with_constant(first, symbol, right.value)
        return self._comparisons.of_values(first, symbol, self.comparable(self.value(right)))

    def _function(self, call: nodes.Call) -> Value:
        constants: list[Any] = [getattr(node, "value", None) for node in call.arguments]
        match call.function:
            case shift if shift in SHIFTS:
                raise self._dialect.refusal(f"{shift}(), which reads other rows")
            case "is_missing":
                return Value(self._is_missing(call), "condition")
            case "ifelse":
                return self._choice(call)
            case "cut":
                return Value(self._cut(call, constants), "text", order=nodes.intervals(call))
            case "date":
                return Value(self._days(call, origin=next(iter(constants), None)), "date")
            case part if part in DATE_PARTS:
                number = self._times.part(part, self.value(call.operand))
            case "clip":
                number = self._clipped(call)
            case "round":
                digits = next(iter(constants), 0)
                number = self._arithmetic.rounded(self.number(call.operand), digits)
            case name:
                number = self._arithmetic.function(name, self.number(call.operand))
        return Value(number, "number")

    def _is_missing(self, call: nodes.Call) -> str:
        value = self.value(call.operand)
        if value.kind == "number" and value.column is None:
            # Without an infinity, 1 / 0 is NULL and would pass for missing.
            self._dialect.require("infinity", spell(call))
        return f"({self.comparable(value).sql} IS NULL)"

    def _choice(self, call: nodes.Call) -> Value:
        test = self.value(call.operand).sql
        yes, no = map(self.value, call.arguments)
        if yes.kind == no.kind == "condition":  # Some dialects have no CASE that gives one.
            yes, no = self.comparable(yes), self.comparable(no)
            return Value(f"({_either(test, yes.sql, no.sql)} = 1)", "condition")
        if yes.kind == no.kind != "duration":
            return Value(_either(test, yes.sql, no.sql), yes.kind, zone=yes.zone)
        return Value(_either(test, *map(self._as_number, call.arguments, (yes, no))), "number")

    def _clipped(self, call: nodes.Call) -> str:
        x = self._dialect.not_nan(self.number(call.operand))
        for limit, symbol in zip(call.arguments, "<>", strict=True):
            if not isinstance(limit, nodes.Constant):
                end = self._dialect.not_nan(self.number(limit))
                x = _either(f"({x} {symbol} {end})", end, x)
            elif math.isfinite(float(limit.value)):
                end = self.number(limit)
                x = case([(f"{x} {symbol} {end}", end)], x)
        return x

    def _cut(self, call: nodes.Call, breaks: list[float]) -> str:
        """A value's interval is the first whose upper end it does not pass."""
        x = self.comparable(self.value(call.operand))

        def is_up_to(end: float) -> str:
            if math.isinf(end) and not self._dialect.has("infinity"):
                return f"{x.sql} IS NOT NULL" if end > 0 else "1 = 0"
            return self._comparisons.with_constant(x, "<=", end)

        branches = [(is_up_to(breaks[0]), "NULL")]
        for label, upper in zip(nodes.intervals(call), breaks[1:], strict=True):
            branches.append((is_up_to(upper), self._dialect.text(label)))
        return case(branches)

    def _days(self, call: nodes.Call, origin: str | None) -> str:
        value = self.value(call.operand)
        if value.kind in ("date", "datetime"):
            return self._times.day_of(value)
        if origin is None or value.kind != "number":
            raise self._dialect.refusal(
                f"{spell(call)}, which reads many spellings of a date",
                "Give the column the type of a date, and fit that",
            )
        return self._times.days_after(origin, value.sql)


def _either(test: str, yes: str, no: str) -> str:
    """`yes` where the test holds, `no` where it fails, and NULL where it is undecided."""
    return case([(test, yes), (f"NOT {test}", no)])
