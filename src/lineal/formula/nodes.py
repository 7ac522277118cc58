"""The syntax tree of an expression. Runs of one operator are flat, so long sums are not deep."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

Value = str | bool | int | float


class Level(IntEnum):
    """Precedence, loosest first."""

    OR = 0
    AND = 1
    NOT = 2
    COMPARISON = 3
    SUM = 4
    PRODUCT = 5
    SIGN = 6
    POWER = 7
    ATOM = 8


@dataclass(frozen=True, slots=True)
class Column:
    """A column's name."""

    name: str


@dataclass(frozen=True, slots=True)
class Constant:
    """A number, a string or a truth value."""

    value: Value


@dataclass(frozen=True, slots=True)
class Call:
    """A function of an operand."""

    function: str
    operand: "Node"


@dataclass(frozen=True, slots=True)
class Negation:
    """``-operand``."""

    operand: "Node"


@dataclass(frozen=True, slots=True)
class Not:
    """``not operand``."""

    operand: "Node"


@dataclass(frozen=True, slots=True)
class Membership:
    """``operand in [...]``, or ``not in``."""

    operand: "Node"
    values: tuple[Value, ...]
    negated: bool


@dataclass(frozen=True, slots=True)
class Chain:
    """Operands joined by operators of one level. A power has exactly two operands."""

    level: Level
    operands: tuple["Node", ...]
    operators: tuple[str, ...]


Node = Column | Constant | Call | Negation | Not | Membership | Chain


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Chain):
        return node.operands
    return () if isinstance(node, Column | Constant) else (node.operand,)


def level_of(node: Node) -> Level:
    match node:
        case Chain():
            return node.level
        case Not():
            return Level.NOT
        case Membership():
            return Level.COMPARISON
        case Negation():
            return Level.SIGN
        case Constant(value=int() | float() as number) if number < 0:
            return Level.SIGN
    return Level.ATOM


def column_uses(root: Node) -> Iterator[tuple[str, bool]]:
    """Each mention of a column, left to right, and whether arithmetic is done on it."""
    stack = [(root, False)]
    while stack:
        node, numeric = stack.pop()
        if isinstance(node, Column):
            yield node.name, numeric
        else:
            arithmetic = level_of(node) >= Level.SUM
            stack.extend((child, arithmetic) for child in reversed(children(node)))
