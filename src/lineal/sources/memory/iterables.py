"""Reads tables that arrive one after another."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from lineal.errors import DataError
from lineal.sources.base import Wanted
from lineal.sources.memory.columns import library
from lineal.sources.memory.lazy import read_lazy
from lineal.sources.memory.tables import as_table
from lineal.sources.names import require_same_columns
from lineal.sources.places import rows_from
from lineal.sources.stream import Pieces


def read_tables(
    data: Any, wanted: Wanted, name: str, word: str = "row", numbered: bool = True
) -> Pieces:
    """The rows of a table, a lazy frame, or an iterable of them, `numbered` in messages."""
    single = isinstance(data, pl.LazyFrame) or as_table(data, Wanted(()), name) is not None
    is_iterable = isinstance(data, Iterable) and not isinstance(data, str | bytes)
    if not single and (not is_iterable or is_database(data)):
        raise not_data(data)
    rows = 0
    first: tuple[list[str], str] | None = None  # the first table's columns, and its name
    for number, item in enumerate([data] if single else data, 1):
        where = name if single or not numbered else f"table {number} of {name}"
        if isinstance(item, pl.LazyFrame):
            pieces = read_lazy(item, wanted, where)
        elif (table := as_table(item, wanted, where)) is not None:
            pieces = table.pieces(rows, word)
        elif isinstance(item, str | os.PathLike):
            raise DataError(f"Item {number} of {name} is a path. Give paths alone, in a list.")
        else:
            raise DataError(
                f"Item {number} of {name} is a {type(item).__name__}, not a table. Give frames or "
                "dicts of columns; for a bare matrix, use lineal.fit_arrays."
            )
        for piece in pieces:
            frame = piece.frame
            first = first or (frame.columns, where)
            require_same_columns(*first, frame.columns, where)
            if frame.width and not isinstance(item, pl.LazyFrame) and not isinstance(data, list):
                # A generator may fill the same buffer again while these rows are still held.
                frame = frame[pl.int_range(frame.height, eager=True)]
            locate = rows_from(rows, frame.height, word)
            yield replace(piece, frame=frame, locate=locate, progress=None)
            rows += frame.height
    if first is None:
        if library(data) != "pyarrow":
            raise DataError(
                f"There are no tables in {name}. An iterator can be read only once; "
                "if this one has been, make a new one."
            )
        yield from read_tables(data.schema.empty_table(), wanted, name)


def is_database(data: object) -> bool:
    """Whether this is a connection or a cursor of the DB-API, or an engine of SQLAlchemy."""
    is_handle = any(hasattr(type(data), name) for name in ("cursor", "executemany", "dispose"))
    return is_handle or type(data).__module__.startswith("sqlalchemy.")


def not_data(data: object) -> DataError:
    """The error for an object that is no kind of data."""
    if is_database(data):
        return DataError(
            f"A database's {type(data).__name__} is not a table. Give a query with it: "
            'lineal.query("select * from sales", connection).'
        )
    return DataError(
        f"A {type(data).__name__} cannot be used as data. Give a path, a Polars, pandas or Arrow "
        "table, a dict of columns, or an iterator of tables; for a bare matrix, use "
        "lineal.fit_arrays."
    )
