"""The functions that take more than a number, through whole fits."""

import datetime as dt
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lineal
from lineal.formula import parse_expression


def values(text, **columns):
    frame = pl.DataFrame(columns)
    return frame.select(parse_expression(text).to_polars(frame.schema)).to_series().to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("floor(x)", [-3, 0, 1, 25, None]),
        ("round(x)", [-2, 0, 1, 25, None]),
        ("np.round(x, 1)", [-2.5, 0.5, 1.3, 25, None]),
        ("round(x, digits=-1)", [0, 0, 0, 20, None]),
        ("clip(x, 0, 2)", [0, 0.5, 1.26, 2, None]),
        ("clip(x, upper=1)", [-2.5, 0.5, 1, 1, None]),
        ("clip(1, x, None)", [1, 1, 1.26, 25, None]),
        ("np.arcsinh(x)", [*map(math.asinh, [-2.5, 0.5, 1.26, 25]), None]),
        ("is_missing(x)", [False, False, False, False, True]),
        ("ifelse(x > 1, 1, 0)", [0, 0, 1, 1, None]),
        ("ifelse(is_missing(x), 7, x)", [-2.5, 0.5, 1.26, 25, 7]),
        ("ifelse(x > 1, 'hi', 'lo')", ["lo", "lo", "hi", "hi", None]),
        ("ifelse(True, 1, 2) + 0 * x", [1, 1, 1, 1, None]),
        ("cut(x, [-2.5, 0.5, inf])", [None, "(-2.5,0.5]", "(0.5,Inf]", "(0.5,Inf]", None]),
    ],
)
def test_values_and_canonical_spelling(text, expected):
    assert values(text, x=[-2.5, 0.5, 1.26, 25.0, None]) == pytest.approx(expected)
    parsed = parse_expression(text)
    assert parse_expression(parsed.text).node == parsed.node


@pytest.mark.parametrize(
    "text",
    [
        *("ifelse(x > 0, 1)", "clip(x)", "clip(x, 2, 1)", "clip(x, 'a', 1)", "round(x, z)"),
        *("cut(x, 3)", "cut(x, [2, 1])", "cut(x, [1])", "date(x, origin=3)", "floor(x, 1)"),
        *("date(x, start='2020-01-01')", "round(x, 1, 2)", "ns(x)"),
    ],
)
def test_wrong_arguments(text):
    with pytest.raises(lineal.FormulaError):
        parse_expression(text)


@pytest.mark.parametrize(
    "term", ["ifelse(x, 1, 2)", "ifelse(x > 1, 'a', 2)", "year(x)", "log(cut(x, [0, 9]))"]
)
def test_wrong_types(term):
    with pytest.raises(lineal.DataError):
        lineal.fit(f"y ~ {term}", {"x": [1, 2, 4], "y": [1, 2, 3]})


def test_deep_branches_stay_quick():
    text = "".join(f"ifelse(x == {i}, {i}, " for i in range(25)) + "-1" + ")" * 25
    assert values(text, x=[3, 24, 99]) == [3, 24, -1]


@given(st.dates(dt.date(1700, 1, 1), dt.date(2200, 1, 1)))
def test_every_spelling_of_a_period(day):
    month, quarter = day.replace(day=1), (day.month + 2) // 3
    forms = ["%Y-%m", "%b %Y", "%B %Y", "%Y%m", "%Ym%m", "%m/%Y", "%b-%Y"]
    assert set(values("date(m)", m=[day.strftime(form) for form in forms])) == {month}
    assert values("date(m)", m=[float(day.strftime("%Y%m"))]) == [month]
    assert values("date(m)", m=[f"{day.year}Q{quarter}"]) == [month.replace(month=3 * quarter - 2)]
    serial = (day - dt.date(1899, 12, 30)).days + 0.75
    assert values("date(m, origin='1899-12-30')", m=[serial]) == [day]
    parts = [values(f"{part}(d)", d=[day])[0] for part in ("year", "quarter", "month", "weekday")]
    assert parts == [day.year, quarter, day.month, day.isoweekday()]


@pytest.mark.parametrize("serial", [43831, 12020, 112020, 202013])
def test_a_serial_number_needs_its_origin(serial):
    with pytest.raises(lineal.DataError, match="row 2.*origin="):
        lineal.fit("y ~ date(m)", {"m": [202001, serial, 202003], "y": [0, 1, 2]})


def test_year_months(tmp_path):
    (path := tmp_path / "a.csv").write_text("m,y\n2020-01,0\n2020-02,31\n2020-03,60\n")
    periods = pd.DataFrame({"m": pd.period_range("2020-01", periods=3, freq="M"), "y": [0, 31, 60]})
    for data in (path, periods):
        assert lineal.fit("y ~ date(m)", data).coef[1] == pytest.approx(1)
        assert lineal.fit("y ~ 1", data, where="date(m) >= '2020-02-01'").n == 2


