"""Fits on a real Spark cluster, against the same rows in memory. Each pass is a job, so few run."""

import datetime as dt
import os
import sys
import uuid
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from samples import assert_same_fit, mixed

import lineal

pytestmark = [pytest.mark.spark, pytest.mark.slow]

ROWS = 12_000
"""More than the other losses hold in memory."""
DATA = mixed(ROWS).with_columns(
    x=pl.when(pl.int_range(ROWS) % 500 != 3).then("x"),
    d=pl.col("z") + pl.col("w"),
    year=pl.int_range(ROWS) % 7,
)
SOURCE = "lineal.passes.spark.source.SparkSource"


@pytest.fixture(scope="module")
def frame(spark, tmp_path_factory):
    """`DATA` in its own order, in two partitions."""
    folder = tmp_path_factory.mktemp("rows")
    halves = []
    for number, half in enumerate(DATA.iter_slices(ROWS // 2)):
        half.write_parquet(path := folder / f"{number}.parquet")
        halves.append(spark.read.parquet(str(path)))
    return halves[0].union(halves[1])


@pytest.fixture
def rows_stay(monkeypatch):
    monkeypatch.setattr(f"{SOURCE}.fetch", None)
    monkeypatch.setattr("lineal.passes.partitions.screen", None)


def numbered(spark, rows, partitions):
    """A frame that is computed from its rows' numbers, with no shuffle."""
    return spark.range(0, rows, 1, partitions).selectExpr(
        "id", "sin(id) as x", "2 * sin(id) + cos(7 * id) as y"
    )


def in_memory(frame):
    return pl.from_arrow(frame.toArrow())


def cached_frames(spark):
    return spark.sparkContext._jsc.getPersistentRDDs().size()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x, 2) + g*h", {"weights": "w", "where": "g != 'c' or z < 1.5", "vcov": "HC3"}),
        ("y ~ x | firm^h + year | d ~ z", {"vcov": lineal.Cluster("firm^h")}),
        ("y ~ x + (z | firm)", {}),
    ],
)
def test_a_spark_frame_gives_the_local_answer(frame, rows_stay, monkeypatch, formula, options):
    fit = lineal.fit(formula, frame, **options)
    monkeypatch.undo()
    local = lineal.fit(formula, DATA, **options)
    assert (fit.terms, fit.n, fit.n_dropped) == (local.terms, local.n, local.n_dropped)
    assert fit.n_excluded == local.n_excluded
    # The search for a mixed model's variances stops short of the last digits.
    assert_allclose([fit.coef, fit.se], [local.coef, local.se], 1e-6 if "(z" in formula else 1e-9)


@pytest.mark.parametrize("loss", ["huber", lineal.Quantile(0.8)], ids=str)
def test_another_loss_gives_the_local_answer(frame, monkeypatch, loss):
    monkeypatch.setattr(f"{SOURCE}.fetch", None)
    fit, local = (lineal.fit("y ~ x + g", data, loss=loss) for data in (frame, DATA))
    assert_allclose([fit.coef, fit.se], [local.coef, local.se], rtol=1e-8)


def test_rows_fall_in_the_same_folds(frame):
    penalty = lineal.L1(lineal.CV(3))
    fit, local = (lineal.fit("y ~ x + z + w", data, penalty=penalty) for data in (frame, DATA))
    assert_allclose(fit.coef, local.coef, rtol=1e-9)
    assert fit.penalty.alpha == pytest.approx(local.penalty.alpha, rel=1e-9)


def test_select_takes_a_spark_frame(frame):
    chosen, local = (lineal.select("y ~ x + z + w + g + h", data) for data in (frame, DATA))
    assert_same_fit(chosen, local)


def test_what_answers_for_each_row_or_group_reads_the_partitions_in_order(frame):
    fit = lineal.fit("y ~ x + g", DATA)
    assert_frame_equal(fit.predict_frame(frame), fit.predict_frame(DATA))
    groups, local = (lineal.fit_groups("y ~ x", data, "g") for data in (frame, DATA))
    assert_allclose(groups["b"].coef, local["b"].coef, rtol=1e-9)


def test_many_partitions_are_combined_in_order_though_some_are_empty(spark):
    frame = numbered(spark, 1000, 10).where("id between 100 and 299 or id >= 450")
    data = in_memory(frame)
    fit = lineal.fit("y ~ x", data)
    assert_allclose(fit.influence(frame), fit.influence(data), rtol=1e-9)


