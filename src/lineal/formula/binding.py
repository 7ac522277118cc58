"""Tells an expression's columns what numbers are stored behind them."""

from collections.abc import Mapping
from dataclasses import replace

from lineal.formula.expression import Expression
from lineal.formula.nodes import Call, Chain, Column, Constant, Node, RowNumber, StoredColumn
from lineal.formula.stored import Stored


def bind(expression: Expression, stored: Mapping[str, Stored]) -> Expression:
    """The same expression, in which each of these columns also answers to its stored numbers."""
    if not stored or stored.keys().isdisjoint(expression.columns):
        return expression

    def bound(node: Node) -> Node:
        match node:
            case Column(name):
                return StoredColumn(name, stored[name]) if name in stored else node
            case Constant() | RowNumber():
                return node
            case Chain():
                return replace(node, operands=tuple(map(bound, node.operands)))
            case Call():
                arguments = tuple(map(bound, node.arguments))
                return replace(node, operand=bound(node.operand), arguments=arguments)
        return replace(node, operand=bound(node.operand))

    return Expression(expression.text, bound(expression.node))
