"""The model's columns: names, order, contrasts and learned factors."""

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from samples import K, mixed

import lineal


@pytest.mark.parametrize(
    "right",
    [
        "x*g",
        "g*h",
        "0 + g + x",
        "0 + g:h",
        "g + g:z",
        "(x + z + g)**2",
        "x*g*h",
        "0 + x:z + h",
        "poly(z, 3)*h",
        "center(x):h + scale(z)",
    ],
)
def test_coefficients_are_those_of_the_explicit_matrix(right):
    data = mixed()
    X = formulaic.model_matrix(right, data.to_pandas())
    fit = lineal.fit(f"y ~ {right}", data)
    expected = np.linalg.lstsq(X.to_numpy(), data["y"].to_numpy())[0]
    assert_allclose(np.sort(fit.coef), np.sort(expected), rtol=1e-8)
    assert_allclose(fit.predict(data), X.to_numpy() @ expected, rtol=1e-10)


def test_names_are_in_rs_order():
    assert lineal.fit("y ~ g*h + poly(x, 2):h + np.log(z)", mixed()).terms == [
        "Intercept", "g[b]", "g[c]", "h[q]", "log(z)", "g[b]:h[q]", "g[c]:h[q]",
        "h[p]:poly(x, 2)[1]", "h[q]:poly(x, 2)[1]", "h[p]:poly(x, 2)[2]", "h[q]:poly(x, 2)[2]",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("formula", "labels", "expected"),
    [
        ("y ~ g", ["non-USA", "USA", "Zed"], ["g[Zed]", "g[non-USA]"]),
        ("y ~ g", ["10", "9", "-1"], ["g[10]", "g[9]"]),
        ("y ~ C(g)", [10, 9, -1], ["C(g)[9]", "C(g)[10]"]),
        ("y ~ C(g)", [10.0, 2.5, -0.0], ["C(g)[2.5]", "C(g)[10]"]),
        ("y ~ C(g)", [2**62, 2**62 + 1, 2**62], [f"C(g)[{2**62 + 1}]"]),
        ("y ~ C(g)", [True, False, True], ["C(g)[True]"]),
        ("y ~ C(g, reference=9)", [10, 9.0, -1], ["C(g)[-1]", "C(g)[10]"]),
        ('y ~ C(g, reference="b")', ["a", "b", "c"], ["C(g)[a]", "C(g)[c]"]),
    ],
)
def test_the_order_of_levels(formula, labels, expected):
    assert lineal.fit(formula, {"g": labels * 4, "y": K["y"]}).terms[1:] == expected


@pytest.mark.parametrize("accented", ["\u00cele", "I\u0302le"])
def test_the_spelling_of_an_accent_does_not_change_the_reference_level(accented):
    data = {"g": [accented, "North"] * 2, "y": [1, 5, 3, 7]}
    assert lineal.fit("y ~ g", data).coef == pytest.approx([6, -4])


def test_an_ordered_type_keeps_its_order_and_drops_unused_levels():
    order = ["c", "unused", "a", "b"]
    ordered = K.to_pandas().astype({"g": pd.CategoricalDtype(order, ordered=True)})
    for data in (K.cast({"g": pl.Enum(order)}), ordered):
        assert lineal.fit("y ~ g", data).terms == ["Intercept", "g[a]", "g[b]"]


def test_learned_factors_use_the_kept_rows_and_their_weights():
    data = mixed().with_columns(y=pl.when(pl.col("x") < 52).then("y"))
    kept = data.drop_nulls()
    fit = lineal.fit("y ~ center(x) + poly(z, 2)", data, weights="w")
    assert fit.coef[0] == pytest.approx(np.average(kept["y"], weights=kept["w"]), rel=1e-14)
    alone = lineal.fit("y ~ poly(z, 3)", data, weights="w")
    assert_allclose(alone.cov[1:, 1:], np.eye(3) * alone.sigma**2, atol=1e-13)


def test_a_scaled_response():
    data = mixed()
    fit = lineal.fit("scale(y) ~ scale(x)", data)
    assert_allclose(fit.coef, [0, np.corrcoef(data["x"], data["y"])[0, 1]], atol=1e-14)
    assert np.std(fit.predict(data) + fit.residuals(data), ddof=1) == pytest.approx(1)


def test_a_spline_reproduces_a_cubic_even_beyond_its_knots():
    x = np.linspace(0, 4, 50)
    fit = lineal.fit("y ~ bs(x, df=7)", iter([{"x": x, "y": x**3 - x}]))
    frame = fit.predict_frame({"x": [-1, 0, 1.01, 4, 5, None]})
    assert_allclose(frame["fit"][:5], [0, 0, 1.01**3 - 1.01, 60, 120], atol=1e-10)
    assert frame["extrapolated"].to_list() == [True, False, False, False, True, False]
