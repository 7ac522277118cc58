"""Opens the connection that a URI, an engine or a session stands for."""

import importlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from lineal.errors import UnavailableError


@contextmanager
def connected(connection: Any) -> Iterator[Any]:
    """An open connection. One that was opened here is closed again, and the user's is not."""
    with ExitStack() as stack:
        if isinstance(connection, str):
            connection = _opened(connection, stack)
        if hasattr(connection, "dispose"):  # an engine of SQLAlchemy
            connection = stack.enter_context(connection.connect())
        elif hasattr(connection, "get_bind"):  # a session of SQLAlchemy
            connection = connection.connection()
        yield connection


def database_file(uri: str) -> Path | None:
    """The file that the URI of a SQLite or DuckDB database names."""
    scheme, _, rest = uri.partition("://")
    is_file = scheme.partition("+")[0] in ("sqlite", "duckdb")
    return Path(os.path.expanduser(rest.removeprefix("/"))) if is_file else None


def _opened(uri: str, stack: ExitStack) -> Any:
    scheme = uri.partition("://")[0]
    if scheme in ("postgresql", "postgres"):
        return stack.enter_context(_driver("adbc_driver_postgresql.dbapi").connect(uri))
    if scheme not in ("sqlite", "duckdb"):
        engine = _driver("sqlalchemy").create_engine(uri)
        stack.callback(engine.dispose)
        return engine
    path = database_file(uri)
    if path is None or not path.is_file():  # A driver would make an empty one.
        raise FileNotFoundError(f"there is no file {path}.")
    if scheme == "duckdb":
        return stack.enter_context(_driver("duckdb").connect(str(path), read_only=True))
    read_only = path.resolve().as_uri() + "?mode=ro"
    return stack.enter_context(closing(_driver("sqlite3").connect(read_only, uri=True)))


def _driver(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("_", "-")
        raise UnavailableError(f"This database needs: pip install {package} pyarrow") from None
