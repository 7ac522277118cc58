"""Messages about a cell that cannot be read."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from lineal.sources.base import ColumnError
from lineal.sources.names import quote
from lineal.sources.options import setting


@dataclass(frozen=True)
class Faults:
    """Makes the errors for one block of one column."""

    name: str
    """The column's name."""
    cells: pl.Series
    """The block, as it was written."""
    locate: Callable[[int], str]
    """Names a row of it."""
    may_be_labels: bool
    """Whether the job could use the column as a category, so that this may be advised."""

    def cell(self, row: int) -> str:
        """The cell's place and its value as written."""
        return f"{self.locate(row)}, column {quote(self.name)}: {quote(self.cells[row])}"

    def require(self, values: pl.Series, text: pl.Series, fault: str, remedy: str = "") -> None:
        """Refuse the first cell that has text but was given no value."""
        if values.null_count() > text.null_count():
            raise self.error((values.is_null() & text.is_not_null()).arg_true()[0], fault, remedy)

    def error(self, row: int, fault: str, remedy: str = "") -> ColumnError:
        """The error for a cell that does not fit its column."""
        if not remedy:
            remedy = "Correct it, or list it in " + setting("na") + " if it marks a missing value."
        if self.may_be_labels:
            name = self.name if self.name.isidentifier() else f"`{self.name}`"
            remedy += f" If the column holds labels, write C({name}) or list it in "
            remedy += setting("text") + "."
        return ColumnError(f"{self.cell(row)} {fault}. " + remedy, self.name, row)
