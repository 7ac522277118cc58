"""Databases to test on. PostgreSQL is started on the loopback address, where it is installed."""

import sqlite3
from contextlib import closing

import duckdb
import pytest
from databases import postgres_server
from databases.optional import absent, needed


@pytest.fixture(scope="session")
def postgres_uri():
    needed("adbc_driver_postgresql")
    if postgres_server.programs() is None:
        absent("PostgreSQL")
    with postgres_server.running() as uri:
        yield uri


@pytest.fixture(params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request):
    """A dialect's name, and a function that gives a connection with a frame as the table t."""
    dialect = request.param
    if dialect == "postgres":
        dbapi = needed("adbc_driver_postgresql.dbapi")
        connection = dbapi.connect(request.getfixturevalue("postgres_uri"), autocommit=True)
    else:
        connection = (sqlite3 if dialect == "sqlite" else duckdb).connect(":memory:")

    def holding(frame):
        if dialect == "duckdb":
            connection.register("t", frame.to_arrow())
        elif dialect == "postgres":
            with connection.cursor() as cursor:
                cursor.adbc_ingest("t", frame.to_arrow(), mode="replace")
        else:
            names = ", ".join('"' + name.replace('"', '""') + '"' for name in frame.columns)
            times = [name for name, dtype in frame.schema.items() if dtype.is_temporal()]
            rows = frame.cast(dict.fromkeys(times, str)).rows()
            connection.execute("drop table if exists t")
            connection.execute(f"create table t ({names})")
            connection.executemany(f"insert into t values ({', '.join('?' * frame.width)})", rows)
        return connection

    with closing(connection):
        yield dialect, holding
