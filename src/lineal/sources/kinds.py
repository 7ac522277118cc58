"""The column types that a batch may hold, and which of them may follow one another."""

import polars as pl

from lineal.errors import DataError
from lineal.sources.names import quote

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
    return (first is None or first != first) and column.is_nan().sum() + nulls == len(column)


def require_same_columns(first: list[str], first_in: str, names: list[str], where: str) -> None:
    """Refuse tables that give ``.`` different meanings. The order may differ."""
    if names != first and (odd := sorted(set(first) ^ set(names))):
        has, lacks = (first_in, where) if odd[0] in first else (where, first_in)
        raise DataError(
            f"The columns disagree: {has} has {quote(odd[0])}, but {lacks} does not. Give all the "
            "same columns, or name the ones to use in place of '.'."
        )
