"""``row()`` is the row's position in the data, from 1, before any row is left out."""

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lineal

X = np.sin(np.arange(30.0))
DATA = pl.DataFrame({"x": X, "y": 1 + 2 * X + 100 * (np.arange(30) == 17), "g": [0, 1] * 15})
GAPPY = DATA.with_columns(DATA["x"].clone().scatter(3, None))


@pytest.mark.parametrize("source", ["frame", "parts", "file", "files", "lazy", "function"])
def test_a_row_is_left_out_by_its_number(source, tmp_path):
    parts = [GAPPY[:7], GAPPY[7:]]
    GAPPY.write_csv(tmp_path / "all.csv")
    for i, part in enumerate(parts):
        part.write_parquet(tmp_path / f"{i}.parquet")
    data = {
        "frame": GAPPY,
        "parts": parts,
        "file": tmp_path / "all.csv",
        "files": tmp_path / "*.parquet",
        "lazy": GAPPY.lazy(),
        "function": lambda: parts,
    }[source]
    fit = lineal.fit("y ~ x", data, where="row() != 18 and g >= 0")
    assert fit.n == 28
    assert_allclose(fit.coef, [1, 2])


def test_arrays_groups_and_saving(tmp_path):
    assert_allclose(lineal.fit_arrays(X, DATA["y"].to_numpy(), where="row() != 18").coef, [1, 2])
    groups = lineal.fit_groups("y ~ x", DATA, by="g", where="row() not in [18]")
    assert_allclose(groups[1].coef, [1, 2])
    lineal.fit("y ~ x", DATA, where="row( ) != 18").save(tmp_path / "m.json")
    assert lineal.load(tmp_path / "m.json").effects(DATA)["estimate"][0] == pytest.approx(2)


def test_as_a_term():
    fit = lineal.fit("y ~ x + I(row() == 18) + row()", GAPPY)
    assert fit.coefficients == pytest.approx(
        {"Intercept": 1, "x": 2, "I(row() == 18)": 100, "row()": 0}, abs=1e-10
    )
    trend = lineal.fit("y ~ row()", {"y": [3, 5, 7]})
    assert_allclose(trend.predict({"y": [0, 0]}), [3, 5])
    filled = lineal.fit("y ~ ifelse(row() == 4, 0, x)", GAPPY.with_columns(y=GAPPY["y"].shift()))
    assert filled.n == 29


def test_a_function_whose_order_changes_is_read_once():
    orders = iter([DATA, DATA.reverse(), DATA.reverse()])
    fit = lineal.fit("y ~ x", lambda: next(orders), where="row() != 18", vcov="HC1")
    assert_allclose(fit.se, 0, atol=1e-12)


def test_refusals():
    with pytest.raises(lineal.FormulaError, match="takes no argument"):
        lineal.fit("y ~ row(x)", DATA)
    with pytest.raises(lineal.UnavailableError, match="row.*Dask"):
        lineal.fit("y ~ x", dd.from_pandas(DATA.to_pandas(), npartitions=2), where="row() != 18")


def test_a_column_may_still_be_called_row():
    assert lineal.fit("y ~ row", DATA.rename({"x": "row"})).terms == ["Intercept", "row"]


def test_a_fit_that_counts_rows_takes_no_more():
    data = {"x": [1, 2, 3, 4], "y": [1, 3, 2, 9]}
    with pytest.raises(lineal.UnavailableError, match="count the new rows from 1 again"):
        lineal.fit("y ~ x", data, where="row() != 4").update(data)
