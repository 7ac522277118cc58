"""Runs a statement through whichever interface its driver has, and fetches its rows in batches."""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any

from lineal.sources.memory.columns import comes_from

_ARROW_ROWS = 65_536
_OBJECT_CELLS = 100_000
"""The values in a batch of Python objects, each of which takes some forty bytes."""
_SQLITE_COPY = re.compile(r"(.*):[0-9]+", re.DOTALL)
"""What SQLite calls the second column of one name in a subquery."""


def quoted(name: str, connection: Any = None) -> str:
    """A column's or a table's name, as an identifier."""
    if hasattr(connection, "exec_driver_sql"):
        # Where a driver's parameters are %s, SQLAlchemy doubles each %, but we pass none.
        quote = connection.dialect.identifier_preparer.quote_identifier
        return quote(name).replace("%%", "%") if "%%" in quote("%") else quote(name)
    system = type(connection).__module__.lower()
    mark = "`" if "mysql" in system or "mariadb" in system else '"'
    return mark + name.replace(mark, 2 * mark) + mark


@contextmanager
def executed(connection: Any, sql: str, *, streaming: bool = False) -> Iterator[Any]:
    """A cursor on the statement's rows. With `streaming`, they wait on the server until fetched."""
    connection = _able_to_stream(connection)
    if hasattr(connection, "exec_driver_sql"):
        options = {"stream_results": streaming, "no_parameters": True}
        with connection.exec_driver_sql(sql, execution_options=options) as result:
            yield result
    elif comes_from(connection, "duckdb"):  # Its cursor would not see its temporary tables.
        yield connection.sql(sql)
    elif comes_from(connection, "psycopg"):
        with _psycopg_cursor(connection) as cursor:
            cursor.execute(sql)
            yield cursor
    elif not hasattr(connection, "cursor"):  # It is a cursor itself.
        connection.execute(sql)
        yield connection
    else:
        naming: dict[str, Any] = {}
        if streaming and comes_from(connection, "psycopg2"):
            naming = {"name": _cursor_name(), "withhold": connection.autocommit}
        with closing(connection.cursor(**naming)) as cursor:
            cursor.execute(sql)
            yield cursor


def _able_to_stream(handle: Any) -> Any:
    """The connection of psycopg behind a handle that could not keep a cursor on the server.

    Such are psycopg's own cursors, and SQLAlchemy when it commits each statement.
    """
    if hasattr(handle, "exec_driver_sql"):
        inner = handle.connection.dbapi_connection
        return inner if _is_psycopg(inner) and inner.autocommit else handle
    return handle.connection if _is_psycopg(handle) and not hasattr(handle, "cursor") else handle


def _is_psycopg(handle: Any) -> bool:
    return comes_from(handle, "psycopg") or comes_from(handle, "psycopg2")


@contextmanager
def _psycopg_cursor(connection: Any) -> Iterator[Any]:
    """A cursor on the server, since one without a name would fetch every row at once.

    It lives in a transaction, or a savepoint of the user's, which a failure then leaves usable.
    """
    from psycopg.rows import tuple_row

    with (
        connection.transaction(),
        connection.cursor(_cursor_name(), row_factory=tuple_row) as cursor,
    ):
        yield cursor


def _cursor_name() -> str:
    return f"lineal_{uuid.uuid4().hex}"


def column_names(cursor: Any) -> list[str]:
    if hasattr(cursor, "keys"):  # a result of SQLAlchemy
        return list(cursor.keys())
    return [column[0] for column in cursor.description]


def own_names(connection: Any, sql: str, in_subquery: list[str]) -> list[str]:
    """The names that a query gives its columns, from those that they have `in_subquery`.

    There DuckDB and SQLite rename the second of two alike, so the first would be used in silence.
    """
    if comes_from(connection, "duckdb"):
        return list(connection.sql(sql).columns)
    known = set(map(str.lower, in_subquery))
    copies = map(_SQLITE_COPY.fullmatch, in_subquery)
    return [
        copy[1] if copy and copy[1].lower() in known else name
        for name, copy in zip(in_subquery, copies, strict=True)
    ]


def arrow_batches(cursor: Any) -> Any:
    """A reader of the rows as Arrow batches, or None if the driver has none."""
    if hasattr(cursor, "to_arrow_reader"):
        return cursor.to_arrow_reader(_ARROW_ROWS)
    if hasattr(cursor, "fetch_record_batch"):
        return cursor.fetch_record_batch()
    return None


def object_batches(cursor: Any, width: int) -> Iterator[list[Sequence[Any]]]:
    """The rows as Python objects: for each batch, its `width` columns."""
    while rows := cursor.fetchmany(max(1, _OBJECT_CELLS // width)):
        if isinstance(rows[0], dict):  # as a connection's row factory may make them
            rows = [tuple(row.values()) for row in rows]
        cells = list(chain.from_iterable(rows))
        yield [cells[i::width] for i in range(width)]
