"""The summary that a person reads."""

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len
from samples import PENGUINS, K, mixed

import lineal


def test_the_penguins():
    """The figures are those of R's lm on the same table."""
    text = str(lineal.fit("body_mass_g ~ flipper_length_mm + species", PENGUINS))
    rows = [line.split() for line in text.splitlines()]
    assert ["flipper_length_mm", "40.7054", "3.071", "13.25", "<1e-16", "34.66", "46.75"] in rows
    assert ["Reference", "species", "=", "Adelie"] in rows
    assert "342 used; 2 dropped" in text
    assert "375.535 on 338 degrees of freedom" in text


@pytest.mark.parametrize("name", ["x" * 200, "重量" * 30, "a\x1b[2Jb\nc", "x"])
@pytest.mark.parametrize("unit", [1, -1.2345e-123])
def test_it_fits_80_columns_and_holds_no_control_characters(name, unit):
    data = K.with_columns(pl.col("g").replace("b", name), pl.col("y") * unit).rename({"x": name})
    lines = str(lineal.fit("y ~ .", data.drop("k"))).split("\n")
    assert max(map(cell_len, lines)) <= 80
    assert all(line.isprintable() for line in lines)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ poly(x, 2)", "y = -3 + 2·x - 0.5·x²"),
        ("y ~ poly(x, 3)", "y = -3 + 2·x - 0.5·x²"),
        ("y ~ x + I(x**2)", "y = -3 + 2·x - 0.5·x²"),
        ("y ~ poly(x - 2, 2, raw=True)", "y = -1 - 0.5·(x - 2)²"),
        ("y ~ I(x**2) + offset(2*x)", "y = -3 - 0.5·x² + (2 * x)"),
    ],
)
def test_the_equation_is_in_raw_powers(formula, expected):
    x = np.arange(9.0)
    assert lineal.fit(formula, {"x": x, "y": -3 + 2 * x - x * x / 2}).equation == expected


@pytest.mark.parametrize("right", ["poly(year, 3)", "poly(year, 3, raw=True)"])
def test_the_equation_has_enough_digits_to_be_used(right):
    fit = lineal.fit(f"y ~ {right}", mixed().with_columns(year=pl.col("firm") + 1980))
    code = fit.equation[4:].replace("·", "*").replace("²", "**2").replace("³", "**3")
    assert eval(code, {"year": 2000}) == pytest.approx(fit.predict({"year": 2000})[0], rel=1e-3)


def test_one_of_a_thing_is_singular():
    data = {"x": [1, 2, 3], "y": [1, 3, 2]}
    assert "on 1 degree of freedom" in str(lineal.fit("y ~ x", data))
    with pytest.warns(lineal.LinealWarning, match="1 of 1 row has no prediction"):
        lineal.fit("y ~ x", data).predict({"x": [np.nan]})
    assert "after 1 iteration\n" in str(lineal.fit("y ~ 0 + x", data, solver="lsmr"))
