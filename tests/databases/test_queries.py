"""A query as data."""

import sqlite3
import traceback
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pytest
import sqlalchemy

import lineal
from lineal.sources.databases import drivers

random = np.random.default_rng(0)
ROWS = pl.DataFrame(
    {
        "id": np.arange(200),
        'odd "name"': random.normal(size=200),
        "g": random.choice(["a", "b", "c"], 200).tolist(),
        "late": [None] * 120 + random.normal(size=80).tolist(),
        "y": random.normal(size=200),
    }
)
FORMULA = 'y ~ `odd "name"` + G + late'


def assert_fits_the_rows(data):
    fit = lineal.fit(FORMULA, data, vcov="HC1")
    expected = lineal.fit(FORMULA, ROWS, vcov="HC1")
    assert (fit.terms, fit.n) == (expected.terms, expected.n)
    np.testing.assert_allclose([fit.coef, fit.se], [expected.coef, expected.se], rtol=1e-10)


def test_a_query_fits_as_its_rows_do(database, monkeypatch):
    monkeypatch.setattr(drivers, "_BATCH_ROWS", 50)
    connection = database[1](ROWS)
    assert_fits_the_rows(lineal.query("select * from t -- all of it", connection))
    with pytest.raises(lineal.DataError, match="no rows at all"):
        lineal.fit("y ~ id", lineal.query("select * from t where id < 0;", connection))
    with pytest.raises(lineal.DataError, match=r"The query failed: (?s:.*)nowhere"):
        lineal.fit("y ~ id", lineal.query("select * from nowhere", connection))


def test_files_uris_and_engines(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.from_arrow(ROWS.to_arrow()).create("orders")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        ROWS.to_pandas().to_sql("orders", connection)
    uri = f"sqlite:///{tmp_path / 'shop.db'}"
    assert_fits_the_rows(lineal.read(tmp_path / "shop.duckdb", table="orders"))
    assert_fits_the_rows(lineal.read(tmp_path / "shop.db", table="orders"))
    assert_fits_the_rows(lineal.query("select * from orders", uri))
    engine = sqlalchemy.create_engine(uri)
    assert_fits_the_rows(lineal.query("select * from orders where g not like ':x%'", engine))
    engine.dispose()


@pytest.mark.slow
def test_a_numeric_is_a_number(postgres_uri):
    sql = "select (i / 4.0)::numeric(8, 2) as x, 1 + i as y from generate_series(1, 9) as i"
    assert lineal.fit("y ~ x", lineal.query(sql, postgres_uri)).equation == "y = 1 + 4·x"


@pytest.mark.slow
def test_a_lost_connection_gives_no_fit_on_part_of_the_rows(postgres_uri):
    ending = "case when i = 300000 then pg_terminate_backend(pg_backend_pid())::int else i % 7 end"
    sql = f"select i as x, {ending} as y from generate_series(1, 600000) as i"
    with pytest.raises(lineal.DataError, match="The query failed"):
        lineal.fit("y ~ x", lineal.query(sql, postgres_uri))


@pytest.mark.slow
def test_a_password_is_never_shown(postgres_uri):
    data = lineal.query("select 1", postgres_uri.replace("hunter2", "hunter2%zz"))
    with pytest.raises(lineal.DataError) as caught:
        lineal.fit("y ~ x", data)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value)) + repr(data)
