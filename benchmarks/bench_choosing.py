"""The search for the best terms against R's leaps, and the shares of R²."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import lineal
from benchmarks import harness
from benchmarks.harness import agree, heading, race, record, report

LEAPS = """
data <- data.table::fread(commandArgs(TRUE)[1])
x <- as.matrix(data[, -"y"])
seconds <- system.time(found <- leaps::regsubsets(x, data$y, nvmax = ncol(x)))[["elapsed"]]
cat(sprintf("%.15g", c(seconds, found$ress[-1, 1])))
"""


def make_data(rows: int, terms: int) -> pl.DataFrame:
    """The terms share three hidden factors, and every third one has an effect."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, terms)) + rng.normal(size=(rows, terms))
    effects = rng.normal(size=terms) * (np.arange(terms) % 3 == 0)
    return pl.from_numpy(X).with_columns(y=X @ effects + 3 * rng.normal(size=rows))


def run() -> None:
    heading("select, 30 correlated terms, 1M rows")
    data = make_data(1_000_000, 30)
    times, answers = race({"lineal": partial(lineal.select, "y ~ .", data)})
    report("seconds", times["lineal"], at_most=2)
    if rscript := harness.rscript():
        with tempfile.TemporaryDirectory() as folder:
            data.write_csv(path := Path(folder, "rows.csv"))
            printed = harness.run_process([rscript, "-e", LEAPS, str(path)])
        seconds, *rss = map(float, printed.split())
        record("leaps", seconds, unit=" s")
        agree("leaps", answers["lineal"].subsets["rss"].to_numpy(), rss, 1e-9)
        report("times as fast as leaps", seconds / times["lineal"], at_least=1)

    heading("select, 40 correlated terms, 1,000 rows")
    times, _ = race({"lineal": partial(lineal.select, "y ~ .", make_data(1_000, 40))})
    report("seconds", times["lineal"])

    heading("importance, 15 terms")
    times, _ = race({"lineal": lineal.fit("y ~ .", make_data(10_000, 15)).importance})
    report("seconds", times["lineal"], at_most=0.5)
