"""A spline with given knots gives each group what `fit` gives on its rows."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import lineal

pytestmark = pytest.mark.filterwarnings("ignore::lineal.LinealWarning")


def curves():
    """Three groups, each with a range of its own."""
    rng = np.random.default_rng(0)
    g = rng.integers(3, size=300)
    x, z, v = rng.uniform(-1 - g, 2 + 3 * g, size=(3, 300))
    y = np.sin(x) * g + z + rng.normal(size=300)
    others = {"c": rng.choice(list("ab"), 300), "w": rng.integers(3, size=300), "d": v + y / 9}
    x[:5] = np.nan
    return pl.DataFrame({"g": g, "x": x, "z": z, "v": v, "y": y} | others)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ bs(x, knots=[0, 1])", {}),
        ("y ~ 0 + bs(x, knots=[0.5], degree=1)", {"frequency": "w"}),
        ("y ~ v + ns(x, knots=[0]) * c + bs(2 * z, knots=[1]) + offset(v)", {"weights": "w"}),
        ("y ~ . - x + ns(x, knots=[0, 1])", {"vcov": "HC1", "where": "x < 4"}),
        ("y ~ bs(x, knots=[0]) | c", {}),
        ("y ~ ns(x, knots=[0]) | d ~ v + bs(z, knots=[0])", {}),
    ],
)
def test_each_group_has_its_own_ends(tmp_path, batches_of, formula, options):
    data = curves()
    data.write_parquet(tmp_path / "rows.parquet")
    with batches_of(70):
        fits = lineal.fit_groups(formula, tmp_path / "rows.parquet", "g", **options)
    fits.save(tmp_path / "fits.json")
    new = data.with_columns(pl.col("x") * 1.2)
    assert list(fits) == [0, 1, 2]
    for each in (fits, lineal.load(tmp_path / "fits.json")):
        predicted = each.predict_frame(new)
        for key, fit in each.items():
            alone = lineal.fit(formula, data.filter(g=key).drop("g"), **options)
            assert (fit.terms, fit.n_dropped) == (alone.terms, alone.n_dropped)
            assert_allclose([fit.coef, fit.se], [alone.coef, alone.se], rtol=1e-9)
            expected = alone.predict_frame(new.filter(g=key))
            assert_frame_equal(predicted.filter(new["g"] == key), expected, rel_tol=1e-9)


def test_a_group_that_ends_before_a_knot_spoils_no_other():
    with pytest.warns(lineal.LinealWarning, match="no fit for the group 0: The knots of"):
        fits = lineal.fit_groups("y ~ bs(x, knots=[3])", curves(), "g")
    assert fits.statistics()["status"].to_list() == ["refused", "ok", "ok"]


def test_a_dask_frame():
    dask = pytest.importorskip("dask.dataframe")
    frame = dask.from_pandas(curves().to_pandas(), npartitions=3)
    found, expected = (lineal.fit_groups("y ~ bs(x, knots=[0])", d, "g") for d in (frame, curves()))
    assert_frame_equal(found.table(), expected.table(), rel_tol=1e-9)


@pytest.mark.parametrize("right", ["bs(x, knots=[0]) + ns(z, df=3)", "(. - z):ns(z, df=3)"])
def test_knots_that_are_not_given_are_refused_by_name(right):
    with pytest.raises(lineal.DataError, match=r"^ns\(z, df=3\) cannot .* knots=\[\.\.\.\]"):
        lineal.fit_groups("y ~ " + right, curves(), "g")
