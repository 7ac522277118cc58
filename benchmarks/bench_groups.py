"""A regression for each of 100,000 groups, against polars-ds in a ``group_by``."""

import numpy as np
import polars as pl

import lineal
from benchmarks.harness import agree, heading, race, report

GROUPS, ROWS = 100_000, 50
PREDICTORS = ("a", "b", "c")


def make_data() -> pl.DataFrame:
    rng = np.random.default_rng(0)
    keys = np.arange(GROUPS).repeat(ROWS)
    X, slopes = rng.normal(size=(3, len(keys))), rng.normal(size=(3, GROUPS))
    y = 1 + (X * slopes[:, keys]).sum(axis=0) + rng.normal(size=len(keys))
    return pl.DataFrame({"g": keys, **dict(zip(PREDICTORS, X, strict=True)), "y": y})


def compare(order: str, data: pl.DataFrame, target: float) -> None:
    import polars_ds

    heading(f"{GROUPS:,} groups of {ROWS} rows and 3 predictors, keys {order}")
    ours, theirs = "lineal, with errors and p-values", "polars-ds lin_reg, coefficients alone"
    lin_reg = polars_ds.lin_reg(*PREDICTORS, target="y", add_bias=True).alias("coef")
    times, answers = race(
        {
            ours: lambda: lineal.fit_groups("y ~ a + b + c", data, by="g").table(),
            theirs: lambda: data.group_by("g").agg(lin_reg),
        },
        rounds=9,
        patience=30,
    )
    bias_last = answers[theirs].sort("g")["coef"].list.to_array(4).to_numpy()
    agree("polars-ds", answers[ours]["coef"].to_numpy().reshape(-1, 4), np.roll(bias_last, 1, 1))
    report("times as fast as polars-ds", times[theirs] / times[ours], at_least=target)


def run() -> None:
    data = make_data()
    compare("sorted", data, 15)
    compare("shuffled", data.sample(fraction=1, shuffle=True, seed=0), 6)
