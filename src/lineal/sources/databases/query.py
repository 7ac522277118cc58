"""`query`: a SQL query and its database, as data for any function."""

from dataclasses import dataclass, field
from typing import Any

from lineal.errors import OptionError


@dataclass(frozen=True, eq=False)
class Query:
    """What `query` returns. It holds no rows, and never shows its connection."""

    sql: str
    connection: Any = field(repr=False)


def query(sql: str, connection: Any) -> Query:
    """Describe the rows of a query, for use wherever data is taken. Nothing is run yet.

    `connection` is a DuckDB, ADBC, DB-API or SQLAlchemy connection, or a URI such as
    ``"postgresql://user@host/shop"``. Only the columns that a job uses are fetched, in batches.

    >>> import lineal, sqlite3
    >>> rows = "select 1 as x, 6 as y union select 2, 11 union select 3, 16"
    >>> lineal.fit("y ~ x", query(rows, sqlite3.connect(":memory:"))).equation
    'y = 1 + 5·x'
    """
    from lineal.sources.memory.iterables import is_database

    is_uri = isinstance(connection, str) and "://" in connection
    if not isinstance(sql, str) or not (is_uri or is_database(connection)):
        raise OptionError(
            "query takes the SQL, and then a connection or a URI: "
            'lineal.query("select * from sales", "sqlite:///shop.db").'
        )
    return Query(sql.strip().rstrip("; \t\r\n"), connection)
