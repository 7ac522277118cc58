"""Rows and formulas on which a model's SQL is held to predict, in every database."""

import datetime as dt
from functools import cache

import numpy as np
import polars as pl

import lineal

LABELS = [
    *("O'Neil", 'say "a"', "a\\b", "ends\\", "__a__", "'); drop table t; --", "${env:HOME} $1"),
    *("two\nlines", "größe 🐧", "", "o'neil", "%s ? :x {0}"),
]
NAMES = ['odd "name"', "back`tick", "a.b\\", "${x}", "select", "value"]
SIZES = ["small", "medium", "large"]
SPRING = dt.datetime(2024, 3, 9)
"""The day before New York's clocks skip an hour."""


@cache
def rows(seed, n=300):
    random = np.random.default_rng(seed)

    def microseconds(most):
        return pl.Series(random.integers(0, most * 10**6, n)).cast(pl.Duration("us"))

    frame = pl.DataFrame(
        {
            "id": np.arange(n),
            "x": random.normal(size=n),
            "p": random.uniform(0.1, 50, n),
            "k": random.integers(-9, 10, n),
            "tenths": random.integers(-30, 30, n) / 10,
            "single": (random.integers(0, 4, n) / 10).astype(np.float32),
            **{name: random.normal(size=n) for name in NAMES},
            "flag": random.random(n) < 0.5,
            "g": [LABELS[i] for i in random.integers(0, len(LABELS), n)],
            "size": pl.Series(random.choice(SIZES, n).tolist(), dtype=pl.Enum(SIZES)),
            "h": random.integers(0, 4, n) + 2**60,
            "other": random.integers(0, 4, n) + 2**60,
            "cohort": pl.Series(random.choice([2, 3, 9, np.nan], n)).fill_nan(None),
            "period": random.integers(1, 5, n),
            "day": pl.Series(random.integers(-30_000, 50_000, n)).cast(pl.Date),
            "at": microseconds(250_000) + SPRING,
            "tick": microseconds(2) + SPRING,
            "shift": pl.Series(random.integers(0, 3, n) * 1_100_001).cast(pl.Duration("us"))
            + SPRING,
            "y": random.normal(size=n),
        }
    )
    return frame.with_columns(utc=pl.col("at").dt.replace_time_zone("UTC"))


def timed_rows(seed):
    """With what SQLite has no types for: durations, and the clock of a zone."""
    return rows(seed).with_columns(
        local=pl.col("utc").dt.convert_time_zone("America/New_York"),
        wait=pl.col("at") - dt.datetime(2024, 3, 10),
        pause=pl.col("shift") - dt.datetime(2024, 3, 9, 0, 0, 1),
    )


def spoiled(frame):
    """With new levels, missing values, and values outside some functions' domains."""
    row = pl.col("id")
    changes = {
        "g": {0: pl.lit("new"), 1: None},
        "x": {2: np.nan, 3: None, 7: 9.0, 8: np.inf, 9: -np.inf},
        "p": {4: -1.0, 5: 0.0},
        "h": {6: 7},
        "k": {11: None},
        "tenths": {12: np.nan, 13: 77.0},
        "flag": {14: None},
        "day": {15: None},
        "at": {16: None},
        "cohort": {17: 5.0, 18: np.inf, 19: np.nan},
        "period": {17: 6, 20: None},
    }
    for name, values in changes.items():
        for at, value in values.items():
            frame = frame.with_columns(pl.when(row == at).then(value).otherwise(name).alias(name))
    return frame


