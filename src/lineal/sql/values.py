"""`Value`: a piece of SQL, and what it stands for."""

from typing import Literal, NamedTuple

from lineal.design.plan import ColumnType


class Value(NamedTuple):
    """What a part of a formula's expression becomes."""

    sql: str
    """It is NULL, or for a number perhaps NaN, where lineal's value is missing or NaN."""
    kind: Literal["number", "condition", "text", "date", "datetime", "duration"]
    """A date is a number of days since 1970, and a datetime or a duration one of seconds."""
    column: ColumnType | None = None
    """If it is just a column."""
    zone: str = ""
    """That of datetimes which have one. Their seconds are in UTC."""
    order: tuple[str, ...] = ()
    """The levels of ordered text."""
