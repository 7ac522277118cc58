"""Average effects, against a plain fit and against the package marginaleffects."""

import warnings
from collections.abc import Iterator
from typing import Any

import marginaleffects
import numpy as np
import polars as pl
import statsmodels.formula.api as smf

import lineal
from benchmarks import peers
from benchmarks.harness import agree, extra_megabytes, heading, race, report

NUMBERS = [f"column_{i}" for i in range(48)]
FORMULA = f"y ~ {' + '.join(NUMBERS)} + column_0 * g + I(column_0**2) + log(z) + column_1:column_2"


def table(rows: int) -> pl.DataFrame:
    """50 predictors: 48 that enter as they are, one through a logarithm, and one category."""
    X, y = peers.problem(rows, 48)
    random = np.random.default_rng(1)
    labels = pl.Series(["a", "b", "c"]).gather(random.integers(0, 3, rows))
    return pl.DataFrame(X, NUMBERS).with_columns(y=y, z=random.uniform(1, 9, rows), g=labels)


def flat_memory() -> None:
    heading("effects of all 50 columns, on batches of 50,000 rows")
    batch = table(50_000)
    fit = lineal.fit(FORMULA, batch)
    fit.effects(batch)

    def megabytes(count: int) -> float:
        def batches() -> Iterator[pl.DataFrame]:
            return (batch for _ in range(count))

        return extra_megabytes(lambda: fit.effects(batches))

    few, many = megabytes(20), megabytes(200)
    report("extra MB for 1,000,000 rows", few)
    report("more MB for 10,000,000 rows", many - few, at_most=50)


def against_a_fit() -> None:
    heading("effects on a frame: 1,000,000 rows and 50 columns")
    frame = table(1_000_000)
    fit, plain = lineal.fit(FORMULA, frame), f"y ~ {' + '.join(NUMBERS)} + z + g"
    times, _ = race(
        {
            "a plain fit": lambda: lineal.fit(plain, frame).se,
            "effects of one column": lambda: fit.effects(frame, "column_0"),
            "effects of all": lambda: fit.effects(frame),
            "means of the category": lambda: fit.means(frame, "g"),
        },
        rounds=7,
    )
    for name in list(times)[1:]:
        report(f"{name}, in plain fits", times[name] / times["a plain fit"], at_most=3)


def allow_polars_2() -> None:
    """marginaleffects 0.6 looks for whole numbers among floats, which Polars 2 refuses."""
    strict = pl.Series.is_in

    def is_in(column: pl.Series, values: Any) -> pl.Series:
        return strict(column, list(map(float, values)) if column.dtype.is_float() else values)

    pl.Series.is_in = is_in


def against_marginaleffects() -> None:
    allow_polars_2()
    heading("the effect of one column: 20,000 rows and 50 columns")
    frame = table(20_000).with_columns(pl.col("g").cast(pl.Categorical))
    ours = lineal.fit(FORMULA, frame)
    theirs = smf.ols(FORMULA.replace("log", "np.log"), frame.to_pandas()).fit()
    times, answers = race(
        {
            "lineal": lambda: ours.effects(frame, "column_0"),
            "marginaleffects": lambda: marginaleffects.avg_slopes(theirs, variables="column_0"),
        },
        rounds=3,
    )
    found, expected = answers["lineal"], answers["marginaleffects"]
    agree("marginaleffects", found["estimate"], expected["estimate"], 1e-6)
    agree("marginaleffects", found["se"], expected["std_error"], 1e-2)  # Theirs is by differences.
    report("times as fast as marginaleffects", times["marginaleffects"] / times["lineal"])


def run() -> None:
    warnings.simplefilter("error", lineal.LinealWarning)
    flat_memory()
    against_a_fit()
    against_marginaleffects()