EXPRESSIONS = [
    *("log(p)", "log1p(p)", "log1p(x * 1e-13) * 1e13", "sqrt(p)", "exp(x)", "exp(-p)", "abs(x)"),
    *("floor(log2(2**(k * 7)))", "floor(log10(10**abs(k)))", "log2(p)", "log10(p)", "floor(p**20)"),
    *("sin(pi * x)", "cos(x)", "asinh(x * 10**k) / 10**k", "asinh(-p * 1e200)"),
    *("round(k / 2)", "round(p, 1)", "round(p, -1)", "round(0.49999999999999994 * flag)"),
    *("clip(x, -1, p / 50)", "clip(x, lower=0)", "clip(x / k, -5, 5)", "exp(log(abs(k)))"),
    *("x / k > 1", "x - x > -1", "is_missing(log(k))", "is_missing(x)", "1 / (1 + exp(x * 900))"),
    *("k // 4", "k % 4", "tenths // 0.1", "tenths % 0.1", "k % -2.5", "p // (k + 0.5)"),
    *("p**0.3", "x**3", "clip(k**-1, -2, 2)", "-x * k - 2", "0 < x <= 1 or not flag"),
    *("ifelse(is_missing(x), 0, x)", "ifelse(x > 0, flag, k > 0) and k != 1", "2 > x"),
    *("g in ['a\\\\b', '']", "k not in [1, 2.5]", "g < 'a'", "size >= 'medium'", "single == 0.1"),
    *(f"h == {2**60 + 1}", "h > other", "k in []", "cut(x, [-inf, -0.5, 2, inf]) > '(-Inf,-0.5]'"),
    *("day", "year(day)", "quarter(day)", "month(day)", "weekday(day)", "hour(at)", "hour(utc)"),
    *("year(date(k * 300000, origin='1899-12-30'))", "month(date(p * 9, origin='1960-01-01'))"),
    *(
        "date(at)",
        "day > '1990-03-01'",
        "at < '2024-03-10 02:30'",
        "utc > '2024-03-10 08:00+02:00'",
    ),
    "day < at",
]
"""Each is fitted as an offset, so that none can hide behind a small coefficient or a NULL."""

LONG_EXPRESSIONS = [
    " + ".join(f"{i} * x" for i in range(1_100)),
    "x" + " * 1.01 / (1 + p)" * 50,
    "abs(1 - " * 8 + "x" + ")" * 8,
    "cut(x, [" + ", ".join(str(i / 20) for i in range(-100, 100)) + "]) > '(0.05,0.1]'",
]

FORMULAS = [
    "y ~ 1",
    "y ~ x * g + flag + C(h) + offset(p)",
    "y ~ " + " + ".join(f"Q({name!r})" for name in NAMES),
    "y ~ cut(p, [0, 10, inf]) + C(month(day)) + C(date(at)) + C(shift) + C(single) + size:flag",
    "y ~ C(round(x / 3)) + ifelse(k > 0, g, 'none')",
    "y ~ poly(at, 4) + poly(tick, 3)",
    "scale(y) ~ bs(x, df=6) + ns(p, df=4):flag + center(k) + scale(id) + i(size, x)",
    "y ~ x + k + I(ifelse(x < 5, 2 * x, 0))",
    "y ~ x | g + C(h)^flag",
    "y ~ x | g + k + flag",
    "y ~ x | size[p, at] + flag",
    "y ~ 1 | period[[ifelse(period == 1 and x < 5, 0, x)]] + g",
    "y ~ sunab(cohort, period) | size",
    "y ~ 1 | g | x ~ p",
    "I(y + k + x * k + tenths) ~ x + (x | k) + (1 | g) + (1 | tenths)",
]

TIMED_FORMULAS = [
    "y ~ wait + hour(wait) + I(wait > '9:30') + C(pause)",
    "y ~ local + hour(local) + C(date(local)) + I(local < '2024-03-10 03:30') + I(local > day)",
    "y ~ poly(at, 3) + hour(at) + day + utc:flag",
]


@cache
def fit_of_expression(expression):
    """A fit that predicts the expression's value, plus a small constant."""
    known = rows(0).filter(pl.col("k") != 0, pl.col("x").abs() < 0.7)
    return lineal.fit(f"I(1 + ({expression})) ~ offset({expression})", known)


def many_levels(count):
    """Rows with that many labels, and as many pairs of numbers."""
    level = np.arange(2 * count) % count
    labels = [f"store {each}" for each in level]
    y = np.random.default_rng(0).normal(size=len(level))
    return pl.DataFrame({"id": range(len(y)), "g": labels, "a": level // 2, "b": level % 2, "y": y})


def assert_agrees(scored, fit, new):
    expected = fit.predict(new)
    assert np.isfinite(expected).mean() > 0.8, fit.formula
    assert [value is None for value in scored] == np.isnan(expected).tolist(), fit.formula
    np.testing.assert_allclose(
        np.array(scored, float), expected, rtol=1e-9, atol=1e-11, err_msg=fit.formula
    )
