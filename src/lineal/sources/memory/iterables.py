"""Reads tables that arrive one after another."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from lineal.errors import DataError
from lineal.sources.base import Wanted
from lineal.sources.kinds import require_same_columns
from lineal.sources.memory.columns import library
from lineal.sources.memory.lazy import read_lazy
from lineal.sources.memory.tables import as_table
from lineal.sources.places import rows_from
from lineal.sources.stream import Pieces


def read_tables(data: Any, wanted: Wanted, name: str, word: str = "row") -> Pieces:
    """The rows of a table, a lazy frame, or an iterable of them."""
    single = isinstance(data, pl.LazyFrame) or as_table(data, Wanted(()), name) is not None
    if not single and (isinstance(data, str | bytes) or not isinstance(data, Iterable)):
        raise not_data(data)
    rows, first = 0, None
    for number, item in enumerate([data] if single else data, 1):
        where = name if single else f"table {number} of {name}"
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


def not_data(data: object) -> DataError:
    """The error for an object that is no kind of data."""
    return DataError(
        f"A {type(data).__name__} cannot be used as data. Give a path, a Polars, pandas or Arrow "
        "table, a dict of columns, or an iterator of tables; for a bare matrix, use "
        "lineal.fit_arrays."
    )


def unchanging(read: Callable[[], Pieces], name: str) -> Callable[[], Pieces]:
    """`read`, but failing at the end of a pass whose rows differ from those of the first."""
    first: list[tuple[int, int]] = []

    def checked() -> Pieces:
        rows = digest = 0
        for piece in read():
            rows += piece.frame.height
            if piece.frame.width:
                # A category's code, and so its hash, may differ from one pass to the next.
                frame = piece.frame.cast({pl.Categorical: pl.String})
                digest += int(frame.hash_rows().to_numpy().sum())
            yield piece
        seen = (rows, digest % 2**64)
        first[:] = first or [seen]
        if seen != first[0]:
            how = "other values" if rows == first[0][0] else f"{rows:,} rows, not {first[0][0]:,}"
            raise DataError(
                f"The rows of {name} changed between passes: a later one gave {how}. Make it give "
                "the same rows each time, or pass an iterator, whose rows are kept on disk."
            )

    return checked
