"""Which columns are redundant."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from samples import D, assert_same_fit, mixed

import lineal
from lineal import LinealWarning
from lineal.linalg.factorize import factorize_extended
from lineal.linalg.wide_factorization import factorize_by_cholesky

i = np.arange(12)


def test_units_do_not_decide_the_rank():
    fit = lineal.fit("y ~ a + b", {"a": 1e6 * i, "b": i % 2, "y": i + 5 * (i % 2)})
    assert_allclose(fit.coef, [0, 1e-6, 5], rtol=1e-15)


def test_a_polynomial_far_from_zero():
    x = np.arange(2000, 2021.0)
    expected, y = [-8120601000, 12120300, -6030, 1], (x - 2010) ** 3
    assert lineal.fit("y ~ poly(x, 3, raw=True)", {"x": x, "y": y}).coef.tolist() == expected
    with pytest.warns(LinealWarning, match="x2 is nearly a combination of x0 and x1"):
        assert lineal.fit_arrays(np.column_stack([x, x**2, x**3]), y).coef.tolist() == expected


@pytest.mark.parametrize("path", ["small", "fast_path"])
def test_a_difference_of_big_columns(path, request):
    if path != "small":
        request.getfixturevalue(path)
    start, duration = 1.7e9 + 1000.1 * i**2, 0.3 * (i % 5)
    data = {"start": start, "end": start + duration, "duration": duration, "y": D["y"]}
    with pytest.warns(LinealWarning) as caught:
        fit = lineal.fit("y ~ start + end + duration", data)
    assert fit.aliased == ["duration"]
    assert "duration is redundant and was left out: it is a combination of start and end" in str(
        caught[0].message
    )
    assert fit.predict_frame(data)["status"].to_list() == ["ok"] * 12
    assert fit.predict_frame(data | {"duration": duration + 0.1})["fit"].null_count() == 12


@pytest.mark.parametrize(
    ("value", "cause"), [(5, "it is constant"), (1, "column of ones"), (0, "0 in every row")]
)
def test_a_constant_column(value, cause):
    with pytest.warns(LinealWarning, match=cause):
        fit = lineal.fit("y ~ x + c", D.with_columns(c=value))
    assert_allclose(fit.coef, [1, 2, np.nan])
    assert (fit.aliased, fit.rank, fit.df_resid) == (["c"], 2, 10)


@pytest.mark.parametrize(
    ("formula", "aliased"),
    [
        ("y ~ x + poly(x, 2)", ["poly(x, 2)[1]"]),
        ("y ~ 0 + I(x**3) + poly(x, 3, raw=True)", ["poly(x, 3, raw=True)[3]"]),
        ("y ~ poly(f, 4)", ["poly(f, 4)[3]", "poly(f, 4)[4]"]),
        ("y ~ x*c + I(c**2)", ["c", "I(c**2)", "x:c"]),
        ("y ~ a + b + total", ["total"]),
        ("y ~ g:h", ["g[c]:h[q]"]),
    ],
)
def test_redundancy_of_each_kind(formula, aliased):
    data = mixed().with_columns(
        c=(pl.col("z") + 0.7) - pl.col("z"),  # constant but for rounding
        a=pl.col("x").cast(pl.Float32),
        b=pl.col("z").cast(pl.Float32),
        total=(pl.col("x") + pl.col("z")).cast(pl.Float32),
    )
    with pytest.warns(LinealWarning, match="redundant"):
        fit = lineal.fit(formula, data)
    assert fit.aliased == aliased
    assert np.isfinite(fit.predict(data)).all()


def test_a_nearly_redundant_column_is_kept_and_named():
    data = mixed().with_columns(twin=pl.col("x") + 1e-7 * pl.col("w"))
    with pytest.warns(LinealWarning, match="twin is nearly a combination of x "):
        assert lineal.fit("y ~ x + z + twin", data).aliased == []


def test_a_category_with_one_level_adds_no_column():
    fit = lineal.fit("y ~ x + g", D.with_columns(g=pl.lit("a")))
    assert fit.terms == ["Intercept", "x"]
    assert "g has only one level" in fit.notes[0]


def test_more_columns_than_rows():
    X = np.random.default_rng(0).normal(size=(3, 5))
    with pytest.warns(LinealWarning, match="more columns than rows"):
        fit = lineal.fit_arrays(X, [1, 2, 4], solver="normal")
    assert fit.aliased == ["x2", "x3", "x4"]
    assert_allclose(fit.predict(X), [1, 2, 4])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*redundant")
@pytest.mark.parametrize(
    ("formula", "weights"),
    [
        ("y ~ C(id) + poly(t, 3, raw=True) + poly(z, 2)", "w"),
        ("y ~ 0 + C(id) + x", None),
        ("y ~ C(id) + C(id):z", None),
        ("y ~ C(id) * g + x", None),
        ("y ~ C(id // 10) + C(id) + x + I(2*x)", None),
        ("y ~ C(id) + C(id // 10) + z", "w"),
        ("y ~ C(id) + I(t**3) + t", None),
    ],
)
@pytest.mark.filterwarnings("ignore:.* cannot be told apart")
def test_wide_models_agree_with_double_double(formula, weights, fast_path):
    rng = np.random.default_rng(0)
    data = mixed(2000).with_columns(
        id=rng.integers(0, 170, 2000), t=1.7e9 + rng.uniform(0, 1e5, 2000)
    )
    fit = lineal.fit(formula, data, weights=weights)
    careful = lineal.fit(formula, data, weights=weights, precision="extended")
    assert fit.aliased == careful.aliased
    assert fit.digits >= 9
    assert_same_fit(fit, careful)
    assert_allclose(fit.predict(data), careful.predict(data), rtol=1e-10)


def test_counts_prove_nested_categories_redundant_without_a_second_pass(fast_path):
    data = mixed(2000).with_columns(id=np.arange(2000) % 200)
    with pytest.warns(LinealWarning, match="redundant|told apart"):
        fit = lineal.fit("y ~ x + C(id // 10) + C(id)", data)
    solution = fit._model.solution
    assert (fit.rank, solution.summary.extended, solution.factorization.rounding > 0) == (
        201,
        False,
        True,
    )


@pytest.mark.parametrize("offset", [0, 2000])
def test_a_trait_of_many_levels_is_redundant_without_slow_arithmetic(kernels, monkeypatch, offset):
    rng = np.random.default_rng(0)
    firm = np.arange(1000) % 200
    x, y = rng.normal(size=(2, 1000))
    data = {"firm": firm, "size": rng.normal(size=200)[firm] + offset, "x": x, "y": y}
    monkeypatch.delattr("lineal.linalg.factorize.gram_schmidt")
    with pytest.warns(LinealWarning, match="redundant|size cannot be told apart"):
        fit = lineal.fit("y ~ x + size + C(firm)", data)
    assert fit.aliased == ["C(firm)[199]"]
    x, y = (v - (np.bincount(firm, v) / 5)[firm] for v in (x, y))
    assert_allclose(fit.coefficients["x"], x @ y / (x @ x), rtol=1e-12)
    assert np.isfinite(fit.predict(data)).all()
    moved = {"firm": [3], "size": [data["size"][3] + 1e-3], "x": [0]}
    assert fit.predict_frame(moved)["status"].to_list() == ["not_estimable"]


def test_lapack_is_refined_to_the_last_digit():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1)) + 0.003 * rng.normal(size=(400, 170))
    solution = lineal.fit_arrays(X, rng.normal(size=400), precision="extended")._model.solution
    parts = solution.summary, solution.coding
    assert_allclose(factorize_by_cholesky(*parts).coef, factorize_extended(*parts).coef, rtol=1e-13)
