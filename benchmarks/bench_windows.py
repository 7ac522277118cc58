"""Rolling fits against polars-ds and statsmodels, and predictions from 100,000 groups' fits."""

from functools import partial

import numpy as np
import polars as pl
import polars_ds
from statsmodels.regression.rolling import RollingOLS

import lineal
from benchmarks import bench_groups
from benchmarks.harness import agree, heading, race, report

ROWS, SAMPLE = 1_000_000, 20_000
"""statsmodels, whose time goes with the rows, is timed on the first `SAMPLE`."""
OURS, THEIRS = "lineal, with errors and forecasts", "polars-ds rolling_lin_reg, no errors"


def make_data(rows: int, columns: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((columns, rows))
    y = 1 + rng.standard_normal(columns) @ X + rng.standard_normal(rows)
    return pl.DataFrame({**{f"x{j}": x for j, x in enumerate(X)}, "y": y})


def _peer(data: pl.DataFrame, window: int) -> pl.Expr:
    names = [name for name in data.columns if name.startswith("x")]
    return polars_ds.rolling_lin_reg(*names, target="y", window_size=window, add_bias=True)


def _agree(ours: pl.DataFrame, theirs: pl.DataFrame) -> None:
    coef = ours.select("^coef_.*$").drop_nulls()
    bias_last = theirs.to_series().struct["coeffs"].filter(ours["status"] == "ok")
    agree("polars-ds", coef.to_numpy(), np.roll(bias_last.list.to_array(coef.width), 1, 1), 1e-6)


def _statsmodels(data: pl.DataFrame, window: int) -> np.ndarray:
    X = np.column_stack([np.ones(SAMPLE), data.drop("y").head(SAMPLE)])
    return RollingOLS(data["y"].head(SAMPLE).to_numpy(), X, window).fit().bse


def one_series(columns: int, window: int, target: float) -> None:
    heading(f"{ROWS:,} rows, {columns} columns, windows of {window:,}")
    data, longer = make_data(ROWS, columns), "lineal, a window ten times as long"
    slow = f"statsmodels RollingOLS, {SAMPLE:,} rows"
    times, answers = race(
        {
            OURS: partial(lineal.fit_rolling, "y ~ .", data, window),
            longer: partial(lineal.fit_rolling, "y ~ .", data, 10 * window),
            THEIRS: partial(data.select, _peer(data, window)),
            slow: partial(_statsmodels, data, window),
        },
        patience=1.5,
    )
    _agree(answers[OURS], answers[THEIRS])
    errors = answers[OURS].select("^se_.*$")[window:SAMPLE]
    agree("statsmodels", errors.to_numpy(), answers[slow][window:])
    report("times as fast as polars-ds", times[THEIRS] / times[OURS], at_least=target)
    report("times as fast as statsmodels", times[slow] * ROWS / SAMPLE / times[OURS], at_least=100)
    report("time of the longer window, over this", times[longer] / times[OURS], at_most=1.15)


def panel(groups: int = 5_000, rows: int = 2_500, window: int = 250) -> None:
    heading(f"{groups:,} groups of {rows:,} rows, 1 column, windows of {window}")
    data = make_data(groups * rows, 1).with_columns(g=np.arange(groups).repeat(rows))
    times, answers = race(
        {
            OURS: partial(lineal.fit_rolling, "y ~ x0", data, window, by="g"),
            THEIRS: partial(data.select, _peer(data, window).over("g")),
        },
        rounds=3,
    )
    _agree(answers[OURS], answers[THEIRS])
    report("times as fast as polars-ds", times[THEIRS] / times[OURS], at_least=4)


def predictions(order: str, data: pl.DataFrame) -> None:
    heading(f"Predicting {data.height:,} rows of {bench_groups.GROUPS:,} groups, keys {order}")
    fresh: list[lineal.Fits] = []
    times, answers = race(
        {
            "fit_groups": lambda: fresh.append(lineal.fit_groups("y ~ a + b + c", data, by="g")),
            "Fits.predict": lambda: fresh.pop().predict(data),
        }
    )
    own = data.with_columns(fit=answers["Fits.predict"]).filter(g=7)
    agree("a group's own fit", own["fit"], lineal.fit("y ~ a + b + c", own).predict(own))
    report(
        "time of predicting, over fitting", times["Fits.predict"] / times["fit_groups"], at_most=2
    )


def run() -> None:
    one_series(1, 60, 4)
    one_series(4, 250, 4)
    one_series(10, 1_000, 2)
    panel()
    data = bench_groups.make_data()
    predictions("sorted", data)
    predictions("shuffled", data.sample(fraction=1, shuffle=True, seed=0))
