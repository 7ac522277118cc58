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


@pytest.mark.filterwarnings("ignore:Only p is adjusted")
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


@pytest.mark.slow
def test_families_and_weighted_averages(run, refused):
    assert (
        run("fit", "y ~ x * g + C(k)", "data.csv", "--weights", "w", "--save", "w.json").status == 0
    )
    fit = lineal.load("w.json")
    for flags, expected in {
        "--of g --tukey": fit.means("data.csv", "g", pairs="tukey"),
        "--of g --of k --dunnett": fit.means("data.csv", ["g", "k"], pairs="dunnett"),
        "--weighted": fit.effects("data.csv", weighted=True),
    }.items():
        found = run("effects", "w.json", "data.csv", *flags.split(), "--json").json
        assert found["table"] == expected.to_dicts()
    _, _, err = run("effects", "w.json", "data.csv", "--of", "g", "--pairs")
    assert "Only p is adjusted" in err and "use --tukey" in err
    assert "contradict" in refused("effects", "w.json", "data.csv", "--tukey", "--dunnett")
    assert "--weighted averages" in refused("effects", "big.json", "data.csv", "--weighted")
    score = run("score", "w.json", "data.csv", "--own-weights", "--json").json
    assert score["mse"] == fit.score("data.csv", "w").mse
    assert run("show", "w.json", "--json").json["wald"]["f"] == pytest.approx(fit.f)


def test_invert(run, refused):
    expected = lineal.load("logs.json").invert(9, 0.9, weights=3, scale="original")
    flags = ("--y", 9, "--level", 0.9, "--weights", 3)
    found = run("invert", "logs.json", *flags, "--scale", "original", "--json").json
    assert found["table"] == [{"reading": 9, **vars(expected)}]
    assert "use --scale original" in run("invert", "logs.json", *flags).err
    assert "--y" in refused("invert", "logs.json")
