"""The record that the compiler passes up the tree."""

from dataclasses import dataclass

import polars as pl

from lineal.formula.nodes import Column, Node
from lineal.formula.spelling import spell
from lineal.formula.tokens import shorten


@dataclass(frozen=True)
class Compiled:
    """A part of an expression, compiled."""

    node: Node
    """What it was compiled from."""
    expr: pl.Expr
    """Its value in each row."""
    dtype: pl.DataType
    """The type of that value."""

    @property
    def kind(self) -> str:
        """ "text", "a date" or "a number", as a message words it."""
        if self.dtype in (pl.String, pl.Categorical, pl.Enum):
            return "text"
        return "a date" if self.dtype in (pl.Date, pl.Datetime) else "a number"

    @property
    def label(self) -> str:
        """What a message calls it."""
        if isinstance(self.node, Column):
            return f"column {self.node.name!r}"
        return shorten(spell(self.node))

    @property
    def zoned(self) -> bool:
        """Whether it holds times with a zone."""
        return getattr(self.dtype, "time_zone", None) is not None
