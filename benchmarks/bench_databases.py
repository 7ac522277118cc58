"""A fit of a query to PostgreSQL, against a read by the same driver that does nothing more."""

import sys
from functools import partial
from importlib.util import find_spec
from typing import Any

import lineal
from benchmarks.harness import agree, heading, peak_megabytes, race, report
from benchmarks.servers import postgres_server

ROWS = 10_000_000
PREDICTORS = [f"x{i}" for i in range(1, 11)]
COEFFICIENTS = list(range(len(PREDICTORS) + 1))
PACKAGES = ("adbc_driver_postgresql", "psycopg")
FETCHED_ROWS = 10_000


def make_table(connection: Any, name: str, rows: int) -> str:
    """The query for a new table, whose y has the planted coefficients and a little noise."""
    columns = ", ".join(f"random() AS {column}" for column in PREDICTORS)
    plane = " + ".join(f"{i} * {column}" for i, column in enumerate(PREDICTORS, 1))
    connection.execute(
        f"CREATE UNLOGGED TABLE {name} AS SELECT *, {plane} + 1e-6 * (random() - 0.5) AS y "
        f"FROM (SELECT {columns} FROM generate_series(1, {rows})) AS predictors"
    )
    connection.execute(f"VACUUM {name}")  # Or the first to read it would mark its pages.
    return f"SELECT * FROM {name}"


def read_arrow(sql: str, uri: str) -> int:
    from adbc_driver_postgresql.dbapi import connect

    with connect(uri) as connection, connection.cursor() as cursor:
        cursor.execute(sql)
        return sum(batch.num_rows for batch in cursor.fetch_record_batch())


def read_objects(sql: str, connection: Any) -> int:
    with connection.transaction(), connection.cursor("bare") as cursor:
        cursor.execute(sql)
        return sum(map(len, iter(partial(cursor.fetchmany, FETCHED_ROWS), [])))


def times_a_read(data: lineal.Query, read: Any) -> float:
    """How many times as long the fit takes as `read`, which returns its count of rows."""
    fit = partial(lineal.fit, "y ~ .", data)
    times, answers = race({"lineal": fit, "a bare read": read}, rounds=3, patience=12)
    agree("the planted coefficients", answers["lineal"].coef, COEFFICIENTS)
    agree("the bare read's count of rows", answers["lineal"].n, answers["a bare read"], 0)
    return times["lineal"] / times["a bare read"]


def run() -> None:
    if postgres_server.programs() is None or not all(map(find_spec, PACKAGES)):
        print(f"\nSkipped: this needs PostgreSQL, {' and '.join(PACKAGES)}.")
        return
    import psycopg

    with postgres_server.running() as uri, psycopg.connect(uri, autocommit=True) as connection:
        heading(f"{ROWS / 1e6:g}M × 10 from PostgreSQL, by ADBC")
        sql = make_table(connection, "tall", ROWS)
        ratio = times_a_read(lineal.query(sql, uri), partial(read_arrow, sql, uri))
        report("times as long as a bare read", ratio, at_most=1.3)
        command = [sys.executable, "-m", "lineal", "fit", "y ~ .", "--query", sql]
        report("MB at the peak", peak_megabytes([*command, "--database", uri]), at_most=500)

        # This driver makes an object of each value, so all the rows would take minutes.
        heading(f"{ROWS / 1e7:g}M × 10 from PostgreSQL, by psycopg")
        sql = make_table(connection, "short", ROWS // 10)
        ratio = times_a_read(lineal.query(sql, connection), partial(read_objects, sql, connection))
        report("times as long as a bare read", ratio, at_most=1.3)