def test_types_and_names_mean_what_they_do_in_memory(spark, request):
    rng = np.random.default_rng(0)
    n = 60
    start = dt.datetime(2024, 3, 9, tzinfo=dt.UTC)
    moments = pl.Series([start + dt.timedelta(hours=5 * i) for i in range(n)])
    data = pl.DataFrame(
        {
            "y": [None, np.nan, *rng.normal(size=n - 2)],
            "unit price": [Decimal(int(k)) / 10 for k in rng.integers(1, 99, n)],
            "a.b": rng.random(n) < 0.5,
            "tick`ed": rng.integers(-99, 99, n).astype(np.int8),
            "G": rng.choice(["é", "b"], n),
            "g": rng.normal(size=n).astype(np.float32),
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(k)) for k in rng.integers(0, 99, n)],
            "wait": [dt.timedelta(minutes=int(k)) for k in rng.integers(0, 999, n)],
            "at": moments.dt.convert_time_zone("America/Los_Angeles"),
            "clock": moments.dt.replace_time_zone(None).shuffle(0),
        }
    )
    types = "double, decimal(38, 1), boolean, tinyint, string, float, date, interval day to second"
    types = [*types.replace("38, ", "38,").split(", "), "timestamp", "timestamp_ntz"]
    schema = ", ".join(f"c{i} {each}" for i, each in enumerate(types))
    table = data.to_arrow().rename_columns([f"c{i}" for i in range(data.width)])
    frame = spark.createDataFrame(table, schema).toDF(*data.columns)
    request.addfinalizer(lambda: spark.conf.set("spark.sql.session.timeZone", "UTC"))
    spark.conf.set("spark.sql.session.timeZone", "PST")  # Only Java knows this name.

    formula = "y ~ . + hour(at) + hour(clock)"
    fit, local = (lineal.fit(formula, each, where="`unit price` != 0.3") for each in (frame, data))
    assert_same_fit(fit, local)
    assert (fit.n_dropped, fit.n_excluded) == (local.n_dropped, local.n_excluded)
    assert_frame_equal(lineal.columns(frame), lineal.columns(data))


def test_only_the_used_columns_are_computed(spark):
    frame = numbered(spark, 50, 2).selectExpr("*", "raise_error('unused') as a", "array(x) as b")
    assert lineal.fit("y ~ x", frame).n == 50
    with pytest.raises(lineal.DataError, match="'b' of the Spark frame has the type array<double>"):
        lineal.fit("y ~ x + b", frame)


def test_a_column_with_no_value_has_no_type(spark):
    fit = lineal.fit("y ~ x + z", DATA)
    frame = spark.range(0, 3, 1, 1).selectExpr("null as x", "cast(null as string) as z")
    assert fit.predict_frame(frame)["status"].to_list() == ["missing"] * 3


def test_a_frame_that_changes_between_passes_is_refused(spark):
    from pyspark.sql.functions import udf

    shift = udf(lambda: uuid.uuid4().int % 1000 / 1e9, "double").asNondeterministic()
    frame = numbered(spark, 50, 1)
    with pytest.raises(lineal.DataError, match="changed between passes.*other values.*cache"):
        lineal.fit("y ~ x", frame.withColumn("y", frame.y + shift()), vcov="HC1")


def test_a_shuffled_frame_is_computed_once_and_then_let_go(spark):
    from pyspark.sql.functions import udf

    noise = udf(lambda: uuid.uuid4().int % 1000 / 1e9, "double").asNondeterministic()
    frame = numbered(spark, 400, 2).repartition(2).sample(0.5)
    before = cached_frames(spark)
    fit = lineal.fit("y ~ x", frame.withColumn("y", 3 * frame.x + noise()), vcov="HC1")
    assert fit.coef[1] == pytest.approx(3, abs=1e-5)
    assert cached_frames(spark) == before


def test_only_a_shuffle_that_would_run_again_needs_a_cache(spark, request):
    from lineal.passes.spark.source import _is_shuffled

    plain = numbered(spark, 10, 2)
    kept = plain.repartition(3).cache()
    request.addfinalizer(kept.unpersist)
    assert not any(map(_is_shuffled, [plain, kept.where("id > 1"), kept.union(plain)]))
    assert all(map(_is_shuffled, [plain.limit(5), kept.union(plain.sort("x")), kept.sort("x")]))


