"""What ``sunab(cohort, period)`` holds, and the labels of its cells.

A *cohort* is the units that were first treated in one period. A *cell* is a cohort in one period
relative to that (Sun and Abraham 2021). The term is a category with a level for each cell.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from lineal.formula.nodes import Call, Constant, Node

SUNAB = "sunab"
DEFAULT_REFERENCE = -1
_SEPARATOR = ", "


class Cell(NamedTuple):
    """One cohort in one period."""

    cohort: float
    """The period of its first treatment."""
    relative: float
    """The time since then, which is negative before it."""

    @property
    def label(self) -> str:
        """Its level in the category.

        >>> Cell(2006.0, -3.0).label
        '2006, -3'
        """
        return spell_period(self.cohort) + _SEPARATOR + spell_period(self.relative)

    @classmethod
    def of_label(cls, label: str) -> "Cell | None":
        """The cell with that label. None for `Staggering.base_label`."""
        cohort, _, relative = label.partition(_SEPARATOR)
        try:
            return cls(float(cohort), float(relative))
        except ValueError:
            return None


@dataclass(frozen=True)
class Staggering:
    """The arguments of a call of ``sunab``."""

    cohort: Node
    """Gives the period in which the row's unit was first treated."""
    period: Node
    """Gives the row's own period."""
    references: tuple[float, ...]
    """The relative periods that have no coefficient."""
    last: float = math.inf
    """The data's last period, after which a cohort is never treated. Infinite until it is known."""

    @classmethod
    def of(cls, node: Node) -> "Staggering | None":
        """The arguments, if the node is such a call."""
        if not isinstance(node, Call) or node.function != SUNAB:
            return None
        period, *constants = node.arguments
        last, *references = (float(each.value) for each in constants if isinstance(each, Constant))
        return cls(node.operand, period, tuple(references), last)

    @property
    def call(self) -> Call:
        """The node that `of` reads."""
        constants = map(Constant, (self.last, *self.references))
        return Call(SUNAB, self.cohort, (self.period, *constants))

    @property
    def base_label(self) -> str:
        """The level of the rows that are in no cell.

        It names the last period, so fits that differ on who was never treated cannot be merged.
        """
        references = " or ".join(map(spell_period, self.references))
        return f"period {references}, or untreated through {spell_period(self.last)}"


def spell_period(period: float) -> str:
    """A whole number without its point, and any other with all its digits."""
    return repr(float(period) + 0.0).removesuffix(".0")
