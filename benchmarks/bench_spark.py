"""A fit on two Spark executors, against Spark's own `LinearRegression` on the same two."""

import tempfile
from pathlib import Path
from typing import Any

import lineal
from benchmarks.harness import agree, heading, race, report
from benchmarks.servers import spark_cluster

ROWS = 10_000_000
COLUMNS = [f"x{i}" for i in range(10)]
EXECUTORS = 2
MEGABYTES = 4096
"""Of each executor's memory: enough to cache the rows in both contenders' forms."""


def make_frame(spark: Any, rows: int) -> Any:
    """Normal predictors, whose effects are 1 to 10."""
    predictors = [f"randn({seed}) as {name}" for seed, name in enumerate(COLUMNS, 1)]
    signal = " + ".join(f"{effect} * {name}" for effect, name in enumerate(COLUMNS, 1))
    frame = spark.range(0, rows, 1, EXECUTORS).selectExpr(*predictors)
    return frame.selectExpr("*", f"{signal} + randn(100) as y")


def cached(frame: Any) -> Any:
    frame.cache().count()
    return frame


def compete(spark: Any, rows: int) -> None:
    from pyspark.ml.feature import VectorAssembler
    from pyspark.ml.regression import LinearRegression

    frame = cached(make_frame(spark, rows))
    assembler = VectorAssembler(inputCols=COLUMNS, outputCol="features")
    vectors = cached(assembler.transform(frame).select("features", "y"))
    peer = LinearRegression(labelCol="y", solver="normal")
    contenders = {
        "lineal": lambda: lineal.fit("y ~ .", frame),
        "Spark's LinearRegression": lambda: peer.fit(vectors),
    }
    times, answers = race(contenders, rounds=4, patience=20)
    ours, theirs = answers.values()
    agree("Spark", ours.coef, [theirs.intercept, *theirs.coefficients])
    our_time, their_time = times.values()
    report("times as fast as Spark's LinearRegression", their_time / our_time, at_least=1)


def run() -> None:
    heading("10M × 10, cached on Spark")
    if not spark_cluster.is_installed():
        print("  skipped: it needs pyspark and java")
        return
    with (
        tempfile.TemporaryDirectory() as folder,
        spark_cluster.spark_session(Path(folder), MEGABYTES) as spark,
    ):
        compete(spark, ROWS)
