"""The SQL of a model, run on Spark, against predict."""

from contextlib import contextmanager

import polars as pl
import pytest
from databases.scoring import (
    EXPRESSIONS,
    FORMULAS,
    TIMED_FORMULAS,
    assert_agrees,
    fit_of_expression,
    many_levels,
    rows,
    spoiled,
    timed_rows,
)

import lineal

pytestmark = [
    pytest.mark.slow,
    pytest.mark.spark,
    pytest.mark.filterwarnings("ignore::lineal.LinealWarning"),
]

ANSI = {"spark.sql.ansi.enabled": "true"}
UNUSUAL = {
    "spark.sql.ansi.enabled": "false",
    "spark.sql.parser.escapedStringLiterals": "true",
    "spark.sql.session.timeZone": "America/Los_Angeles",
}


@contextmanager
def configured(spark, settings):
    before = {name: spark.conf.get(name) for name in settings}
    try:
        for name, value in settings.items():
            spark.conf.set(name, value)
        yield
    finally:
        for name, value in before.items():
            spark.conf.set(name, value)


def check(spark, fits, new, settings=ANSI, on_executors=False):
    """Asserts that each fit's SQL gives its predictions, all in one query.

    Unless it is to run `on_executors`, Spark answers it while planning, which is quicker.
    """
    from pyspark.sql.pandas.types import from_arrow_schema

    table = new.cast({pl.Enum: pl.String}).to_arrow(compat_level=pl.CompatLevel.oldest())
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    frame = spark.createDataFrame(table, schema)
    (frame.coalesce(1) if on_executors else frame).createOrReplaceTempView("new_rows")
    scores = ", ".join(f"{fit.to_sql('spark')} as score_{i}" for i, fit in enumerate(fits))
    with configured(spark, settings):
        scored = spark.sql(f"select {scores} from new_rows").collect()
    for fit, own in zip(fits, zip(*scored, strict=True), strict=True):
        assert_agrees(own, fit, new)


def test_the_sql_gives_predict(spark):
    check(spark, [lineal.fit(formula, rows(0)) for formula in FORMULAS], spoiled(rows(1)))


def test_each_expression_has_its_value(spark):
    check(spark, list(map(fit_of_expression, EXPRESSIONS)), spoiled(rows(1)))


def test_labels_names_and_times_do_not_depend_on_the_settings(spark):
    fits = [lineal.fit(formula, timed_rows(0)) for formula in [*FORMULAS[1:3], *TIMED_FORMULAS]]
    check(spark, fits, spoiled(timed_rows(1)), UNUSUAL, on_executors=True)


def test_as_many_levels_as_are_allowed(spark):
    frame = many_levels(5_000)
    check(spark, [lineal.fit("y ~ 1 | g", frame)], frame[::97], on_executors=True)
