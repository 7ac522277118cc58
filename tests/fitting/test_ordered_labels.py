"""Labels compare in new rows as they did in the fit, whatever type they now have."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lineal

SIZES = ["small", "medium", "large"]
FORMULA = "y ~ I(size >= 'medium')"
TYPES = [pl.String, pl.Categorical, pl.Enum(SIZES), pl.Enum(SIZES[::-1])]


def rows(dtype, sizes=SIZES * 2):
    y = [{"small": 1.0, "medium": 4.0}.get(size, 6.0) for size in sizes]
    return pl.DataFrame({"size": pl.Series(sizes, dtype=dtype), "y": y})


@pytest.mark.parametrize("new_type", TYPES)
@pytest.mark.parametrize(
    ("fitted_type", "expected"), [(pl.Enum(SIZES), [1, 5, 5]), (pl.String, [2.5, 2.5, 6])]
)
def test_predictions_and_updates_keep_the_order(fitted_type, expected, new_type):
    fit = lineal.fit(FORMULA, rows(fitted_type))
    assert_allclose(fit.predict(rows(new_type, SIZES)), expected)
    assert_allclose(fit.update(rows(new_type)).coef, fit.coef)


def test_where_keeps_the_order_in_an_update():
    fit = lineal.fit("y ~ size", rows(pl.Enum(SIZES)), where="size >= 'medium'")
    assert fit.update(rows(pl.String)).n == 8


def test_a_new_label_needs_a_place_in_the_order():
    fit = lineal.fit(FORMULA, rows(pl.Enum(SIZES)))
    with pytest.warns(lineal.LinealWarning, match="no prediction"):
        assert_allclose(fit.predict({"size": ["tiny", "large"]}), [np.nan, 5])
    assert_allclose(fit.predict(rows(pl.Enum(["tiny", *SIZES]), ["tiny", "large"])), [1, 5])
