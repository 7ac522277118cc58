"""Reads the wanted columns of a query, or of a table in a DuckDB or SQLite file."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lineal.errors import DataError, LinealError, OptionError
from lineal.sources.base import Wanted
from lineal.sources.databases import drivers
from lineal.sources.databases.query import Query
from lineal.sources.memory.iterables import read_tables
from lineal.sources.names import match
from lineal.sources.options import Files, setting
from lineal.sources.stream import Pieces

NAME = "the query"
_SQLITE_MARK = b"SQLite format 3"


def read_query(query: Query, wanted: Wanted) -> Pieces:
    return read_tables(_tables(query, wanted), wanted, NAME, numbered=False)


def _tables(query: Query, wanted: Wanted) -> Iterator[Any]:
    """Whatever goes wrong in the driver, at any row, ends the job."""
    rows = f"(\n{query.sql}\n) lineal_rows"  # A comment at its end must not hide the parenthesis.
    try:
        with drivers.connected(query.connection) as connection:
            with drivers.executed(connection, f"SELECT * FROM {rows} WHERE 1 = 0") as cursor:
                names = drivers.column_names(cursor)
            # Some column must be read, to count the rows.
            positions = sorted(set(match(wanted, names, NAME).values())) or [0]
            columns = ", ".join(drivers.quoted(names[i], connection) for i in positions)
            with drivers.executed(connection, f"SELECT {columns} FROM {rows}") as cursor:
                yield from drivers.tables(cursor)
        return
    except LinealError:
        raise
    except Exception as error:  # Each driver has exceptions of its own.
        said = query.without_password(str(error).strip())
    # Raised out here, it does not carry the driver's error, which may hold the password.
    raise DataError(f"The query failed: {said}")


def table_query(files: Files) -> Query:
    """For the `table` of a database's file. A dot in its name follows a schema's."""
    assert files.table is not None
    if replace(files, table=None) != Files(files.paths[:1]):
        raise OptionError(setting("table") + " takes one database file, and no other option.")
    [path] = files.paths
    try:
        with open(os.path.expanduser(path), "rb") as file:
            system = "sqlite" if file.read(len(_SQLITE_MARK)) == _SQLITE_MARK else "duckdb"
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    table = ".".join(map(drivers.quoted, files.table.split(".")))
    return Query(f"SELECT * FROM {table}", f"{system}:///{path}")
