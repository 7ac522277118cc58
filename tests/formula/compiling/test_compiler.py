import math
import pickle
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineal.errors import DataError
from lineal.formula import Expression, as_number, parse_expression

T, F = True, False
FRAME = pl.DataFrame(
    {
        "x": [49.0, -7.0, None],
        "nan": [1.0, math.nan, None],
        "i": pl.Series([100_000, 3, None], dtype=pl.Int32),
        "big": [2**53 + 1, 2**53, None],
        "unsigned": pl.Series([2**53, 2**64 - 1, None], dtype=pl.UInt64),
        "single": pl.Series([0.1, 0.2, None], dtype=pl.Float32),
        "price": [Decimal("0.30"), Decimal("1.10"), None],
        "flag": [T, F, None],
        "g": ["a", "b", None],
        "cat": pl.Series(["b", "a", None], dtype=pl.Categorical),
        "size": pl.Series(["small", "large", None], dtype=pl.Enum(["small", "medium", "large"])),
        "day": [date(2020, 1, 1), date(2020, 1, 3), None],
        "at": [datetime(2020, 1, 1), datetime(2020, 1, 2, 12), None],
        "fine": pl.Series([10**18 + 1, 10**18, None]).cast(pl.Datetime("ns")),
        "tokyo": pl.Series(
            [datetime(2020, 1, 1, tzinfo=UTC), datetime(2020, 1, 2, tzinfo=UTC), None]
        ).dt.convert_time_zone("Asia/Tokyo"),
        "empty": [None] * 3,
        "list": [[1], [2], None],
    }
)


def evaluate(text, frame=FRAME):
    return frame.select(parse_expression(text).to_polars(frame.schema)).to_series().to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("i * i", [1e10, 9]),
        ("-x^2 + 2^3^2", [512 - 2401, 512 - 49]),
        ("x / 49", [1, -7 / 49]),
        ("x // 49", [1, -1]),
        ("x % 49", [0, 42]),
        ("98 / x", [2, -14]),
        ("log10(i / i * 1000)", [3, 3]),
        ("flag + flag", [2, 0]),
        ("(x > 0) * x", [49, 0]),
        ("day - 18262", [0, 2]),
        ("x > 0 & i < 5", [F, F]),
        ("x > 0 | i < 5", [T, T]),
        ("~flag", [F, T]),
        ("flag == True", [T, F]),
        ("flag in [1]", [T, F]),
        ("-8 < x <= 0", [F, T]),
        ("nan > 0", [T, None]),
        ("nan != x", [T, None]),
        ("nan not in [2]", [T, None]),
        ("log(x) > 0", [T, None]),
        ("big == 9007199254740993", [T, F]),
        ("big in [9007199254740993, 0.5]", [T, F]),
        ("big > unsigned", [T, F]),
        ("unsigned > -1", [T, T]),
        ("i < 1e300", [T, T]),
        ("i > 3.5", [T, F]),
        ("single == 0.1", [T, F]),
        ("price in [0.3, 1.1]", [T, T]),
        ("g == 'a'", [T, F]),
        ("'a' < cat", [T, F]),
        ("g == cat", [F, F]),
        ("cat in ['a', 'z']", [F, T]),
        ("size != 'huge'", [T, T]),
        ("size < 'medium'", [T, F]),
        ("day >= '2020-01-02'", [F, T]),
        ("day < '2020-01-01 00:00:01'", [T, F]),
        ("day in ['2020-01-03']", [F, T]),
        ("at == day", [T, F]),
        ("at > '2020-01-02'", [F, T]),
        ("fine == '2001-09-09T01:46:40.000000001'", [T, F]),
        ("tokyo == '2020-01-01 09:00'", [T, F]),
        ("tokyo == '2020-01-01T00:00Z'", [T, F]),
        ("empty + 1", [None, None]),
        ("empty == 'a'", [None, None]),
    ],
)
def test_values(text, expected):
    assert evaluate(text) == [*expected, None]
    assert evaluate(text, FRAME.head(1)) == expected[:1]
    assert evaluate(text, FRAME.head(0)) == []


@pytest.mark.parametrize("name", ["log", "log1p", "log2", "log10", "exp", "sqrt", "sin", "cos"])
def test_functions(name):
    expected = [getattr(math, name)(49), getattr(math, name)(7)]
    assert evaluate(f"np.{name}(abs(x))")[:2] == pytest.approx(expected, rel=1e-15)


def test_a_constant_has_a_value_for_each_row():
    assert evaluate("1/2") == [0.5] * 3
    assert evaluate("1 < 2") == [T] * 3


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e3))
def test_arithmetic_is_pythons_to_the_bit(a, b):
    frame = pl.DataFrame({"a": [a, a]})
    for text, expected in [("/", a / b), ("//", a // b), ("%", a % b), ("-", a - b)]:
        assert evaluate(f"a {text} {b}", frame) == [expected] * 2


@pytest.mark.parametrize(
    ("value", "number"),
    [
        (True, 1),
        (date(1969, 12, 31), -1),
        (datetime(2020, 1, 1, 0, 0, 0, 250_000), 1577836800.25),
        (datetime(1969, 12, 31, 23, 59, 59, 999_999), -1e-6),
        (timedelta(days=1, milliseconds=500), 86400.5),
        (time(1, 0, 1), 3601),
        (Decimal("1.25"), 1.25),
        (None, None),
    ],
)
def test_as_number(value, number):
    frame = pl.DataFrame({"v": [value, None]})
    result = frame.select(as_number(pl.col("v"), frame.schema["v"]))
    assert result.schema == {"v": pl.Float64}
    assert result["v"].to_list() == [number, None]


@pytest.mark.parametrize("name", ["*", "^a$", "^.*$", "^(é \n$", ""])
def test_names_that_look_like_patterns(name):
    frame = pl.DataFrame({"a": [0, 0], name: [1, 2]})
    column = Expression.of_column(name)
    assert frame.select(column.to_polars(frame.schema)).to_dict(as_series=False) == {name: [1, 2]}
    assert evaluate(f"{column.text} / 2 + a", frame) == [0.5, 1]
    assert evaluate(f"{column.text} > a + 1", frame) == [F, T]


def test_two_names_that_look_like_patterns():
    frame = pl.DataFrame({"*": [6, 8], "^a$": [3, 2]})
    assert evaluate("`*` / `^a$` + `*`", frame) == [8, 12]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g + 1", "Column 'g' holds text"),
        ("log(size)", "Column 'size' holds text"),
        ("list * 2", "Column 'list' has type"),
        ("g > 1", "column 'g', which is text"),
        ("x == '1'", "column 'x', which is a number"),
        ("x in [1, 'a']", "which is text"),
        ("g == x", "which is text"),
        ("day > 2010", "ISO date"),
        ("day > 2020-1-1", "ISO date"),
        ("day > '1/2/2020'", "not a date"),
        ("at > '2020-01-01T00:00Z'", "time zone"),
        ("size > 'huge'", "not one of its levels"),
        ("size > g", "same ordered levels"),
        ("i & 4", "need conditions"),
        ("flg", "Did you mean 'flag'?"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(DataError) as caught:
        evaluate(text)
    assert message in str(caught.value)


def test_the_largest_expressions_run():
    assert evaluate(" + ".join(["x"] * 5000)) == [245_000, -35_000, None]
    deep = "abs(0 + 1 * " * 32 + "x" + ")" * 32
    assert evaluate(deep) == [49, 7, None]
    assert pickle.loads(pickle.dumps(parse_expression(deep))).text == deep
    assert evaluate("x" + " * 2 / 2" * 50) == [49, -7, None]
