"""`query`: a SQL query and its database, as data for any function."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from lineal.errors import OptionError

_PASSWORD = re.compile(r"://[^:/]*:(.*)@|(?:password|pwd)=([^&;\s]+)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Query:
    """What `query` returns. It holds no rows, and never shows its connection."""

    sql: str
    connection: Any = field(repr=False)

    def without_password(self, message: str) -> str:
        """A driver's message, which may quote the URI."""
        if not isinstance(self.connection, str):
            return message
        found = (secret for both in _PASSWORD.findall(self.connection) for secret in both if secret)
        # A driver may cut an unescaped password at its punctuation, and quote a piece.
        pieces = {p for each in found for p in (each, unquote(each), *re.split("[@:/?#]", each))}
        for secret in sorted(filter(None, pieces), key=len, reverse=True):
            message = message.replace(secret, "***")
        return message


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
    return Query(sql.strip().rstrip(";"), connection)
