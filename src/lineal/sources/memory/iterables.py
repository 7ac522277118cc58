"""Reads tables that arrive one after another."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lineal.errors import DataError
from lineal.sources.base import Wanted
from lineal.sources.kinds import require_same_columns
from lineal.sources.memory.columns import library
from lineal.sources.memory.lazy import read_lazy
from lineal.sources.memory.tables import as_table
from lineal.sources.places import rows_from
from lineal.sources.stream import Pieces


def read_tables(
    data: Any, wanted: Wanted, name: str, word: str = "row", numbered: bool = True
) -> Pieces:
    """The rows of a table, a lazy frame, or an iterable of them, `numbered` in messages."""
    single = isinstance(data, pl.LazyFrame) or as_table(data, Wanted(()), name) is not None
    if not single and (isinstance(data, str | bytes) or not isinstance(data, Iterable)):
        raise not_data(data)
    rows, first = 0, None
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


def not_data(data: object) -> DataError:
    """The error for an object that is no kind of data."""
    return DataError(
        f"A {type(data).__name__} cannot be used as data. Give a path, a Polars, pandas or Arrow "
        "table, a dict of columns, or an iterator of tables; for a bare matrix, use "
        "lineal.fit_arrays."
    )


def unchanging(read: Callable[[], Pieces], name: str) -> Callable[[], Pieces]:
    """`read`, but failing at the end of a pass whose rows, in any order, are not the first's."""
    first: list[tuple[int, int, Any]] = []

    def checked() -> Pieces:
        rows = digest = 0
        sums: Any = 0
        for piece in read():
            hashes, more = _fingerprint(piece.frame)
            rows, digest = rows + piece.frame.height, (digest + hashes) % 2**64
            sums = sums + more if piece.frame.height else sums
            yield piece
        first[:] = first or [(rows, digest, sums)]
        count, hashed, summed = first[0]
        moved = rows and rows == count and (abs(sums - summed)[0] > 1e-9 * summed[1]).any()
        if (rows, digest) != (count, hashed) or moved:
            how = "other values" if rows == count else f"{rows:,} rows, not {count:,}"
            raise DataError(
                f"The rows of {name} changed between passes: a later one gave {how}. Make it give "
                "the same rows each time, or pass an iterator, whose rows are kept on disk."
            )

    return checked


def _fingerprint(frame: pl.DataFrame) -> tuple[int, Any]:
    """A hash of the exact columns, and for each column of floats its sum and that of its sizes.

    Floats are not hashed, since a parallel sum differs in its last bits from run to run.
    """
    sums, exact = np.zeros((2, frame.width)), []
    for i, name in enumerate(sorted(frame.columns)):
        if (column := frame[name]).dtype.is_float():
            values = np.nan_to_num(column.to_numpy().astype(np.float64), posinf=0, neginf=0)
            with np.errstate(over="ignore"):
                sums[:, i] = (
                    values.sum(),
                    abs(values).sum() * (1e4 if column.dtype == pl.Float32 else 1),
                )
        else:  # A category's code, and so its hash, may differ from one pass to the next.
            exact.append(column.cast(pl.String) if column.dtype == pl.Categorical else column)
    hashes = int(pl.DataFrame(exact).hash_rows().to_numpy().sum()) if exact else 0
    return hashes, np.nan_to_num(sums / 2**64)
