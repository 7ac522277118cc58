"""The spellings of a missing value."""

import polars as pl

MISSING_TEXT = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
"""Missing in any column. Other spellings, such as ``None`` and ``-``, can be real labels."""
MISSING_VALUE = (
    *("na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "(null)", "none", "nil"),
    *("missing", "\\n", "-", "--", "---", "–", "—", ".", "..", "...", "?", "#n/a", "#na"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
"""Missing among numbers, dates and Booleans, in any letter case."""


def without(cells: pl.Series, mask: pl.Series) -> pl.Series:
    """The cells, with null where the mask is true."""
    return cells.set(mask.fill_null(False), None) if mask.any() else cells
