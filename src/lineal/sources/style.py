"""What is known of how one untyped file writes its values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from lineal.sources import numerals
from lineal.sources.options import Files

_SAMPLE_CELLS = 20_000


@dataclass(frozen=True)
class Style:
    """The options for a file, with what its first rows show."""

    options: Files
    sample: pl.DataFrame
    """The first rows of every column, as text."""
    note: Callable[[str], None]
    separator: str = ","

    @cached_property
    def shown(self) -> set[str]:
        """The decimal marks that are stated, or that the file's first rows prove."""
        if self.options.decimal:
            return {self.options.decimal}
        rows = max(_SAMPLE_CELLS // max(self.sample.width, 1), 5)
        return numerals.marks_shown(self.sample.head(min(rows, 1000)))

    @property
    def point_is_usual(self) -> bool:
        """Whether 1.234 can be taken for a little over one without proof from its own column."""
        return self.shown == {"."} or not (self.shown or self.separator == ";")
