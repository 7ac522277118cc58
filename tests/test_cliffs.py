"""Inputs that take a special way for speed or memory give the answers of the usual way."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lineal
from lineal.sklearn import LinearRegression


def test_thousands_of_responses():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(30, 2)), rng.normal(size=(30, 1_100))
    table = lineal.fit_many(X, Y).table()
    expected = np.linalg.lstsq(np.column_stack([np.ones(30), X]), Y)[0]
    assert_allclose(table["coef"].to_numpy().reshape(-1, 3), expected.T, atol=1e-12)
    assert_allclose(table["se"][-3:], lineal.fit_arrays(X, Y[:, -1]).se)


@pytest.mark.slow
def test_factors_linked_like_a_map():
    side = 150
    i, j, down, across = np.indices((side, side, 2, 2)).reshape(4, -1)
    cell, corner = i * side + j, (i + down) * (side + 1) + j + across
    rng = np.random.default_rng(0)
    x = rng.normal(size=len(i))
    y = 3 * x + rng.normal(size=side**2)[cell] + 100 * np.sin(corner / 1e3)
    data = pl.DataFrame({"cell": cell, "corner": corner, "x": x, "y": y + 1e-6 * x[::-1]})
    assert_allclose(lineal.fit("y ~ x | cell + corner", data).coef, [3], atol=1e-7)


@pytest.mark.parametrize("sizes", [(600, 7), (300, 11, 5, 3)])
def test_indicators_beside_a_price_get_the_least_norm(sizes):
    rng = np.random.default_rng(0)
    rows = 6_000
    blocks = [sparse.eye_array(k, format="csr")[rng.permutation(rows) % k] for k in sizes]
    price = rng.integers(1, 102, (rows, 1))
    X = sparse.hstack([*blocks, sparse.csr_array(1e5 * price)], format="csr")
    planted = [(b := rng.normal(size=k)) - b.mean() for k in sizes]  # orthogonal to the null space
    coef = np.concatenate([*planted, [0.5]])
    model = LinearRegression().fit(X, X @ coef + 2)
    assert model.fit_.solver.converged
    assert_allclose(model.coef_, coef, atol=1e-7)


def test_far_more_columns_than_rows_keeps_the_first():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 900)), rng.normal(size=20)
    X[:, 3] = X[:, 0] - X[:, 1]
    with pytest.warns(lineal.LinealWarning):
        fit = lineal.fit_arrays(X, y)
    kept = np.delete(np.arange(21), 4)
    assert np.flatnonzero(~np.isnan(fit.coef)).tolist() == kept.tolist()
    exact = np.linalg.solve(np.column_stack([np.ones(20), X])[:, kept], y)
    assert_allclose(fit.coef[kept], exact, rtol=1e-9)
    assert_allclose(fit.predict(X), y, atol=1e-9)


@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize("window", [None, 50])
@pytest.mark.parametrize("apart", [1e-7, 1e-11])
def test_windows_of_nearly_equal_columns(window, apart):
    a, gap, c, noise = np.random.default_rng(0).normal(size=(4, 400))
    data = pl.DataFrame({"a": a + 5, "b": 2 * a + apart * gap, "c": c, "y": a + noise})
    data = data.with_columns(w=1 + pl.int_range(400) % 3)
    rolled = lineal.fit_rolling("y ~ a + b + c", data, window, weights="w")
    for end in (60, 211, 400):
        fit = lineal.fit("y ~ a + b + c", data[end - (window or end) : end], weights="w")
        row = rolled[end - 1]
        assert_allclose(row.select("^coef_.*$").row(0), fit.coef, rtol=1e-8)
        assert_allclose(row.select("^se_.*$").row(0), fit.se, rtol=1e-8)


def test_work_beyond_the_memory_is_refused_with_its_needs(monkeypatch):
    monkeypatch.setattr("lineal.support.memory.memory_limit", lambda: 1e8)
    X = np.zeros((4_600, 4_500), np.float32)
    with pytest.raises(lineal.LinealError, match=r"needs about .* GB of memory"):
        lineal.fit_arrays(X, np.arange(4_600.0))
