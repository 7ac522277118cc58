"""The syntax tree of an expression. Runs of one operator are flat, so long sums are not deep."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

from lineal.formula.functions import IN_NUMPY
from lineal.formula.stored import Stored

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
class StoredColumn(Column):
    """A column of labels or dates that also answers to the numbers behind them."""

    stored: Stored


@dataclass(frozen=True, slots=True)
class RowNumber:
    """``row()``: the row's position in the data, from 1, before any row is left out."""


ROW = "\x1frow()"
"""The name under which a frame holds its rows' numbers. No user's column has it."""


@dataclass(frozen=True, slots=True)
class Constant:
    """A number, a string or a truth value."""

    value: Value


@dataclass(frozen=True, slots=True)
class Call:
    """A function of an operand."""

    function: str
    """Its name, without any ``np.``."""
    operand: "Node"
    """The first argument."""
    arguments: tuple["Node", ...] = ()
    """The two branches of ``ifelse``, both limits of ``clip`` (infinite if left out), and as
    constants the digits of ``round``, the breaks of ``cut``, the origin of ``date`` or the steps
    of ``lag``, ``lead`` and ``diff``. For those of ``sunab``, see `Staggering`."""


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
    """The precedence that its operators share."""
    operands: tuple["Node", ...]
    """From left to right."""
    operators: tuple[str, ...]
    """One between each two operands."""


Node = Column | Constant | RowNumber | Call | Negation | Not | Membership | Chain


def children(node: Node) -> tuple[Node, ...]:
    """The nodes directly below this one, from left to right."""
    if isinstance(node, Chain):
        return node.operands
    if isinstance(node, Call):
        return node.operand, *node.arguments
    return () if isinstance(node, Column | Constant | RowNumber) else (node.operand,)


def level_of(node: Node) -> Level:
    """How tightly the node binds, which says whether it needs parentheses."""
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
        node, is_numeric = stack.pop()
        if isinstance(node, Column):
            yield node.name, is_numeric
            continue
        below = children(node)
        if isinstance(node, Call) and node.function in ("lag", "lead"):
            are_numeric = [is_numeric] * len(below)
        elif isinstance(node, Call) and node.function not in (*IN_NUMPY, "cut", "diff", "sunab"):
            # The first argument may be of any type. The branches of ifelse are used as it is.
            are_numeric = [False] + [is_numeric] * len(node.arguments)
        else:
            are_numeric = [level_of(node) >= Level.SUM] * len(below)
        stack.extend(zip(reversed(below), reversed(are_numeric), strict=True))


def walk(root: Node) -> Iterator[Node]:
    """Every node of the tree."""
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(children(node))


def calls(root: Node) -> Iterator[Call]:
    """Every call of a function in the tree."""
    return (node for node in walk(root) if isinstance(node, Call))


def columns_compared_by_size(root: Node) -> Iterator[str]:
    """The columns whose own values, perhaps of another row, stand beside ``<`` or the like."""
    for node in walk(root):
        if isinstance(node, Chain) and {"<", "<=", ">", ">="} & set(node.operators):
            for operand in node.operands:
                yield from _passed_on(operand)


def _passed_on(node: Node) -> Iterator[str]:
    """The columns whose values this node can give unchanged."""
    match node:
        case Column(name):
            yield name
        case Call("lag" | "lead", operand):
            yield from _passed_on(operand)
        case Call("ifelse", _, branches):
            for branch in branches:
                yield from _passed_on(branch)


def is_label(node: Node, is_text: Callable[[str], bool]) -> bool:
    """Whether the value is a label, given which columns hold text."""
    match node:
        case Column(name):
            return is_text(name)
        case Call("ifelse", _, branches):
            return any(is_label(branch, is_text) for branch in branches)
        case Call("lag" | "lead", operand):
            return is_label(operand, is_text)
        case Constant(value):
            return isinstance(value, str)
    return bool(intervals(node))


def intervals(node: Node) -> tuple[str, ...]:
    """The levels of a call of ``cut``, spelled as R does; none for any other node."""
    if not isinstance(node, Call) or node.function != "cut":
        return ()
    ends = (str(end.value).replace("inf", "Inf") for end in node.arguments)  # type: ignore[union-attr]
    return tuple(f"({low},{high}]" for low, high in pairwise(ends))