@pytest.mark.parametrize(
    ("later", "numbered", "how"),
    [
        ([[1, 2], [3, 4]], True, None),
        ([[4], [2, 1, 3]], False, None),
        ([[2, 1], [3, 4]], True, "another order"),
        ([[1], [2, 3, 4]], True, "another order"),
        ([[1, 2], [3, -4]], False, "other values"),
        ([[1, 2], [3]], False, "3 rows, not 4"),
    ],
)
def test_order_matters_only_to_a_pass_that_numbers_the_rows(later, numbered, how):
    pytest.importorskip("pyarrow")
    from lineal.passes.spark.tallies import PassRecord, Tally

    def tallies(partitions):
        seen = {number: Tally() for number in range(len(partitions))}
        for number, hashes in enumerate(partitions):
            for each in hashes:
                seen[number].add(np.array([each], np.int64))
        return seen

    record = PassRecord()
    record.check(tallies([[1, 2], [3, 4]]), numbered=True)
    if how is None:
        record.check(tallies(later), numbered)
        assert record.starts() == {0: 0, 1: 2}
    else:
        with pytest.raises(lineal.DataError, match=how):
            record.check(tallies(later), numbered)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"vcov": lineal.NeweyWest(2)}, "NeweyWest.*Spark"),
        ("y ~ x", {"solver": "sgd"}, "Spark"),
        ("y ~ lag(x)", {}, "Lags.*Spark"),
        ("y ~ x", {"where": "row() > 1"}, "row.*Spark"),
        ("y ~ x", {"weights": np.ones(ROWS)}, "Spark frame, weights and labels must be its col"),
        ("y ~ xx", {}, "no column 'xx' in the Spark frame"),
    ],
)
def test_what_a_spark_frame_refuses_before_any_job(frame, monkeypatch, formula, options, message):
    monkeypatch.setattr(f"{SOURCE}._outputs", None)
    with pytest.raises(lineal.LinealError, match=message):
        lineal.fit(formula, frame, **options)


def test_what_is_not_a_table_is_refused(spark, frame):
    with pytest.raises(lineal.DataError, match="A Spark Column is not a table"):
        lineal.fit("y ~ x", frame.x)
    with pytest.raises(lineal.DataError, match="streaming"):
        lineal.fit("value ~ 1", spark.readStream.format("rate").load())
    with pytest.raises(lineal.DataError, match="duplicate columns"):
        lineal.fit("y ~ x", frame.select("y", "x", "x"))
    with pytest.raises(lineal.DataError, match="no rows at all"):
        lineal.fit("y ~ x", frame.where("false"))


def test_an_error_on_an_executor_is_raised_as_itself(spark):
    with pytest.raises(lineal.DataError, match=r"partition 2, row 4\b") as raised:
        lineal.fit("y ~ log(13 - id)", numbered(spark, 30, 3))
    assert "Spark failed" not in str(raised.value)


def test_a_failure_of_spark_is_told_in_a_line(spark):
    frame = numbered(spark, 10, 1).selectExpr("y", "1 / (id - 5) as x")
    fit = lineal.fit("y ~ x", DATA)
    for job in (lambda: lineal.fit("y ~ x", frame), lambda: fit.predict(frame)):
        with pytest.raises(lineal.DataError, match="^Spark failed.*DIVIDE_BY_ZERO") as raised:
            job()
        assert "\n" not in str(raised.value)


def test_a_package_that_is_missing_names_the_extra(spark, frame, monkeypatch):
    from pyspark.sql.functions import udf

    def without_lineal():
        raise ModuleNotFoundError("No module named 'lineal'")

    broken = numbered(spark, 5, 1).withColumn("x", udf(without_lineal, "double")())
    with pytest.raises(lineal.UnavailableError, match=r"executors have no lineal.*lineal\[spark\]"):
        lineal.fit("y ~ x", broken)

    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for name in ("lineal.passes.spark", "lineal.passes.spark.source"):
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(lineal.UnavailableError, match=r"pyarrow.*lineal\[spark\]"):
        lineal.fit("y ~ x", frame)


def test_killing_an_executor_leaves_the_answer_unchanged(spark, tmp_path):
    folder = str(tmp_path)

    def kills_its_executor_in_the_second_pass(batches):
        import psutil
        from pyspark import TaskContext

        yield from batches
        if TaskContext.get().partitionId() == 1:
            visit = len(os.listdir(folder))
            parents = psutil.Process().parents()
            executor = next(each for each in parents if "--executor-id" in each.cmdline())
            open(os.path.join(folder, f"{visit} {executor.pid}"), "w").close()
            if visit == 1:
                executor.kill()

    calm = numbered(spark, 500, 2)
    frame = calm.mapInArrow(kills_its_executor_in_the_second_pass, calm.schema)
    fit = lineal.fit("y ~ x", frame, vcov="HC1")
    _, killed, replacement = (name.split()[1] for name in sorted(os.listdir(folder)))
    assert killed != replacement
    undisturbed = lineal.fit("y ~ x", calm, vcov="HC1")
    assert_array_equal([fit.coef, fit.se], [undisturbed.coef, undisturbed.se])
