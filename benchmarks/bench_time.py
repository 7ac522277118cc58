"""Lags, AR(1) errors, absorbed trends and staggered treatment."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter

import lineal
from benchmarks import harness
from benchmarks.harness import agree, heading, race, record, report

PANEL = {"time": "year", "unit": "id"}
FIXEST = """
arguments <- commandArgs(TRUE)
suppressMessages(library(fixest))
setFixest_nthreads(parallel::detectCores())
data <- data.table::fread(arguments[1])
fit <- function() summary(feols(as.formula(arguments[2]), data, cluster = ~id, notes = FALSE))
seconds <- system.time(found <- fit())[["elapsed"]]
if (seconds < 5) seconds <- min(seconds, replicate(2, system.time(fit())[["elapsed"]]))
cat(sprintf("%.15g", c(seconds, coef(found)[["x"]])))
"""


def panel(rows: int, periods: int) -> pl.DataFrame:
    """Each unit has a level and a trend. Ten cohorts are treated in turn, and one never."""
    rng = np.random.default_rng(0)
    unit, year = np.divmod(np.arange(rows), periods)
    level, trend = rng.normal(size=(2, unit[-1] + 1))[:, unit]
    cohort = np.where(unit % 11, 5 + unit % 11, 10_000)
    x, z, noise = rng.normal(size=(3, rows))
    y = x + level + 0.1 * trend * year + (year >= cohort) + noise
    return pl.DataFrame({"id": unit, "year": year, "cohort": cohort, "x": x, "z": z, "y": y})


def fit(formula: str, data: pl.DataFrame, **options: object) -> lineal.Fit:
    found = lineal.fit(formula, data, **options)
    assert np.isfinite(found.se).all()
    return found


def lags() -> None:
    heading("Two lags and a difference, 10M rows")
    data = panel(10_000_000, 50)
    x = pl.col("x")
    made = {"a": x.shift(1), "b": x.shift(2), "c": pl.col("z").diff()}
    ready = data.with_columns(**{name: each.over("id") for name, each in made.items()})
    lagged = partial(fit, "y ~ lag(x, [1, 2]) + diff(z)", **PANEL)
    times, answers = race(
        {
            "ready-made": partial(fit, "y ~ a + b + c", ready),
            "in order": partial(lagged, data),
            "shuffled": partial(lagged, data.sample(fraction=1, shuffle=True, seed=0)),
        }
    )
    for name, limit in (("in order", 1.5), ("shuffled", 4)):
        agree(name, answers["ready-made"].coef, answers[name].coef, 1e-9)
        report(f"{name}, over ready-made columns", times[name] / times["ready-made"], at_most=limit)


def serial_errors() -> None:
    heading("AR(1) errors, 1M rows")
    data = panel(1_000_000, 1_000_000)
    errors = lfilter([1], [1, -0.7], np.random.default_rng(1).normal(size=data.height))
    data = data.with_columns(y=pl.col("x") + errors)
    plain = partial(fit, "y ~ x + z", data)
    times, _ = race({"plain": plain, "AR(1)": partial(plain, time="year", errors="ar1")})
    report("plain fits", times["AR(1)"] / times["plain"], at_most=5)


def against_fixest(formula: str, data: pl.DataFrame, target: float) -> None:
    heading(f"{formula}, {data['id'].n_unique():,} units, 1M rows")
    times, answers = race({"lineal": partial(fit, formula, data, vcov=lineal.Cluster("id"))})
    if not (rscript := harness.rscript()):
        return
    with tempfile.TemporaryDirectory() as folder:
        data.write_csv(path := Path(folder, "rows.csv"))
        printed = harness.run_process([rscript, "-e", FIXEST, str(path), formula])
    seconds, slope = map(float, printed.split())
    record("fixest", seconds, unit=" s")
    agree("fixest", [answers["lineal"].coefficients["x"]], [slope], 1e-5)
    report("times as fast as fixest", seconds / times["lineal"], at_least=target)


def run() -> None:
    warnings.simplefilter("ignore")
    lags()
    serial_errors()
    against_fixest("y ~ x | id[year] + year", panel(1_000_000, 10), 2)
    against_fixest("y ~ x + sunab(cohort, year) | id + year", panel(1_000_000, 20), 10)
