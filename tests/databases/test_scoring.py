"""The SQL of a model, run in a database, against predict."""

import datetime as dt
import re
import sqlite3
from contextlib import closing, nullcontext
from functools import cache

import pandas as pd
import polars as pl
import pytest
import sqlglot
from databases.scoring import (
    EXPRESSIONS,
    FORMULAS,
    LABELS,
    LONG_EXPRESSIONS,
    NAMES,
    TIMED_FORMULAS,
    assert_agrees,
    fit_of_expression,
    many_levels,
    rows,
    spoiled,
    timed_rows,
)

import lineal
from lineal.formula.functions import FUNCTIONS, TERM_FUNCTIONS

pytestmark = pytest.mark.filterwarnings("ignore::lineal.LinealWarning")

NEW = spoiled(rows(1))
REFUSED = {
    "y ~ lag(x)": r"lag\(\), which reads other rows",
    "y ~ lead(x)": r"lead\(\), which reads other rows",
    "y ~ diff(x)": r"diff\(\), which reads other rows",
    "y ~ I(row() > 9)": r"row\(\), since a table's rows have no order",
    "y ~ date(k + 1990)": "many spellings of a date",
    "y ~ bs(x, degree=6)": "a spline of degree 6",
}


@cache
def fitted(formula):
    return lineal.fit(formula, rows(0))


@pytest.fixture
def check(database):
    """Asserts that each fit's SQL gives its predictions for some rows, after any `settings`."""
    dialect, holding = database

    def check(fits, new, settings=()):
        connection = holding(new.cast({pl.Enum: pl.String}))
        opened = nullcontext(connection) if dialect == "duckdb" else closing(connection.cursor())
        with opened as cursor:
            for setting in settings:
                cursor.execute(setting)
            for fit in fits:
                cursor.execute(f"select {fit.to_sql(dialect)} from t order by id")
                assert_agrees([value for (value,) in cursor.fetchall()], fit, new)

    check.dialect = dialect
    return check


@pytest.mark.parametrize("formula", FORMULAS)
def test_the_sql_gives_predict(formula, check):
    check([fitted(formula)], NEW)


@pytest.mark.slow
def test_each_expression_has_its_value(check):
    check(map(fit_of_expression, EXPRESSIONS), NEW)


@pytest.mark.parametrize(("formula", "said"), REFUSED.items())
def test_what_cannot_be_expressed_is_refused(formula, said):
    with pytest.raises(lineal.UnavailableError, match=said):
        fitted(formula).to_sql("postgres")


@pytest.mark.parametrize("function", [*FUNCTIONS, *TERM_FUNCTIONS])
def test_every_function_is_held_to_predict_or_refused(function):
    """A function that is added to the language must join one of the lists."""
    texts = [*EXPRESSIONS, *FORMULAS, *REFUSED]
    assert any(re.search(rf"\b{function}\(", text) for text in texts)


@pytest.mark.parametrize(
    "options",
    [{"penalty": lineal.L1(0.01)}, {"loss": lineal.Quantile(0.3)}, {"weights": "p"}],
    ids=["lasso", "quantile", "weighted"],
)
def test_other_kinds_of_fit(options, check):
    check([lineal.fit("y ~ x + size", rows(0), **options)], NEW)


def test_a_fit_of_arrays_reads_its_columns_by_name(check):
    fit = lineal.fit_arrays(rows(0).select("x", "p"), rows(0)["y"])
    check([fit], NEW)


def test_a_saved_model_has_the_same_sql(tmp_path):
    fit = fitted("y ~ x | size[p, at] + flag")
    fit.save(tmp_path / "model.json")
    assert lineal.load(tmp_path / "model.json").to_sql("spark") == fit.to_sql("spark")


def test_times_do_not_depend_on_the_zone_of_the_session(check):
    fits = [lineal.fit(formula, timed_rows(0)) for formula in TIMED_FORMULAS]
    if check.dialect != "sqlite":
        check(fits, spoiled(timed_rows(1)), ["set timezone = 'America/Los_Angeles'"])
        return
    for fit, said in zip(fits, ["the durations in 'wait'", "the clock of America/"], strict=False):
        with pytest.raises(lineal.UnavailableError, match=said):
            fit.to_sql("sqlite")


def test_a_time_of_another_type_is_read_as_predict_reads_it(check):
    new = timed_rows(1).select(
        "id",
        local=pl.col("at") + dt.timedelta(days=5),
        utc="at",
        day="at",
        at=pl.col("at").dt.date(),
    )
    formulas = ["y ~ utc", "y ~ day + weekday(day)", "y ~ at"]
    formulas += ["y ~ local + hour(local)"] if check.dialect != "sqlite" else []
    check([lineal.fit(formula, timed_rows(0)) for formula in formulas], new)


