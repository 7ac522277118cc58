"""Each way to reach PostgreSQL streams its rows, keeps their types, and fails aloud."""

import datetime as dt
from contextlib import closing

import pytest
import sqlalchemy
from databases.optional import needed

import lineal
from lineal.sources import Wanted, open_source, regroup
from lineal.sources.databases import drivers

pytestmark = pytest.mark.slow
PADDING = "repeat('-', 500) as padding"
"""With this, few rows fill one of ADBC's batches, which are of 16 MB."""


@pytest.fixture
def psycopg():
    return needed("psycopg")


@pytest.fixture(params=["uri", "psycopg", "psycopg autocommit", "psycopg2 cursor", "sqlalchemy"])
def connection(request, postgres_uri, psycopg, monkeypatch):
    monkeypatch.setattr(regroup, "_ROWS", 1000)
    driver, _, manner = request.param.partition(" ")
    if driver == "uri":
        yield postgres_uri
    elif driver == "sqlalchemy":
        yield postgres_uri.replace("postgresql", "postgresql+psycopg")
    else:
        with closing(needed(driver).connect(postgres_uri)) as made:
            made.autocommit = manner == "autocommit"
            yield made.cursor() if manner == "cursor" else made


def read(data, names, labels=()):
    with open_source(data, Wanted(tuple(names), labels=frozenset(labels))) as source:
        frames = [batch.frame for batch in source.batches()]
    return {name: [value for frame in frames for value in frame[name]] for name in names}


ID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
VALUES = {
    "decimal": ("0.3::numeric(8, 2)", 0.3),
    "long_decimal": ("-1e25::numeric / 3", -(10**25) / 3),
    "infinite": ("'Infinity'::numeric", float("inf")),
    "whole": ("9007199254740993::bigint", 9007199254740993),
    "truth": ("true", True),
    "day": ("date '2020-03-04'", dt.date(2020, 3, 4)),
    "naive": ("timestamp '2020-03-04 05:06:07.5'", dt.datetime(2020, 3, 4, 5, 6, 7, 500_000)),
    "zoned": ("timestamptz '2020-03-04 05:00+02'", dt.datetime(2020, 3, 4, 3, tzinfo=dt.UTC)),
    "span": ("interval '1 day 2 hours'", dt.timedelta(hours=26)),
    "clock": ("time '01:30'", dt.timedelta(minutes=90)),
    "100% text": ("'007 :x %s'::varchar", "007 :x %s"),
    "uuid": (f"'{ID}'::uuid", ID),
}


def test_types_after_a_batch_of_nulls(connection, monkeypatch):
    monkeypatch.setattr(drivers, "_OBJECT_CELLS", 1)
    columns = (f'case when i = 2 then {sql} end as "{name}"' for name, (sql, _) in VALUES.items())
    data = lineal.query(f"select {', '.join(columns)} from generate_series(1, 3) i", connection)
    assert read(data, VALUES) == {name: [None, value, None] for name, (_, value) in VALUES.items()}


def test_a_numeric_is_a_number_and_a_long_one_is_an_exact_label(connection):
    sql = """select (i / 4.0)::numeric(8, 2) as x, 1 + i as y, 10000000000000000000001 + i % 2 as g
        from generate_series(1, 9) as i"""
    data = lineal.query(sql, connection)
    assert lineal.fit("y ~ x", data).equation == "y = 1 + 4·x"
    assert lineal.fit("y ~ C(g)", data).terms[1] == "C(g)[10000000000000000000002]"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("1.5::money", "Cast it to numeric"),
        ("point(1, 2)", "has the type point"),
        ("'infinity'::date", "infinite time"),
        ("'-infinity'::timestamptz", "infinite time"),
    ],
)
def test_a_value_that_arrow_would_garble_is_refused(value, message, postgres_uri):
    data = lineal.query(f"select generate_series(1, 5) as y, {value} as x", postgres_uri)
    with pytest.raises(lineal.DataError, match=message):
        lineal.fit("y ~ x", data)
    with pytest.warns(lineal.LinealWarning, match=message):
        assert lineal.columns(data)["kind"].to_list() == ["number", "refused"]


def test_an_enum_is_text(connection, postgres_uri, psycopg):
    with psycopg.connect(postgres_uri) as admin:
        admin.execute("drop type if exists mood; create type mood as enum ('sad', 'glad')")
    assert read(lineal.query("select 'sad'::mood as m", connection), ["m"]) == {"m": ["sad"]}


def test_rows_are_streamed_and_a_late_failure_gives_no_fit(connection):
    """A driver that fetched everything first would fail before it gave a batch."""
    sql = f"""select i as x, 1.5::float8 / (i - 40000) as y, {PADDING}
        from generate_series(1, 50000) as i"""
    with open_source(lineal.query(sql, connection), Wanted(("x", "y", "padding"))) as source:
        batches = source.batches()
        assert next(batches).frame["x"][0] == 1
        with pytest.raises(lineal.DataError, match=r"The query failed(?s:.*)division by zero"):
            list(batches)


def test_a_lost_connection_gives_no_fit_on_part_of_the_rows(connection, postgres_uri, psycopg):
    endless = f"select generate_series(1, 1000000) as x, pg_backend_pid() as process, {PADDING}"
    with open_source(lineal.query(endless, connection), Wanted(("process", "padding"))) as source:
        batches = source.batches()
        process = next(batches).frame["process"][0]
        with psycopg.connect(postgres_uri) as admin:
            admin.execute("select pg_terminate_backend(%s)", [process])
        with pytest.raises(lineal.DataError, match="The query failed"):
            list(batches)


def test_a_bad_query_leaves_the_users_transaction_as_it_was(postgres_uri, psycopg):
    with psycopg.connect(postgres_uri, row_factory=psycopg.rows.dict_row) as connection:
        connection.execute("create temporary table own as select generate_series(1, 5) as y")
        with pytest.raises(lineal.DataError, match="nowhere"):
            lineal.fit("y ~ 1", lineal.query("select * from nowhere", connection))
        assert lineal.fit("y ~ 1", lineal.query("select * from own", connection.cursor())).n == 5
        connection.rollback()
        with pytest.raises(lineal.DataError, match='"own" does not exist'):
            lineal.fit("y ~ 1", lineal.query("select * from own", connection))


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_an_engine_that_commits_each_statement(driver, postgres_uri):
    needed(driver)
    uri = postgres_uri.replace("postgresql", f"postgresql+{driver}")
    engine = sqlalchemy.create_engine(uri, isolation_level="AUTOCOMMIT")
    assert lineal.fit("y ~ 1", lineal.query("select generate_series(1, 5) as y", engine)).n == 5
    engine.dispose()
