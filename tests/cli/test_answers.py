import io

import numpy as np
import polars as pl
import pytest

import lineal


@pytest.fixture(autouse=True)
def models(run, folder):
    for name, formula in {"small": "d ~ x", "big": "d ~ x * g", "logs": "log(d) ~ x"}.items():
        assert run("fit", formula, "data.csv", "--save", f"{name}.json").status == 0


def test_columns(run):
    assert "3 levels: a, b, c" in run("columns", "data.csv").out


def test_effects_and_means(run, folder):
    fit = lineal.load("big.json")
    for flags, expected in {
        "--level 0.9": fit.effects("data.csv", level=0.9),
        "--of x --by g --plot e.png --along x": fit.effects("data.csv", "x", "g"),
        "--of g --means --pairs --at x=3": fit.means("data.csv", "g", {"x": 3}, pairs=True),
    }.items():
        assert run("effects", "big.json", "data.csv", *flags.split(), "-o", "e.csv").status == 0
        np.testing.assert_allclose(pl.read_csv("e.csv")["lower"], expected["lower"])
    assert (folder / "e.png").stat().st_size


def test_compare(run, folder):
    assert run("compare", "small.json", "big.json", "--table", "t.tex").status == 0
    table = lineal.compare({name: lineal.load(f"{name}.json") for name in ("small", "big")})
    assert (folder / "t.tex").read_text("utf-8").strip() == table.to_latex().strip()
    f = lineal.anova(lineal.load("small.json"), lineal.load("big.json"))["f"][1]
    assert run("compare", "small.json", "big.json", "--anova", "-o", "a.csv").status == 0
    assert pl.read_csv("a.csv")["f"][1] == pytest.approx(f)


def test_a_table_follows_its_suffix_and_level(run, folder):
    run("fit", "d ~ x", "data.csv", "--table", "t.tex")
    assert "tabular" in (folder / "t.tex").read_text("utf-8")
    assert "80% lower" in run("fit", "d ~ x", "data.csv", "--level", "0.8").out


def test_residuals_on_the_original_scale(run):
    out = run("predict", "logs.json", "data.csv", "--scale", "original", "--residuals").out
    found, data = pl.read_csv(io.StringIO(out)), pl.read_csv("data.csv")
    np.testing.assert_allclose(found["fit"], np.exp(lineal.load("logs.json").predict(data)))
    np.testing.assert_allclose(found["fit"] + found["residual"], data["d"])
