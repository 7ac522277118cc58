"""The record that the compiler passes up the tree."""

from dataclasses import dataclass

import polars as pl

from lineal.formula.nodes import Column, Node, StoredColumn
from lineal.formula.spelling import spell
from lineal.formula.stored import Stored, ValueLabels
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

    @property
    def stored(self) -> Stored | None:
        """What is stored behind a column that is still labels or times."""
        if not isinstance(self.node, StoredColumn):
            return None
        stored = self.node.stored
        fits = self.kind == "text" if isinstance(stored, ValueLabels) else self.dtype.is_temporal()
        return stored if fits else None

    def by_stored_numbers(self) -> "Compiled":
        """The column as the numbers that are stored behind it. Anything else is left as it is."""
        stored = self.stored
        if stored is None or (isinstance(stored, ValueLabels) and not stored.are_numbers):
            return self
        expr = self.expr.map_batches(stored.numbers, return_dtype=pl.Float64, is_elementwise=True)
        return Compiled(self.node, expr, pl.Float64())
