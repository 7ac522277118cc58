"""The kinds of value that a batch's column may hold."""

import polars as pl

_KINDS = {
    pl.String: "text",
    pl.Categorical: "text",
    pl.Enum: "text",
    pl.Boolean: "numbers",
    pl.Date: "dates",
    pl.Datetime: "dates with times",
    pl.Duration: "durations",
    pl.Null: "nothing",
}


def kind(dtype: pl.DataType) -> str | None:
    """What a column holds, in a message's words; None if no model can use it."""
    return "numbers" if dtype.is_numeric() else _KINDS.get(dtype.base_type())


def is_blank(column: pl.Series) -> bool:
    """Whether every value is missing, so that the column's type says nothing."""
    nulls = column.null_count()
    if nulls == len(column):
        return True
    if not column.dtype.is_float():
        return False
    first = column[0]
    starts_blank = first is None or first != first  # Most columns need no more than this look.
    return starts_blank and column.is_nan().sum() + nulls == len(column)
