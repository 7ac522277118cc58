"""What is known of how one untyped file writes its values."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from lineal.sources.options import Files
from lineal.sources.parsing import numerals

_SAMPLE_CELLS = 20_000
"""About how many of the first cells are studied."""
_MARKS = r",|\..*\."
"""What a cell must have to prove a decimal comma: a comma, or two points."""


@dataclass(frozen=True)
class Style:
    """The options for a file, with what its first rows show."""

    options: Files
    """The reading options that the user gave."""
    sample: pl.DataFrame
    """The first rows of every column, as text."""
    note: Callable[[str], None]
    """Gives the user a warning."""
    separator: str = ","
    """What divides the fields. Semicolons hint at decimal commas."""

    @cached_property
    def shown(self) -> set[str]:
        """The decimal marks that are stated, or that the file's first rows prove."""
        if self.options.decimal:
            return {self.options.decimal}
        return numerals.marks_shown(self._top)

    @property
    def _top(self) -> pl.DataFrame:
        """As many of the sample's rows as are worth studying."""
        rows = _SAMPLE_CELLS // max(self.sample.width, 1)
        return self.sample.head(min(max(rows, 5), 1000))

    @cached_property
    def point_is_usual(self) -> bool:
        """Whether 1.234 can be taken for a little over one without proof from its own column."""
        # A file with none of the marks needs no study.
        open_to_proof = self.separator != ";" and not self.options.decimal and self.sample.width
        if open_to_proof and not self._has_marks():
            return True
        return self.shown == {"."} or not (self.shown or self.separator == ";")

    def _has_marks(self) -> bool:
        top = self._top
        if (
            top.height * top.width > _SAMPLE_CELLS // 10
        ):  # For fewer, Python is quicker than Polars.
            return bool(top.unpivot()["value"].str.contains(_MARKS).any())
        return bool(re.search(_MARKS, "\n".join(c for each in top for c in each.to_list() if c)))