def test_parts_are_read_in_the_zone():
    t = pl.Series([dt.datetime(2023, 1, 1, 3)]).dt.replace_time_zone("UTC")
    t = t.dt.convert_time_zone("America/Chicago")
    assert [values(f"{f}(t)", t=t)[0] for f in ("year", "hour", "date")] == [
        2022, 21, dt.date(2022, 12, 31),
    ]  # fmt: skip


GAPS = {"x": [1, 2, 4, None, None, None], "y": [3, 5, 9, 10, 12, None]}


def test_a_guarded_gap_keeps_its_row():
    fit = lineal.fit("y ~ ifelse(is_missing(x), 0, x) + is_missing(x)", GAPS)
    assert fit.coef == pytest.approx([1, 2, 10])
    assert (fit.n, fit._model.row_counts.missing) == (5, {"y": 1})
    assert fit.predict({"x": [None]}) == pytest.approx([11])
    assert lineal.fit("y ~ 1", GAPS, where="is_missing(x)").coef == pytest.approx([11])
    weighted = lineal.fit("y ~ 1", GAPS, weights="ifelse(is_missing(x), 0, x)")
    assert weighted.coef == pytest.approx([7])


def test_a_guarded_gap_does_not_excuse_an_undefined_value():
    with pytest.raises(lineal.DataError, match="row 4.*log"):
        lineal.fit("log(10 - y) ~ is_missing(x)", GAPS)


def test_cut_is_ordered_and_refuses_values_outside():
    data = {"x": [1, 5, 6, 10, 11, 20], "y": [1, 3, 5, 7, 20, 22]}
    fit = lineal.fit("y ~ cut(x, [0, 5, 10, 20])", data)
    assert [term.partition(")")[2] for term in fit.terms] == ["", "[(5,10]]", "[(10,20]]"]
    assert fit.coef == pytest.approx([2, 4, 19])
    with pytest.raises(lineal.DataError, match="row 5.*first break"):
        lineal.fit("y ~ cut(x, [0, 5, 10])", data)
    assert lineal.fit("y ~ cut(x, [0, 5, 10])", data, where="x <= 10").n == 4


CURVE = {"x": [1, 2, 4, 5, 7, 10, 11, 15], "y": [3, 1, 4, 1, 5, 9, 2, 6]}


@pytest.mark.parametrize(
    ("term", "coef", "predicted"),
    [  # R 4.2: lm(y ~ splines::ns(...)), and predict at x = -2, 6, 20
        ("ns(x, 3)", [2.2743258087971, 4.3843483086812, 3.4020135787189, 3.2474329061603],
         [2.4307361596604, 3.4711400193204, 4.3509255009895]),
        ("ns(x)", [2.0759785111282, 5.3468657361267],
         [1.1573292402149, 3.607060629317, 7.8940905602456]),
        ("ns(x, knots=[3, 5, 6, 12])",
         [2.1968107104311, -1.4638175424001, 7.2257857718158, 0.3599097053582, 3.6868397145844,
          2.9562305136683],
         [0.65664603018834, 4.3620572147192, 9.5658717293278]),
    ],
)  # fmt: skip
def test_natural_splines_match_r(term, coef, predicted):
    fit = lineal.fit(f"y ~ {term}", CURVE)
    assert fit.coef == pytest.approx(coef, rel=1e-11)
    frame = fit.predict_frame({"x": [-2, 6, 20, 1, 15, 15.001]})
    assert frame["fit"][:3].to_list() == pytest.approx(predicted, rel=1e-11)
    assert frame["extrapolated"].to_list() == [True, False, True, False, False, True]


def test_saved_models_and_pickles(tmp_path):
    rng = np.random.default_rng(0)
    data = {name: rng.uniform(0, 9, 80) for name in "abcy"} | {"d": rng.integers(40000, 41000, 80)}
    formula = (
        "y ~ ns(a, df=3) + cut(b, [-inf, 4, inf]) + clip(c, lower=2) + round(c, 1)"
        " + ifelse(a > b, 'p', 'q') + C(quarter(date(d, origin='1899-12-30')))"
    )
    fit = lineal.fit(formula, data, where="not is_missing(a)", weights="clip(b, 1, 5)")
    fit.save(tmp_path / "m")
    for copy in (lineal.load(tmp_path / "m"), pickle.loads(pickle.dumps(fit))):
        assert copy.terms == fit.terms
        assert copy.predict(data) == pytest.approx(fit.predict(data), rel=1e-14)


@pytest.mark.parametrize("never", ["inf", "Inf"])
def test_infinity_is_a_reference_level(never, tmp_path):
    rel = [-2.0, -1, 0, np.inf] * 3
    data = pl.DataFrame({"rel": rel, "y": [3, 1, 6, 1] * 3})
    (path := tmp_path / "a.csv").write_text(data.write_csv().replace("inf", never))
    for source in (data, path):
        fit = lineal.fit("y ~ i(rel, ref=[-1, inf])", source)
        assert fit.coefficients == pytest.approx({"Intercept": 1, "rel[-2]": 2, "rel[0]": 5})
        assert len(lineal.fit("y ~ i(rel, ref=inf)", source).terms) == 4
