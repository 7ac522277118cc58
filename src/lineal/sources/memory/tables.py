"""Reads a table that is in memory, a slice at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from lineal.errors import DataError
from lineal.sources.base import Batch, Wanted
from lineal.sources.memory.columns import convert, library, shared_floats
from lineal.sources.memory.pandas_types import index_columns, stored_metadata
from lineal.sources.names import fold, match, quote
from lineal.sources.places import rows_from
from lineal.sources.regroup import batch_rows
from lineal.sources.stream import Pieces
from lineal.support.alignment import compare_indexes, indexes_of

_MOST_AT_ONCE = 1 << 30
"""Rows of a batch, whose positions must fit an int32."""


@dataclass(frozen=True)
class MemoryTable:
    """The wanted columns of a table, each still in its own library's form."""

    name: str
    """What a message calls it."""
    columns: dict[str, Any]
    """Each column, under the name that it is delivered by."""
    height: int
    """The number of rows."""
    wanted: Wanted

    def pieces(self, before: int = 0, word: str = "row") -> Pieces:
        """Its rows, numbered as if `before` others came first."""
        step = batch_rows(len(self.columns), in_memory=True)
        if self.wanted.at_once:
            step = min(max(step, self.height), _MOST_AT_ONCE)
        # These need no conversion, and slicing them together is quicker than one by one.
        shared = {name: shared_floats(values) for name, values in self.columns.items()}
        floats = pl.DataFrame([s.alias(name) for name, s in shared.items() if s is not None])
        for start in range(0, max(self.height, 1), step):
            stop = min(start + step, self.height)
            locate = rows_from(before + start, stop - start, word)
            columns = []
            sliced = iter(floats.slice(start, step).get_columns())
            for name, values in self.columns.items():
                if shared[name] is not None:
                    columns.append(next(sliced))
                    continue
                rows = slice(start, stop)
                columns.append(convert(values, rows, name, self.wanted, locate, self.name))
            frame = pl.DataFrame(columns) if columns else pl.DataFrame(height=stop - start)
            yield Batch(frame, start, locate, stop / max(self.height, 1))


def as_table(data: Any, wanted: Wanted, name: str) -> MemoryTable | None:
    """The wanted columns of `data`, or None if it is not a table in memory."""
    origin = library(data)
    names: Sequence[Any]
    column: Callable[[int], Any]
    index: Sequence[str] = ()
    if isinstance(data, pl.DataFrame):
        names = data.columns
        column = data.to_series
    elif isinstance(data, Mapping):
        return _from_mapping(data, wanted, name)
    elif origin == "pandas" and hasattr(data, "columns"):
        index = index_names(data)
        names = [*data.columns.tolist(), *index]
        column = partial(_pandas_column, data, index)
    elif origin == "pandas" and getattr(data, "ndim", 0) == 1 and _is_row(data):
        return _from_mapping(data.to_dict(), wanted, name)
    elif origin == "pyarrow" and hasattr(data, "num_columns"):
        names = data.schema.names
        column = partial(_arrow_column, data)
        index = index_columns(stored_metadata((data.schema.metadata or {}).get(b"pandas")))
    elif isinstance(data, np.ndarray) and data.dtype.names:
        data = np.atleast_1d(data)
        names = data.dtype.names
        column = [data[each] for each in names].__getitem__
    else:
        return None
    positions = match(wanted, [str(each) for each in names], name, index=index)
    return MemoryTable(name, {key: column(i) for key, i in positions.items()}, len(data), wanted)


def index_names(frame: Any) -> list[str]:
    """The levels of a pandas frame's index that a formula can name."""
    names = [name for name in frame.index.names if isinstance(name, str)]
    taken = {fold(str(name)) for name in frame.columns} if names else set()
    return [name for name in names if fold(name) not in taken and names.count(name) == 1]


def _pandas_column(frame: Any, index: Sequence[str], i: int) -> Any:
    if i >= frame.shape[1]:
        return frame.index.get_level_values(index[i - frame.shape[1]])
    return frame[frame.columns[i]] if frame.columns.is_unique else frame.iloc[:, i]


def _is_row(series: Any) -> bool:
    """Whether a pandas series is labelled by names, as ``frame.iloc[0]`` is."""
    labels = getattr(series, "index", None)
    return labels is not None and labels.is_unique and any(isinstance(n, str) for n in labels)


def _arrow_column(table: Any, i: int) -> Any:
    # Until pandas has told Arrow of its types, only the field says that a number is a Period.
    metadata = table.schema.field(i).metadata or {}
    if metadata.get(b"ARROW:extension:name", b"").startswith(b"pandas."):
        return pl.DataFrame(table.select([i])).to_series()
    return table.column(i)


def _is_scalar(value: Any) -> bool:
    return (
        isinstance(value, str | bytes)
        or not isinstance(value, Iterable)
        or getattr(value, "ndim", 1) == 0
    )


def _from_mapping(data: Mapping[Any, Any], wanted: Wanted, name: str) -> MemoryTable:
    """The table of a dict of columns.

    A single value beside longer columns is repeated, and single values alone are one row.
    """
    values = list(data.values())
    positions = match(wanted, [str(key) for key in data], name)
    columns = {key: values[i] for key, i in positions.items()}
    compare_indexes(indexes_of((quote(key), column) for key, column in columns.items()))
    for key, column in columns.items():
        if not _is_scalar(column) and not (library(column) or isinstance(column, Sequence)):
            if isinstance(column, Mapping | set | frozenset) or not hasattr(column, "__len__"):
                raise DataError(
                    f"Column {quote(key)} of {name} is a {type(column).__name__}. "
                    "Give its values as a list or an array."
                )
            columns[key] = list(column)
    lengths = {key: len(column) for key, column in columns.items() if not _is_scalar(column)}
    # If no wanted column is a list, one that is not wanted may still tell the number of rows.
    others = (len(v) for v in values if not _is_scalar(v) and hasattr(v, "__len__"))
    first = next(iter(lengths), "")
    height = lengths[first] if lengths else next(others, 1 if values else 0)
    for key, column in columns.items():
        if key not in lengths:
            columns[key] = [column[()] if isinstance(column, np.ndarray) else column] * height
        elif lengths[key] != height:
            raise DataError(
                f"The columns of {name} differ in length: {quote(first)} has {height:,} values "
                f"and {quote(key)} has {lengths[key]:,}. Give one value for each row."
            )
    return MemoryTable(name, columns, height, wanted)
