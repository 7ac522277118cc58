"""What every source of rows looks like to the rest of lineal."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from lineal.errors import DataError
from lineal.formula.stored import Stored

if TYPE_CHECKING:
    from lineal.design.rows import Places


@dataclass(frozen=True)
class Wanted:
    """The columns that a job needs, in the caller's spelling, with what is known of their types.

    A file without types of its own is read by these; they also tell which line is its header.
    """

    columns: tuple[str, ...]
    """Those that the job names."""
    everything: bool = False
    """Every other column is wanted too, as for ``y ~ .``."""
    numbers: frozenset[str] = frozenset()
    """Used in arithmetic, so text in them is a mistake. Dates and Booleans count as numbers."""
    labels: frozenset[str] = frozenset()
    """Used only as labels, so numbers and text may mix, and long whole numbers stay exact."""
    text: frozenset[str] = frozenset()
    """To be read as text even where they look like numbers."""
    compared: frozenset[str] = frozenset()
    """Tested by a condition, or read by the calendar or the clock."""
    dates: frozenset[str] = frozenset()
    """Given to ``date()``."""
    unread: frozenset[str] = frozenset()
    """Known to be faulty, and to be delivered as text or as missing rather than refused."""
    at_once: bool = False
    """Whether a table in memory should come as one batch."""
    optional: tuple[str, ...] = ()
    """Further columns, which are delivered only if the table has them."""


class ColumnError(DataError):
    """One `column` cannot be read, though the others may. `row` counts within its block."""

    def __init__(self, message: str, column: str = "", row: int | None = None) -> None:
        super().__init__(message)
        self.column = column
        self.row = row


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a source."""

    frame: pl.DataFrame
    """The wanted columns."""
    start: int
    """How many rows of the source came before these."""
    locate: Callable[[int], str]
    """Names a row of `frame` for a message: ``sales.csv, line 12`` or ``row 11``."""
    progress: float | None = None
    """The share of the source that has been read after this batch, where that is known."""
    stored: Mapping[str, Stored] = field(default_factory=dict)
    """For each column of labels or times from Stata, SPSS or SAS, the numbers behind it."""
    places: "Places | None" = None
    """Where each row lies in time, for a job that needs to know."""


class Source(ABC):
    """Rows that arrive in batches. Use it as a context manager, so that temporary files go."""

    name: str
    """What a message calls it: ``sales.csv`` or ``the data``."""
    schema: dict[str, pl.DataType]
    """The wanted columns under the caller's spelling; with `Wanted.everything`, all in order."""
    blank: frozenset[str] = frozenset()
    """The columns with no value at all, whose type in `schema` says nothing."""
    replayable: bool = True
    """Whether `batches` may be called more than once."""
    n_rows: int | None = None
    """The number of rows, for a table that is already in memory."""
    paths: Sequence[Path] = ()
    """The user's files that it reads."""
    layout: Mapping[str, str | int] = {}
    """The ``header`` line, ``separator`` and ``sheet`` of the first file, where it has them."""

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """Every row once, in order, with the columns of `schema`."""

    def close(self) -> None:  # noqa: B027
        """Remove any temporary files."""

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class WrappedSource(Source):
    """Another source, to whose batches a subclass adds columns. Its `schema` does not list them."""

    def __init__(self, inner: Source) -> None:
        self.inner = inner
        for name in ("name", "schema", "blank", "replayable", "n_rows", "paths", "layout"):
            setattr(self, name, getattr(inner, name))

    def close(self) -> None:
        self.inner.close()


def with_stored(dtype: pl.DataType, stored: Stored) -> pl.DataType:
    """An equal type for a source's `schema`, from which `stored_behind` gives these back."""
    marked = copy.copy(dtype)
    vars(marked)["stored"] = stored
    return marked


def stored_behind(dtype: pl.DataType) -> Stored | None:
    """The numbers behind a column of this type in a source's `schema`, if it has any."""
    return getattr(dtype, "stored", None)
