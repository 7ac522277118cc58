"""The rows that a command reads: those of its files, or of its query."""

import os
import signal
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from lineal.cli.flag_checks import comma_separated, given, refuse
from lineal.cli.flags import DATABASE_VARIABLE, ReadFlags
from lineal.errors import OptionError
from lineal.sources import Files, read
from lineal.sources.databases.connections import database_file
from lineal.sources.databases.query import Query, query
from lineal.sources.files import paths as file_paths

Input = Files | Query
_EXAMPLES = "sqlite:///shop.db or postgresql://user@host/shop"


def names_rows(paths: Sequence[str], flags: ReadFlags) -> bool:
    """Whether a command was given any data."""
    return bool(paths or given(flags, "query", "database"))


def input_rows(paths: Sequence[str], flags: ReadFlags) -> Input:
    """The data files with their options, or the query. Nothing is read yet."""
    if hasattr(signal, "siginterrupt"):
        # Polars makes system calls restart after Ctrl-C, so a wait on a pipe would go on.
        signal.siginterrupt(signal.SIGINT, True)
    if flags.query is not None:
        return _query(flags.query, paths, flags)
    refuse(given(flags, "database"), "needs a query to run: --query 'select * from sales'.")
    options = given(flags)
    options["table"] = options.pop("from_table", None)
    if flags.names:
        options["names"] = comma_separated(flags.names)
    return read(paths, **options)


def _query(sql: str, paths: Sequence[str], flags: ReadFlags) -> Query:
    if paths:
        raise OptionError(f"Give files or --query, not both. Its --database is a URI: {_EXAMPLES}.")
    for_files = [name for name in given(flags) if name not in ("query", "database")]
    refuse(for_files, "is for a file, not for --query.")
    uri = os.environ.get(DATABASE_VARIABLE, "") if flags.database is None else flags.database
    if "://" not in uri:  # It is not shown, since it may be settings with a password among them.
        raise OptionError(
            f"--query needs a URI, in --database or {DATABASE_VARIABLE}, such as {_EXAMPLES}."
        )
    return query(sql, uri)


def stored_in(data: Input | None) -> Sequence[str]:
    """The paths that hold the rows, which no output may overwrite."""
    if isinstance(data, Query):
        file = database_file(data.connection)
        return [str(file)] if file is not None and file.is_file() else []
    return () if data is None else data.paths


def rereadable(data: Input) -> AbstractContextManager[Input]:
    """The same rows for several jobs in turn. A pipe is copied, and a query is run for each."""
    return file_paths.rereadable(data) if isinstance(data, Files) else nullcontext(data)
