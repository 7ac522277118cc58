"""Holds every piece of a source to the kinds that its columns first showed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import polars as pl

from lineal.errors import DataError
from lineal.sources.base import Batch
from lineal.sources.kinds import is_blank, kind
from lineal.sources.names import quote
from lineal.sources.times import in_zone


def conform(
    pieces: Iterable[Batch],
    schema: Mapping[str, pl.DataType],
    labels: frozenset[str],
    origins: Mapping[str, Callable[[int], str]],
) -> Iterator[Batch]:
    """The pieces that have rows, in the schema's order. `origins` locates each kind's source."""

    def checked(name: str, piece: Batch) -> pl.Series:
        column, dtype = piece.frame[name], schema[name]
        if column.dtype == dtype:
            return column
        if is_blank(column):
            return pl.Series(name, dtype=dtype).clear(len(column))
        found = str(kind(column.dtype))
        expected = kind(dtype)
        if isinstance(dtype, pl.Datetime) and column.dtype in (pl.Date, pl.Datetime):
            if dtype.time_zone or getattr(column.dtype, "time_zone", None) in (None, "UTC"):
                return in_zone(column, dtype.time_zone)
            found += " in a zone"
        if found == expected or (name in labels and {found, expected} == {"numbers", "text"}):
            return column
        row = int(column.is_not_null().arg_true()[0])
        origin = f" (from {origins[name](0)})" if name in origins else ""
        raise DataError(
            f"Column {quote(name)} holds {expected}{origin}, but {found} at {piece.locate(row)}: "
            f"{quote(column[row])}. Give it one type throughout, or write C({name}) if its values "
            "are labels."
        )

    names = list(schema)
    dtypes = list(schema.values())
    for piece in pieces:
        frame = piece.frame
        if not frame.height:
            continue
        if frame.columns != names or frame.dtypes != dtypes:
            piece = replace(piece, frame=pl.DataFrame([checked(name, piece) for name in names]))
        yield piece
