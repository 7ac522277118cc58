"""Comparisons in SQL, which put both sides on the scale that `formula.compiling` does."""

import numpy as np

from lineal.formula import nodes
from lineal.sql.arithmetic import WHOLE_FLOATS
from lineal.sql.dialect import Dialect
from lineal.sql.syntax import case, checked, literal
from lineal.sql.tables import Entries, looked_up
from lineal.sql.times import Times, names_zone, number_of
from lineal.sql.values import Value

_EQUALITIES = {"==": "=", "!=": "<>"}
_MOMENTS = ("date", "datetime")


class Comparisons:
    """Each is NULL where either side is. The sides come from `Translator.comparable`."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._times = Times(dialect)

    def of_values(self, left: Value, symbol: str, right: Value) -> str:
        if left.kind == right.kind == "text":
            a, b = (self._text(each, symbol) for each in (left, right))
        elif "text" in (left.kind, right.kind):
            raise self._dialect.refusal("a comparison of labels with numbers")
        elif left.kind in _MOMENTS and not (left.zone and right.zone):
            a, b = self._times.clock(left), self._times.clock(right)
        elif may_be_long(left) and may_be_long(right):
            a, b = self.exact(left), self.exact(right)
        else:
            a, b = left.sql, right.sql
        return _written(a, symbol, b)

    def with_constant(self, value: Value, symbol: str, constant: nodes.Value) -> str:
        if value.kind == "text":
            return _written(self._text(value, symbol), symbol, self._label(value, symbol, constant))
        if not isinstance(constant, str):
            if may_be_long(value) and isinstance(constant, int) and abs(constant) >= WHOLE_FLOATS:
                return _written(self.exact(value), symbol, f"({constant})")
            return _written(value.sql, symbol, self._dialect.constant(as_held(value, constant)))
        if value.kind == "duration" or names_zone(constant):
            return _written(value.sql, symbol, literal(number_of(constant, value.kind)))
        return _written(self._times.clock(value), symbol, literal(number_of(constant, "datetime")))

    def exact(self, value: Value) -> str:
        """A column of numbers in its own type, since a long identifier is no float."""
        assert value.column is not None
        as_stored = self._dialect.call("exact", self._dialect.column(value.column.name))
        return case([(f"{value.sql} IS NOT NULL", as_stored)])

    def _text(self, value: Value, symbol: str) -> str:
        """Text as it is compared: for size, by its level's rank or else by code point."""
        if symbol in _EQUALITIES:
            return value.sql
        if value.order:
            levels = map(self._dialect.text, value.order)
            ranks: Entries = [((level,), str(rank)) for rank, level in enumerate(levels)]
            return looked_up(self._dialect, [value.sql], ranks)
        self._dialect.require("sortable", f"{symbol} on text, which it sorts in its own way")
        return self._dialect.call("sortable", value.sql)

    def _label(self, value: Value, symbol: str, constant: nodes.Value) -> str:
        """The constant as `_text` has the value. A label's code stands for the label."""
        labels = value.column.value_labels if value.column else None
        is_equality = symbol in _EQUALITIES
        label = labels.level(constant, "") if labels else constant
        if not isinstance(label, str):
            raise self._dialect.refusal(f"labels compared with {label}", "Put it in quotes")
        if is_equality or not value.order:
            return self._dialect.text(label)
        if label not in value.order:
            raise self._dialect.refusal(f"{symbol} {label}, which is not one of the levels")
        return str(value.order.index(label))


def may_be_long(value: Value) -> bool:
    """Whether it is a column whose numbers may be integers with more digits than a float has."""
    return value.column is not None and value.column.kind == "number"


def as_held(value: Value, number: float) -> float:
    """The number as the value would hold it: the float32 that is shown as 0.1 is not 0.1."""
    is_single = value.column is not None and value.column.kind == "float32"
    return float(np.float32(number)) if is_single and number % 1 else float(number)


def _written(a: str, symbol: str, b: str) -> str:
    return checked(f"({a} {_EQUALITIES.get(symbol, symbol)} {b})")
