"""Makes Polars' categoricals, with their levels spelled the same from every library."""

from typing import Any

import numpy as np
import polars as pl


def ordered_type(levels: list[Any]) -> pl.Enum:
    """The type of an ordered categorical with these levels."""
    return pl.Enum(list(dict.fromkeys(label(level) for level in levels if level is not None)))


def label(value: object) -> str:
    """A value as a category spells it: 1.0 is 1."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if whole else str(value)  # type: ignore[call-overload]


def categories(levels: list[Any], codes: pl.Series, ordered: bool) -> pl.Series:
    """The column of labels whose `codes` are positions among these levels."""
    labels = [None if level is None else label(level) for level in levels]
    dtype = ordered_type(levels) if ordered else pl.Categorical()
    return pl.Series(labels, dtype=dtype).gather(codes)
