"""The SQL of a model, run in a database, against predict."""

import datetime as dt
from contextlib import closing, nullcontext

import numpy as np
import polars as pl
import pytest

import lineal

pytestmark = pytest.mark.filterwarnings("ignore::lineal.LinealWarning")

AWKWARD = ["O'Neil", 'say "a"', "a\\b", "__a__", "'); drop table t; --"]


def rows(seed, n=300):
    random = np.random.default_rng(seed)
    start = dt.datetime(2024, 1, 1)
    return pl.DataFrame(
        {
            "id": np.arange(n),
            "x": random.normal(size=n),
            "p": random.uniform(0.1, 50, n),
            "k": random.integers(-9, 10, n),
            'odd "name"': random.normal(size=n),
            "flag": random.random(n) < 0.5,
            "g": random.choice(AWKWARD, n).tolist(),
            "h": random.integers(0, 4, n) + 2**60,
            "day": [dt.date(1890, 1, 1) + dt.timedelta(int(d)) for d in random.integers(0, 8e4, n)],
            "at": [
                start + dt.timedelta(seconds=s / 4) for s in random.integers(0, 1e6, n).tolist()
            ],
            "y": random.normal(size=n),
        }
    )


def spoiled(frame):
    """With new levels, missing values, and values outside some functions' domains."""
    row = pl.col("id")
    return frame.with_columns(
        g=pl.when(row == 0).then(pl.lit("new")).when(row != 1).then("g"),
        x=pl.when(row == 2).then(np.nan).when(row == 7).then(9.0).when(row != 3).then("x"),
        p=pl.when(row == 4).then(-1.0).when(row == 5).then(0.0).otherwise("p"),
        h=pl.when(row == 6).then(7).otherwise("h"),
    )


FORMULAS = [
    "y ~ 1",
    'y ~ x * g + `odd "name"` + flag + C(h) + offset(p)',
    "y ~ log(p) + log1p(p) + floor(log2(p)) + floor(log10(p * 100)) + sqrt(p) + exp(x) + abs(x)",
    "y ~ sin(pi * x) + cos(x) + asinh(x) + round(k / 2) + round(p, 1) + clip(x, -1, p / 50)",
    "y ~ I(p / k**2 * (k != 0)) ",
    "y ~ I(k // 4) + I(k % 4) + I(p**0.3) + I(x**3) + I(-x * k - 2) + I(0 < x <= 1 or not flag)",
    "y ~ ifelse(is_missing(x), 0, x) + cut(p, [0, 10, inf]) + I(g in ['a\\\\b']) + I(k not in [1])",
    "y ~ day + I(year(day) % 7) + C(month(day)) + I(quarter(day)**0.5) + weekday(day)",
    "y ~ poly(at, 4) + hour(at) + C(date(at)) + I(day > '1990-03-01')",
    "y ~ month(date(k * 40, origin='1899-12-30')) + I(at < '2024-01-02 06:00')",
    "y ~ bs(x, df=6) + ns(p, df=4):flag + center(k) + scale(id) + i(g, x)",
    "y ~ x + k + I(ifelse(x < 5, 2 * x, 0))",
    "y ~ x | g + C(h)^flag",
    "y ~ x | g + k + flag",
    "y ~ 1 | g | x ~ p",
    "I(y + k + x * k) ~ x + (x | k) + (1 | g)",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_the_sql_gives_predict(formula, database):
    dialect, holding = database
    fit = lineal.fit(formula, rows(0), where="k != 0" if "k**2" in formula else None)
    new = spoiled(rows(1))
    connection = holding(new)
    with nullcontext(connection) if dialect == "duckdb" else closing(connection.cursor()) as cursor:
        cursor.execute(f"select {fit.to_sql(dialect)} from t order by id")
        scored = [value for (value,) in cursor.fetchall()]
    expected = fit.predict(new)
    assert np.isfinite(expected).mean() > 0.8
    assert [value is None for value in scored] == np.isnan(expected).tolist()
    np.testing.assert_allclose(np.array(scored, float), expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("y ~ lag(x)", r"cannot express lag\(\)"),
        ("y ~ I(row() > 9)", r"cannot express row\(\)"),
        ("y ~ I(g < 'b')", "on text"),
        ("y ~ x | g[p]", "slopes have no SQL"),
    ],
)
def test_what_cannot_be_expressed_is_refused(formula, said):
    with pytest.raises(lineal.UnavailableError, match=said):
        lineal.fit(formula, rows(0)).to_sql("postgres")
