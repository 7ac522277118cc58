"""A row that the fit cannot answer for is marked and counted, whatever the options."""

import warnings

import numpy as np
import polars as pl
import pytest

import lineal


def shops():
    rng = np.random.default_rng(0)
    shop = np.arange(120) // 10
    x = rng.normal(size=120)
    y = x + rng.normal(size=12)[shop] + rng.normal(size=120)
    names = [f"s{each}" for each in shop]
    return pl.DataFrame({"shop": names, "area": shop**2.0, "x": x, "z": 2 * x + 5, "y": y})


DATA = shops()


def redundant_fit(formula):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lineal.LinealWarning)
        return lineal.fit(formula, DATA)


@pytest.mark.parametrize("interval", ["prediction", "conformal"])
@pytest.mark.parametrize("gap", [None, np.inf])
def test_a_row_without_a_response_is_not_counted_as_covered(interval, gap):
    fit = lineal.fit("y ~ x", DATA[::2]).conformal(DATA[1::2], 0.5)
    gappy = pl.concat([DATA[:60], DATA[60:].with_columns(y=pl.lit(gap, pl.Float64))])
    with pytest.warns(lineal.LinealWarning, match="60 of 120 rows were not scored"):
        found = fit.score(gappy, interval=interval, level=0.5)
    assert found.figures() == pytest.approx(
        fit.score(DATA[:60], interval=interval, level=0.5).figures()
    )


def test_a_row_without_limits_is_not_counted_as_covered():
    with pytest.raises(lineal.DataError, match="a prediction with limits"):
        lineal.fit("y ~ x", DATA[:2]).score(DATA, interval="prediction")


@pytest.mark.parametrize("terms", ["x + z + shop", "z + x + shop", "x + z | shop", "z + x | shop"])
def test_a_new_level_does_not_excuse_a_broken_relation(terms):
    new = {"x": [1.0, 1.0], "z": [7.0, 9.0], "shop": ["new", "new"]}
    found = redundant_fit(f"y ~ {terms}").predict_frame(new, unseen="mean")
    assert found["status"].to_list() == ["new_level", "not_estimable"]
    [expected, _] = lineal.fit("y ~ x + shop", DATA).predict(new, unseen="mean")
    assert found["fit"].to_list() == [pytest.approx(expected), None]


def test_a_new_level_has_no_average_beside_a_term_that_the_levels_make_up():
    new = {"x": [1.0, 1.0], "area": [DATA["area"].mean(), 500.0], "shop": ["new", "new"]}
    found = redundant_fit("y ~ x + area + shop").predict_frame(new, unseen="mean")
    [expected, _] = lineal.fit("y ~ x + shop", DATA).predict(new, unseen="mean")
    assert found["fit"].to_list() == [pytest.approx(expected), None]


def test_a_new_absorbed_level_takes_up_a_term_that_the_levels_make_up():
    new = {"x": [1.0], "area": [500.0], "shop": ["new"]}
    found = redundant_fit("y ~ x + area | shop").predict(new, unseen="mean")
    assert found == pytest.approx(lineal.fit("y ~ x + shop", DATA).predict(new, unseen="mean"))
