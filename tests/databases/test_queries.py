"""A query as data."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pytest
import sqlalchemy
import sqlalchemy.orm

import lineal
from lineal.sources import Wanted, open_source, regroup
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
    monkeypatch.setattr(drivers, "_ARROW_ROWS", 50)
    monkeypatch.setattr(drivers, "_OBJECT_CELLS", 200)
    connection = database[1](ROWS)
    assert_fits_the_rows(lineal.query("select * from t -- all of it", connection))
    with pytest.raises(lineal.DataError, match="no rows at all"):
        lineal.fit("y ~ id", lineal.query("select * from t where id < 0;", connection))
    with pytest.raises(lineal.DataError, match=r"The query failed: (?s:.*)nowhere"):
        lineal.fit("y ~ id", lineal.query("select * from nowhere", connection))


def _report(data, folder):
    lineal.fit("y ~ id + g", data).report(data, folder / "report.html")
    return [(folder / "report.html").read_text().count("<svg")]


JOBS = {
    "absorbed": lambda data, _: lineal.fit("y ~ id | g", data, vcov=lineal.Cluster("g")).se,
    "lags": lambda data, _: lineal.fit("y ~ lag(y)", data, time="id", vcov=lineal.NeweyWest(2)).se,
    "median": lambda data, _: lineal.fit("y ~ late", data, loss="median").coef,
    "groups": lambda data, _: lineal.fit_groups("y ~ id", data, by="g").table()["coef"],
    "folds": lambda data, _: lineal.cross_validate("y ~ id + g", data, select="aic")["rmse"],
    "effects": lambda data, _: lineal.fit("y ~ id * g", data).effects(data)["estimate"],
    "report": _report,
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_a_job_of_several_passes_runs_one_query_at_a_time(job, monkeypatch, tmp_path):
    """DuckDB refuses a query while the rows of another are being fetched."""
    monkeypatch.setattr(regroup, "_ROWS", 50)
    monkeypatch.setattr(drivers, "_ARROW_ROWS", 50)
    with duckdb.connect() as connection:
        connection.register("t", ROWS.to_arrow())
        answer = job(lineal.query("select * from t", connection), tmp_path)
    np.testing.assert_allclose(answer, job(ROWS, tmp_path), rtol=1e-9)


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
    with sqlalchemy.orm.Session(engine) as session:
        assert_fits_the_rows(lineal.query("select * from orders", session))
    engine.dispose()


@pytest.mark.parametrize("kind", ["date", "timestamp"])
def test_an_infinite_time_is_not_taken_for_a_far_one(kind):
    sql = f"select y, x::{kind} as x from (values (1, '9999-12-31'), (2, 'infinity')) t(y, x)"
    with duckdb.connect() as connection:
        with pytest.raises(lineal.DataError, match="'x' of the query holds an infinite time"):
            lineal.fit("y ~ x", lineal.query(sql, connection))
        assert lineal.columns(lineal.query(sql + " where y = 1", connection))["rows"][0] == 1


def test_a_table_of_what_is_no_database(tmp_path):
    ROWS.write_csv(tmp_path / "rows.csv")
    with pytest.raises(lineal.DataError, match="not a DuckDB or SQLite file"):
        lineal.fit(FORMULA, lineal.read(tmp_path / "rows.csv", table="rows"))
    with pytest.raises(lineal.DataError, match="cannot be opened: there is no file"):
        lineal.fit(FORMULA, lineal.query("select 1", f"sqlite:///{tmp_path / 'new.db'}"))
    assert not (tmp_path / "new.db").exists()


def test_only_the_used_columns_are_fetched_and_only_once():
    statements = []
    with closing(sqlite3.connect(":memory:")) as connection:
        ROWS.to_pandas().to_sql("t", connection)
        connection.set_trace_callback(statements.append)
        lineal.fit("y ~ id", lineal.query("select * from t", connection), vcov="HC1")
    [fetching] = [each for each in statements if "1 = 0" not in each]
    assert fetching.startswith('SELECT "id", "y" FROM')


def test_a_second_pass_sees_the_rows_of_the_first(database):
    """With only an intercept, HC1 is the classical error, if both passes have the same rows."""
    data = lineal.query("select random() as y from t", database[1](ROWS))
    fit = lineal.fit("y ~ 1", data, vcov="HC1")
    assert fit.se[0] == pytest.approx(fit.sigma / 200**0.5, rel=1e-12)


@pytest.mark.slow
def test_a_pass_that_stops_early_frees_the_connection(database, monkeypatch):
    monkeypatch.setattr(regroup, "_ROWS", 1000)
    monkeypatch.setattr(drivers, "_ARROW_ROWS", 1000)
    monkeypatch.setattr(drivers, "_OBJECT_CELLS", 1000)
    connection = database[1](ROWS)
    long_text = "-" * 500  # to fill more than one of ADBC's batches
    data = lineal.query(f"select a.y, '{long_text}' as g from t a, t b", connection)
    with open_source(data, Wanted(("y", "g"))) as source:
        next(source.batches())
        assert sum(batch.frame.height for batch in source.batches()) == 40_000
    with pytest.raises(lineal.DataError) as kept:
        lineal.fit("y ~ log(g)", data)
    assert_fits_the_rows(lineal.query("select * from t", connection))
    assert "'g'" in str(kept.value)


def test_two_columns_of_one_name_are_not_taken_for_each_other(database):
    joined = "select a.y, a.id, a.late, b.late from t a join t b on a.id = b.id + 1"
    data = lineal.query(joined, database[1](ROWS))
    with pytest.raises(lineal.DataError, match="duplicate columns for the name 'late'"):
        lineal.fit("y ~ late", data)
    assert lineal.fit("y ~ id", data).n == 199


@pytest.mark.parametrize("cells", [2, 100])
def test_sqlites_mixed_types(cells, monkeypatch):
    monkeypatch.setattr(drivers, "_OBJECT_CELLS", cells)

    def rows(*values):
        sql = " union all ".join(f"select {x} as x, {y} as y" for y, x in enumerate(values))
        return lineal.query(sql, connection)

    with closing(sqlite3.connect(":memory:")) as connection:
        assert lineal.fit("y ~ x", rows("null", 1, 1.5, 2, 2.5)).equation == "y = -1 + 2·x"
        for stray in ("''", "'n/a'", "x'00'"):
            with pytest.raises(lineal.DataError, match="Column 'x' holds .*row 4"):
                lineal.fit("y ~ x", rows(1, 1.5, 2, stray))
        labels = lineal.fit("y ~ 0 + C(x)", rows(1, "'a'", 1.0, "'a'", "'1'"))
        assert labels.coef == pytest.approx([2, 2])
