"""A computation on the columns of one row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from lineal.formula.arithmetic import read_expression
from lineal.formula.functions import DATE_PARTS, SHIFTS
from lineal.formula.nodes import (
    ROW,
    Call,
    Column,
    Constant,
    Level,
    Node,
    RowNumber,
    calls,
    children,
    column_uses,
    level_of,
    walk,
)
from lineal.formula.shifts import outermost_shifts, reads
from lineal.formula.spelling import spell, spell_name
from lineal.formula.tokens import Tokens, shorten

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Expression:
    """A parsed expression. Two are equal when their canonical spellings are.

    >>> Expression.of_column("Ad spend")
    Expression(text='`Ad spend`')
    """

    text: str
    """The canonical spelling."""
    node: Node = field(compare=False, repr=False)
    """The syntax tree."""

    @classmethod
    def of_column(cls, name: str) -> "Expression":
        return cls(spell_name(name), Column(name))

    @classmethod
    def of_node(cls, node: Node) -> "Expression":
        return cls(spell(node), node)

    @property
    def column(self) -> str | None:
        """The column's name, if the expression is nothing more."""
        return self.node.name if isinstance(self.node, Column) else None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns it reads, in order of appearance."""
        return tuple(dict.fromkeys(name for name, _ in column_uses(self.node)))

    @cached_property
    def numeric_columns(self) -> frozenset[str]:
        """The columns used in arithmetic or a function, rather than bare or only compared."""
        return frozenset(name for name, numeric in column_uses(self.node) if numeric)

    @cached_property
    def functions(self) -> frozenset[str]:
        """The functions that it calls."""
        return frozenset(call.function for call in calls(self.node))

    @cached_property
    def shifted_reads(self) -> frozenset[tuple[str, int]]:
        """Each column that it reads in the row of another time, and how many steps later."""
        if self.functions.isdisjoint(SHIFTS):
            return frozenset()
        return frozenset((name, offset) for name, offset in reads(self.node) if offset)

    @cached_property
    def shifts(self) -> tuple["Expression", ...]:
        """Its calls of ``lag``, ``lead`` and ``diff`` that stand inside no other."""
        if not self.shifted_reads:
            return ()
        return tuple(map(Expression.of_node, outermost_shifts(self.node)))

    @cached_property
    def counts_rows(self) -> bool:
        """Whether it calls ``row()``."""
        return any(isinstance(node, RowNumber) for node in walk(self.node))

    @cached_property
    def date_columns(self) -> tuple[str, ...]:
        """Each column that is given to ``date()``, as often as it is."""
        operands = (call.operand for call in calls(self.node) if call.function == "date")
        return tuple(node.name for node in operands if isinstance(node, Column))

    @cached_property
    def compared_columns(self) -> frozenset[str]:
        """The columns that are compared, or read by the calendar or the clock.

        `ROW` is among them if it calls ``row()``, which tells a source that its order matters.
        """
        compared = frozenset(
            child.name
            for node in walk(self.node)
            if level_of(node) == Level.COMPARISON
            or (isinstance(node, Call) and node.function in ("date", *DATE_PARTS))
            for child in children(node)
            if isinstance(child, Column)
        )
        return compared | {ROW} if self.counts_rows else compared

    def to_polars(self, schema: "Mapping[str, pl.DataType]") -> "pl.Expr":
        """Columns, conditions, labels and dates in their own types; anything else as Float64."""
        from lineal.formula.compiling.compiler import compile_tree

        return compile_tree(self.node, schema)


def parse_expression(text: str, role: str = "expression") -> Expression:
    """Parse arithmetic or a condition. `role` is what messages call it.

    >>> parse_expression("1/np.sqrt(n)^2").text
    '1 / sqrt(n)**2'
    """
    tokens = Tokens(text, role)
    expression = read_argument(tokens)
    if tokens.current.kind != "end":
        raise tokens.unexpected("an operator")
    return expression


def read_argument(tokens: Tokens) -> Expression:
    """Read an expression whose value is used, which therefore cannot be a lone string."""
    start = tokens.current.start
    node = read_expression(tokens)
    if isinstance(node, Constant) and isinstance(node.value, str):
        raise tokens.error(
            f"quotes make text, not a column. Write {spell_name(shorten(node.value))}.", start
        )
    return Expression.of_node(node)