@pytest.mark.parametrize(
    "held", [["no", "yes", None, "no"], [1, 2, None, 1], [1.0, 2.0, None, 1.0]]
)
def test_a_labelled_column_may_hold_labels_or_codes(held, check, tmp_path):
    frame = pd.DataFrame({"voted": [1, 2, 1, 2], "x": [0, 1, 3, 5], "y": [1.0, 4, 2, 7]})
    labels = {"voted": {1: "no", 2: "yes"}}
    frame.to_stata(tmp_path / "poll.dta", write_index=False, value_labels=labels)
    formulas = ["y ~ voted", "y ~ I(voted == 2)", "y ~ I(voted == 'yes')", "y ~ I(voted > 'no')"]
    fits = [lineal.fit(formula, tmp_path / "poll.dta") for formula in formulas]
    check(fits, pl.DataFrame({"id": range(6), "voted": held + held[:2]}))


@pytest.mark.slow
def test_as_many_levels_as_are_allowed(check):
    frame = many_levels(5_000)
    check([lineal.fit(f"y ~ 1 | {factor}", frame) for factor in ("g", "a^b")], frame[::97])


def test_more_levels_are_refused():
    with pytest.raises(lineal.UnavailableError, match=r"5,001 levels.*join"):
        lineal.fit("y ~ 1 | g", many_levels(5_001)).to_sql("sqlite")


@pytest.mark.slow
def test_long_expressions(check):
    check(map(fit_of_expression, LONG_EXPRESSIONS), NEW[:30])


def test_an_expression_that_would_double_many_times_is_refused():
    fit = fitted("y ~ " + "sqrt(" * 25 + "p" + ")" * 25)
    with pytest.raises(lineal.UnavailableError, match="20,000,000 characters"):
        fit.to_sql("postgres")


def test_postgres_reads_a_backslash_alike_under_either_setting(check):
    settings = ["set standard_conforming_strings = off"] if check.dialect == "postgres" else []
    check([fitted("y ~ g")], NEW, settings)


def scored_by_sqlite(fit, column, values):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"create table t ({column})")
        connection.executemany("insert into t values (?)", [(value,) for value in values])
        return [value for (value,) in connection.execute(f"select {fit.to_sql('sqlite')} from t")]


def test_sqlite_takes_no_text_for_zero():
    fit = lineal.fit("y ~ x", {"x": [0, 1, 2], "y": [1, 3, 5]})
    scored = scored_by_sqlite(fit, "x", ["", "n/a", "12 kg", "1.5", 2])
    assert scored == pytest.approx([None, None, None, 4, 5])


def test_sqlite_takes_no_number_for_a_date():
    assert scored_by_sqlite(fitted("y ~ day"), "day", [19_000, 2024, 20240101, ""]) == [None] * 4


def test_sqlite_matches_labels_exactly_whatever_the_collation():
    fit = lineal.fit("y ~ g", {"g": ["a", "a", "A", "A"], "y": [1, 1, 2, 2]})
    assert scored_by_sqlite(fit, "g collate nocase", ["a", "A"]) == pytest.approx([1, 2])


def test_sqlite_reports_a_column_that_is_not_there():
    with pytest.raises(sqlite3.OperationalError, match="no such column: x"):
        scored_by_sqlite(fitted("y ~ x"), "z", [1])


def test_names_that_a_database_cannot_tell_apart_are_refused():
    fit = lineal.fit("y ~ x + X", rows(0).with_columns(X="p"))
    with pytest.raises(lineal.UnavailableError, match="both 'x' and 'X'"):
        fit.to_sql("duckdb")


@pytest.mark.parametrize(
    ("formula", "dialect", "said"),
    [
        ("y ~ g", "mysql", "two of whose levels are equal there"),
        ("y ~ g", "hive", "within quotes"),
        ("y ~ at", "bigquery", "the times in 'at'"),
        ("y ~ year(day)", "snowflake", "the year of a date"),
        ("y ~ I(g < 'a')", "oracle", "sorts in its own way"),
        ("y ~ is_missing(x / k)", "mysql", r"is_missing\(x ?/ ?k\)"),
    ],
)
def test_what_one_dialect_lacks_is_refused(formula, dialect, said):
    with pytest.raises(lineal.UnavailableError, match=said):
        fitted(formula).to_sql(dialect)


@pytest.mark.parametrize("dialect", ["excel", "prql", "", None])
def test_an_unknown_dialect_is_refused(dialect):
    with pytest.raises(lineal.OptionError, match=r"is not one of .*postgres"):
        fitted("y ~ 1").to_sql(dialect)


@pytest.mark.parametrize("dialect", ["bigquery", "clickhouse", "oracle", "snowflake", "trino"])
def test_labels_and_names_stay_text_in_dialects_that_are_not_run(dialect):
    names = [name for name in NAMES if "\\" not in name]
    fit = fitted("y ~ g + " + " + ".join(f"Q({name!r})" for name in names))
    [tree] = sqlglot.parse(fit.to_sql(dialect), dialect)
    assert {each.name for each in tree.find_all(sqlglot.exp.Column)} == {"g", *names}
    literals = tree.find_all(sqlglot.exp.Literal)
    assert {each.this for each in literals if each.is_string} == set(LABELS)
