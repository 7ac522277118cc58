"""Reads the wanted columns of a query, or of a table in a DuckDB or SQLite file."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from lineal.errors import DataError, LinealError, OptionError
from lineal.sources.base import Wanted
from lineal.sources.databases import drivers, values
from lineal.sources.databases.connections import connected
from lineal.sources.databases.query import Query
from lineal.sources.memory.tables import as_table
from lineal.sources.names import match
from lineal.sources.options import Files, setting
from lineal.sources.stream import Pieces
from lineal.support.passwords import without_password

NAME = "the query"
_SQLITE_MARK = b"SQLite format 3\0"
_DUCKDB_MARK = b"DUCK"
_DUCKDB_MARK_AT = 8

_Tables = Generator[dict[str, Any], None, None]


class _Column(NamedTuple):
    """A column to fetch."""

    name: str
    """What its table calls it."""
    identifier: str
    """What the statement calls it."""
    is_label: bool


class QueryReader:
    """Runs a query for each pass."""

    def __init__(self, query: Query, wanted: Wanted) -> None:
        self._query = query
        self._wanted = wanted
        self._running: _Tables | None = None

    def read(self) -> Pieces:
        """One pass. It ends any that stopped early, since a connection runs one query at a time."""
        if self._running is not None:
            self._running.close()
        self._running = tables = _tables(self._query, self._wanted)
        rows = 0
        with closing(tables):
            for columns in tables:
                table = as_table(columns, self._wanted, NAME)
                assert table is not None
                for piece in table.pieces(rows):
                    yield replace(piece, progress=None)
                rows += table.height
        assert self._running is tables, "A pass went on after a later one had cut it short."


def _tables(query: Query, wanted: Wanted) -> _Tables:
    """The rows in batches. Whatever goes wrong in the driver, at any row, ends the job."""
    fault = "The database cannot be opened"
    try:
        with connected(query.connection) as connection:
            fault = "The query failed"
            yield from _fetched(connection, query.sql, wanted)
        return
    except (LinealError, MemoryError):
        raise
    except Exception as error:  # Each driver has exceptions of its own.
        said = str(error).strip() or type(error).__name__
    if isinstance(query.connection, str):
        said = without_password(said, query.connection)
    # Raised out here, it does not carry the driver's error, which may hold the password.
    raise DataError(f"{fault}: {said}")


def _fetched(connection: Any, sql: str, wanted: Wanted) -> Iterator[dict[str, Any]]:
    """The wanted columns in batches, of which the last is empty, so that there is always one."""
    rows = f"(\n{sql}\n) lineal_rows"  # A comment at its end must not hide the parenthesis.
    with drivers.executed(connection, f"SELECT * FROM {rows} WHERE 1 = 0") as cursor:
        in_subquery = drivers.column_names(cursor)
    names = drivers.own_names(connection, sql, in_subquery)
    positions = match(wanted, names, NAME)
    labels = {i for key, i in positions.items() if key in wanted.labels or key in wanted.text}
    unread = {i for key, i in positions.items() if key in wanted.unread}
    keys = {i: key for key, i in positions.items()}
    columns = [
        _Column(
            name=names[i] if names.count(names[i]) == 1 else keys[i],
            identifier="NULL" if i in unread else drivers.quoted(in_subquery[i], connection),
            is_label=i in labels,
        )
        for i in sorted(keys)
    ]
    # Some column must be read, to count the rows.
    columns = columns or [_Column(name="", identifier="1", is_label=False)]
    statement = f"SELECT {', '.join(column.identifier for column in columns)} FROM {rows}"
    with drivers.executed(connection, statement, streaming=True) as cursor:
        yield from _typed(cursor, columns)
    yield {column.name: [] for column in columns}


def _typed(cursor: Any, columns: list[_Column]) -> Iterator[dict[str, Any]]:
    """The cursor's batches, through Arrow if its driver has that."""
    if (batches := drivers.arrow_batches(cursor)) is None:
        for batch in drivers.object_batches(cursor, len(columns)):
            yield {
                column.name: values.from_objects(batch[i], column.is_label)
                for i, column in enumerate(columns)
            }
        return
    with batches:
        for batch in batches:
            yield {
                column.name: values.from_arrow(batch.field(i), batch.column(i), column.is_label)
                for i, column in enumerate(columns)
            }


def table_query(files: Files) -> Query:
    """For the `table` of a database's file. A dot in its name follows a schema's."""
    assert files.table is not None
    if replace(files, table=None) != Files(files.paths[:1]):
        raise OptionError(setting("table") + " takes one database file, and no other option.")
    [path] = files.paths
    table = ".".join(map(drivers.quoted, files.table.split(".")))
    return Query(f"SELECT * FROM {table}", f"{_system(path)}:///{path}")


def _system(path: str) -> str:
    """The scheme of the URI of a database's file, by its first bytes."""
    shown = without_password(path, path)
    try:
        with open(os.path.expanduser(path), "rb") as file:
            head = file.read(len(_SQLITE_MARK))
    except OSError as error:
        fault = f"cannot be read: {error.strerror}."
    else:
        if head == _SQLITE_MARK:
            return "sqlite"
        if head.startswith(_DUCKDB_MARK, _DUCKDB_MARK_AT):
            return "duckdb"
        fault = "is not a DuckDB or SQLite file. Leave out " + setting("table") + "."
    raise DataError(f"{shown} " + fault)
