"""What ``lag``, ``lead`` and ``diff`` read of the rows at other times."""

from collections.abc import Iterator

from lineal.formula.functions import SHIFTS
from lineal.formula.nodes import Call, Column, Node, children

PRESENT = ""
"""Stands for a column, where all that matters is whether the unit has a row at that time."""


def is_shift(node: Node) -> bool:
    """Whether it is a call of ``lag``, ``lead`` or ``diff``."""
    return isinstance(node, Call) and node.function in SHIFTS


def offset_of(call: Call) -> int:
    """How many steps later the row is that the call reads: -2 for ``lag(x, 2)``."""
    steps = int(call.arguments[0].value) if call.arguments else 1  # type: ignore[union-attr]
    return steps if call.function == "lead" else -steps


def shifted_name(column: str, offset: int) -> str:
    """The name under which a frame holds a column's values of `offset` steps later.

    No user's column has such a name.
    """
    return f"\x1f{offset:+d} {column}" if offset else column


def reads(node: Node, offset: int = 0) -> Iterator[tuple[str, int]]:
    """Each column that is read, and how many steps later. The column may be `PRESENT`.

    >>> from lineal.formula import parse_expression
    >>> sorted(reads(parse_expression("lag(diff(x), 2)").node))
    [('', -3), ('', -2), ('x', -3), ('x', -2)]
    """
    if isinstance(node, Column):
        yield node.name, offset
    elif isinstance(node, Call) and is_shift(node):
        there = offset + offset_of(node)
        if there:
            yield PRESENT, there
        yield from reads(node.operand, there)
        if node.function == "diff":
            yield from reads(node.operand, offset)
    else:
        for child in children(node):
            yield from reads(child, offset)


def outermost_shifts(node: Node) -> Iterator[Node]:
    """The calls of ``lag``, ``lead`` and ``diff`` that stand inside no other such call."""
    if is_shift(node):
        yield node
    else:
        for child in children(node):
            yield from outermost_shifts(child)


def shift_depth(node: Node) -> int:
    """How many calls of ``lag``, ``lead`` and ``diff`` lie inside one another."""
    return is_shift(node) + max(map(shift_depth, children(node)), default=0)
