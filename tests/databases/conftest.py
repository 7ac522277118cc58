"""Databases to test on. PostgreSQL is started on the loopback address, where it is installed."""

import glob
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing

import duckdb
import pytest


@pytest.fixture(scope="session")
def postgres_uri():
    programs = glob.glob("/usr/lib/postgresql/*/bin")
    if not programs:
        pytest.skip("needs PostgreSQL")
    with tempfile.TemporaryDirectory() as folder, socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
        free.close()
        user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [f"{max(programs)}/{program}", "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "lineal", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k ''", "start")
        yield f"postgresql://lineal:hunter2@127.0.0.1:{port}/postgres"
        run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request):
    """A dialect's name, and a function that gives a connection with a frame as the table t."""
    dialect = request.param
    if dialect == "postgres":
        from adbc_driver_postgresql import dbapi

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
