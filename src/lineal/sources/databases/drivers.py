"""Connects to a database, and runs a statement through whichever interface its driver has."""

import importlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from lineal.errors import DataError, UnavailableError

_BATCH_ROWS = 65_536


@contextmanager
def connected(connection: Any) -> Iterator[Any]:
    """An open connection. One that was opened here is closed again, and the user's is not."""
    with ExitStack() as stack:
        if isinstance(connection, str):
            connection = _opened(connection, stack)
        if _library(connection) == "sqlalchemy" and hasattr(connection, "dispose"):  # an engine
            connection = stack.enter_context(connection.connect())
        yield connection


def _opened(uri: str, stack: ExitStack) -> Any:
    scheme, _, rest = uri.partition("://")
    if scheme in ("postgresql", "postgres"):
        return stack.enter_context(_driver("adbc_driver_postgresql.dbapi").connect(uri))
    if scheme not in ("sqlite", "duckdb"):
        engine = _driver("sqlalchemy").create_engine(uri)
        stack.callback(engine.dispose)
        return engine
    path = Path(os.path.expanduser(rest.removeprefix("/")))
    if not path.is_file():
        raise DataError(f"There is no database file {path}.")
    if scheme == "duckdb":
        return stack.enter_context(_driver("duckdb").connect(str(path), read_only=True))
    read_only = path.resolve().as_uri() + "?mode=ro"
    return stack.enter_context(closing(_driver("sqlite3").connect(read_only, uri=True)))


def _library(handle: Any) -> str:
    """The package that a connection or a cursor comes from."""
    return type(handle).__module__.partition(".")[0].lstrip("_")


def _driver(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("_", "-")
        raise UnavailableError(f"This database needs: pip install {package} pyarrow") from None


def quoted(name: str, connection: Any = None) -> str:
    """A column's or a table's name, as an identifier."""
    system = getattr(getattr(connection, "dialect", None), "name", _library(connection)).lower()
    mark = "`" if "mysql" in system or "mariadb" in system else '"'
    return mark + name.replace(mark, 2 * mark) + mark


@contextmanager
def executed(connection: Any, sql: str) -> Iterator[Any]:
    """A cursor on the statement's rows."""
    if _library(connection) == "sqlalchemy":
        options = {"stream_results": True, "no_parameters": True}
        with connection.exec_driver_sql(sql, execution_options=options) as result:
            yield result
    elif _library(connection) == "duckdb":  # Its cursor would not see its temporary tables.
        yield connection.sql(sql)
    elif not hasattr(connection, "cursor"):  # It is a cursor itself.
        connection.execute(sql)
        yield connection
    else:
        with closing(connection.cursor()) as cursor:
            cursor.execute(sql)
            yield cursor


def column_names(cursor: Any) -> list[str]:
    if _library(cursor) == "sqlalchemy":
        return list(cursor.keys())
    return [column[0] for column in cursor.description]


def tables(cursor: Any) -> Iterator[Any]:
    """The rows as Arrow batches if the driver has them, and else as dicts; one at least."""
    names = column_names(cursor)
    is_empty = True
    for table in _arrow_batches(cursor) or _row_batches(cursor, names):
        is_empty = False
        yield table
    if is_empty:
        yield {name: [] for name in names}


def _arrow_batches(cursor: Any) -> Iterator[Any] | None:
    if hasattr(cursor, "to_arrow_reader"):
        return iter(cursor.to_arrow_reader(_BATCH_ROWS))
    if hasattr(cursor, "fetch_record_batch"):
        return map(_with_numerics, cursor.fetch_record_batch())
    return None


def _with_numerics(batch: Any) -> Any:
    """PostgreSQL's driver gives a NUMERIC as text, which would make it a category."""
    for i, column in enumerate(batch.schema):
        if (column.metadata or {}).get(b"ADBC:postgresql:typname") == b"numeric":
            text = getattr(batch.column(i), "storage", batch.column(i))
            batch = batch.set_column(i, column.name, text.cast("float64"))
    return batch


def _row_batches(cursor: Any, names: list[str]) -> Iterator[dict[str, list[Any]]]:
    while rows := cursor.fetchmany(_BATCH_ROWS):
        if isinstance(rows[0], dict):  # as a connection's row factory may make them
            rows = [tuple(row.values()) for row in rows]
        yield dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
